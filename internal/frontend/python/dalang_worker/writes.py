"""Finds the variables that functions change.

Each worker has its own copy of a global or captured variable. What a function writes there never reaches the program,
and what it reads back depends on how the work was shared out. So a task that has changed one fails.
Lazy set-up and memos are the exception, since each process can fill those for itself.
"""

from __future__ import annotations

import time
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from .fingerprints import Fingerprint, cached_properties, set_up_names
from .plain import ATOMS
from .settings import SWITCH
from .steps import Step
from .variables import ABSENT, Reach, Variable, is_ordinary, namespace_of

# Comparing large values is slow. It may always take this long, and beyond that this share of the functions' time.
_FREE_SECONDS = 0.002
_SHARE = 0.1
# What an error calls a method, or any other callable that is no plain function.
_CALLED = "the object that is called"


class Changed(Exception):
    """A function has changed a variable."""


class _Watched(NamedTuple):
    variable: Variable
    value: Any
    digest: bytes
    step: Step


class Watch:
    """The variables that the functions of some steps can reach, as they were before these ran."""

    def __init__(self, steps: list[Step]) -> None:
        self._watched: list[_Watched] = []
        # Each with the names that it had, so that a new one is noticed.
        self._namespaces: list[tuple[Any, set[str], Step]] = []
        reach = Reach(forgiving=True)
        seen: set[int] = set()
        for step in steps:
            functions = [function for function in step.functions if type(function) is FunctionType]
            for called in step.functions:
                if type(called) is not FunctionType:
                    reach.add(Variable({_CALLED: called}, _CALLED))
            reach.follow(functions)
            # What an earlier step has reached stays under that step's name.
            newly_reached = list(reach.variables.values())[len(self._watched) :]
            for variable, fingerprint in newly_reached:
                self._watched.append(_Watched(variable, variable.get(), fingerprint.digest, step))
            for owner in (*reach.namespaces, *reach.homes.values()):
                if id(owner) not in seen:
                    seen.add(id(owner))
                    self._namespaces.append((owner, set(namespace_of(owner)), step))
        self._next_comparison = 0.0

    def check(self) -> None:
        """Raise Changed for an assignment, and, as often as time allows, for a change within a value."""
        began = time.monotonic()
        compares = began >= self._next_comparison
        self._check_values(compares)
        self._check_new_names()
        if compares:
            took = time.monotonic() - began
            self._next_comparison = began + took / _SHARE if took > _FREE_SECONDS else 0

    def _check_values(self, compares: bool) -> None:
        # The last to be found is the innermost, and so has the most telling name.
        for i, (variable, value, digest, step) in reversed(list(enumerate(self._watched))):
            now = variable.get()
            if variable.name() in set_up_names and _may_fill(value, now):
                if value is None and type(now) in (list, set):
                    # What has been set up must then stay as it is.
                    self._watched[i] = _Watched(variable, now, Fingerprint(now, forgiving=True).digest, step)
                continue
            if now is value and (not compares or type(value) in ATOMS):
                continue
            if now is ABSENT or Fingerprint(now, forgiving=True).digest != digest:
                raise _changed(variable, step)

    def _check_new_names(self) -> None:
        for owner, names, step in self._namespaces:
            namespace = namespace_of(owner)
            computed = cached_properties(type(owner))  # type: ignore[arg-type]  # those of an enum's member
            for name in namespace.keys() - names - set_up_names - computed:
                # Importing a part of a package gives the package an attribute.
                if is_ordinary(owner, name) and not isinstance(namespace[name], ModuleType):
                    raise _changed(Variable(owner, name), step)


def _may_fill(before: Any, now: Any) -> bool:
    """Tell whether a variable was unset, or is a memo."""
    was_unset = before is None or before is False
    return was_unset or (isinstance(before, dict) and isinstance(now, dict))


def _changed(variable: Variable, step: Step) -> Changed:
    return Changed(
        f"{step.label} uses {variable}, and a function has changed that. Each worker has its own copy, so the change "
        "would be lost. Return the value, or use a reduce or a dalang.Counter; "
        f"for a cache or a connection, use functools.cache. {SWITCH}"
    )
