"""Pickles a value that is still in use, if that is known to leave it as it is.

Pickle calls methods that a class may define, and those may do anything: a response of requests reads its stream to the
end. So an object is pickled only if each such method of its class comes from a module that is listed here. Its parts
are then checked in the same way.
"""

from __future__ import annotations

import builtins
import collections
import copyreg
import functools
import io
import pickle
import sys
from types import BuiltinFunctionType, FunctionType, SimpleNamespace
from typing import Any

from . import fingerprints

MOST_BYTES = 1 << 20

# Each stands for its submodules too.
_PURE_MODULES = (
    *("array", "collections", "copyreg", "dataclasses", "datetime", "decimal", "enum", "fractions", "ipaddress"),
    *("pathlib", "re", "uuid", "zoneinfo", "numpy", "pandas", "pyarrow.lib"),
    *("dalang_worker.infinity", "dalang_worker.interval", "dalang_worker.row"),
)
# What pickle may call on any object, and on a container.
_HOOKS = frozenset(
    {"__reduce__", "__reduce_ex__", "__getstate__", "__getnewargs__", "__getnewargs_ex__"}
    | {"__class__", "__getattr__", "__getattribute__"}
)
_CONTAINER_HOOKS = _HOOKS | {"__getitem__", "__iter__", "__len__", "items", "keys"}
_CONTAINERS = (dict, frozenset, list, set, tuple, collections.deque)


def take(value: Any, most_bytes: int = MOST_BYTES) -> bytes:
    """Raise if pickling may have an effect, and for a larger value before all of it has been read."""
    out = _BoundedFile()
    out.most_bytes = most_bytes
    _Pickler(out, pickle.HIGHEST_PROTOCOL).dump(value)
    return out.getvalue()


class _BoundedFile(io.BytesIO):
    most_bytes = 0

    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > self.most_bytes:
            raise OverflowError
        return super().write(data.raw() if isinstance(data, pickle.PickleBuffer) else data)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Pickle asks here first, for all but its own atoms and containers."""
        kind: Any = type(value)  # isinstance would ask a proxy for its __class__
        is_class = issubclass(kind, type)
        # To look up one of the script's classes, as pickle does, would load it again in a worker.
        if is_class and value.__module__ == "__main__":
            return fingerprints.find, ("__main__", value.__qualname__)
        if is_class or kind is FunctionType or kind.__name__ == "cython_function_or_method":
            # Pickle imports the module, to look the name up.
            is_pure = value.__module__ != "__main__" and value.__module__ in sys.modules
        else:
            is_pure = _has_pure_hooks(kind)
        if not is_pure:
            raise pickle.PicklingError("pickling it may have an effect")
        return NotImplemented


@functools.lru_cache(1024)
def _has_pure_hooks(kind: type) -> bool:
    if kind in copyreg.dispatch_table:
        return _is_from_pure_module(copyreg.dispatch_table[kind])
    names = _CONTAINER_HOOKS if issubclass(kind, _CONTAINERS) else _HOOKS
    unknown = [vars(base) for base in kind.__mro__ if not _is_built_in(base) and not _is_from_pure_module(base)]
    # A named tuple or a dataclass has hooks that a listed module has put there.
    return all(_is_from_pure_module(members[name]) for members in unknown for name in names if name in members)


def _is_built_in(kind: type) -> bool:
    """An extension's class that names no module claims to be from builtins too."""
    return vars(builtins).get(kind.__name__) is kind or kind in (BuiltinFunctionType, SimpleNamespace)


def _is_from_pure_module(definition: object) -> bool:
    module = getattr(definition, "__module__", None)
    return any(f"{module}.".startswith(f"{pure}.") for pure in _PURE_MODULES)
