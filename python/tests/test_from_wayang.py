"""The Python column of docs/from-wayang.md, and what only a user of Wayang asks for."""

import inspect
import re
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from conftest import output_of, serving

import dalang
from dalang._engine import binary
from pywy import core
from pywy.configuration import Configuration
from pywy.dataquanta import DataQuanta, WayangContext

ROOT = Path(__file__).parents[2]
ROWS = [line.split("|") for line in (ROOT / "docs/from-wayang.md").read_text("utf-8").splitlines() if line[:1] == "|"]
CLASSES = Configuration, DataQuanta, WayangContext, core.PywyPlan
OWNERS = {**vars(dalang), "dalang": dalang, "core": core, **{owner.__name__: owner for owner in CLASSES}}


def code_in(*columns: int) -> set[str]:
    return {code for row in ROWS for column in columns for code in re.findall("`([^`]+)`", row[column])}


def test_each_name_exists() -> None:
    calls = {code for code in code_in(3) if not code.startswith("dalang ")}
    assert calls
    for code in calls:
        owner, name = code.partition("(")[0].split(".")
        found = getattr(OWNERS[owner], name)
        for keyword in re.findall(r"(\w+)=", code):
            assert {keyword, "options"} & {*inspect.signature(found).parameters}, code


def test_each_command_exists() -> None:
    commands = {code for code in code_in(2, 3) if code.startswith("dalang ")}
    assert commands
    for command in commands:
        assert command in output_of([binary(), *command.split()[1:], "--help"])


@pytest.mark.filterwarnings("error")
def test_wayangs_keys_give_no_warning() -> None:
    config = dalang.load_config(ROOT / "testdata/wayang.properties")
    with dalang.Session(config=config) as s:
        assert (s.sql("SELECT 1").collect(), config["spark.app.name"]) == ([(1,)], "Wayang App")


def test_load_config_reads_as_go_does(tmp_path: Path) -> None:
    (path := tmp_path / "job.properties").write_text("! note\r\na : \\u00e9\\\r\n  x\r\nb=${c}", "utf-16")
    assert dalang.load_config(path) == {"a": "éx", "b": "${c}"}
    path.write_text("a=\\uZZ")
    with pytest.raises(ValueError, match=r"job\.properties: .*Line 1"):
        dalang.load_config(path)
    with pytest.raises(FileNotFoundError):
        dalang.load_config(tmp_path / "missing")


def test_the_server_listens_on_wayangs_port() -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with serving("--listen", "", "--set", f"wayang.api.python.port={port}") as url:
        assert url == f"http://127.0.0.1:{port}"


def test_a_job_may_have_its_own_name() -> None:
    with dalang.Session(name="all") as s:
        for name, shown in (("one", "one"), (None, "all")):
            s.run(s.sql("SELECT 1").into([]), name=name)
            assert repr(s.last_report()).startswith(f'job "{shown}"')


def test_columns_name_the_tuples_for_a_table(tmp_path: Path) -> None:
    path = tmp_path / "out.db"
    with closing(sqlite3.connect(path)) as db, dalang.Session(databases={"db": f"jdbc:sqlite:{path}"}) as s:
        for given, stored in ([("a", 1)], [("a", 1)]), ([{"count": 2, "other": 0, "word": "b"}], [("b", 2)]), ([], []):
            s.from_iterable(given).write("db.results", "table", "overwrite", columns=["word", "count"])
            assert db.execute("SELECT word, count FROM results").fetchall() == stored
