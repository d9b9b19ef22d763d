"""Write a pipeline once, and let an optimizer give each part to the engine that suits it."""

from dalang_worker.attempts import Failure
from dalang_worker.counters import Counter
from dalang_worker.infinity import INFINITY, NEGATIVE_INFINITY
from dalang_worker.interval import Interval
from dalang_worker.row import Row

from . import graph, ml
from ._config import load_config
from ._data import Data, Output, Table
from ._engine import JobError
from ._named import Position
from ._plan import Broadcast
from ._report import Report
from ._session import Session

__all__ = [
    "INFINITY",
    "NEGATIVE_INFINITY",
    "Broadcast",
    "Counter",
    "Data",
    "Failure",
    "Interval",
    "JobError",
    "Output",
    "Position",
    "Report",
    "Row",
    "Session",
    "Table",
    "graph",
    "load_config",
    "ml",
]
