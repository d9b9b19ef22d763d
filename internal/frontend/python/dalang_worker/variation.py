"""Notices that a call is meant to give each process its own result. It runs only in a sandbox, which it spoils.

The sandbox itself stops a call that asks the kernel about its process or its machine. This is for the rest: the clock,
random generators, what Python has cached of the process, and the order of a set, which rests on hashes that are salted
in each process. Watch sees the ways in which Python code reads a hash or a set. C code has others, which show when the
call is repeated under other_salt. That alone would miss strings which have cached their hash, and sets made earlier.
"""

from __future__ import annotations

import _random
import ctypes
import dis
import marshal
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

from . import settings, streams
from .fingerprints import is_own

# The built-in functions and the modules that count whichever code uses them.
_CALLS = frozenset({"time", "time_ns", "gmtime", "localtime", "now", "today", "utcnow"})
_MODULES = frozenset({"getpass", "inspect", "multiprocessing.process", "platform", "random", "tempfile", "traceback"})
# Libraries use these for their own books, so they count only in the program's code.
_NAMES = frozenset(
    {"__file__", "__hash__", "__version__", "cache_info", "gc", "now", "sys", "today", "utcnow", "datetime64"}
    | {"active_count", "current_thread", "get_ident", "threading"}
)
_GLOBALS = frozenset({"hash", "id"})
# These read a set without asking for its iterator, as [*members] does too since Python 3.13.
_PAST_THE_ITERATOR = {"fromkeys"} | ({"extend", "list", "LIST_EXTEND"} if sys.version_info >= (3, 13) else set())
# These write a set in its order, and in C.
_SERIALIZERS = (pickle.dump, pickle.dumps, marshal.dump, marshal.dumps)

_WORD = ctypes.sizeof(ctypes.c_void_p)
# Where CPython keeps the C function of a method, in words after an object's header: tp_repr and tp_iter in a type,
# and d_wrapped in the descriptor through which Python code and new subclasses find it.
_TYPE_SLOTS = {"__repr__": 9, "__iter__": 25}
_DESCRIPTOR_SLOT = 4
_Method = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)

# The key of SipHash, which hashes strings and bytes.
_salt = ctypes.c_uint64.in_dll(ctypes.pythonapi, "_Py_HashSecret")

# The sets that the running call has looped over or printed.
_sets_read: list[Any] = []


def _slot(owner: object, words: int) -> ctypes.c_void_p:
    return ctypes.c_void_p.from_address(id(owner) + object.__basicsize__ + words * _WORD)


class _Hook:
    """Nothing tells of a loop over a set. So the sandbox puts this in the place of a method's C function."""

    def __init__(self, kind: type, name: str) -> None:
        self._kind, self._name = kind, name
        self._original = _slot(kind, _TYPE_SLOTS[name]).value or 0
        self._method, self._replacement = _Method(self._original), _Method(self._note)

    def _note(self, members: Any) -> Any:
        _sets_read.append(members)
        return self._method(members)

    def install(self) -> None:
        slots = [_slot(kind, _TYPE_SLOTS[self._name]) for kind in _with_subclasses(self._kind)]
        slots.append(_slot(vars(self._kind)[self._name], _DESCRIPTOR_SLOT))
        for slot in slots:
            if slot.value == self._original:  # a subclass may have its own
                slot.value = ctypes.cast(self._replacement, ctypes.c_void_p).value


def _with_subclasses(kind: type) -> Iterator[type]:
    yield kind
    subclass: type
    for subclass in type.__subclasses__(kind):
        yield from _with_subclasses(subclass)


# They are made beforehand, since that takes system calls.
_HOOKS = [_Hook(kind, name) for kind in (set, frozenset) for name in _TYPE_SLOTS]


@contextmanager
def other_salt(number: int) -> Iterator[None]:
    """Give other hashes to the strings that have none yet."""
    own = _salt.value
    _salt.value = own + 1 + number
    try:
        yield
    finally:
        _salt.value = own


class Watch:
    """Follows the calls that are made through it."""

    def __init__(self) -> None:
        self.has_varied = False
        self._seen: dict[CodeType, object] = {}
        for hook in _HOOKS:
            hook.install()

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
    if callee in _SERIALIZERS or isinstance(owner, pickle.Pickler):
        return module == "dalang_worker.replay" or not str(module).startswith("dalang_worker.")
    if name == "pop" and isinstance(owner, set):
        return len(owner) > 1
    # The function that was passed may itself be a built-in one.
    is_called_by_program = is_own(module) or module == "dalang_worker.replay"
    return is_called_by_program and (callee is id or owner is sys.modules["time"])
