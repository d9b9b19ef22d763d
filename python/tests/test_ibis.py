"""The Ibis backend, against DuckDB's own SQL. ibis_suite runs Ibis's whole suite, for make soak."""

import datetime
import decimal
import sqlite3
from contextlib import closing

import duckdb
import ibis
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from ibis import _

import dalang

ORDERS = pa.table(
    {
        "id": range(40),
        "city": ["Solo", "it's {0}", None, "Ulm"] * 10,
        "amount": [None if i % 7 == 0 else i * i % 23 - 9 for i in range(40)],
        "price": pa.array([decimal.Decimal(i) / 4 for i in range(40)], pa.decimal128(9, 2)),
        "at": [datetime.datetime(2026, 1, 1) + datetime.timedelta(hours=31 * i) for i in range(40)],
        "tags": [["a", "b", "c"][: i % 4] for i in range(40)],
    }
)


@pytest.fixture(scope="module")
def con(s):
    return ibis.dalang.connect(s)


@pytest.fixture(scope="module")
def orders(con, tmp_path_factory):
    pq.write_table(ORDERS, path := tmp_path_factory.mktemp("ibis") / "orders.parquet")
    return con.read_parquet(path)


def rows(table):
    return sorted((tuple(row.values()) for row in table.to_pyarrow().to_pylist()), key=repr)


CASES = {
    "SELECT city, sum(amount)::bigint, avg(amount), count(DISTINCT amount) FILTER (id > 9) FROM t GROUP BY 1": (
        lambda t: t.group_by("city").agg(a=_.amount.sum(), b=_.amount.mean(), c=_.amount.nunique(where=_.id > 9))
    ),
    "SELECT amount / 4, floor(amount / 4)::int, amount % 4, amount::double % 2.5, price * 2 FROM t": (
        lambda t: t.select(a=_.amount / 4, b=_.amount // 4, c=_.amount % 4, d=_.amount % 2.5, e=_.price * 2)
    ),
    "SELECT upper(city), city[2:3], levenshtein(city, 'Sulm') FROM t WHERE city <> 'it''s {0}'": (
        lambda t: t.filter(_.city != "it's {0}").select(_.city.upper(), _.city[1:3], _.city.levenshtein("Sulm"))
    ),
    """SELECT date_trunc('week', "at"), isodow("at") - 1, "at" + INTERVAL 1 MONTH FROM t""": (
        lambda t: t.select(_.at.truncate("W"), _.at.day_of_week.index(), _.at + ibis.interval(months=1))
    ),
    "SELECT id, lag(amount) OVER w, rank() OVER w - 1 FROM t WINDOW w AS (PARTITION BY city ORDER BY id)": (
        lambda t: t.group_by("city").order_by("id").select("id", a=_.amount.lag(), b=_.id.rank())
    ),
    "SELECT id, tags[-1], range(id % 4, -1, -2), unnest(tags) FROM t": (
        lambda t: t.select("id", a=_.tags[-1], b=ibis.range(t.id % 4, -1, -2), c=_.tags.unnest())
    ),
    "SELECT id FROM t ANTI JOIN (SELECT amount FROM t) u ON id = u.amount": (
        lambda t: t.anti_join(t.select(other="amount"), [("id", "other")]).select("id")
    ),
}


@pytest.mark.parametrize("query", CASES, ids=range(len(CASES)))
def test_verbs_agree_with_duckdb(orders, query):
    oracle = duckdb.connect()
    oracle.register("t", ORDERS)
    assert rows(CASES[query](orders)) == sorted(oracle.sql(query).fetchall(), key=repr)


def test_both_conversions_are_lazy_and_make_one_plan(s):
    endless = s.sql("SELECT i FROM range(1000000000000) t(i)").map(lambda row: {"n": 2 * row.i})
    s.sql("SELECT 1 AS earlier").collect()
    last_job = s._last_job
    table = endless.to_table({"n": pa.int64()}).to_ibis().filter(_.n > 3).limit(2)
    back = s.from_ibis(table).map(lambda row: row.n + 1)
    assert s._last_job == last_job
    del table
    assert back.collect() == [5, 7]


def test_a_query_names_an_ibis_table(s, orders):
    assert s.sql("SELECT count(*) FROM t", t=orders.filter(_.id < 3)).first() == (3,)
    with dalang.Session() as other, pytest.raises(ibis.IbisError, match="another backend or session"):
        other.from_ibis(orders)


def test_sql_is_passed_as_it_is_written(con, orders):
    series = con.sql("FROM range(3) t(i) SELECT {a: i} AS s; ").select(a=_.s.a)
    assert rows(series.filter(_.a > 0)) == [(1,), (2,)]
    assert rows(orders.alias("o").sql("FROM o SELECT count(*) AS n -- all")) == [(40,)]


def test_no_value_changes_on_the_way_out(con):
    big = 2**53 + 1
    assert con.sql(f"FROM (VALUES ({big}), (NULL)) t(x)").x.execute().tolist() == [big, None]
    assert con.execute(ibis.literal(-big) // 2) == -big // 2
    assert con.execute(ibis.literal(decimal.Decimal("0.10"), "decimal(9, 2)") * 1.1) == decimal.Decimal("0.11")
    instant = ibis.timestamp("2026-07-01 23:30:00", timezone="UTC").cast("timestamp('Europe/Berlin')")
    assert con.execute(ibis.array([instant.day(), instant.hour()])) == [2, 1]
    with pytest.raises(pa.ArrowInvalid, match="300"):
        con.execute(ibis.literal(300).cast("int8"))


def test_functions_in_python(orders):
    @ibis.udf.scalar.python
    def shout(text: str) -> str:
        return text + "!"

    @ibis.udf.scalar.pandas
    def double(n: int) -> int:
        return 2 * n

    found = orders.filter(_.id.isin([2, 3])).select(a=shout(_.city), b=double(_.id))
    assert rows(found) == [("Ulm!", 6), (None, 4)]


@pytest.mark.parametrize("database", [None, "shop"])
def test_changing_a_table(tmp_path, database):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        con = ibis.dalang.connect(databases={"shop": f"sqlite:{tmp_path}/shop.db"})
        table = con.create_table("t", pd.DataFrame({"id": [1, 2], "v": ["a", "b"]}), database=database)
        view = con.create_view("v", table.filter(_.id > 1).select("v"))
        con.insert("t", {"v": ["c"], "id": [3]}, database=database)
        con.upsert("t", {"id": [2, 4], "v": ["B", "d"]}, on="id", database=database)
        assert rows(view) == [("B",), ("c",), ("d",)]
        con.insert("t", table.filter(_.id < 3), database=database, overwrite=True)
        assert rows(table) == [(1, "a"), (2, "B")]
        assert "t" in con.list_tables(database=database)
        if database:
            assert con.list_databases() == ["session", "shop"]
            assert shop.execute("SELECT * FROM t ORDER BY id").fetchall() == rows(table)
        with pytest.raises((ibis.IbisError, dalang.JobError), match="exists"):
            con.create_table("t", table, database=database)
        con.truncate_table("t", database=database)
        assert table.count().execute() == 0
        con.drop_table("t", database=database)
        with pytest.raises(ibis.common.exceptions.TableNotFound):
            con.table("t", database=database)
        con.disconnect()


def test_files_are_written_in_the_types_of_ibis(orders, tmp_path):
    orders.select(year=_.at.year(), n=_.amount.cast("float32")).to_parquet(tmp_path / "out.parquet")
    assert pq.read_schema(tmp_path / "out.parquet").types == [pa.int32(), pa.float32()]
