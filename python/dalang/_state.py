"""What the functions of a job can see of this process's state. dalang_worker.state says what workers do with it."""

from __future__ import annotations

import abc
import contextvars
import functools
import io
import os
import pickle
import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

from dalang_worker import caches, connections, fingerprints, identities, options, results, source, streams
from dalang_worker.fingerprints import Fingerprint
from dalang_worker.plain import ATOMS, CONTAINERS
from dalang_worker.state import Sent, SentResults, State, value_at
from dalang_worker.variables import Address, Reach, Variable, is_ordinary

from . import _assignments, _patches, _plan, _set_up, _settings, _shipping

# From this size on, plain data is pickled once and compressed.
_LARGE = 1 << 20


class Captured(NamedTuple):
    pickled: str
    # Tells whether the variables and the settings in it are still the program's.
    is_current: Callable[[], bool]


def of(nodes: list[_plan.Node], modules: dict[str, dict[str, Any]]) -> Captured:
    """Return the state for a job. modules has those whose source is sent."""
    _note_own(modules)
    reach = Reach()
    reach.follow(found for node in nodes for found in node.found)
    if any(node.fields.get("format") == "object" and node.op == "read" for node in nodes):
        reach.follow(_own_classes())  # the file's elements may have any of them
    found_in_options: list[Any] = []
    option_values, has_same_options = options.read(found_in_options)
    reach.follow(found_in_options)
    libraries = _LibrarySearch(reach)
    _follow_patches(reach, libraries, modules)
    relatives = _relatives(reach)
    cached = _cached(reach)

    variables, earlier = _variables(reach, libraries.result(), cached)
    pickles = [pickled for node in nodes for pickled in node.pickles()]
    handlers = _settings.error_handlers(reach, pickles + _searchable(variables))
    found_in_handlers: list[Any] = []
    pickled_handlers = source.dumps(handlers, found_in_handlers)
    if handlers:
        reach.follow(found_in_handlers)
        variables, earlier = _variables(reach, libraries.result(), cached)

    searched = pickles + _searchable(variables)
    state = State(
        own_modules=fingerprints.own_modules,
        settings=_settings.of(reach, searched, pickled_handlers),
        options=option_values,
        variables=[_assignments.noted_in(sent, modules, reach.codes) for sent in variables],
        names=reach.names | reach.strings,
        present=_present_names(reach),
        set_up_names=_set_up.names_in(reach.codes),
        cached=[_sent_results(function, cached, earlier) for function in cached],
        relatives=relatives,
    )
    found = [*reach.variables.values(), *libraries.result().variables.values()]
    environment = dict(os.environ)

    def is_current() -> bool:
        has_same_settings = repr(_settings.of(reach, searched, pickled_handlers)) == repr(state.settings)
        if not has_same_settings or not has_same_options() or os.environ != environment:
            return False
        return all(Fingerprint(variable.get()).digest == fingerprint.digest for variable, fingerprint in found)

    return Captured(_plan.text_of(pickle.dumps(state)), is_current)


def _note_own(modules: Iterable[str]) -> None:
    fingerprints.own_modules.update(name for name in modules if not _shipping.is_ours(name))


def _set_up_names(function: Any) -> set[str]:
    """Return the names that are filled lazily by the code that a cached function reaches."""
    _note_own(_shipping.modules())  # the script's functions are pickled before any job starts
    reach = Reach()
    reach.follow([function])
    return _set_up.names_in(reach.codes)


source.find_set_up_names = _set_up_names


def _searchable(variables: list[Sent]) -> list[bytes]:
    values = [sent for sent in variables if sent.address[2] != "__code__"]  # the search has read the code's strings
    return [sent.pickled for sent in values if sent.pickled and not sent.is_compressed]


def _own_classes() -> list[type]:
    modules = [sys.modules[name] for name in fingerprints.own_modules & sys.modules.keys()]
    return [value for module in modules for value in vars(module).values() if issubclass(type(value), type)]


def _relatives(reach: Reach) -> Sent | None:
    """Pickle what other modules and the script have added to classes: subclasses, and those that are registered."""
    subclasses: list[type] = []
    registered: list[tuple[type, type]] = []
    for owner in reach.namespaces:  # following a subclass adds to the list
        if isinstance(owner, type) and "__subclasses__" in reach.names:
            subclasses += type.__subclasses__(owner)
            reach.follow(type.__subclasses__(owner))
        if isinstance(owner, abc.ABCMeta) and fingerprints.is_importable(owner):
            references, *_ = abc._get_dump(owner)  # type: ignore[attr-defined]  # nothing public lists them
            registered += [(owner, kind) for kind in (reference() for reference in references) if kind]
    if not subclasses and not registered:
        return None
    relatives = subclasses, registered
    return _pickled(("", "", ""), relatives, Fingerprint(relatives), _VariablePickler({}, {}))


def _present_names(reach: Reach) -> dict[tuple[str, str], set[str]]:
    """Return the names that each module and class has. The script's travel within the pickles of functions."""
    present = {}
    for owner in (*reach.namespaces, *reach.homes.values()):
        address = Variable(owner, "").address()
        if address and address[0] != "__main__":
            present[address[:2]] = set(vars(owner))
    return present


def _follow_patches(reach: Reach, libraries: _LibrarySearch, modules: dict[str, dict[str, Any]]) -> None:
    """Treat as the program's own variables those of libraries that it has replaced, and follow what they hold."""
    known = -1
    while known < len(reach.variables):  # a patch may use another
        known = len(reach.variables)
        for variable in _patches.among(libraries.result(), modules):
            reach.add(variable)
        reach.follow([])


class _LibrarySearch:
    """Searches the libraries at the border of a reach, and does so again only when that has grown."""

    def __init__(self, reach: Reach) -> None:
        self._reach = reach
        self._sizes = 0, 0
        self._found = _LibraryReach(set())

    def result(self) -> Reach:
        sizes = len(self._reach.names), len(self._reach.border)
        if sizes != self._sizes:
            self._sizes, self._found = sizes, _LibraryReach(self._reach.names)
            self._found.follow(self._reach.border)
        return self._found


class _LibraryReach(Reach):
    """The settings of installed packages: their public variables that hold plain data.

    The rest is a package's own affair, and so are paths, which differ from node to node.
    """

    # The search would otherwise go through all of a package such as pandas.
    _MOST_FUNCTIONS = 100

    def __init__(self, names: set[str]) -> None:
        super().__init__()
        self.names |= names
        self._functions = 0

    def _is_inside(self, value: Any) -> bool:
        if type(value) is FunctionType and self._functions >= self._MOST_FUNCTIONS:
            return False
        return _shipping.is_installed(value.__name__ if isinstance(value, ModuleType) else value.__module__)

    def _visit_function(self, function: FunctionType) -> None:
        self._functions += 1
        super()._visit_function(function)

    def _add_attributes(self) -> None:
        for owner in list(self.namespaces):
            for name in sorted(self.names & vars(owner).keys()):
                self.add(Variable(owner, name))

    def add(self, variable: Variable) -> None:
        value = variable.get()
        if type(value) in (staticmethod, classmethod):
            value = value.__func__
        is_public = is_ordinary(variable.owner, variable.key) and not str(variable.key).startswith("_")
        if issubclass(type(value), (FunctionType, type, ModuleType)):
            if id(value) not in self._seen:
                self._waiting.append(value)
        elif is_public and (id(variable.owner), variable.key) not in self.variables and _is_setting(value):
            super().add(variable)


def _is_setting(value: Any) -> bool:
    """Tell whether a value is a small piece of plain data, with no absolute path in it."""
    most_parts = 10_000
    parts = [value]
    for part in parts:  # the list grows as containers are opened
        if type(part) in CONTAINERS and len(parts) + len(part) < most_parts:
            parts += [*part, *part.values()] if type(part) is dict else part
        elif type(part) not in ATOMS or type(part) is str and os.path.isabs(part):
            return False
    return True


def _variables(reach: Reach, libraries: Reach, cached: dict[Any, _Cached]) -> tuple[list[Sent], dict[int, Address]]:
    """Pickle the variables that a worker has too. An object that is an earlier one's value stays that object.

    Return the addresses of those objects too, by their ids.
    """
    found = [*reach.variables.values(), *libraries.variables.values()]
    found.sort(key=lambda pair: _sending_order(pair[0].get()))

    earlier: dict[int, Address] = {}
    set_up_names = _set_up.names_in(reach.codes)
    all_sent = []
    for variable, fingerprint in found:
        address, value = variable.address(), variable.get()
        if address is None or address[0] == "__main__":
            continue
        sent = _pickled(address, value, fingerprint, _VariablePickler(earlier, cached))
        sent = sent._replace(tokens=identities.tokens_among(fingerprint.instances))
        sent = sent._replace(databases=connections.states_of(fingerprint.opaque))
        computed = results.lazy_data(fingerprint.instances, set_up_names, with_set_up=False)
        if computed:
            sent = sent._replace(computed=_VariablePickler(earlier, cached).dumps(computed))
        all_sent.append(sent)
        is_named = issubclass(type(value), (FunctionType, fingerprints.CACHED, type, ModuleType, CodeType))
        if type(value) not in ATOMS and not is_named:
            earlier.setdefault(id(value), address)
    return all_sent, earlier


def _pickled(address: Address, value: Any, fingerprint: Fingerprint, pickler: _VariablePickler) -> Sent:
    # Results have been measured, and their keys come on top of that.
    if fingerprint.size > results.MOST_BYTES and type(value) is not results.Results:
        return Sent(address, fingerprint.digest, None, f"it takes more than {results.MOST_BYTES >> 20} MiB")
    snapshot = fingerprint.snapshot
    if snapshot and snapshot.size >= _LARGE and id(value) not in pickler.earlier:
        return Sent(address, fingerprint.digest, snapshot.packed(), is_compressed=True)
    try:
        return Sent(address, fingerprint.digest, pickler.dumps(value))
    except Exception as error:  # noqa: BLE001 - an object's own __reduce__ may raise anything
        return Sent(address, fingerprint.digest, None, f"it cannot be pickled: {error}")


class _Cached(NamedTuple):
    held: results.Results
    fingerprint: Fingerprint
    holders: list[tuple[Address, int]]


def _cached(reach: Reach) -> dict[Any, _Cached]:
    """Read the cached functions that a worker gets by an import. Any other has its results in its own pickle."""
    cached = {}
    for function in reach.cached:  # following a result may add to the list
        module, name = function.__module__, getattr(function, "__qualname__", "")
        is_named = module != "__main__" and caches.named(module, name) is function
        holders = [] if is_named else _holders_of(function, reach)
        if holders or is_named and fingerprints.is_own(module):
            held = results.of(function, _set_up_names)
            cached[function] = _Cached(held, Fingerprint(held), holders)
            reach.follow(cached[function].fingerprint.found)
    return cached


def _holders_of(function: Any, reach: Reach) -> list[tuple[Address, int]]:
    """Return the variables that hold a cached function, as in "settings = cache(load)", and its position in each."""
    holders = []
    for variable, fingerprint in reach.variables.values():
        within = [part for part in fingerprint.found if type(part) is fingerprints.CACHED]
        address = variable.address() if function in within else None
        if address and address[0] != "__main__":
            holders.append((address, within.index(function)))
    return holders


def _sent_results(function: Any, cached: dict[Any, _Cached], earlier: dict[int, Address]) -> SentResults:
    held, fingerprint, holders = cached[function]
    address = str(function.__module__), getattr(function, "__qualname__", ""), ""
    return SentResults(_pickled(address, held, fingerprint, _VariablePickler(earlier, cached)), holders)


def _sending_order(value: Any) -> int:
    """A pickle can refer only to an earlier variable, so the values that others may hold come first."""
    sentinels, objects, containers = range(3)
    if type(value) is object:
        return sentinels
    return containers if type(value) in (*CONTAINERS, *fingerprints.WEAK) else objects


class _Reference:
    def __init__(self, address: Address) -> None:
        self.address = address

    def __reduce__(self) -> tuple[Any, ...]:
        return value_at, (self.address,)


def _reduce_context_variable(variable: contextvars.ContextVar[Any]) -> tuple[Any, ...]:
    """A worker gets a new variable, whose default is the program's value."""
    keywords = {}
    with suppress(LookupError):  # it has no value
        keywords["default"] = variable.get()
    return functools.partial(contextvars.ContextVar, variable.name, **keywords), ()


class _VariablePickler(source.Pickler):
    def __init__(self, earlier: dict[int, Address], cached: dict[Any, _Cached]) -> None:
        self._out, self.earlier, self._cached = io.BytesIO(), earlier, cached
        super().__init__(self._out, [])

    def carries_results(self, function: Any) -> bool:
        return function not in self._cached

    def dumps(self, value: Any) -> bytes:
        self.dump(_Reference(self.earlier[id(value)]) if id(value) in self.earlier else value)
        return self._out.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if id(value) in self.earlier:
            return _Reference(self.earlier[id(value)]).__reduce__()
        if type(value).__name__ == "memmap":
            raise TypeError("it maps a file")
        if type(value) in fingerprints.WEAK:
            return source.reduce_weak(value)
        if type(value) is threading.local:
            return threading.local, (), dict(vars(value))
        if type(value) is contextvars.ContextVar:
            return _reduce_context_variable(value)
        # A worker seeds the generators of modules by itself, so no seed is drawn from this one.
        if streams.is_generator(value):
            return pickle.loads, (pickle.dumps(value),)
        return super().reducer_override(value)
