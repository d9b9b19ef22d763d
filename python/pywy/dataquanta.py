"""Pipelines. The arguments input_type and output_type are accepted, and not needed."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Generic, NoReturn, TypeVar

from dalang import Data, Row, Session, ml
from dalang_worker.wayang import by_literal
from pywy.basic.data.record import Record
from pywy.configuration import Configuration
from pywy.core import Plugin, PywyPlan
from pywy.operators import PywyOperator, TextFileSink

__all__ = ["DataQuanta", "WayangContext"]

T = TypeVar("T")
U = TypeVar("U")

# It only builds. Which session runs a plan is decided when the plan is executed.
_PLANNER = Session()


class WayangContext:
    """The start of every pipeline."""

    def __init__(self, configuration: Configuration | None = None) -> None:
        self.configuration = configuration or Configuration()
        self.plugins: set[Plugin] = set()

    def register(self, *plugins: Plugin | Iterable[Plugin]) -> WayangContext:
        """Let plans use the platforms of plugins, or of sets of them."""
        self.plugins |= _flat(plugins)
        return self

    def unregister(self, *plugins: Plugin | Iterable[Plugin]) -> WayangContext:
        self.plugins -= _flat(plugins)
        return self

    def textfile(self, file_path: str) -> DataQuanta[str]:
        return DataQuanta(self, PywyOperator(_PLANNER.read_text(file_path)))

    def parquet(
        self, file_path: str, projection: Sequence[str | int] | None = None, column_names: Sequence[str] | None = None
    ) -> DataQuanta[Record]:
        """projection chooses columns by name or by position, and column_names renames those."""
        rows = _PLANNER.read(file_path, "parquet")
        if projection and all(isinstance(column, str) for column in projection):
            rows, projection = rows.select(*('"' + str(name).replace('"', '""') + '"' for name in projection)), None
        return DataQuanta(self, PywyOperator(rows.map(partial(_record, projection, column_names))))


def _flat(plugins: Iterable[Plugin | Iterable[Plugin]]) -> set[Plugin]:
    return {plugin for given in plugins for plugin in ([given] if isinstance(given, Plugin) else given)}


def _record(projection: Sequence[str | int] | None, names: Sequence[str] | None, row: Row) -> Record:
    values = [row[column] for column in projection] if projection else list(row)
    if names and len(names) != len(values):
        raise ValueError(f"there are {len(values)} columns, but {len(names)} column_names")
    own_names = [c if isinstance(c, str) else row.keys()[c] for c in projection] if projection else row.keys()
    return Record(values, tuple(names or own_names))


class DataQuanta(Generic[T]):
    """A planned collection. Nothing runs until store_textfile."""

    def __init__(self, context: WayangContext, operator: PywyOperator) -> None:
        self.context, self.operator, self._data = context, operator, operator._data

    def _of(self, data: Data[U]) -> DataQuanta[U]:
        return DataQuanta(self.context, PywyOperator(data))

    def filter(self, p: Callable[[T], object], input_type: object = None) -> DataQuanta[T]:
        return self._of(self._data.filter(p))

    def map(self, f: Callable[[T], U], input_type: object = None, output_type: object = None) -> DataQuanta[U]:
        return self._of(self._data.map(f))

    def flatmap(
        self, f: Callable[[T], Iterable[U]], input_type: object = None, output_type: object = None
    ) -> DataQuanta[U]:
        return self._of(self._data.flat_map(f))

    def reduce_by_key(
        self, key_f: Callable[[T], object], f: Callable[[T, T], T], input_type: object = None
    ) -> DataQuanta[T]:
        return self._of(self._data.reduce_by_key(key_f, f))

    def sort(self, key_f: Callable[[T], Any], input_type: object = None) -> DataQuanta[T]:
        return self._of(self._data.sort(key_f))

    def join(
        self,
        this_key_f: Callable[[Any], object],
        that: DataQuanta[U],
        that_key_f: Callable[[Any], object],
        input_type: object = None,
    ) -> DataQuanta[tuple[T, U]]:
        """A line that spells a tuple, a list or a dict is parsed for its key function."""
        return self._of(self._data.join(that._data, partial(by_literal, this_key_f), partial(by_literal, that_key_f)))

    def cartesian(self, that: DataQuanta[U], input_type: object = None) -> DataQuanta[tuple[T, U]]:
        return self._of(self._data.cartesian(that._data))

    def _labeled(self, labels: DataQuanta[Any]) -> Data[Any]:
        sizes = self._data.count().cartesian(labels._data.count()).broadcast()

        def pair(group: Any) -> tuple[Any, float]:
            if len(set(sizes.value[0])) > 1:
                raise ValueError("there are {} rows of features, but {} labels".format(*sizes.value[0]))
            _, [(_, features)], [(_, label)] = group
            return features, float(label)

        return self._data.zip_with_id().co_group(labels._data.zip_with_id(), lambda p: p[0], lambda p: p[0]).map(pair)

    def train_logistic_regression(self, labels: DataQuanta[Any], fit_intercept: bool = True) -> DataQuanta[ml.Model]:
        """Like the other trainers, it pairs these features with the labels by position."""
        return self._of(ml.logistic_regression(self._labeled(labels), intercept=fit_intercept))

    def train_decision_tree_regression(
        self, labels: DataQuanta[Any], max_depth: int = 5, min_instances: int = 2
    ) -> DataQuanta[ml.Model]:
        rows = self._labeled(labels)
        return self._of(ml.decision_tree_regression(rows, max_depth=max_depth, min_instances=min_instances))

    def train_linear_svc(
        self, labels: DataQuanta[Any], max_iter: int = 10, reg_param: float = 0.1
    ) -> DataQuanta[ml.Model]:
        return self._of(ml.linear_svc(self._labeled(labels), iterations=max_iter, regularization=reg_param))

    def predict(
        self, that: DataQuanta[Any], input_type: object = None, output_type: object = None
    ) -> DataQuanta[float]:
        """Apply this model to each row of features, in their order."""
        return self._of(ml.predict(self._data, that._data))

    def dlTraining(self, *_: object, **__: object) -> NoReturn:
        raise NotImplementedError("dlTraining: dalang does not do deep learning")

    def store_textfile(self, path: str, input_type: object = None) -> None:
        """Run the job, and overwrite the file with a line for each element."""
        self.operator.connect(0, sink := TextFileSink(path), 0)
        PywyPlan(self.context.plugins, self.context.configuration, [sink]).execute()
