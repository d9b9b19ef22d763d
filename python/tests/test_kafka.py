import subprocess
from pathlib import Path

import pytest

import dalang


@pytest.fixture(scope="module")
def kafka():
    command = ["go", "run", "./internal/testkafka/fake"]
    root = Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        yield f"kafka://{server.stdout.readline().strip()}/"


def test_strings(s, kafka):
    s.from_iterable(["a b", "c"]).write(kafka + "lines", "text")
    assert s.read_text(kafka + "lines", group="g").flat_map(str.split).collect() == ["a", "b", "c"]
    s.from_iterable(["d"]).write(kafka + "lines", "text", "append")
    assert s.read_text(kafka + "lines", group="g").collect() == ["d"]
    with pytest.raises(dalang.JobError, match="no such topic"):
        s.read_text(kafka + "missing").collect()


def test_rows_and_messages(s, kafka):
    s.from_iterable([{"id": 7, "item": "x"}]).write(kafka + "orders", key_by="id")
    assert [(row.id, row.item) for row in s.read(kafka + "orders").collect()] == [(7, "x")]
    message = {"key": "k", "value": b"\xff", "headers": {"h": "1"}}
    s.from_iterable([message]).write(kafka + "orders", mode="append", messages=True)
    first, second = s.read(kafka + "orders", messages=True).collect()
    assert (first.key, first.offset) == (b"7", 0)
    assert (second.key, second.value, second.headers) == (b"k", b"\xff", [{"key": "h", "value": b"1"}])
