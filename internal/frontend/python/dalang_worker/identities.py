"""Tokens, by which a worker knows which of the client's objects one of its own stands for.

A cached method has its results under self, which most classes compare by identity. An object's token travels with it
in the pickle of a function or a variable. If a worker keeps the variable that its import gave, the token comes alone.
"""

from __future__ import annotations

import functools
import os
import pickle
import weakref
from contextlib import suppress
from typing import Any

from .fingerprints import CACHED, has_own_class

# By the objects' ids. An entry goes when its object does, since another may then get the id.
_tokens: dict[int, bytes] = {}
# Likewise, the digests that objects had when they were pickled as elements, or were loaded as such.
_copies: dict[int, set[bytes]] = {}


def is_compared_by_identity(value: object) -> bool:
    return type(value).__eq__ is object.__eq__


def token_of(value: object) -> bytes | None:
    return _tokens.get(id(value))


def count_tokens() -> int:
    return len(_tokens)


def give_token(value: object, token: bytes | None = None) -> None:
    """Give an object the token, or else a new one if it has none. One that allows no weak reference gets none."""
    if id(value) not in _tokens:
        with suppress(TypeError):
            weakref.finalize(value, _tokens.pop, id(value), None).atexit = False
            _tokens[id(value)] = token or os.urandom(16)
    elif token:
        _tokens[id(value)] = token


def note_copy(value: object, digest: bytes) -> None:
    """An element has no token, and is known by what it held then. Either side may change it afterwards."""
    with suppress(TypeError):
        if id(value) not in _copies:
            weakref.finalize(value, _copies.pop, id(value), None).atexit = False
        _copies.setdefault(id(value), set()).add(digest)


def digests_of_copies(value: object) -> list[bytes]:
    return sorted(_copies.get(id(value), ()))


def needs_token(value: object) -> bool:
    """Tell whether an instance is an argument in some cache, or may be one by the time that a job starts."""
    kind: Any = type(value)
    if not kind.__weakrefoffset__ or not is_compared_by_identity(value) or isinstance(value, type):
        return False
    return id(value) in _tokens and has_own_class(value) or bool(cached_methods(kind))


@functools.lru_cache(1024)
def cached_methods(kind: type) -> list[Any]:
    members = (member for base in kind.__mro__ for member in vars(base).values())
    functions = (member.fget if type(member) is property else member for member in members)
    return [function for function in functions if type(function) is CACHED]


def tokens_among(instances: list[Any]) -> tuple[tuple[int, bytes], ...]:
    """Return the position and the token of each instance that needs one."""
    positions = [position for position, instance in enumerate(instances) if needs_token(instance)]
    for position in positions:
        give_token(instances[position])
    return tuple((position, _tokens[id(instances[position])]) for position in positions)


def reduce_with_token(value: Any) -> Any:
    reduced = value.__reduce_ex__(pickle.HIGHEST_PROTOCOL)
    if isinstance(reduced, str):
        return reduced
    give_token(value)
    make, arguments, *rest = reduced
    return _load, (token_of(value), make, arguments), *rest


def _load(token: bytes, make: Any, arguments: tuple[Any, ...]) -> Any:
    value = make(*arguments)
    give_token(value, token)
    return value
