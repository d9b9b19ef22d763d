"""Gives a worker the state that the client had when its job started.

A worker imports modules anew, so it lacks whatever the program has done to them since its own import. The client
cannot know what that is, as it has no copy from before. So it sends each variable that the functions can reach, with
a fingerprint. The worker compares that with its own, and takes the client's value where they differ.
"""

from __future__ import annotations

import base64
import copy
import importlib
import os
import pickle
import zlib
from contextlib import ExitStack, suppress
from types import ModuleType
from typing import Any, NamedTuple

from . import caches, connections, fingerprints, identities, libraries, options, results, settings, streams
from .settings import Unavailable
from .variables import ABSENT, Address, Variable, is_ordinary, namespace_of, variable_at


class Sent(NamedTuple):
    """A variable as the client has it."""

    address: Address
    digest: bytes
    # If there is no pickle, the obstacle says why.
    pickled: bytes | None
    obstacle: str = ""
    is_compressed: bool = False
    # The digest may match although the value is another, as when the program's source assigns a connection to it.
    may_be_replaced: bool = False
    # Only lazy set-up or a memo writes to it, so a worker can fill its own if this cannot be sent.
    is_lazy: bool = False
    # The pickle of what cached properties within it hold, by the positions of their instances in its fingerprint.
    computed: bytes | None = None
    # The tokens of the instances within it, likewise.
    tokens: tuple[tuple[int, bytes], ...] = ()
    # What the connections to SQLite within it hold.
    databases: connections.States = ()


class SentResults(NamedTuple):
    """What a function that has functools.cache holds in the client."""

    # Its address is the function's module and qualified name.
    results: Sent
    # If that name does not lead to it: the variables that hold it, each with its position among their cached functions.
    holders: list[tuple[Address, int]]


class State(NamedTuple):
    own_modules: set[str]
    settings: settings.Settings
    options: options.Values
    variables: list[Sent]
    # The names in the functions' code, and for each module and class that they reach, those of them that it has.
    names: set[str]
    present: dict[tuple[str, str], set[str]]
    set_up_names: set[str]
    cached: list[SentResults]
    # The subclasses that the functions may ask a class for, and the classes that are registered with abstract ones.
    relatives: Sent | None


# What lazy set-up and memos start from, by their digests.
_EMPTY: dict[bytes | None, object] = {
    fingerprints.Fingerprint(make()).digest: make() for make in (type(None), dict, *fingerprints.WEAK)
}
# Takes back what the last job's state has changed.
_undo = ExitStack()
# The addresses and the digests of the variables that were set for it.
_replaced: list[tuple[Address, bytes]] = []
# The digest that each variable had when it was first compared, before functions set anything up within it.
_as_imported: dict[Address, bytes | None] = {}
_databases_as_imported: dict[Address, connections.States] = {}
# The instances within each variable that has been the same as the client's, by its address and its digest then.
_instances: dict[tuple[Address, bytes], list[Any]] = {}
# A class refers only weakly to its subclasses.
_subclasses: list[type] = []
# The same as _replaced, for the last job that had a state, and so may have filled caches.
_cached_with: list[tuple[Address, bytes]] = []
# The digest of the results that each cached function was last given, by the way to that function.
_last_results: dict[object, bytes] = {}


def take_over(pickled_state: str, pickled_local_changes: str) -> None:
    """Each argument is empty if the client has sent nothing."""
    _undo.close()
    _replaced.clear()
    fingerprints.set_up_names.clear()
    libraries.names_in_code.clear()
    if not pickled_state:
        return
    state: State = _load(pickled_state)
    local_changes = _load(pickled_local_changes) if pickled_local_changes else None
    fingerprints.own_modules.update(state.own_modules)
    fingerprints.set_up_names.update(state.set_up_names)
    libraries.names_in_code.update(state.names)

    settings.take_over(state.settings, local_changes, _undo)
    # What functools.cache has kept from an earlier job may rest on what this job replaces.
    if options.take_over(state.options):
        caches.clear_all()
    with options.importing():
        _import_modules_of([*state.variables, *(sent.results for sent in state.cached if not sent.holders)])
        settings.take_over_error_handlers(state.settings.error_handlers, _undo)
        if state.settings.logging is not None:
            settings.take_over_logging(state.settings.logging, _undo)
        _take_over_variables(state)
        _take_over_relatives(state.relatives)
        has_other_results = [_take_over_results(sent) for sent in state.cached]
    if any(has_other_results) or _replaced != _cached_with:
        caches.clear_all()
    _cached_with[:] = _replaced


def _import_modules_of(variables: list[Sent]) -> None:
    for module in dict.fromkeys(sent.address[0] for sent in variables):
        # A function that does need the module fails when it imports that itself.
        with suppress(Exception):
            importlib.import_module(module)


def _take_over_variables(state: State) -> None:
    # All are compared before the first is set, since one value may hold another.
    differing = _differing(state.variables)
    for sent, variable in differing:
        _take_over_variable(sent, variable)
    taken = {sent.address for sent, _ in differing}
    for sent in state.variables:
        if (sent.address, sent.digest) in _instances and sent.address not in taken:
            _complete(sent, _instances[sent.address, sent.digest])
    _remove_deleted(state)


def _take_over_variable(sent: Sent, variable: Variable) -> None:
    try:
        _replace(variable, _value_of(sent, variable))
    except Unavailable:
        imported = _as_imported[sent.address]
        if sent.is_lazy and imported in _EMPTY:
            _replace(variable, copy.copy(_EMPTY[imported]))
        elif settings.inspects:
            raise
    _replaced.append((sent.address, sent.digest))


def _load(text: str) -> Any:
    return pickle.loads(base64.b64decode(text))


def _differing(variables: list[Sent]) -> list[tuple[Sent, Variable]]:
    differing = []
    for sent in variables:
        variable = variable_at(sent.address)
        if variable is None:
            continue
        own = variable.get()
        fingerprint = fingerprints.Fingerprint(own)
        digest = None if own is ABSENT else fingerprint.digest
        imported = _as_imported.setdefault(sent.address, digest)
        # What cannot be sent may have been set up here since, as it would be in the client.
        was_same = sent.pickled is None and imported == sent.digest
        is_same = digest == sent.digest or was_same
        if sent.address not in _databases_as_imported:
            _databases_as_imported[sent.address] = connections.states_of(fingerprint.opaque)
        if is_same and connections.differ(sent.databases, _databases_as_imported[sent.address]):
            differing.append((sent._replace(obstacle=connections.OBSTACLE), variable))
        elif sent.may_be_replaced or not is_same:
            differing.append((sent, variable))
        elif digest == sent.digest:
            _instances[sent.address, sent.digest] = fingerprint.instances
    return differing


def _value_of(sent: Sent, variable: Variable | str) -> Any:
    obstacle = sent.obstacle
    if sent.pickled is not None:
        try:
            value = pickle.loads(zlib.decompress(sent.pickled) if sent.is_compressed else sent.pickled)
        except Exception as error:
            obstacle = f"it cannot be loaded on {os.uname().nodename}: {error}"
        else:
            streams.find_in_variable(value)
            return value
    raise Unavailable(
        f"a function uses {variable}, which a worker's import may not give as the program has it, and {obstacle}. "
        "Make it and set it up in a function that has functools.cache, so that each worker makes its own. "
        + settings.SWITCH
    )


def _take_over_results(sent: SentResults) -> bool:
    """Give a cached function the client's results, and tell whether an earlier job has given it others."""
    module, name, _ = sent.results.address
    functions = [_cached_within(*holder) for holder in sent.holders] or [caches.named(module, name)]
    functions = [function for function in functions if function is not None]
    if not functions:
        return False
    held = _value_of(sent.results, f"the cached results of {module}.{name}")
    way = module, name, *sent.holders[:1]
    for function in functions:
        caches.give_results(function, held)
        if way not in _last_results:
            caches.drop_other_results(function, held)
    last = _last_results.get(way, sent.results.digest)
    _last_results[way] = sent.results.digest
    return last != sent.results.digest


def _cached_within(address: Address, position: int) -> Any:
    variable = variable_at(address)
    found = fingerprints.Fingerprint(variable.get()).found if variable else []
    cached = [part for part in found if type(part) is fingerprints.CACHED]
    return cached[position] if position < len(cached) else None


def _complete(sent: Sent, instances: list[Any]) -> None:
    """Give the instances within a variable that is the worker's own their tokens and their cached properties."""
    for position, token in sent.tokens:
        identities.give_token(instances[position], token)
    for position, computed in pickle.loads(sent.computed).items() if sent.computed else ():
        for name, value in computed.items():
            if type(value) is not results.Unsent:
                _undo.callback(vars(instances[position]).pop, name, None)
        obstacle = caches.give_lazy_data(instances[position], computed)
        if obstacle:
            raise Unavailable(
                f"a function uses {variable_at(sent.address)}, but {obstacle}. Make any change within the property, "
                f"or del the attribute beforehand. {settings.SWITCH}"
            )


def _take_over_relatives(sent: Sent | None) -> None:
    """Loading a subclass imports its module, or defines it if it is the script's."""
    subclasses, registered = _value_of(sent, "the subclasses of a class") if sent else ([], [])
    _subclasses[:] = subclasses
    for abstract, kind in registered:
        abstract.register(kind)


def value_at(address: Address) -> Any:
    """Unpickle a reference to an earlier variable, which keeps the two as one object."""
    variable = variable_at(address)
    if variable is None or variable.get() is ABSENT:
        raise LookupError(f"{address[0]} has no {address[2]}")
    return variable.get()


def _replace(variable: Variable, value: Any) -> None:
    before = variable.get()
    try:
        variable.set(value)
    except (AttributeError, TypeError, ValueError) as error:
        raise Unavailable(f"a function uses {variable}, which has changed and cannot be set: {error}") from None
    _undo.callback(variable.set, before)


def _remove_deleted(state: State) -> None:
    for place, present in state.present.items():
        owner = fingerprints.find(*place)
        if owner is None:
            continue
        for name, value in list(namespace_of(owner).items()):
            is_deleted = name in state.names and name not in present
            if not is_deleted or isinstance(value, ModuleType):
                continue
            if is_ordinary(owner, name) or fingerprints.is_special_data(owner, name, is_named=True):
                _replace(Variable(owner, name), ABSENT)
