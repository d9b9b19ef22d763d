"""Carries the options of option_table from the client to a worker.

The client reads those of the modules that it has loaded. A worker sets each as soon as it has loaded the module too, so
a job that does not use pandas does not import it, and its nodes need not have it.
"""

from __future__ import annotations

import importlib.machinery
import os
import pickle
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from . import settings, source
from .option_table import OPTIONS

# By an option's name, the pickle of its value, or a text that says why there is none.
Values = dict[str, "bytes | str"]


def read(found: list[Any]) -> tuple[Values, Callable[[], bool]]:
    """Return this process's options, and what tells later whether they are still so.

    It adds the code within them to found, as source.Pickler does.
    """
    values: Values = {}
    held: dict[str, Any] = {}
    for name, option in OPTIONS.items():
        module = sys.modules.get(option.module)
        if module is None:
            continue
        try:
            held[name] = option.read(module)
            values[name] = source.dumps(held[name], found)
        except Exception as error:
            values[name] = f"it cannot be pickled: {error}"
    return values, lambda: all(_read_here(name) == value for name, value in held.items())


# What follows runs in a worker.

# The options of the current job, and those of them that have been set.
_wanted: Values = {}
_set: Values = {}
# What each option was before it was first set.
_originals: dict[str, Any] = {}
# Why an option could not be set.
_obstacles: dict[str, str] = {}
_is_importing = False


def take_over(values: Values) -> bool:
    """Make the client's options this process's, and tell whether any that an earlier job had is now another.

    One that the client has not changed is left alone, as a function's own set-up may have changed it here.
    """
    outdated = [name for name, value in _set.items() if values.get(name) != value]
    for name in outdated:
        _write_here(name, _originals[name])
        del _set[name]
    is_changed = values != _wanted
    _wanted.clear()
    _wanted.update(values)
    _obstacles.clear()
    with importing():  # which sets the options of the modules that are loaded already
        return is_changed


def check() -> None:
    """Raise if a module is loaded here, and lacks an option that it has in the client."""
    if _obstacles and settings.inspects:
        name, obstacle = next(iter(_obstacles.items()))
        raise settings.Unavailable(f"a worker cannot have the program's {name}, as {obstacle}. {settings.SWITCH}")


@contextmanager
def importing() -> Iterator[None]:
    """Enclose imports that the client has made too, and afterwards set the options of the modules that are new.

    What such an import does to an option is taken back. The client's value has it already, or has replaced it since.
    """
    global _is_importing
    if _is_importing:
        yield
        return
    before = {name: _read_here(name) for name in _set}
    _is_importing = True
    try:
        # The client may have made warnings into errors only after its imports.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
        for name, value in before.items():
            if _read_here(name) != value:
                _write_here(name, value)
        _set_new()
    finally:
        _is_importing = False


def _read_here(name: str) -> Any:
    option = OPTIONS[name]
    return option.read(sys.modules[option.module])


def _write_here(name: str, value: Any) -> None:
    option = OPTIONS[name]
    option.write(sys.modules[option.module], value)


def _waiting() -> list[str]:
    return [name for name in _wanted if name in OPTIONS and name not in _set and name not in _obstacles]


def _set_new() -> None:
    """Set the options whose modules are loaded. Loading a value may load more."""
    while True:
        name = next((name for name in _waiting() if OPTIONS[name].module in sys.modules), None)
        if name is None:
            return
        pickled = _wanted[name]
        if isinstance(pickled, str):
            _obstacles[name] = pickled
            continue
        try:
            _originals.setdefault(name, _read_here(name))
            _write_here(name, pickle.loads(pickled))
            _set[name] = pickled
        except Exception as error:
            _obstacles[name] = f"it cannot be set on {os.uname().nodename}: {error}"


class _Loader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        with importing():
            super().exec_module(module)


class Finder:
    """For sys.meta_path. It has a module's options set when its import ends, even in the middle of a function."""

    def find_spec(self, module: str, path: Any, _: object = None) -> importlib.machinery.ModuleSpec | None:
        if all(OPTIONS[name].module != module for name in _waiting()):
            return None
        spec = importlib.machinery.PathFinder.find_spec(module, path)
        if spec is None or type(spec.loader) is not importlib.machinery.SourceFileLoader:
            return None
        spec.loader = _Loader(module, spec.loader.path)
        return spec
