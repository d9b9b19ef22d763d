import subprocess
from pathlib import Path

import pytest

import dalang


@pytest.fixture(scope="module")
def servers():
    command = ["go", "run", "./internal/testing/testkafka/fake"]
    root = Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().split()


@pytest.fixture
def kafka(servers):
    return f"kafka://{servers[0]}/"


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


def test_a_group_moves_only_with_the_job_that_was_asked_for(s, kafka, tmp_path):
    s.from_iterable([{"n": 2}, {"n": 1}]).write(kafka + "numbers")
    numbers, out = s.read(kafka + "numbers", group="g"), tmp_path / "out.csv"
    out.write_text("old")
    assert numbers.cache().schema.names == ["n"]
    doubled = numbers.map(lambda row: {"m": 2 * row.n}).to_table().map(lambda row: {"k": row.m})
    with pytest.raises(dalang.JobError, match="exists"):
        doubled.write(out)
    doubled.write(out, mode="overwrite")
    assert out.read_text() == "k\n4\n2\n"
    s.from_iterable([{"n": 4}, {"n": 3}]).write(kafka + "numbers", mode="append")
    numbers.sort(lambda row: row.n).write(out, mode="overwrite")
    assert out.read_text() == "n\n3\n4\n"
    # The old cache must not move the group back.
    doubled.write(out, mode="overwrite")
    assert numbers.collect() == []


def test_a_group_never_passes_a_message_that_was_not_dealt_with(s, kafka, tmp_path):
    def add(n):
        s.from_iterable([{"n": n}]).write(kafka + "steps", mode="append" if n > 1 else "create")

    def so_far():
        return steps.map(lambda row: {"n": row.n}).to(tmp_path / f"{len(outputs)}.csv", mode="overwrite")

    add(1)
    steps, outputs = s.read(kafka + "steps", group="g"), []
    for _ in steps:
        break
    for n in 2, 3:
        outputs.append(so_far())
        add(n)
    outputs.append(so_far())
    s.run(outputs[0], outputs[2])
    assert (tmp_path / "0.csv").read_text() == "n\n1\n"
    assert [row.n for row in steps] == [2, 3]
    s.run(outputs[1])
    assert steps.collect() == []

    add(4)
    assert steps.flat_map(lambda _: []).to_arrow().num_rows == 0
    add(5)
    assert steps.collect() == [(5,)]
    add(6)
    assert steps.where("n < 0").map_batches(lambda batch: batch).collect() == []
    assert steps.collect() == []


def test_a_look_consumes_nothing(s, kafka, tmp_path):
    s.from_iterable([{"n": n} for n in (1, 2, 3)]).write(kafka + "looked")
    rows = s.read(kafka + "looked", group="g")
    assert rows.first() == (1,)
    assert rows.count().first() == 3
    assert rows.describe().first()["count"] == rows.map(lambda row: row.n).describe().first()["count"] == 3
    assert len(rows.head().collect()) == 3
    assert rows.map_partitions(lambda part: [next(part)]).collect() == [(1,)]
    assert rows.map(lambda row: {"m": row.n}).to_table().first() == (1,)
    assert len(rows.limit(2).map(lambda row: {"m": row.n}).to_pandas()) == 2
    top = rows.reduce_by_key(lambda row: row.n, max).sort(lambda row: -row.n).limit(1).map(lambda row: {"m": row.n})
    assert len(top.to_pandas()) == 1
    top.write(tmp_path / "top.csv")
    assert (tmp_path / "top.csv").read_text() == "m\n3\n"
    assert rows.collect() == []


def test_a_cache_that_a_look_has_filled_moves_the_group_when_it_is_written(s, kafka, tmp_path):
    s.from_iterable([{"n": n} for n in (1, 2, 3)]).write(kafka + "cached")
    rows = s.read(kafka + "cached", group="g")
    assert len(rows.sample(2).collect()) == 2
    cached = rows.cache()
    assert cached.first() == (1,)
    cached.write(tmp_path / "all.csv")
    assert (tmp_path / "all.csv").read_text() == "n\n1\n2\n3\n"
    assert rows.collect() == []


def test_a_named_job_reads_what_is_new_and_sets_bad_messages_aside(s, kafka):
    s.from_iterable(['{"n": 1}', "?"]).write(kafka + "events", "text")
    events = s.read(kafka + "events", rejects=kafka + "bad-events")
    events.write(kafka + "new-events", mode="append", incremental="copy")
    s.from_iterable(['{"n": 2}']).write(kafka + "events", "text", "append")
    for _ in range(2):
        events.write(kafka + "new-events", mode="append", incremental="copy")
    assert s.read(kafka + "new-events").collect() == [(1,), (2,)]
    assert [(row.file, row.line, row.text) for row in s.read(kafka + "bad-events").collect()] == [("events/0", 1, "?")]


def test_avro_with_a_registry(s, servers, kafka):
    registry = servers[1]
    s.from_iterable([{"id": 1}]).write(kafka + "avro", registry=registry)
    s.from_iterable([{"id": 2, "tags": ["a"]}]).write(kafka + "avro", mode="append", registry=registry)
    assert s.read(kafka + "avro", registry=registry).collect() == [(1, None), (2, ["a"])]
