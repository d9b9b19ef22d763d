"""Searches the program's source for assignments to a module's variable that cannot be sent.

One connection has the same fingerprint as another, so a worker could not tell that its own is the wrong one.
"""

from __future__ import annotations

import inspect
import linecache
import re
import sys
import threading
from types import CodeType, FunctionType
from typing import Any

from dalang_worker import fingerprints
from dalang_worker.state import Sent

from . import _set_up


def noted_in(sent: Sent, modules: dict[str, dict[str, Any]]) -> Sent:
    """Return a variable with what the source tells of it. modules has those whose source is sent."""
    module, owner, key = sent.address
    if sent.pickled is not None or owner or module not in modules:
        return sent
    if is_assigned_from_outside(module, str(key), modules):
        return sent._replace(may_be_replaced=True)
    is_assigned = re.search(rf"\bglobal [\w, ]*\b{key}\b", modules[module]["source"]) is not None
    return sent._replace(may_be_replaced=is_assigned, is_lazy=key in _set_up.names_in(_codes_in(module)))


def _codes_in(module: str) -> list[CodeType]:
    """Return the code of the functions and the methods that a module defines."""
    values = list(vars(sys.modules[module]).values())
    members = [member for value in values if type(value) is type for member in vars(value).values()]
    functions = [value for value in values + members if type(value) is FunctionType]
    return [function.__code__ for function in functions if function.__module__ == module]


def is_assigned_from_outside(module: str, key: str, modules: dict[str, dict[str, Any]]) -> bool:
    """Tell whether the program's source assigns to a module's variable, or puts a call's result into it."""
    script = vars(sys.modules["__main__"])
    sources = [modules[name]["source"] for name in fingerprints.own_modules & modules.keys()]
    sources += linecache.getlines(script.get("__file__", ""))
    sources += script.get("_ih", [])  # the cells of a notebook
    any_alias = "|".join(map(re.escape, _names_of(module)))
    variable = rf"\b({any_alias})\.{key}"
    pattern = rf"{variable} *=(?!=)"
    if not isinstance(vars(sys.modules[module])[key], threading.local):
        # Only a call makes a connection, as in store.ENGINES["main"] = connect().
        pattern += rf"|{variable}(\.\w+|\[[^]\n]*\])+ *= *[\w.]+\("
    return any(map(re.compile(pattern).search, sources))


def _names_of(module: str) -> set[str]:
    """Return the names under which the program's modules and its running functions have a module."""
    scopes = [vars(sys.modules[name]) for name in {"__main__", *fingerprints.own_modules} & sys.modules.keys()]
    frame = inspect.currentframe()
    while frame:
        if fingerprints.is_own(frame.f_globals.get("__name__")):
            scopes.append(frame.f_locals)
        frame = frame.f_back
    names = {name for scope in scopes for name, value in list(scope.items()) if value is sys.modules[module]}
    return names | {module.rpartition(".")[2]}
