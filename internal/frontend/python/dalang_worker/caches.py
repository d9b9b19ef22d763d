"""Gives a worker's cached functions the results that they hold in the client, such as a dict of settings.

No public call adds to a cache, and any number of variables may refer to a cached function. So in a worker, lru_cache
puts a relay between each cache and its function. The relay is a functools.partial, which costs no frame of Python, and
which can later be turned to a look-up among the client's results.
"""

from __future__ import annotations

import functools
import sys
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

from . import connections, fingerprints, identities, libraries, results, settings
from .fingerprints import CACHED
from .results import Results

_standard_lru_cache = functools.lru_cache
_with_relay: weakref.WeakSet[Any] = weakref.WeakSet()
_with_results: weakref.WeakSet[Any] = weakref.WeakSet()
# By an instance's id and a name, the digest of a cached property from before any function had used its value.
_as_computed: dict[tuple[int, str], bytes] = {}


@functools.wraps(_standard_lru_cache)
def lru_cache(maxsize: Any = 128, typed: bool = False) -> Any:
    if callable(maxsize):
        return lru_cache(typed=typed)(maxsize)
    add_cache = _standard_lru_cache(maxsize, typed)

    def decorate(function: Callable[..., Any]) -> Any:
        relay = functools.partial(function)
        cached = functools.update_wrapper(add_cache(relay), function)
        vars(relay)["uncached"] = function
        _with_relay.add(cached)
        return cached

    return decorate


def install() -> None:
    """A worker calls this before it imports any of the program. It covers functools.cache too."""
    functools.lru_cache = lru_cache


def named(module: str, qualified_name: str) -> Any:
    """Return the cached function of that name, which may be within a property or another decorator, or None."""
    found = fingerprints.find(module, qualified_name)
    if type(found) is property:
        found = found.fget
    while found is not None and type(found) is not CACHED:
        found = getattr(found, "__dict__", {}).get("__wrapped__")
    return found


def give_results(function: Any, held: Results) -> None:
    """Make a cached function answer as it does in the client."""
    if function not in _with_relay:
        raise settings.Unavailable(f"a worker cannot give {held.name} the results that it has cached in the program")
    relay, target = fingerprints.callee_of(function), fingerprints.uncached(function)
    if not held.is_empty():
        target = _LookUp(function, held)
        _with_results.add(function)
    relay.__setstate__((target, (), {}, vars(relay)))


def drop_other_results(function: Any, held: Results) -> None:
    """Empty a cache that an import has filled, unless the client has the same results."""
    look_up = _LookUp(function, held)
    if not all(look_up.agrees_with(key, own) for key, own in zip(*results.entries_of(function))):
        function.cache_clear()


def clear_all() -> None:
    """Empty the caches of the program's own functions, and of those that its modules have by name."""
    cached = [function for function in _with_relay if fingerprints.is_own(function.__module__)]
    for name in fingerprints.own_modules & sys.modules.keys():
        cached += [value for value in vars(sys.modules[name]).values() if type(value) is CACHED]
    for function in (*cached, *_with_results):
        function.cache_clear()


def note_arrivals(elements: Iterable[Any], pickled: bytes) -> Iterable[Any]:
    """Return some elements, having noted those that the client's cached results may be for."""
    for function in list(_with_results):
        look_up = fingerprints.callee_of(function).func
        if isinstance(look_up, _LookUp) and look_up.may_be_among(pickled):
            elements = list(elements)
            look_up.note_arrivals(fingerprints.Fingerprint(elements).instances)
    return elements


def give_lazy_data(instance: Any, attributes: dict[str, Any]) -> str:
    """Give an instance what the client's has computed. If a cached property stays different, return which and why."""
    unsent = {name: value for name, value in attributes.items() if type(value) is results.Unsent}
    vars(instance).update({name: value for name, value in attributes.items() if name not in unsent})
    for name in sorted(unsent.keys() & libraries.names_in_code) if settings.inspects else ():
        if _digest_as_computed(instance, name, unsent[name].left_out) != unsent[name].digest:
            return f"its cached property {name} is not what a worker computes, and {unsent[name].obstacle}"
    return ""


def _digest_as_computed(instance: Any, name: str, left_out: set[str]) -> bytes:
    key = id(instance), name
    if key in _as_computed:
        return _as_computed[key]
    digest = fingerprints.portable(getattr(instance, name), left_out).digest
    with suppress(TypeError):  # it allows no weak reference
        weakref.finalize(instance, _as_computed.pop, key, None).atexit = False
        _as_computed[key] = digest
    return digest


class _LookUp:
    """What a cache calls when it lacks a result."""

    def __init__(self, function: Any, held: Results) -> None:
        self._compute, self._held = fingerprints.uncached(function), held
        self._is_typed = function.cache_parameters()["typed"]

    # These are made on first use, since a key has no hash while its class is still being unpickled.
    @functools.cached_property
    def _sent(self) -> dict[Any, Any]:
        return dict(self._held.sent)

    @functools.cached_property
    def _expected(self) -> dict[Any, list[results.Expected]]:
        by_key: dict[Any, list[results.Expected]] = {}
        for expected in self._held.expected:
            by_key.setdefault(expected.key, []).append(expected)
        return by_key

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        key = self._as_in_client(results.key_of(arguments, keywords, self._is_typed))
        if key in self._sent:
            return self._sent[key]
        if sys.getrecursionlimit() < self._held.least_recursion_limit:
            sys.setrecursionlimit(self._held.least_recursion_limit)
        own = self._compute(*arguments, **keywords)
        obstacle = self._compare(key, own)
        if obstacle and settings.inspects:
            settings.refuse(
                f"a function calls {self._held.name}, whose cached result in the program differs from the one that a "
                f"worker computes, and {obstacle}. If the program has changed that result, make the change within the "
                "cached function. If each process is meant to have its own, call its cache_clear() beforehand"
            )
        return own

    def may_be_among(self, pickled: bytes) -> bool:
        return any(name.encode() in pickled for name in self._held.argument_classes)

    @functools.cached_property
    def _expected_digests(self) -> set[bytes]:
        return {part for key in self._expected if type(key) is tuple for part in key if type(part) is bytes}

    def note_arrivals(self, instances: list[Any]) -> None:
        for instance in instances:
            digest = self._digest(instance) if type(instance).__name__ in self._held.argument_classes else None
            if digest is not None and digest in self._expected_digests:
                identities.note_copy(instance, digest)

    def _digest_on_arrival(self, value: Any) -> bytes:
        known = self._expected_digests.intersection(identities.digests_of_copies(value))
        return min(known) if known else self._digest(value)

    def agrees_with(self, key: Any, own: Any) -> bool:
        key = self._as_in_client(key)
        if key in self._sent:
            return self._digest(own) == self._digest(self._sent[key])
        return key in self._expected and not self._compare(key, own)

    def _compare(self, key: Any, own: Any) -> str:
        """If the client has another result than the worker's own, return why that is not here.

        Otherwise give the worker's own the data that the client's has computed lazily.
        """
        if key not in self._expected:
            return ""
        portable = fingerprints.portable(own, self._held.set_up_names)
        for expected in self._expected[key]:
            if expected.digest != portable.digest:
                return expected.obstacle
            if connections.differ(expected.databases, connections.states_of(portable.opaque)):
                return connections.OBSTACLE
            for position, attributes in expected.lazy_data.items():
                obstacle = give_lazy_data(portable.instances[position], attributes)
                if obstacle:
                    return obstacle
        return ""

    def _digest(self, value: Any) -> bytes:
        return fingerprints.portable(value, self._held.set_up_names).digest

    def _as_in_client(self, key: Any) -> Any:
        """Return the key under which the client's results have a call, if they do."""
        for positions in self._held.by_identity:
            if type(key) is tuple and positions[-1] < len(key):
                known = results.with_tokens(key, positions)
                known = known or results.with_digests(key, positions, self._digest_on_arrival)
                if known in self._sent or known in self._expected:
                    return known
        return key
