"""show, head, describe, columns and a notebook's drawing."""

import os
import sqlite3
import threading
from contextlib import closing
from html.parser import HTMLParser

import duckdb
import pyarrow as pa
import pytest

import dalang

PEOPLE = pa.table({"id": [1, 20, None], "name": ["Ann", None, "東京"], "tags": [["a"], [], None]})


def test_show_draws_a_table(s, capsys):
    s.from_arrow(PEOPLE).show()
    assert capsys.readouterr().out.splitlines() == [
        "   id  name    tags",
        "int64  string  list<item: string>",
        "-----  ------  ------------------",
        "    1  Ann     ['a']",
        "   20  NULL    []",
        " NULL  東京    NULL",
        "(3 rows)",
    ]
    s.from_arrow(PEOPLE).show(2)
    assert capsys.readouterr().out.endswith("[]\n(the first 2 rows)\n")


def test_elements_are_drawn_too(s):
    assert repr(s.from_iterable([("a", 1), None]).head()).split("\n")[3:] == ["('a', 1)", "None", "(2 rows)"]
    assert repr(s.from_iterable([{"k": "a", "n": 1}]).head()).split() == [
        "k",
        "n",
        "str",
        "int",
        "---",
        "---",
        "'a'",
        "1",
        "(1",
        "row)",
    ]
    assert repr(s.from_iterable([]).head()).endswith("(0 rows)")


def test_a_value_cannot_steer_the_terminal_and_wide_tables_wrap(s, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    drawn = repr(s.from_arrow(pa.table({"a\n": ["\x1b[2J\r\u202e"], "b": ["x" * 500], "c": ["y" * 30]})).head())
    assert r"\x1b[2J\r\u202e" in drawn and "x" * 39 + "…" in drawn and "y" * 30 in drawn
    assert all(line.isprintable() and len(line) <= 60 for line in drawn.split("\n"))


def test_a_notebook_gets_text_and_no_markup(s):
    class Page(HTMLParser):
        def handle_starttag(self, tag, _):
            tags.add(tag)

        def handle_data(self, data):
            texts.append(data)

    tags, texts = set(), []
    value, name = "<script>alert('&')</script>", "<img src=x>"
    s.sql("SELECT 1 AS earlier").collect()
    report = repr(s.last_report())
    Page().feed(s.from_arrow(pa.table({name: [value] * 11}))._repr_html_())
    assert tags == {"div", "table", "thead", "tbody", "tr", "th", "td", "br", "small"}
    assert texts == [name, "string", *[value] * 10, "the first 10 rows"]
    assert repr(s.last_report()) == report


def test_a_look_runs_no_more_than_it_needs(s, tmp_path):
    endless = s.sql("SELECT i FROM range(1000000000000) t(i)")
    assert endless.head(3).collect() == [(0,), (1,), (2,)]
    assert endless.map(lambda row: 6 // (3 - row.i)).named("fails at 3").head(3).collect() == [2, 3, 6]
    few = endless.limit(2)
    both = few.cartesian(few).cardinality(lambda counts: counts[0] * counts[1])
    assert both.map(len).head(1).collect() == [2]
    assert endless.select("1 / (i - i) AS never", "i").columns == ["never", "i"]
    with pytest.raises(ValueError, match="n is -1"):
        endless.show(-1)


def test_a_look_leaves_a_stream_whole(s):
    taken = []
    batches = (taken.append(i) or pa.record_batch({"i": [i] * 20}) for i in range(1000))
    rows = s.from_arrow(pa.RecordBatchReader.from_batches(pa.schema({"i": pa.int64()}), batches))
    assert rows.columns == ["i"] and not taken
    assert rows.head(2).collect() == [(0,), (0,)] and len(taken) < 10
    assert rows.describe().first()["count"] == 20_000
    assert [row.i for row in rows] == sorted([*range(1000)] * 20)


def test_a_look_refuses_to_use_up_a_pipe(s, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    looks = [s.read_text(pipe).head, s.read_text(pipe).describe, s.read(pipe, "csv").show]
    for look in *looks, lambda: s.sql(f"FROM csv('{pipe}')").columns:
        with pytest.raises(dalang.JobError, match="is a pipe, which a look would use up; cache"):
            look()
    threading.Thread(target=pipe.write_text, args=["a\nb\nc\n"], daemon=True).start()
    lines = s.read_text(pipe).cache()
    assert lines.head(1).collect() == ["a"]
    assert lines.describe().first()["count"] == 3
    assert lines.collect() == ["a", "b", "c"]
    threading.Thread(target=pipe.write_text, args=["x\na\nb\n"], daemon=True).start()
    rows = s.read(pipe, "csv").cache()
    assert rows.where("x = 'b'").head().collect() == [("b",)]
    assert rows.collect() == [("a",), ("b",)]


def test_describe_agrees_with_duckdb(s):
    t = pa.table({"n": [i * i % 97 if i % 5 else None for i in range(1000)], 'a "b"': [*"xyzw"] * 250})
    figures = "count({0}), count(*) - count({0}), count(DISTINCT {0}), min({0})::text, max({0})::text"
    number, text = s.from_arrow(t).describe().collect()
    assert number[:7] == ("n", "int64", *duckdb.sql(f"SELECT {figures.format('n')} FROM t").fetchall()[0])
    assert number[7:] == pytest.approx(duckdb.sql("SELECT avg(n), stddev(n) FROM t").fetchall()[0])
    assert text == ('a "b"', "string", 1000, 0, 4, "w", "z", None, None)


def test_describe_takes_every_type(s):
    odd = s.sql(
        "SELECT NULL AS a, 1.5 AS a, 'Infinity'::double AS f, [1] AS l, {x: 1} AS s, MAP {'k': 1} AS m, true AS b, "
        "'{}'::json AS j, uuid() AS u, INTERVAL '1 month' AS i, '\\xff'::bytea AS y, "
        "'infinity'::date AS d FROM range(2)"
    )
    assert [row.nulls for row in odd.describe()] == [2] + [0] * 11
    assert "1.5" in repr(odd.describe()) and "Interval(months=1" in odd._repr_html_()
    assert [row["count"] for row in odd.limit(0).describe()] == [0] * 12
    assert s.from_iterable([{"n": 1}, {"n": 3}]).describe().first().mean == 2


def test_the_tables_and_columns_of_a_database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.execute("CREATE TABLE orders (id integer, city text)")
    with dalang.Session(databases={"shop": f"sqlite:{tmp_path}/shop.db"}) as s:
        assert s.tables() == s.tables("shop") == ["shop.orders"]
        assert s.table("shop.orders").columns == ["id", "city"]
