"""Finds the variables of libraries that the program has replaced, the standard library's too."""

from __future__ import annotations

import os
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from dalang_worker import fingerprints
from dalang_worker.variables import Reach, Variable, is_ordinary

from . import _assignments, _shipping


def among(libraries: Reach, modules: dict[str, dict[str, Any]]) -> Iterator[Variable]:
    """Yield the patches that some code names, in the modules and the classes of libraries that it reaches."""
    owners = [*libraries.namespaces, *libraries.homes.values(), *libraries.border]
    seen = set()
    for owner in owners:  # a module of the standard library may lead to another, as os does to os.path
        if id(owner) in seen or not _is_library(owner):
            continue
        seen.add(id(owner))
        for name in sorted(libraries.names & vars(owner).keys()):
            value = vars(owner)[name]
            if not is_ordinary(owner, name):
                continue
            if _is_own_code(value) or _is_assigned_path(owner, name, modules):
                yield Variable(owner, name)
            else:
                owners.append(value)


def _is_library(owner: Any) -> bool:
    if not issubclass(type(owner), (ModuleType, type)):
        return False
    module = owner.__name__ if isinstance(owner, ModuleType) else owner.__module__
    return not fingerprints.is_own(module) and not _shipping.is_ours(str(module))


def _is_own_code(value: Any) -> bool:
    """Tell whether a value is a function, a class or a callable object of the program's, or a mock."""
    if type(value) in (staticmethod, classmethod):
        value = value.__func__
    if type(value) is FunctionType:
        return fingerprints.is_own(value.__globals__.get("__name__"))  # functools.wraps changes __module__
    kind = value if issubclass(type(value), type) else type(value)
    is_mock = kind is not value and kind.__module__ == "unittest.mock"
    return callable(value) and (fingerprints.is_own(kind.__module__) or is_mock)


def _is_assigned_path(owner: Any, name: str, modules: dict[str, dict[str, Any]]) -> bool:
    """A library's own paths differ from node to node, so one counts only if the program's source assigns it."""
    value = vars(owner)[name]
    is_path = issubclass(type(value), (str, os.PathLike)) and os.path.isabs(value)
    is_installed = isinstance(owner, ModuleType) and _shipping.is_installed(owner.__name__)
    return is_path and is_installed and _assignments.is_assigned_from_outside(owner.__name__, name, modules)
