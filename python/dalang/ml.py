"""Trainers that run in the engine, on any platform.

Features are a sequence of numbers, and a labeled row is a pair (features, label). A trainer returns Data of one
Model, so training and predicting can be one job; first() gives the model to the program.
"""

from __future__ import annotations

import dataclasses
import json
import math
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from . import _plan
from ._data import Data

if TYPE_CHECKING:
    from ._session import Session

__all__ = [
    "Model",
    "accuracy",
    "decision_tree_classification",
    "decision_tree_regression",
    "k_means",
    "linear_regression",
    "linear_svc",
    "load",
    "logistic_regression",
    "predict",
    "r2",
    "rmse",
    "split",
    "transform",
]

T = TypeVar("T")
_Features = Sequence[float]
_FORMAT_VERSION = 1


@dataclasses.dataclass(frozen=True)
class Model:
    """Plain data, in the same JSON as Go's. Which of its parts are set depends on its kind."""

    kind: str
    features: int
    converged: bool
    iterations: int
    coefficients: Sequence[float] = ()
    intercept: float = 0.0
    centers: Sequence[Sequence[float]] = ()
    tree: Sequence[dict[str, Any]] = ()

    def predict(self, features: _Features) -> float:
        """Return a value, a class, or the position of the nearest center."""
        point = self._checked(features)
        if self.centers:
            return float(min(range(len(self.centers)), key=lambda i: math.dist(self.centers[i], point)))
        if self.tree:
            node = self.tree[0]
            while "left" in node:
                node = self.tree[node["left"] + (point[node.get("feature", 0)] > node.get("threshold", 0))]
            return float(node["value"])
        return self._margin(point) if self.kind == "LinearRegression" else float(self._margin(point) > 0)

    def probability(self, features: _Features) -> float:
        """Return the chance of class 1 by a logistic regression."""
        if self.kind != "LogisticRegression":
            raise ValueError(f"a model of {self.kind} gives no probabilities")
        margin = self._margin(self._checked(features))
        return math.exp(min(margin, 0)) / (1 + math.exp(-abs(margin)))

    def _margin(self, point: _Features) -> float:
        return sum(c * x for c, x in zip(self.coefficients, point)) + self.intercept

    def _checked(self, features: _Features) -> list[float]:
        point = [float(x) for x in features]
        if len(point) != self.features:
            raise ValueError(f"the model takes {self.features} features, but the row {point!r:.80} has {len(point)}")
        if not all(map(math.isfinite, point)):
            raise ValueError(f"a feature of the row {point!r:.80} is not finite; drop such rows, or fill the value in")
        return point

    def to_json(self) -> str:
        """Return the text that save writes."""
        return json.dumps({"version": _FORMAT_VERSION, **dataclasses.asdict(self)})

    @classmethod
    def from_json(cls, text: str) -> Model:
        """Read what to_json, or Go's encoding/json, made of a model."""
        fields = json.loads(text)
        if (version := fields.pop("version", None) if isinstance(fields, dict) else None) != _FORMAT_VERSION:
            raise ValueError(f"it is no model of format version {_FORMAT_VERSION}: its version is {version}")
        return cls(**{name: value for name, value in fields.items() if value != []})

    def save(self, session: Session, url: str | os.PathLike[str]) -> None:
        """Replace a file, all or nothing, with the model as one line of JSON."""
        session.from_iterable([self.to_json()]).write_text(url)


def load(session: Session, url: str | os.PathLike[str]) -> Model:
    """Read what save wrote, here or in Go. To predict in a job, give the model to from_iterable."""
    return Model.from_json("\n".join(session.read_text(url)))


def _train(trainer: str, rows: Data[Any], **options: object) -> Data[Model]:
    return rows._then("train", name=trainer, options=_plan.options_of(options)).map(Model.from_json)


def k_means(
    points: Data[Any], k: int = 2, *, iterations: int = 20, tolerance: float = 1e-4, seed: int = 0
) -> Data[Model]:
    """Find k centers, by k-means|| and then Lloyd's passes."""
    return _train("k_means", points, k=k, iterations=iterations, tolerance=tolerance, seed=seed)


def linear_regression(rows: Data[Any], *, regularization: float = 0, intercept: bool = True) -> Data[Model]:
    """Minimize the squared error, by the normal equations."""
    return _train("linear_regression", rows, regularization=regularization, intercept=intercept)


def logistic_regression(
    rows: Data[Any],
    *,
    regularization: float = 0,
    intercept: bool = True,
    iterations: int = 100,
    tolerance: float = 1e-6,
) -> Data[Model]:
    """Minimize the logistic loss of the classes 0 and 1."""
    options = {"regularization": regularization, "intercept": intercept, "tolerance": tolerance}
    return _train("logistic_regression", rows, iterations=iterations, **options)


def linear_svc(
    rows: Data[Any],
    *,
    regularization: float = 0,
    intercept: bool = True,
    iterations: int = 100,
    tolerance: float = 1e-6,
) -> Data[Model]:
    """Minimize the hinge loss of the classes 0 and 1."""
    options = {"regularization": regularization, "intercept": intercept, "tolerance": tolerance}
    return _train("linear_svc", rows, iterations=iterations, **options)


def decision_tree_classification(
    rows: Data[Any], *, max_depth: int = 5, min_instances: int = 1, bins: int = 32, seed: int = 0
) -> Data[Model]:
    """Grow a tree by Gini impurity. Labels are whole numbers from 0 to 999."""
    options = {"max_depth": max_depth, "min_instances": min_instances, "bins": bins, "seed": seed}
    return _train("decision_tree_classification", rows, **options)


def decision_tree_regression(
    rows: Data[Any], *, max_depth: int = 5, min_instances: int = 1, bins: int = 32, seed: int = 0
) -> Data[Model]:
    """Grow a tree by the labels' variance."""
    options = {"max_depth": max_depth, "min_instances": min_instances, "bins": bins, "seed": seed}
    return _train("decision_tree_regression", rows, **options)


def _the_only(models: list[Model]) -> Model:
    if len(models) != 1 or not isinstance(models[0], Model):
        raise ValueError(f"it takes one model, but was given {models!r:.80}")
    return models[0]


def predict(model: Data[Model], features: Data[Any]) -> Data[float]:
    """Return the prediction for each sequence of features, in their order."""
    trained = features._session._own(model).broadcast(_the_only)
    return features.map(lambda row: trained.value.predict(row))


def transform(model: Data[Model], rows: Data[T], features: Callable[[T], _Features]) -> Data[tuple[T, float]]:
    """Return each row beside its prediction."""
    trained = rows._session._own(model).broadcast(_the_only)
    return rows.map(lambda row: (row, trained.value.predict(features(row))))


def _mix(n: int) -> int:
    """Scramble 64 bits, as SplitMix64 does."""
    n = (n + 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        n = (n ^ n >> shift) * factor % 2**64
    return n


def split(rows: Data[T], share: float, seed: int = 0) -> tuple[Data[T], Data[T]]:
    """Deal each row to the first result with the chance share, and else to the second. The rows are cached."""
    if not 0 <= share <= 1:
        raise ValueError(f"the share is {share}, but must be from 0 to 1")
    numbered, start, bound = rows.zip_with_id().cache(), _mix(seed), share * 2**64

    def side(first: bool) -> Data[T]:
        return numbered.flat_map(lambda pair: pair[1:] if (_mix(start + pair[0]) < bound) == first else ())

    return side(True), side(False)


def _score(name: str, model: Data[Model], rows: Data[Any]) -> Data[float]:
    return model.map(Model.to_json)._then("score", others=[rows], name=name)


def accuracy(model: Data[Model], rows: Data[Any]) -> Data[float]:
    """Return one element: the share of the labeled rows whose label the model predicts."""
    return _score("accuracy", model, rows)


def rmse(model: Data[Model], rows: Data[Any]) -> Data[float]:
    """Return one element: the root of the mean squared error."""
    return _score("rmse", model, rows)


def r2(model: Data[Model], rows: Data[Any]) -> Data[float]:
    """Return one element: the share of the labels' variance that the model explains."""
    return _score("r2", model, rows)
