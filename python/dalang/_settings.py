"""The settings of this process that the functions of a job may depend on. dalang_worker.settings takes them over."""

from __future__ import annotations

import codecs
import decimal
import inspect
import os
import pickle
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from dalang_worker.settings import Logging, Settings, Zone, zone_offsets
from dalang_worker.variables import Reach

_VARIABLES_AT_IMPORT = frozenset(os.environ)
# A larger pickle holds a table, and is not searched for the names of error handlers.
_LARGEST_SEARCHED = 64 << 10
_WORD_IN_PICKLE = re.compile(re.escape(pickle.SHORT_BINUNICODE) + rb".([\w.-]+)", re.DOTALL)


def of(reach: Reach, pickles: list[bytes], error_handlers: bytes) -> Settings:
    """pickles has those of the job's functions and variables."""
    environment = _named_variables(reach, pickles)
    context = decimal.getcontext().copy()
    context.clear_flags()
    usual = decimal.Context(28, decimal.ROUND_HALF_EVEN, -999999, 999999, 1, 0, [])
    return Settings(
        environment=environment,
        withheld=frozenset(os.environ.keys() - environment.keys()),
        zone=_zone(),
        folder=os.getcwd(),
        error_handlers=error_handlers,
        arguments=sys.argv if reach.names & {"argv", "parse_args", "parse_known_args"} else None,
        decimal_context=None if repr(context) == repr(usual) else context,
        logging=_logging(),
    )


def error_handlers(reach: Reach, pickles: list[bytes]) -> dict[str, Any]:
    """Return the program's handlers of codecs.register_error. Nothing lists them, so the job's strings are tried."""
    names = {text for text in reach.strings if text.isprintable()}
    for pickled in pickles:
        if len(pickled) <= _LARGEST_SEARCHED:
            names.update(word.decode() for word in _WORD_IN_PICKLE.findall(pickled))
    handlers = {}
    for name in sorted(names | {"strict"}):
        with suppress(LookupError):
            handlers[name] = codecs.lookup_error(name)
    return {name: handler for name, handler in handlers.items() if not _is_built_in(name, handler)}


def _is_built_in(name: str, handler: Any) -> bool:
    return inspect.isbuiltin(handler) and handler.__name__ in (name, f"{name}_errors")


def _named_variables(reach: Reach, pickles: list[bytes]) -> dict[str, str | None]:
    """Return the environment variables whose names are strings in the functions' code or values.

    Nothing else of the environment leaves this machine, and nothing at all unless a function reads it.
    """
    is_read = reach.names & {"environ", "getenv", "expandvars"} or any(found is os.getenv for found in reach.border)
    if not is_read:
        return {}
    expanded = {name for text in reach.strings for name in re.findall(r"\$\{?(\w+)", text)}  # $NAME and ${NAME}
    strings = reach.strings | expanded

    def is_named(name: str) -> bool:
        encoded = os.fsencode(name)
        in_pickle = pickle.SHORT_BINUNICODE + bytes([len(encoded) % 256]) + encoded
        return name in strings or any(in_pickle in pickled for pickled in pickles)

    return {name: os.environ.get(name) for name in _VARIABLES_AT_IMPORT | os.environ.keys() if is_named(name)}


def _zone() -> Zone:
    system = "/etc/localtime"
    chosen = os.environ.get("TZ", "").lstrip(":")
    names = [chosen, os.path.realpath(system).partition("zoneinfo/")[2], "UTC0"]
    files = []
    for path in (Path(os.environ.get("TZDIR", "/usr/share/zoneinfo"), chosen), Path(system)):
        with suppress(OSError):
            files.append(path.read_bytes())
    return Zone(zone_offsets(), [name for name in names if name], files)


def _logging() -> Logging | None:
    logging = sys.modules.get("logging")
    if logging is None:
        return None
    loggers = {**logging.root.manager.loggerDict, "": logging.root}
    states = {name: (one.level, one.disabled) for name, one in loggers.items() if isinstance(one, logging.Logger)}
    return Logging(states, logging.root.manager.disable)
