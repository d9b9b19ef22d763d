"""PyWayang's API, called as its manual calls it."""

import json
import socket
import urllib.request

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pywy.configuration import Configuration
from pywy.core import core
from pywy.core.core import Plugin, PywyPlan
from pywy.core.platform import Platform
from pywy.dataquanta import WayangContext
from pywy.exception import PywyException
from pywy.operators.sink import TextFileSink


@pytest.fixture
def context():
    return WayangContext(configuration=Configuration()).register(Plugin(platforms={Platform("Java")}))


@pytest.fixture
def text(context, tmp_path):
    def read(*lines):
        path = tmp_path / f"{len([*tmp_path.iterdir()])}.txt"
        path.write_text("".join(f"{line}\n" for line in lines))
        return context.textfile(path.as_uri())

    return read


@pytest.fixture
def stored(tmp_path):
    def store(data):
        data.store_textfile((tmp_path / "out").as_uri())
        return (tmp_path / "out").read_text().splitlines()

    return store


def test_word_count(text, stored):
    words = text("B a b", "", "c b C").flatmap(lambda line: line.split()).filter(lambda word: len(word) > 0)
    counts = words.map(lambda w: (w.lower(), 1)).reduce_by_key(lambda p: p[0], lambda a, b: (a[0], a[1] + b[1]))
    assert stored(counts.sort(lambda p: -p[1])) == ["('b', 3)", "('c', 2)", "('a', 1)"]


def test_join_and_cartesian(text, stored):
    users, orders = text({"id": 1}, {"id": 2}), text({"user_id": 2})
    assert stored(users.join(lambda u: u["id"], orders, lambda o: o["user_id"])) == ["({'id': 2},{'user_id': 2})"]
    assert sorted(stored(text("a", "b").cartesian(text("c")))) == ["(a,c)", "(b,c)"]


def test_parquet(context, stored, tmp_path):
    pq.write_table(pa.table({"a": [1], "b": ["x"], "c": [2.5]}), path := tmp_path / "t.parquet")
    assert stored(context.parquet(path.as_uri(), projection=["c", "b"])) == ["Record[2.5, 'x']"]
    assert stored(context.parquet(path.as_uri(), [1], ["name"]).map(lambda r: r["name"] + r.get_string(0))) == ["xx"]


@pytest.mark.parametrize("trainer", ["logistic_regression", "decision_tree_regression", "linear_svc"])
def test_trainers_pair_by_position(text, stored, trainer):
    train = getattr(text(*range(-20, 20)).map(lambda x: [float(x)]), f"train_{trainer}")
    model = train(text(*[0.0] * 20, *[1.0] * 20))
    predicted = stored(model.predict(text(15, -15).map(lambda x: [float(x)]), list, float))
    assert [*map(float, predicted)] == pytest.approx([1, 0])
    with pytest.raises(PywyException, match="40 rows of features, but 39 labels"):
        stored(train(text(*[0] * 20, *[1] * 19)))


def test_a_plan_runs_all_its_sinks(context, text, tmp_path):
    sinks = [TextFileSink(str(tmp_path / name)) for name in "ab"]
    for sink in sinks:
        text("x").operator.connect(0, sink, 0)
    PywyPlan(context.plugins, context.configuration, sinks=sinks).execute()
    assert [(tmp_path / name).read_text() for name in "ab"] == ["x\n", "x\n"]


def jobs_of(server):
    with urllib.request.urlopen(f"{server}/v1/jobs") as response:
        return len(json.load(response)["jobs"])


def test_the_port_names_a_server(context, text, stored, server):
    before = jobs_of(server)
    context.configuration.set_property("wayang.api.python.port", server.rpartition(":")[2])
    assert stored(text("a").map(str.upper)) == ["A"] and jobs_of(server) == before + 1


def test_only_the_default_port_may_lack_a_server(context, text, stored, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        context.configuration.set_property("wayang.api.python.port", str(port := unheard.getsockname()[1]))
        with pytest.raises(PywyException, match=f"server at 127.0.0.1:{port} does not answer"):
            stored(text("a"))
        monkeypatch.setattr(core, "_DEFAULT_PORT", port)
        with pytest.warns(UserWarning, match="private engine"):
            assert stored(text("a")) == ["a"]


def test_the_port_in_a_file_wins(context, text, stored, server, monkeypatch, tmp_path):
    context.configuration.set_property("wayang.api.python.port", "http")
    with pytest.raises(PywyException, match=r"wayang\.api\.python\.port is 'http', but must be a whole number"):
        stored(text("a"))
    (path := tmp_path / "wayang.properties").write_text(f"wayang.api.python.port = {server.rpartition(':')[2]}")
    monkeypatch.setenv("DALANG_CONFIG", str(path))
    before = jobs_of(server)
    assert stored(text("a")) == ["a"] and jobs_of(server) == before + 1
