"""Digests of values, which tell whether one has changed, or differs from that in another process.

A digest is that of a pickle, since the pickler walks large containers at the speed of C. It is never loaded, so
functions, classes and modules are written as their names, and they are noted on the way for whoever follows them.
"""

from __future__ import annotations

import abc
import collections
import contextvars
import enum
import functools
import gc
import hashlib
import itertools
import os
import pickle
import queue
import sys
import threading
import weakref
from contextlib import suppress
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    GeneratorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, Generic, NamedTuple

from . import libraries, plain, reading, sides, streams
from .plain import ATOMS

CACHED: type[Any] = type(functools.cache(len))
# The attributes by which a library's client or engine tells what it is connected to.
_DESTINATIONS = ("url", "base_url", "dsn", "host", "port", "database")
# The base classes that give an instance no data.
_BARE = (object, abc.ABC, Generic)
WEAK: tuple[type[Any], ...] = (weakref.WeakKeyDictionary, weakref.WeakValueDictionary, weakref.WeakSet)
# The attributes of a class that Python keeps its own books under.
_OF_PYTHON = frozenset(
    {"__abstractmethods__", "__annotations__", "__annotations_cache__", "__dataclass_fields__", "__dataclass_params__"}
    | {"__dict__", "__firstlineno__", "__module__", "__orig_bases__", "__parameters__", "__slotnames__", "__slots__"}
    | {"__static_attributes__", "__weakref__"}
)


def is_importable(value: Any) -> bool:
    """Tell whether another process finds a function or a class by its module and its name."""
    module = getattr(value, "__module__", None)
    return module != "__main__" and find(module, getattr(value, "__qualname__", "<none>")) is value


def find(module: str | None, qualified_name: str) -> Any:
    """Return a module that has been imported, or something within it, or None."""
    found: Any = sys.modules.get(module or "")
    for name in filter(None, qualified_name.split(".")):
        found = getattr(found, name, None)
    return getattr(found, "__func__", found)


def callee_of(cached: Any) -> Any:
    """Return what a cache calls when it lacks a result. It is among the last that the cache refers to."""
    parts = gc.get_referents(cached)
    return parts[-5] if parts[0] is CACHED else parts[-4]  # Python 3.9 has fewer


def uncached(cached: Any) -> Any:
    """Return the function behind a cache, and behind a worker's relay. functools.wraps may have set __wrapped__."""
    callee = callee_of(cached)
    return getattr(callee, "uncached", callee) if type(callee) is functools.partial else callee


def captured_by(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or ()):
        with suppress(ValueError):  # it is empty
            values[name] = cell.cell_contents
    return values


class Fingerprint:
    """The digest of a value, and what was found in it.

    With forgiving, it leaves out what a function may change: what reading does, and what each process sets up.
    With may_be_old, large plain data may be given as it was when it was last looked at.
    """

    def __init__(self, value: object, forgiving: bool = False, may_be_old: bool = False) -> None:
        self.snapshot = plain.snapshot(value, may_be_old)
        if self.snapshot:
            self.digest, self.size = self.snapshot.digest, self.snapshot.size
            # The functions, classes and modules within the value.
            self.found: list[Any] = []
            # The instances of the program's classes within it.
            self.instances: list[Any] = []
            # The objects of libraries within it that cannot be pickled, and so add hardly more than their types.
            self.opaque: list[Any] = []
            return
        hasher = _Hasher(forgiving).with_value(value)
        self.digest, self.size = hasher.hash.digest(), hasher.size
        self.found, self.instances, self.opaque = hasher.found, hasher.instances, hasher.opaque


class Portable(NamedTuple):
    digest: bytes
    instances: list[Any]
    opaque: list[Any]


def portable(value: object, left_out: set[str]) -> Portable:
    """Return a digest that is the same for a value which another process has made in the same way, and has only read.

    A Fingerprint may differ then, which costs no more than sending the value. This is for what cannot be sent, and is
    slower. It leaves out cached properties, the caches of libraries, and the attributes that are named in left_out.
    """
    snapshot = plain.snapshot(value)
    if snapshot:
        return Portable(snapshot.digest, [], [])
    hasher = _PortableHasher(left_out).with_value(value)
    return Portable(hasher.hash.digest(), hasher.instances, hasher.opaque)


class _Hasher:
    """The file that a pickler writes to."""

    def __init__(self, forgiving: bool) -> None:
        self.hash = hashlib.sha256()
        self.size = 0
        self.found: list[Any] = []
        self.instances: list[Any] = []
        self.opaque: list[Any] = []
        self._forgiving = forgiving

    def with_value(self, value: Any) -> _Hasher:
        """Return a hasher like this one, to which a value has been added."""
        hasher = self._another()
        try:
            hasher.add_whole(value)
        except Exception:
            hasher = self._another()
            with suppress(RecursionError):
                hasher.add_in_parts(value, {})
        return hasher

    def _another(self) -> _Hasher:
        return _Hasher(self._forgiving)

    def _attributes(self, instance: object) -> dict[str, Any]:
        return _attributes(instance, self._forgiving)

    def write(self, data: Any) -> None:
        view = data.raw() if isinstance(data, pickle.PickleBuffer) else data
        self.size += len(view)
        self.hash.update(view)

    def add_whole(self, value: Any) -> None:
        if type(value) in (set, frozenset):
            # Each process orders a set of strings in its own way.
            with suppress(TypeError):
                value = type(value).__name__, sorted(value)
        _Pickler(self, self.found, self._forgiving).dump(value)

    def add_in_parts(self, value: Any, seen: dict[int, Any]) -> None:
        """Add what can be seen of a value that has something like a lock or a connection within it."""
        self.hash.update(type(value).__qualname__.encode())
        if type(value) in ATOMS:
            self.hash.update(repr(value).encode())
            return
        if id(value) in seen:
            return
        seen[id(value)] = value
        parts = self._parts_of(value)
        if parts is None:
            parts = self._add_foreign(value)
        for part in parts:
            self.add_in_parts(part, seen)

    def _parts_of(self, value: Any) -> list[Any] | None:
        """Return what the program may have put into a value, or None for an object of a library."""
        kind = type(value)
        if kind is collections.defaultdict and self._forgiving:
            value = reading.real_entries(value)
        if isinstance(value, (dict, list, tuple, collections.deque)):
            members = [*value.keys(), *value.values()] if isinstance(value, dict) else list(value)
            return members + self._parts_of_instance(value) if has_own_class(value) else members
        if not self._forgiving and isinstance(value, WEAK):
            return weak_contents(value)
        if not self._forgiving and kind is threading.Event:
            return [value.is_set()]
        if not self._forgiving and _is_local_class(value):
            self.found.append(value)
            return list(_class_attributes(value).values())
        if kind is GeneratorType:
            return [value.gi_frame.f_lasti, *value.gi_frame.f_locals.values()] if value.gi_frame else []
        if kind is itertools.count:
            return [repr(value)]
        if isinstance(value, (threading.local, contextvars.ContextVar)):
            # Each thread is meant to set these, and keeps its own connections there.
            return [] if self._forgiving else list(filter(is_data, held_by(value)))
        if isinstance(value, queue.Queue):
            return list(filter(is_data, list(value.queue)))  # a pool's connections come and go
        if kind is queue.SimpleQueue:
            return [value.qsize()]
        if kind is FunctionType:
            self.found.append(value)
            return list(captured_by(value).values())
        if kind is SimpleNamespace or kind is find("argparse", "Namespace") or has_own_class(value):
            return self._parts_of_instance(value)
        return None

    def _parts_of_instance(self, instance: object) -> list[Any]:
        self.found.append(type(instance))
        self.instances.append(instance)
        parts = list(self._attributes(instance).values())
        return [*parts, type(instance)] if _is_local_class(type(instance)) else parts

    def _add_foreign(self, value: Any) -> list[Any]:
        """Add a library's object whole. If it cannot be pickled, return the parts that stand for it."""
        trial = self._another()
        try:
            trial.add_whole(value)
        except Exception:
            # What a library keeps beside its connection differs from process to process, and is its own affair.
            self.opaque.append(value)
            attributes = getattr(value, "__dict__", {})
            return [attributes[name] for name in _DESTINATIONS if name in attributes]
        self.hash.update(trial.hash.digest())
        self.found += trial.found
        self.instances += trial.instances
        return []


def held_by(holder: threading.local | contextvars.ContextVar[Any]) -> list[Any]:
    """Return what this thread has put there."""
    return list(vars(holder).values()) if isinstance(holder, threading.local) else [holder.get(None)]


def weak_contents(container: Any) -> list[Any]:
    """Return the pairs of a weak dict, or the members of a weak set in an order that their addresses do not decide."""
    if not isinstance(container, weakref.WeakSet):
        return list(container.items())

    def outline(member: object) -> str:
        atoms = [part for part in getattr(member, "__dict__", {}).values() if type(part) in ATOMS]
        return repr((getattr(member, "__qualname__", type(member).__qualname__), atoms))

    return sorted(container, key=outline)


def is_data(value: object) -> bool:
    """Tell whether a value can be pickled, which a connection cannot."""
    try:
        _Hasher(forgiving=False).add_whole(value)
    except Exception:
        return False
    return True


# The names of the modules whose source the client sends. The client and each worker keep this up to date.
own_modules: set[str] = set()
# In a worker, the names that the job's functions write to only for lazy set-up or a memo.
set_up_names: set[str] = set()


def is_own(module: object) -> bool:
    """Tell whether a module's name is that of the script, or of one of the program's own modules."""
    return module == "__main__" or module in own_modules


def has_memo_parameter(function: FunctionType) -> bool:
    """Tell whether a function's defaults may hold a memo, as in def fib(n, known={})."""
    code = function.__code__
    return not set_up_names.isdisjoint(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])


def has_own_class(value: object) -> bool:
    return is_own(type(value).__module__) and not isinstance(value, type)


def _is_local_class(value: object) -> bool:
    """Tell whether a function of the program has made a class, whose attributes no name then leads to."""
    is_local = issubclass(type(value), type) and "<locals>" in getattr(value, "__qualname__", "")
    return is_local and is_own(value.__module__) and not is_importable(value)


def _class_attributes(kind: type) -> dict[str, Any]:
    return {
        name: value
        for name, value in vars(kind).items()
        if is_ordinary_in_class(name, value) or is_special_data(kind, name, is_named=False)
    }


def is_special_data(owner: Any, name: str, is_named: bool) -> bool:
    """Tell whether a class has the program's data under a name such as __version__. is_named is whether code has it.

    Plain data counts even if no code names it, since Python and libraries read the likes of __match_args__.
    """
    if not isinstance(owner, type) or name in _OF_PYTHON or not (name.startswith("_") and name.endswith("_")):
        return False
    if issubclass(owner, enum.Enum) and not name.startswith("__"):
        return False
    value = vars(owner)[name]
    if is_named:
        return not _has_caches(value) and type(value) is not MemberDescriptorType
    return name != "__doc__" and plain.is_plain(value)


def is_ordinary_in_class(name: str, value: object = None) -> bool:
    """Tell whether an attribute is the program's, unlike __init__, an Enum's _value_ or the descriptor of a slot."""
    is_special = name.startswith("_") and name.endswith("_")
    return not is_special and name != "_abc_impl" and type(value) is not MemberDescriptorType


@functools.lru_cache(1024)
def cached_properties(kind: type) -> frozenset[str]:
    members = (member for base in kind.__mro__ for member in vars(base).items())
    return frozenset(name for name, value in members if isinstance(value, functools.cached_property))


def _computed_properties(instance: object) -> dict[str, Any]:
    """Return the plain data that an instance's cached properties hold. The program may have assigned or changed it."""
    attributes = getattr(instance, "__dict__", {})
    names = cached_properties(type(instance)) & attributes.keys()  # type: ignore[arg-type]
    return {name: attributes[name] for name in sorted(names) if plain.is_plain(attributes[name])}


def _attributes(instance: object, forgiving: bool) -> dict[str, Any]:
    """Return those of an instance, with its slots, and without what its cached properties have computed."""
    attributes = dict(getattr(instance, "__dict__", {}))
    for base in type(instance).__mro__:
        for name, member in vars(base).items():
            if type(member) is MemberDescriptorType and name != "__dict__":
                with suppress(AttributeError):  # the slot is empty
                    attributes[name] = member.__get__(instance)
    left_out = cached_properties(type(instance)) | (set_up_names if forgiving else set())  # type: ignore[arg-type]
    return {name: value for name, value in attributes.items() if name not in left_out}


class _Pickler(pickle.Pickler):
    def __init__(self, out: _Hasher, found: list[Any], forgiving: bool) -> None:
        super().__init__(out, pickle.HIGHEST_PROTOCOL)
        self.found, self.forgiving = found, forgiving
        self._instances = out.instances

    def reducer_override(self, value: Any) -> Any:
        if value is str:
            return NotImplemented
        stand_in = self._stand_in(value)
        # As the state of an object, a stand-in may lead back to its value.
        return NotImplemented if stand_in is None else (str, (), stand_in)

    def _stand_in(self, value: Any) -> Any:
        """Return what is pickled in a value's place, or None."""
        kind = type(value)
        if kind is FunctionType or kind is CACHED or issubclass(kind, (type, ModuleType)) or value is os.environ:
            self.found.append(value)
            if kind is FunctionType and not is_importable(value):
                return _instructions(value.__code__), self._defaults(value), self._captured(value)
            if not self.forgiving and _is_local_class(value):
                return value.__qualname__, _class_attributes(value)
            return getattr(value, "__module__", ""), getattr(value, "__qualname__", getattr(value, "__name__", ""))
        # Workers seed generators and fill broadcasts anew for each task. A mapped file may be larger than memory.
        if kind is sides.Side or kind.__name__ == "memmap" or streams.is_generator(value):
            return kind.__name__
        if kind in (staticmethod, classmethod):
            return kind.__name__, value.__func__
        if kind is property:
            return value.fget, value.fset
        if kind is functools.cached_property:
            return (value.func,)
        if kind is functools.singledispatchmethod:
            return (dict(value.dispatcher.registry),)
        if kind is CodeType:
            return _instructions(value)
        if kind in WEAK and not self.forgiving:
            return kind.__name__, weak_contents(value)
        if kind is MappingProxyType:
            return (dict(value),)
        if has_own_class(value):
            self._instances.append(value)
            return self._stand_in_for_own(value)
        if kind is collections.defaultdict and self.forgiving:
            return (reading.real_entries(value),)
        if not self.forgiving:
            return None
        if kind in (MethodType, BuiltinMethodType) and _has_caches(value.__self__):
            # No code names the method in map(graph.add_node).
            name = getattr(value, "__name__", "")
            return name, _comparable_part(value.__self__, libraries.is_changing(name))
        if _has_caches(value):
            return kind.__name__, _comparable_part(value, False)
        return None

    def _defaults(self, function: FunctionType) -> tuple[Any, ...]:
        if self.forgiving and has_memo_parameter(function):
            return ()
        return function.__defaults__, function.__kwdefaults__

    def _captured(self, function: FunctionType) -> list[Any]:
        left_out = set_up_names if self.forgiving else set()
        return [value for name, value in captured_by(function).items() if name not in left_out]

    def _stand_in_for_own(self, value: Any) -> Any:
        kind: Any = type(value)
        cached = cached_properties(kind)
        if self.forgiving:
            is_container = isinstance(value, (dict, list, set, tuple, collections.deque))
            sets_up = bool(set_up_names) and not is_container
            return (kind, _attributes(value, True)) if cached or sets_up else None
        # Cached properties count as long as all that they hold can be sent.
        computed = cached & getattr(value, "__dict__", {}).keys()
        if not computed or computed == _computed_properties(value).keys():
            return None
        return kind, _attributes(value, False)


class _PicklerWithoutCaches(_Pickler):
    def reducer_override(self, value: Any) -> Any:
        reduced = super().reducer_override(value)
        if reduced is NotImplemented and _has_caches(value):
            return libraries.reduce_without_caches(value)
        return reduced


class _PortableHasher(_Hasher):
    def __init__(self, left_out: set[str], is_within_set: bool = False) -> None:
        super().__init__(forgiving=False)
        self.left_out, self.is_within_set = left_out, is_within_set

    def _another(self) -> _Hasher:
        return _PortableHasher(self.left_out, self.is_within_set)

    def _attributes(self, instance: object) -> dict[str, Any]:
        return {name: part for name, part in super()._attributes(instance).items() if name not in self.left_out}

    def add_whole(self, value: Any) -> None:
        _PortablePickler(self).dump(value)


class _PortablePickler(_PicklerWithoutCaches):
    """Its pickle depends neither on the order of a set, nor on whether equal strings are one object."""

    # A container of this length is worth a snapshot, which is quicker than a call of persistent_id for each member.
    _LONG = 1000

    def __init__(self, hasher: _PortableHasher) -> None:
        super().__init__(hasher, [], forgiving=False)
        self.fast = True  # there is no memo, so persistent_id must end cycles
        self._hasher = hasher
        self._numbered: dict[int, tuple[int, Any]] = {}

    def persistent_id(self, value: Any) -> int | bytes | None:
        kind = type(value)
        if kind in ATOMS or kind is tuple:
            return None
        if id(value) in self._numbered:
            return self._numbered[id(value)][0]
        self._numbered[id(value)] = len(self._numbered), value
        is_set = kind in (set, frozenset)
        snapshot = plain.snapshot(value) if is_set or kind in (list, dict) and len(value) >= self._LONG else None
        if snapshot:
            return snapshot.digest
        return self._digest_of_set(value) if is_set else None

    def _digest_of_set(self, members: Any) -> int | bytes:
        if self._hasher.is_within_set:
            return len(members)  # they may lead back to the outer set
        inner = _PortableHasher(self._hasher.left_out, is_within_set=True)
        return b"".join(sorted(inner.with_value(member).hash.digest() for member in members))

    def _stand_in(self, value: Any) -> Any:
        if type(value) is collections.defaultdict:
            return (reading.real_entries(value),)
        data = libraries.contents_of(value) if _has_caches(value) else None
        return super()._stand_in(value) if data is None else (type(value).__name__, data)

    def _stand_in_for_own(self, value: Any) -> Any:
        attributes = self._hasher._attributes(value)
        # Any other class may keep data elsewhere than in its attributes, as a subclass of dict does.
        has_only_attributes = all(is_own(base.__module__) or base in _BARE for base in type(value).__mro__)
        return (type(value), attributes) if has_only_attributes else None


def _has_caches(value: Any) -> bool:
    is_of_library = libraries.is_installed(type(value).__module__) and not isinstance(value, (type, ModuleType))
    return is_of_library and not has_own_class(value) and not libraries.is_all_data(value)


def _comparable_part(value: Any, may_be_changed: bool) -> Any:
    """Return what a function must not change in a library's object."""
    data = libraries.data_of(value)
    if data is not None:
        return data
    if may_be_changed or libraries.may_be_changed(value):
        hasher = _Hasher(forgiving=False)
        try:
            _PicklerWithoutCaches(hasher, [], forgiving=False).dump(value)
        except Exception:
            return None  # it is something like a connection, which is there to be written to
        return hasher.hash.digest()
    return {name: part for name, part in libraries.named_data_of(value).items() if name not in set_up_names}


def _instructions(code: CodeType) -> str:
    parameters = code.co_argcount, code.co_kwonlyargcount, code.co_varnames
    return repr((code.co_code, code.co_names, parameters, _constant(code.co_consts)))


def _constant(value: Any) -> str:
    if type(value) is tuple:
        return repr(list(map(_constant, value)))
    if type(value) is frozenset:
        return repr(sorted(map(_constant, value)))
    return _instructions(value) if type(value) is CodeType else repr(value)
