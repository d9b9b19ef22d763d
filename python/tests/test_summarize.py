"""SUMMARIZE, with DuckDB's as the oracle."""

import os
import threading

import duckdb
import pytest

import dalang

ROWS = """
    SELECT CASE WHEN i % 5 > 0 THEN i * i % 97 END AS n, i / 8 AS "a ""b"" #", (i / 7)::decimal(9,2) AS price,
        'w' || i % 4 AS word, DATE '2020-01-01' + i::int AS day, TIMESTAMP '2020-01-01' + to_hours(i) AS seen,
        i % 2 = 0 AS even, NULL::int AS nothing
    FROM range(1001) t(i)"""


@pytest.mark.parametrize("platform", ["local", "duckdb"])
def test_it_agrees_with_duckdb(tmp_path, platform):
    duckdb.sql(f"COPY ({ROWS}) TO '{tmp_path}/t.parquet'")
    table = f"'{tmp_path}/t.parquet'"
    with dalang.Session([platform]) as s:
        ours = s.sql(f"SUMMARIZE {table}").to_arrow()
    theirs = duckdb.sql(f"SUMMARIZE {table}").to_arrow_table()
    assert ours.column_names == [*theirs.column_names, "null_count"]
    for got, want in zip(ours.to_pylist(), theirs.to_pylist(), strict=True):
        for name in "column_name", "count", "null_percentage":
            assert got[name] == want[name]
        # DuckDB only estimates the quartiles and the distinct values, so its exact functions give those.
        column = '"' + got["column_name"].replace('"', '""') + '"'
        is_number = got["column_name"] in ("n", 'a "b" #', "price", "nothing")
        quantile = f"quantile_cont({column}::double" if is_number else f"quantile_disc({column}::text"
        exact = f"count(DISTINCT {column}), count(*) - count({column}), {quantile}, [0.25, 0.5, 0.75])"
        distinct, nulls, quartiles = duckdb.sql(f"SELECT {exact} FROM {table}").fetchall()[0]
        assert (got["approx_unique"], got["null_count"]) == (distinct, nulls)
        want |= zip(["q25", "q50", "q75"], quartiles if quartiles and want["q50"] else [None] * 3)
        for name in "min", "max", "q25", "q50", "q75", "avg", "std":
            if is_number and want[name] is not None:
                assert float(got[name]) == pytest.approx(float(want[name])), (column, name)
            else:
                assert got[name] == (None if name == "avg" else want[name]), (column, name)


def test_it_is_a_query(s):
    assert s.execute("CREATE TEMP VIEW few AS FROM range(4) t(i); SUMMARIZE few; DROP VIEW few") == []
    assert s.sql("SELECT q50, count FROM (SUMMARIZE SELECT * FROM range($1))", 4).collect() == [("1.5", 4)]
    assert s.sql("WITH t AS (SELECT 7 AS a) SUMMARIZE TABLE t").first()[:4] == ("a", "bigint", "7", "7")
    assert s.sql("SUMMARIZE (SELECT 1 WHERE false)").first()[2:] == (None, None, 0, *[None] * 5, 0, None, 0)
    assert len(s.execute("DESCRIBE SUMMARIZE VALUES (1)")) == 13


def test_long_numbers_keep_their_digits(s):
    for first in 2**53 + 1, -(2**62) - 1, 10**30 + 1:
        values = ", ".join(f"({first + i})" for i in range(5))
        row = s.sql(f"SUMMARIZE VALUES {values}").first()
        assert [row.min, row.q25, row.q50, row.q75, row.max] == [str(first + i) for i in range(5)]


def test_no_more_are_distinct_than_there_are(s):
    assert s.sql("SUMMARIZE FROM range(100000, 300000)").first().approx_unique == 200_000


def test_the_word_is_still_a_name(s):
    query = "SELECT (summarize), (summarize + 1), (summarize IS NULL) FROM (SELECT 1 AS summarize) summarize"
    assert s.sql(query).collect() == [(1, 2, False)]


def test_it_takes_every_type(s):
    odd = """SELECT NULL AS a, 1.5 AS a, 'Infinity'::double AS f, [1] AS l, {x: 1} AS s, MAP {'k': 1} AS m, true AS b,
        '{}'::json AS j, uuid() AS u, INTERVAL '1 month' AS i, '\\xff'::bytea AS y, 'infinity'::date AS d,
        now() AS z, TIME '12:00' AS t, 9223372036854775807 AS large FROM range(2)"""
    assert [row.null_count for row in s.sql(f"SUMMARIZE {odd}")] == [2] + [0] * 14


def test_it_reads_once_and_sees_a_late_column(s, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["a,b\n1,2\n3,6\n"], daemon=True).start()
    assert [row.q50 for row in s.sql(f"SUMMARIZE csv('{pipe}')")] == ["2", "4"]
    (late := tmp_path / "late.jsonl").write_text('{"a": 1}\n' * 50_000 + '{"b": 1}\n' + '{"a": 1}\n' * 20_000)
    with dalang.Session(config={"dalang.testing.sample-bytes": 65536}) as small:
        assert [row.null_count for row in small.sql(f"SUMMARIZE '{late}'").collect()] == [1, 70_000]
