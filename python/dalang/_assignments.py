"""Searches the program's source for assignments and other changes to a module's variable that cannot be sent.

One connection has the same fingerprint as another, so a worker could not tell that its own is the wrong one.
"""

from __future__ import annotations

import inspect
import linecache
import os
import re
import sys
import threading
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from dalang_worker import fingerprints, source
from dalang_worker.state import Sent

from . import _set_up

# The statements of SQL whose effect lasts as long as a connection, and shows on no other.
_FOR_THE_SESSION = r"(?i:SET|USE|ALTER SESSION|CREATE TEMP|CREATE TEMPORARY)\b"


def noted_in(sent: Sent, modules: dict[str, dict[str, Any]], codes: list[CodeType]) -> Sent:
    """Return a variable with what the source tells of it. modules has those whose source is sent.

    codes has all that the job's functions can reach.
    """
    module, owner, key = sent.address
    if sent.pickled is not None or owner or module not in modules:
        return sent
    if is_assigned_from_outside(module, str(key), modules):
        return sent._replace(may_be_replaced=True)
    is_assigned = re.search(rf"\bglobal [\w, ]*\b{key}\b", modules[module]["source"]) is not None
    is_lazy = key in _set_up.names_in(_codes_in(module))
    # A connection to SQLite is asked what it holds.
    place = None if sent.databases else _change_within(module, str(key), is_lazy, modules, codes)
    if place:
        return sent._replace(may_be_replaced=True, obstacle=f"{place} changes it, and {sent.obstacle}")
    return sent._replace(may_be_replaced=is_assigned, is_lazy=is_lazy)


def _change_within(
    module: str, key: str, is_lazy: bool, modules: dict[str, dict[str, Any]], codes: list[CodeType]
) -> str | None:
    """Return a line that no worker runs, and that sets up a connection or a client, as db.execute("USE x") does.

    A function that uses the network cannot be repeated in the client, so no comparison would show that.
    """
    value = vars(sys.modules[module])[key]
    aliases = [rf"{re.escape(name)}\.{key}" for name in _names_of(sys.modules[module]) | {module.rpartition(".")[2]}]
    variable = rf"(?<![\w.])({'|'.join([*aliases, *map(re.escape, _names_of(value, module))])})"
    part = r"(\.\w+(\(\))?|\[[^]\n]*\])"
    pattern = rf"""{variable}{part}+\(\s*(\w+\()?[rf]?["']+\s*{_FOR_THE_SESSION} """
    is_opaque = any(found is value for found in fingerprints.Fingerprint(value).opaque)
    if is_opaque or is_lazy:  # an assignment within any other value shows in its fingerprint
        pattern += rf"|{variable}{part}+ *=(?!=)"
    for file, text, is_imported in _sources(modules, module):
        for match in re.finditer(pattern, text):
            line = text.count("\n", 0, match.start()) + 1
            before = text[text.rfind("\n", 0, match.start()) + 1 : match.start()]
            is_of_import = is_imported and not before[:1].isspace()
            is_of_job = any(c.co_filename == file and c.co_firstlineno <= line <= source.last_line(c) for c in codes)
            if not is_of_import and not is_of_job and "#" not in before:
                return f"{os.path.basename(file)}:{line}"
    return None


def _sources(modules: dict[str, dict[str, Any]], left_out: str) -> Iterator[tuple[str, str, bool]]:
    """Yield each file of the program with its text, and whether workers import it."""
    for name in sorted(fingerprints.own_modules & modules.keys() - {left_out}):
        yield modules[name]["file"] or "", modules[name]["source"], True
    script = vars(sys.modules["__main__"]).get("__file__", "")
    yield script, "".join(linecache.getlines(script)), False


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
    any_alias = "|".join(map(re.escape, _names_of(sys.modules[module]) | {module.rpartition(".")[2]}))
    variable = rf"\b({any_alias})\.{key}"
    pattern = rf"{variable} *=(?!=)"
    if not isinstance(vars(sys.modules[module])[key], threading.local):
        # Only a call makes a connection, as in store.ENGINES["main"] = connect().
        pattern += rf"|{variable}(\.\w+|\[[^]\n]*\])+ *= *[\w.]+\("
    return any(map(re.compile(pattern).search, sources))


def _names_of(wanted: object, left_out: str = "") -> set[str]:
    """Return the names under which the program's modules, but for one, and its running functions have an object."""
    own = {"__main__", *fingerprints.own_modules} - {left_out}
    scopes = [vars(sys.modules[name]) for name in own & sys.modules.keys()]
    frame = inspect.currentframe()
    while frame:
        if fingerprints.is_own(frame.f_globals.get("__name__")):
            scopes.append(frame.f_locals)
        frame = frame.f_back
    return {name for scope in scopes for name, value in list(scope.items()) if value is wanted}
