import datetime
import decimal
from pathlib import Path

from dalang import ml

STORED = Path(__file__).parents[2] / "testdata/stored/v1"


def test_objects_of_version_1(s):
    want = [1, "Köln", (2.5, None), {"day": datetime.date(2026, 3, 1)}, decimal.Decimal("1.50")]
    assert s.read_objects(STORED / "python-objects").collect() == want


def test_models_of_version_1_predict_as_in_go(s):
    predictions = {path.stem: ml.load(s, path).predict([2, 3]) for path in (STORED / "models").iterdir()}
    assert predictions == {
        "KMeans": 1,
        "LinearRegression": 7.5,
        "LogisticRegression": 1,
        "LinearSVC": 1,
        "DecisionTreeClassification": 2,
        "DecisionTreeRegression": 0.75,
    }
