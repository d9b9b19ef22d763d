"""The connection to an engine: a private one that this process starts, or a server."""

from __future__ import annotations

import fcntl
import http.client
import json
import os
import socket
import subprocess
import sys
import threading
import urllib.parse
import weakref
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any

from dalang_worker import wire


class JobError(Exception):
    """A job failed. The message names the operator and its line, with the traceback of a function that raised."""

    __module__ = "dalang"


def binary() -> str:
    path = os.environ.get("DALANG_BINARY") or os.path.join(os.path.dirname(__file__), "bin", "dalang")
    if not os.path.exists(path):
        raise JobError(f"the engine is not at {path}; install the package with pip, or set DALANG_BINARY")
    return path


class Engine:
    def __init__(self) -> None:
        self.headers = {"Content-Type": "application/json", "Connection": "close"}
        self.prefix = ""

    def connect(self) -> http.client.HTTPConnection:
        raise NotImplementedError

    def lost(self, cause: Exception) -> BaseException:
        raise NotImplementedError

    def close(self) -> None:
        pass

    @contextmanager
    def open(self, method: str, path: str, body: bytes | None = None) -> Iterator[http.client.HTTPResponse]:
        try:
            with closing(self.connect()) as connection:
                # A server that refuses a large request says why before it has read all of it.
                with suppress(BrokenPipeError, ConnectionResetError):
                    connection.request(method, self.prefix + path, body, self.headers)
                with connection.getresponse() as response:
                    if response.status >= 300:
                        text = response.read().decode(errors="replace")
                        is_ours = response.getheader("Content-Type") == "application/json" and '{"error"' in text
                        raise JobError(json.loads(text)["error"] if is_ours else f"{response.status}: {text:.200}")
                    yield response
        except (OSError, EOFError, http.client.HTTPException) as error:
            raise self.lost(error) from None

    def frames(self, path: str) -> Generator[tuple[bytes, bytes], None, None]:
        """Yield a job's results. The engine cancels a job whose reader has gone, as after Ctrl-C or a break."""
        with self.open("GET", path) as response:
            while True:
                yield wire.read(response)

    def ask(self, method: str, path: str, body: bytes | None = None) -> str:
        with self.open(method, path, body) as response:
            return response.read().decode()


class Server(Engine):
    def __init__(self, url: str, token: str | None) -> None:
        super().__init__()
        self.url = urllib.parse.urlsplit(url)
        if self.url.scheme not in ("http", "https") or not self.url.hostname or "@" in self.url.netloc:
            raise ValueError("server must be a URL such as http://localhost:8080; give a token as token=")
        self.prefix = self.url.path.rstrip("/")
        if token:
            self.headers["Authorization"] = f"Bearer {token.strip()}"

    def connect(self) -> http.client.HTTPConnection:
        kind = http.client.HTTPSConnection if self.url.scheme == "https" else http.client.HTTPConnection
        connection = kind(self.url.netloc, timeout=30)
        connection.connect()
        connection.sock.settimeout(None)  # a job may be silent for hours
        connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        return connection

    def lost(self, cause: Exception) -> BaseException:
        return JobError(f"the server at {self.url.netloc} does not answer: {str(cause) or 'it closed the connection'}")


class Private(Engine):
    """A child process with no address. Each connection is one end of a socket pair, which is handed to it."""

    def __init__(self, config: Mapping[str, str], databases: Mapping[str, str]) -> None:
        super().__init__()
        self.settings = {"config": dict(config), "databases": [f"{name}={url}" for name, url in databases.items()]}
        self.lock = threading.RLock()
        self.process: subprocess.Popen[bytes] | None = None
        self.environment: dict[str, str] | None = None

    def changed_variables(self) -> dict[str, str | None]:
        """Return how the environment differs from that which the engine's workers inherit."""
        now = dict(os.environ)
        inherited = now if self.environment is None else self.environment
        return {name: now.get(name) for name in {*now, *inherited} if now.get(name) != inherited.get(name)}

    def start(self) -> None:
        if "dalang_worker.serve" in sys.modules:
            raise JobError('a function cannot run a job; in a module, put the jobs under if __name__ == "__main__"')
        self.control, theirs = socket.socketpair()
        self.control.settimeout(None)
        self.environment = dict(os.environ)
        with theirs, _standard_input() as inherited:
            # In a session of its own, it gets no Ctrl-C from the terminal.
            self.process = subprocess.Popen(
                [binary(), "serve", "--private"], stdin=theirs.fileno(), pass_fds=inherited, start_new_session=True
            )
        self.end = weakref.finalize(self, _end, self.process, self.control)
        try:
            self.control.sendall(json.dumps({**self.settings, "stdin": max(inherited, default=0)}).encode())
            with self.control.makefile("rb") as answers:
                if mistake := json.loads(answers.readline() or '"the engine did not start"'):
                    raise JobError(mistake)
        except BaseException:
            self.end()
            raise

    def connect(self) -> http.client.HTTPConnection:
        connection = http.client.HTTPConnection("localhost")
        with self.lock:
            if self.process is None or self.process.poll() is not None:
                self.start()
            connection.sock, theirs = socket.socketpair()
            connection.sock.settimeout(None)
            folder = os.open(".", getattr(os, "O_PATH", os.O_RDONLY))
            try:
                socket.send_fds(self.control, [b"."], [theirs.fileno(), folder])
            finally:
                theirs.close()
                os.close(folder)
        return connection

    def lost(self, cause: Exception) -> BaseException:
        with suppress(subprocess.TimeoutExpired):
            status = self.process.wait(2) if self.process else None
            if status == 0 and self.end.alive:
                return SystemExit(0)  # dalang submit --explain has printed the plan
            if status is not None:
                return JobError(f"the engine ended with {f'signal {-status}' if status < 0 else f'status {status}'}")
        return JobError(f"the engine does not answer: {cause!r}")

    def close(self) -> None:
        with self.lock:
            if self.process:
                self.end()


@contextmanager
def _standard_input() -> Iterator[list[int]]:
    """Give a copy of this program's standard input, if it has one, for the engine to read as the file "-"."""
    if sys.__stdin__ is None or sys.__stdin__.closed:
        yield []
        return
    first_free = 3
    copy = fcntl.fcntl(0, fcntl.F_DUPFD_CLOEXEC, first_free)
    try:
        yield [copy]
    finally:
        os.close(copy)


def _end(process: subprocess.Popen[bytes], control: socket.socket) -> Any:
    # A forked child shares the socket, but the engine is not its to end.
    with control, suppress(OSError):
        if process.poll() is None:
            control.shutdown(socket.SHUT_RDWR)
    return process.wait()
