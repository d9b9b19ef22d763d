"""Ibis's scalar functions in Python, as functions of a session."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pyarrow as pa
from ibis.formats.pyarrow import PyArrowType

from .._session import Session
from .scalars import function_name


def _of_pandas(function: Callable[..., Any], result: pa.DataType) -> Callable[..., pa.Array]:
    # A closure travels by value, so a worker needs neither Ibis nor this package.
    return lambda *arrays: pa.array(function(*(array.to_pandas() for array in arrays)), result, from_pandas=True)


def register(session: Session, op: Any) -> None:
    kind = op.__input_type__.name
    if kind == "BUILTIN":
        return
    result = PyArrowType.from_ibis(op.dtype)
    function = _of_pandas(op.__func__, result) if kind == "PANDAS" else op.__func__
    takes_none = kind != "PYTHON" or op.__config__.get("null_handling") == "special"
    session.register_function(function_name(op), function, result, batches=kind != "PYTHON", takes_none=takes_none)
