"""Rows to and from other libraries, by Arrow's stream protocol."""

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pytest
from conftest import output_of

import dalang

COUNT = 400_000
LARGE = pa.table({"i": range(COUNT), "text": [f"row {i}" for i in range(COUNT)]})
ENDLESS = "SELECT i FROM range(1000000000000) t(i)"


class OnlyTheProtocol:
    def __arrow_c_stream__(self, requested_schema=None):
        return LARGE.to_reader(10_000).__arrow_c_stream__(requested_schema)


FRAMES = {
    "pyarrow": lambda: LARGE,
    "reader": lambda: LARGE.to_reader(),
    "dataset": lambda: pyarrow.dataset.dataset(LARGE),
    "pandas": LARGE.to_pandas,
    "polars": lambda: pl.DataFrame(LARGE),
    "lazy polars": lambda: pl.DataFrame(LARGE).lazy(),
    "duckdb": lambda: duckdb.connect().from_arrow(LARGE),
    "other": OnlyTheProtocol,
}


@pytest.mark.parametrize("library", FRAMES)
def test_a_frame_goes_in(s, library):
    rows = s.from_arrow(FRAMES[library]())
    assert rows.head(1).collect() == [(0, "row 0")]
    assert rows.to_arrow().equals(LARGE)
    assert s.sql("SELECT count(*) FROM t", t=rows).first() == (COUNT,)
    twice = "SELECT max(a.text), count(*) FROM t a JOIN t b ON a.i = b.i + $1"
    assert s.sql(twice, COUNT - 10, t=FRAMES[library]()).first() == ("row 399999", 10)


def test_pieces_reach_every_platform(anywhere):
    both = anywhere.sql("SELECT sum(i) FROM (FROM a UNION ALL FROM b)", a=LARGE, b=LARGE.to_reader())
    assert both.first() == (COUNT * (COUNT - 1),)


def test_pieces_reach_a_server(server):
    with dalang.Session(server=server) as remote:
        assert remote.from_arrow(LARGE.to_reader()).to_arrow().equals(LARGE)


def test_a_statement_names_a_frame(s, tmp_path):
    s.execute(f"COPY (FROM people) TO '{tmp_path}/t.csv'", people=pd.DataFrame({"n": [1, 2]}))
    assert (tmp_path / "t.csv").read_text() == "n\n1\n2\n"
    with pytest.raises(TypeError, match="a list is no Data and no frame"):
        s.sql("FROM t", t=[1])


def test_queries_of_one_duckdb_connection(s):
    connection = duckdb.connect()
    endless = s.from_arrow(connection.sql(ENDLESS))
    assert endless.first() == (0,)
    a, b = (connection.sql(f"SELECT i FROM range({n}) t(i)") for n in (1_500_000, 1_200_000))
    assert s.sql("SELECT count(*) FROM (FROM a UNION ALL FROM b)", a=a, b=b).first() == (2_700_000,)
    assert connection.sql("SELECT 1").fetchall() == [(1,)]


def test_a_later_change_to_a_frame_is_not_seen(s):
    frame = pd.DataFrame({"i": range(COUNT), "x": 1.0})
    rows = s.from_pandas(frame)
    frame.loc[0, "x"] = 2.0
    assert rows.first() == (0, 1.0)


def test_an_enum_keeps_its_order(s):
    levels = pl.DataFrame({"c": ["high", "low"]}, {"c": pl.Enum(["low", "high"])})
    relation = duckdb.connect().sql("SELECT unnest(['high', 'low'])::enum('low', 'high') AS c")
    for frame in levels, levels.lazy(), pa.table(levels).to_reader(), relation:
        assert s.sql("SELECT max(c) FROM t", t=frame).first() == ("high",)


def test_a_stream_that_fails_writes_nothing_and_never_passes_for_whole(s, tmp_path):
    def batches():
        yield pa.record_batch({"i": [1]})
        raise OSError("the line is down")

    rows = s.from_arrow(pa.RecordBatchReader.from_batches(pa.schema({"i": pa.int64()}), batches()))
    with pytest.raises(OSError, match="the line is down"):
        rows.write(tmp_path / "t.csv")
    with pytest.raises(dalang.JobError, match="an earlier job was stopped in it by OSError.*the line is down"):
        rows.collect()
    assert not (tmp_path / "t.csv").exists()


def test_rows_go_out(s):
    rows = s.from_arrow(LARGE)
    assert pa.table(rows).equals(LARGE)
    assert pl.DataFrame(rows).equals(pl.DataFrame(LARGE))
    assert pd.DataFrame.from_arrow(rows).equals(LARGE.to_pandas())
    assert duckdb.sql("SELECT count(*), max(text) FROM rows").fetchall() == [(COUNT, "row 99999")]
    assert pa.table(rows.where("false")).schema == LARGE.schema
    assert pl.DataFrame(rows.where("false")).columns == ["i", "text"]
    assert pa.table(s.from_iterable([{"n": 1}])).to_pylist() == [{"n": 1}]


def test_rows_go_out_as_they_come(s):
    endless = s.sql(ENDLESS)
    for reader in endless.to_batches(), pa.RecordBatchReader.from_stream(endless):
        assert reader.read_next_batch()["i"][0].as_py() == 0
    assert duckdb.connect().sql("FROM endless LIMIT 2").fetchall() == [(0,), (1,)]


def test_a_failure_reaches_the_reader(s):
    failing = s.sql("SELECT 1 / (900000 - i) AS n FROM range(1000000) t(i)")
    for read in pa.table, pl.DataFrame, lambda t: duckdb.connect().sql("SELECT sum(n) FROM t").fetchall():
        with pytest.raises(Exception, match="division by zero"):
            read(failing)


def test_a_stream_keeps_the_types_that_it_has_promised(s, tmp_path):
    (path := tmp_path / "t.csv").write_text("x\n1\n")
    reader = pa.RecordBatchReader.from_stream(s.read(path))
    path.write_text("x\n1.5\n")
    with pytest.raises(Exception, match=r"planned as \(x int64\), but have turned out as"):
        reader.read_all()


def test_neither_way_collects(script):
    """500 MB pass through a program that stays far smaller."""
    source = """
        import dalang, pyarrow as pa
        batch = pa.record_batch({"text": ["x" * 1000] * 1000})
        reader = pa.RecordBatchReader.from_batches(batch.schema, (batch for _ in range(500)))
        print(sum(map(len, dalang.Session().from_arrow(reader).to_batches())))
        print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    """
    rows, kilobytes = map(int, output_of(script(source)).split())
    assert rows == 500_000 and kilobytes < 350_000


def test_a_round_trip_from_duckdb_needs_a_second_connection(s):
    connection = duckdb.connect()
    passing = s.from_arrow(connection.sql("SELECT i FROM range(100000) t(i)"))
    with pytest.raises(duckdb.Error, match=r"use a separate connection from cursor\(\)"):
        connection.sql("SELECT sum(i) FROM passing").fetchall()
    assert connection.cursor().sql("SELECT sum(i) FROM passing").fetchall() == [(4_999_950_000,)]
    assert passing.first() == (0,)


def test_a_relation_of_duckdb_1_is_read_at_once(s, monkeypatch):
    monkeypatch.setattr(duckdb, "__version__", "1.5.6")
    connection = duckdb.connect()
    connection.execute("CREATE TABLE t AS SELECT i FROM range(100000) t(i)")
    passing = s.from_arrow(connection.table("t"))  # noqa: F841 - DuckDB finds it
    connection.execute("DELETE FROM t")
    assert connection.sql("SELECT sum(i) FROM passing").fetchall() == [(4_999_950_000,)]
