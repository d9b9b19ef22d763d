"""The settings of the client's process that a function may depend on, as a worker takes them over."""

from __future__ import annotations

import codecs
import os
import pickle
import posix
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from types import FrameType
from typing import Any, ClassVar, NamedTuple

from .fingerprints import is_own

SWITCH = "The configuration dalang.worker.inspect=false turns this check off"
# Whether the running task is checked.
inspects = True

# The modules through which code reads the environment, and the working directory.
_ENVIRONMENT_MODULES = ("os", "collections.abc", "_collections_abc")
_PATH_MODULES = ("posixpath", "pathlib", "pathlib._local", "pathlib._abc")


class Unavailable(Exception):
    """The worker cannot have what the client has."""


class Zone(NamedTuple):
    """A local time zone. A node may lack its name, so the files that could define it come along."""

    offsets: list[tuple[int, str]]
    names: list[str]
    files: list[bytes]


class Logging(NamedTuple):
    # By the name of each logger, its level and whether it is disabled. The root's name is empty.
    loggers: dict[str, tuple[int, bool]]
    # The argument of logging.disable.
    disabled_up_to: int


class Settings(NamedTuple):
    # The environment variables that the functions name. None stands for one that the program has removed.
    environment: dict[str, str | None]
    # The names of the client's other variables.
    withheld: frozenset[str]
    zone: Zone
    folder: str
    # The pickle of the handlers of codecs.register_error that the functions name, by their names.
    error_handlers: bytes
    # These are None unless the functions could notice them.
    arguments: list[str] | None
    decimal_context: Any
    logging: Logging | None


def zone_offsets() -> list[tuple[int, str]]:
    """Sample the local time zone, over enough years and seasons to tell it from others."""
    step = 100 * 24 * 3600
    return [(moment.tm_gmtoff, moment.tm_zone) for moment in map(time.localtime, range(0, 2**31, step))]


def take_over(settings: Settings, local_changes: dict[str, str | None] | None, undo: ExitStack) -> None:
    """Make the client's settings this process's, until undo is closed.

    A worker beside the client has inherited its environment, and gets all that has changed there since.
    """
    for name, value in {**(local_changes or {}), **settings.environment}.items():
        undo.callback(_set_variable, name, os.environ.get(name))
        _set_variable(name, value)
    if local_changes is None:
        undo.callback(setattr, os.environ, "__class__", type(os.environ))
        _Guarded.withheld, _Guarded.readable = settings.withheld, set(settings.environment)
        os.environ.__class__ = _Guarded
    _take_over_zone(settings.zone, undo)
    _take_over_folder(settings.folder, undo)
    if settings.arguments is not None:
        undo.callback(sys.argv.__setitem__, slice(None), sys.argv.copy())
        sys.argv[:] = settings.arguments
    if settings.decimal_context is not None:
        import decimal

        undo.callback(decimal.setcontext, decimal.getcontext())
        decimal.setcontext(settings.decimal_context)


def take_over_error_handlers(pickled: bytes, undo: ExitStack) -> None:
    for name, handler in pickle.loads(pickled).items():
        with suppress(LookupError):  # nothing can remove a new name
            undo.callback(codecs.register_error, name, codecs.lookup_error(name))
        codecs.register_error(name, handler)


def _take_over_folder(folder: str, undo: ExitStack) -> None:
    """Enter the client's working directory. Where that is missing, the program's own code is still told its name."""
    with suppress(OSError):
        os.chdir(folder)
        return
    real_getcwd = os.getcwd
    start = real_getcwd()

    def getcwd() -> str:
        here = real_getcwd()
        return folder if here == start and _is_called_by_function(_PATH_MODULES) else here

    for module in (os, posix):
        undo.callback(setattr, module, "getcwd", real_getcwd)
        setattr(module, "getcwd", getcwd)  # noqa: B010


def take_over_logging(wanted: Logging, undo: ExitStack) -> None:
    """Log at the client's levels. The root gets no handler, as a module's own basicConfig would then do nothing."""
    warning, not_set = 30, 0  # logging is slow to import, and may not be needed
    changed = {name for name, state in wanted.loggers.items() if state != (not_set if name else warning, False)}
    if not changed and not wanted.disabled_up_to and "logging" not in sys.modules:
        return
    import logging

    if changed:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter(logging.BASIC_FORMAT))
        undo.callback(setattr, logging, "lastResort", logging.lastResort)
        logging.lastResort = handler
    undo.callback(logging.disable, logging.root.manager.disable)
    logging.disable(wanted.disabled_up_to)
    # The program may also have taken back what an import has set.
    for name in changed | wanted.loggers.keys() & {"", *logging.root.manager.loggerDict}:
        logger = logging.getLogger(name)
        undo.callback(setattr, logger, "disabled", logger.disabled)
        level, logger.disabled = wanted.loggers[name]
        if level != logger.level:
            undo.callback(logger.setLevel, logger.level)
            logger.setLevel(level)


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


class Withheld(Exception):
    """A function has asked for a part of the client's environment, or a cached result, that was not sent."""


# The first of a task. It is kept, since the function may catch it and go on to a wrong answer.
refusal: Withheld | None = None


def check() -> None:
    if refusal:
        raise refusal


def refuse(reason: str) -> None:
    global refusal
    refusal = refusal or Withheld(f"{reason}. {SWITCH}")
    raise refusal


class _Guarded(os._Environ):  # type: ignore[type-arg]
    """os.environ on a node. The program's own code cannot read a variable that would differ from the client's.

    A copy of the whole is the node's environment, since that is what a child process needs.
    """

    withheld: ClassVar[frozenset[str]] = frozenset()
    # The variables that were sent, and those that have been set here since.
    readable: ClassVar[set[str]] = set()
    # The very strings that keys has given out. dict(os.environ) and {**os.environ} come back with these.
    _listed: ClassVar[dict[str, str]] = {}

    def __getitem__(self, name: str) -> Any:
        is_allowed = name in self.readable or self._listed.get(name) is name
        if not is_allowed and _is_read_by_function():
            if name not in self.withheld:
                raise KeyError(name)  # the client does not have it
            refuse(
                f"the environment variable {name} was not sent to this node, as no function spells out its name; "
                "do that, or read it in the program and let the function capture the value"
            )
        return super().__getitem__(name)

    def __setitem__(self, name: str, value: str) -> None:
        super().__setitem__(name, value)
        self.readable.add(name)

    def __iter__(self) -> Iterator[str]:
        if _is_read_by_function():
            refuse("a node cannot list the program's environment variables; for its own, use os.environ.copy()")
        return super().__iter__()

    def keys(self) -> Any:
        names = [self._listed.setdefault(name, name) for name in super().__iter__()]
        return dict.fromkeys(names).keys()


def is_on_node() -> bool:
    """Tell whether this is a worker that has another environment than the client."""
    return isinstance(os.environ, _Guarded)


def _is_read_by_function() -> bool:
    # What a module reads while it is imported ends up in its variables, which get the client's values afterwards.
    if not inspects or sys.modules["dalang_worker.boot"].SentSource.depth > 0:
        return False
    return _is_called_by_function(_ENVIRONMENT_MODULES)


def _is_called_by_function(by_way_of: tuple[str, ...]) -> bool:
    """Tell whether the program's own code has called this module, directly or by way of some others."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__") in (__name__, *by_way_of):
        frame = frame.f_back
    return frame is not None and is_own(frame.f_globals.get("__name__"))


def _take_over_zone(zone: Zone, undo: ExitStack) -> None:
    # putenv reaches the C library and child processes, and leaves os.environ as the client has it.
    for setting in _zone_settings(zone, undo):
        if setting is None:
            os.unsetenv("TZ")
        else:
            os.putenv("TZ", setting)
        time.tzset()
        if zone_offsets() == zone.offsets:
            return
    raise RuntimeError(f"the client's time zone, {zone.names[0]}, cannot be set on {os.uname().nodename}")


def _zone_settings(zone: Zone, undo: ExitStack) -> Iterable[str | None]:
    """Yield the values of TZ that may give the client's zone here."""
    yield os.environ.get("TZ")
    yield from zone.names
    import tempfile

    for content in zone.files:
        file = undo.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        file.write(content)
        file.flush()
        yield f":/proc/{os.getpid()}/fd/{file.fileno()}"
