"""The pickles of functions, where cloudpickle's own would not do."""

from __future__ import annotations

import dis
import enum
import functools
import io
import linecache
import marshal
import os
import random
import weakref
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import IO, Any

import cloudpickle

from . import caches, identities, reflection, results, streams
from .fingerprints import CACHED, is_importable, is_ordinary_in_class, uncached, weak_contents

# Returns the attributes that a cached function's code fills lazily. It takes the source, so the client provides it.
find_set_up_names: Callable[[Any], set[str]] = lambda _: set()


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """It adds to found the code that it pickles, and the functions, classes and modules that it only names."""

    def __init__(self, out: IO[bytes], found: list[Any]) -> None:
        super().__init__(out)
        self.found = found

    def reducer_override(self, value: Any) -> Any:
        kind = type(value)
        is_named = (kind in (FunctionType, CACHED) or issubclass(kind, type)) and is_importable(value)
        if is_named or kind is CodeType or issubclass(kind, ModuleType) or value is os.environ:
            self.found.append(value)
        elif kind is FunctionType:
            self.found += reflection.aliases_of(value)
        # "from os import environ" must not take the whole environment along.
        if value is os.environ:
            return getattr, (os, "environ")
        # A function keeps its file and its lines, so that a traceback can show them on any node.
        if type(value) is CodeType:
            lines = linecache.getlines(value.co_filename)[value.co_firstlineno - 1 : last_line(value)]
            return _load_code, (marshal.dumps(value), lines)
        if type(value) is CACHED and not is_named:
            return self._reduce_cached(value)
        if kind is functools.singledispatchmethod:
            return _load_dispatching_method, (value.func, dict(value.dispatcher.registry))
        if issubclass(kind, enum.EnumMeta) and not is_named:
            return _with_members(value, super().reducer_override(value))
        if kind is weakref.WeakSet:
            return reduce_weak(value)
        if type(value) is random.SystemRandom:
            return random.SystemRandom, ()
        if streams.is_generator(value):
            return _reduce_generator(value)
        if identities.needs_token(value):
            return identities.reduce_with_token(value)
        return super().reducer_override(value)

    def carries_results(self, function: Any) -> bool:
        """Tell whether a cached function that is pickled with its code takes its results along."""
        return True

    def _reduce_cached(self, function: Any) -> Any:
        arguments = uncached(function), function.cache_parameters()
        held = results.of(function, find_set_up_names) if self.carries_results(function) else None
        if held is None or held.is_empty():
            return _load_cached, arguments
        # As the function's state, a result may lead back to the function.
        return _load_cached, arguments, held, None, None, caches.give_results


def _with_members(kind: Any, reduced: Any) -> Any:
    """Add the attributes of an enum's members to what cloudpickle gives for the class, which has only their values."""
    if reduced is NotImplemented:
        return reduced
    make, arguments, state, _, _, set_state = reduced
    attributes = {name: _attributes_of(member) for name, member in kind.__members__.items()}
    return make, arguments, (set_state, state, attributes), None, None, _set_enum_state


def _attributes_of(member: enum.Enum) -> dict[str, Any]:
    return {name: value for name, value in vars(member).items() if is_ordinary_in_class(name)}


def _set_enum_state(kind: Any, whole: tuple[Any, Any, dict[str, dict[str, Any]]]) -> None:
    set_state, state, attributes = whole
    set_state(kind, state)
    for name, member in kind.__members__.items():
        for earlier in _attributes_of(member):  # a worker keeps the class from job to job
            del vars(member)[earlier]
        vars(member).update(attributes[name])


def reduce_weak(container: Any) -> Any:
    return type(container), (), weak_contents(container), None, None, _fill_weak


def _fill_weak(container: Any, contents: list[Any]) -> None:
    container.update(contents)
    container._kept_alive = contents  # whatever holds them in the program may not have been sent


def _reduce_generator(generator: Any) -> Any:
    # "from random import random" gives a method of a global one, and a worker has its own.
    for module, name in streams.global_generators():
        if generator is getattr(module, name):
            return getattr, (module, name)
    return streams.load, (cloudpickle.dumps(generator), streams.draw_seed(generator))


def _load_cached(function: Any, parameters: dict[str, Any]) -> Any:
    return caches.lru_cache(**parameters)(function)


def _load_dispatching_method(default: Any, registry: dict[type, Any]) -> Any:
    method = functools.singledispatchmethod(default)
    for kind, function in registry.items():
        method.register(kind, function)
    return method


def last_line(code: CodeType) -> int:
    inner = [last_line(constant) for constant in code.co_consts if type(constant) is CodeType]
    return max([code.co_firstlineno, *inner, *(line or 0 for _, line in dis.findlinestarts(code))])


def _load_code(marshalled: bytes, lines: list[str]) -> CodeType:
    code: CodeType = marshal.loads(marshalled)
    known, first = list(linecache.getlines(code.co_filename)), code.co_firstlineno - 1
    known += ["\n"] * (first - len(known))
    known[first : first + len(lines)] = lines
    linecache.cache[code.co_filename] = (0, None, known, code.co_filename)
    return code


def dumps(value: object, found: list[Any] | None = None) -> bytes:
    out = io.BytesIO()
    Pickler(out, [] if found is None else found).dump(value)
    return out.getvalue()
