import importlib
import itertools
import os
import subprocess
import sys
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import dalang
from dalang._engine import binary

QUICK_JVM = (
    "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -XX:+UseTransparentHugePages "
    "-XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
)


@pytest.fixture(scope="session", autouse=True)
def no_history(tmp_path_factory):
    # Go's cache would move too, and all would be compiled again.
    os.environ["GOCACHE"] = output_of(["go", "env", "GOCACHE"]).strip()
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def s():
    with dalang.Session() as session:
        yield session


@pytest.fixture(scope="session", params=["local", "spark", "flink"])
def anywhere(request, tmp_path_factory):
    """A session of one platform, whose JVM all tests share."""
    config = {"dalang.tmp": tmp_path_factory.mktemp("engine"), "dalang.parallelism": 2}
    if request.param == "spark":
        config |= {"spark.master": "local[2]", "spark.driver.extraJavaOptions": QUICK_JVM}
    if request.param == "flink":
        config["flink.env.java.opts.client"] = QUICK_JVM
    with dalang.Session([request.param], config=config) as session:
        session.platform = request.param
        yield session


@pytest.fixture
def script(tmp_path):
    """Returns the command that runs some source as a script in tmp_path."""

    def write(source):
        (tmp_path / "job.py").write_text(textwrap.dedent(source))
        return [sys.executable, str(tmp_path / "job.py")]

    return write


_numbers = itertools.count()


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Returns a function that imports some source from a folder under tmp_path."""

    def load(source, folder="own"):
        name = f"shop{next(_numbers)}"
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / f"{name}.py").write_text(textwrap.dedent(source))
        monkeypatch.syspath_prepend(tmp_path / folder)
        loaded.append(name)
        return importlib.import_module(name)

    loaded = []
    yield load
    for name in loaded:
        del sys.modules[name]


@pytest.fixture
def shop(module):
    return module((Path(__file__).parent / "testdata/shop.py").read_text())


def answer(session, function, element=10):
    (result,) = session.from_iterable([element]).map(function).collect()
    return result


def output_of(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as stat:
            return stat.read().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@contextmanager
def serving(*flags, **options):
    """Yields the URL of a dalang serve."""
    command = [binary(), "serve", "--listen", "127.0.0.1:0", "--platforms", "local,duckdb", *flags]
    environment = {**os.environ, "DALANG_PYTHON": sys.executable}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment, **options) as process:
        try:
            said = process.stderr.readline()
            assert said.startswith("serving"), said
            yield said.split()[-1]
        finally:
            process.terminate()
            process.communicate()
    assert process.returncode == 0


@pytest.fixture(scope="session")
def server():
    with serving() as url:
        yield url
