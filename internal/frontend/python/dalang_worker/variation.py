"""Notices that a call is meant to give each process its own result. It runs only in a sandbox, which it spoils.

The sandbox itself stops a call that asks the kernel about its process or its machine. This is for the rest: the clock,
random generators, what Python has cached of the process, and the order of a set, which rests on hashes that are salted
in each process.
"""

from __future__ import annotations

import _random
import ctypes
import dis
import sys
from collections.abc import Callable
from types import CodeType, FrameType
from typing import Any

from . import settings, streams
from .fingerprints import is_own

# The built-in functions and the modules that count whichever code uses them.
_CALLS = frozenset({"time", "time_ns", "gmtime", "localtime", "now", "today", "utcnow"})
_MODULES = frozenset({"getpass", "inspect", "multiprocessing.process", "platform", "random", "tempfile", "traceback"})
# Libraries use these for their own books, so they count only in the program's code.
_NAMES = frozenset(
    {"__file__", "__version__", "cache_info", "gc", "now", "sys", "today", "utcnow", "datetime64"}
    | {"active_count", "current_thread", "get_ident", "threading"}
)
_GLOBALS = frozenset({"hash", "id"})
# These read a set without asking for its iterator, as [*members] does too since Python 3.13.
_PAST_THE_ITERATOR = {"fromkeys"} | ({"extend", "list", "LIST_EXTEND"} if sys.version_info >= (3, 13) else set())


# The sets that the running call has looped over or printed.
_sets_read: list[Any] = []


def _hook_for(method: Callable[[Any], Any]) -> Any:
    def hook(members: Any) -> Any:
        _sets_read.append(members)
        return method(members)

    return ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(hook)


# Nothing tells of a loop over a set. So the sandbox puts these into the type objects of sets, in place of their own C
# functions, at so many words after the header. They are made beforehand, since that takes system calls.
_HOOKS = [
    (kind, words, _hook_for(vars(kind)[name]))
    for kind in (set, frozenset)
    for name, words in (("__repr__", 9), ("__iter__", 25))
]


class Watch:
    """Follows the calls that are made through it."""

    def __init__(self) -> None:
        self.has_varied = False
        self._seen: dict[CodeType, object] = {}
        for kind, words, hook in _HOOKS:
            address = id(kind) + object.__basicsize__ + words * ctypes.sizeof(ctypes.c_void_p)
            ctypes.c_void_p.from_address(address).value = ctypes.cast(hook, ctypes.c_void_p).value

    def call(self, function: Callable[[], Any]) -> Any:
        generators = streams.states()
        _sets_read.clear()
        sys.setprofile(self._note_event)
        try:
            result = function()
        finally:
            sys.setprofile(None)
        self.has_varied |= any(len(members) > 1 for members in _sets_read) or streams.states() != generators
        self.has_varied |= any(_code_varies(code, module) for code, module in self._seen.items())
        self._seen.clear()
        return result

    def _note_event(self, frame: FrameType, event: str, callee: Any) -> None:
        if event == "call":
            self._seen[frame.f_code] = frame.f_globals.get("__name__")
        elif event == "c_call":
            self.has_varied |= _call_varies(callee, frame.f_code, frame.f_globals.get("__name__"))


def _code_varies(code: CodeType, module: object) -> bool:
    if str(module).startswith("dalang_worker."):
        return False
    if not _PAST_THE_ITERATOR.isdisjoint(code.co_names):
        return True
    if module == "os":
        # On a node a library sees the node's environment. Any worker has a variable of its own, for the salt.
        return code.co_name == "__iter__" or code.co_name == "__getitem__" and settings.is_on_node()
    if not is_own(module):
        return module in _MODULES
    if "PYTHONHASHSEED" in code.co_consts:
        return True
    steps = list(dis.get_instructions(code))
    loaded = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    return bool(_NAMES & {*code.co_names} or _GLOBALS & loaded or _PAST_THE_ITERATOR & {step.opname for step in steps})


def _call_varies(callee: Any, caller: CodeType, module: object) -> bool:
    name, owner = getattr(callee, "__name__", ""), getattr(callee, "__self__", None)
    if name in _CALLS or isinstance(owner, _random.Random) or callee is hash and caller.co_name != "__hash__":
        return True
    if name == "pop" and isinstance(owner, set):
        return len(owner) > 1
    # The function that was passed may itself be a built-in one.
    is_called_by_program = is_own(module) or module == "dalang_worker.replay"
    return is_called_by_program and (callee is id or owner is sys.modules["time"])
