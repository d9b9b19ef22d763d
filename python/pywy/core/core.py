from __future__ import annotations

import os
import socket
import warnings
from collections.abc import Iterable
from functools import lru_cache

from dalang import Output, Session, load_config
from pywy.configuration import Configuration
from pywy.exception import PywyException
from pywy.operators import TextFileSink

from .platform import Platform

__all__ = ["Plugin", "PywyPlan"]

_CLIENT_KEYS = "wayang.api.python."
_PORT_KEYS = "dalang.api.python.port", "wayang.api.python.port"
_DEFAULT_PORT = 8080


class Plugin:
    """Platforms that a plan may use."""

    def __init__(self, platforms: set[Platform]) -> None:
        self.platforms = platforms

    def __repr__(self) -> str:
        return f"Plugin({self.platforms})"


class PywyPlan:
    """All that leads to the sinks."""

    def __init__(self, plugins: set[Plugin], configuration: Configuration, sinks: Iterable[TextFileSink]) -> None:
        self.plugins, self.configuration, self.sinks = plugins, configuration, list(sinks)

    def execute(self) -> None:
        """Run the plan as one job, and raise PywyException if it fails."""
        names = {platform.name.lower() for plugin in self.plugins for platform in plugin.platforms}
        platforms = tuple(sorted({"local" if name in ("java", "python") else name for name in names}))
        if server := _server(self.configuration):
            session = Session(platforms, server=server)
        else:
            entries = self.configuration.entries.items()
            session = _private(platforms, tuple(entry for entry in entries if not entry[0].startswith(_CLIENT_KEYS)))
        session.run(*(Output(session, sink._output()._node) for sink in self.sinks))


@lru_cache(maxsize=4)
def _private(platforms: tuple[str, ...], config: tuple[tuple[str, str], ...]) -> Session:
    return Session(platforms, config=dict(config))


def _port(configuration: Configuration) -> int | None:
    """As for any key, the file that DALANG_CONFIG names wins over the script."""
    path = os.environ.get("DALANG_CONFIG")
    for layer in (load_config(path) if path else {}, configuration.entries):
        for key in filter(layer.__contains__, _PORT_KEYS):
            if not (text := str(layer[key]).strip()).isdecimal() or not 0 < int(text) < 2**16:
                raise PywyException(f"configuration key {key} is {text!r}, but must be a whole number from 1 to 65535")
            return int(text)
    return None


def _server(configuration: Configuration) -> str | None:
    if (port := _port(configuration)) is None:
        return None
    # Wayang's examples set the default port, and should run without a server.
    if port == _DEFAULT_PORT:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", _DEFAULT_PORT)):
                warnings.warn(f"no server listens on port {port}, so the job runs in a private engine", stacklevel=4)
                return None
    return f"http://127.0.0.1:{port}"
