import datetime
import decimal
import sqlite3
from contextlib import closing

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

import dalang
from dalang import JobError

SALES = pa.table({"city": ["Oslo", "Rome", "Oslo", None], "amount": [1, 2, 3, 4]})
EVERY_TYPE = pa.table(
    {
        "flag": [True, None],
        "small": pa.array([-1, None], pa.int8()),
        "big": [2**63 - 1, None],
        "real": [0.1, None],
        "text": ["é'\n", None],
        "bytes": [b"\0\xff", None],
        "price": pa.array([decimal.Decimal("-1.50"), None], pa.decimal128(30, 2)),
        "day": [datetime.date(1969, 12, 31), None],
        "time": [datetime.datetime(2020, 1, 2, 3, 4, 5, 6), None],
        "instant": [datetime.datetime(2020, 1, 2, tzinfo=datetime.timezone.utc), None],
        "list": [[1, None], None],
        "struct": [{"a": "x", "b": [1.5]}, None],
        "map": pa.array([{"k": 1}, None], pa.map_(pa.string(), pa.int64())),
    }
)


def test_sql_among_functions(anywhere):
    sales = anywhere.from_arrow(SALES).where("amount > $1", 1).filter(lambda row: row.city)
    schema = {"city": pa.string(), "amount": pa.int64()}
    doubled = sales.map_batches(lambda b: b.set_column(1, "amount", pc.multiply(b["amount"], 2)), schema)
    totals = anywhere.sql("SELECT city, sum(amount) AS total FROM t GROUP BY 1 ORDER BY 1", t=doubled)
    assert totals.select("upper(city) AS city", "total").map(dict).collect() == [
        {"city": "OSLO", "total": 6},
        {"city": "ROME", "total": 4},
    ]


def test_every_type_survives(s, tmp_path):
    want, given = EVERY_TYPE.to_pylist(), s.from_arrow(EVERY_TYPE)
    assert given.to_arrow().to_pylist() == want
    assert given.filter(lambda row: True).to_arrow().to_pylist() == want
    assert given.map(dict).to_table(EVERY_TYPE.schema).to_arrow().to_pylist() == want
    given.write(tmp_path / "all.parquet")
    assert pq.read_table(tmp_path / "all.parquet").to_pylist() == want
    assert s.read(tmp_path / "all.parquet").to_arrow().to_pylist() == want


def test_pandas(s):
    frame = pd.DataFrame({"kind": pd.Categorical(["a", "b"]), "n": [1.5, None]}, pd.Index([7, 8], name="id"))
    back = s.from_pandas(frame).map_batches(lambda batch: batch.to_pandas().fillna({"n": 0})).to_pandas()
    assert back.to_dict("list") == {"kind": ["a", "b"], "n": [1.5, 0], "id": [7, 8]}
    assert list(s.from_pandas(frame).where("false").to_pandas().columns) == ["kind", "n", "id"]


def test_columns_are_found_from_all_elements(s):
    elements = [{"n": 1}] * 5000 + [{"n": 1.5, "late": "x"}]
    assert s.from_iterable(elements).where("late IS NOT NULL").collect() == [(1.5, "x")]
    assert s.from_iterable([("a", 1)]).to_table(["word", "n"]).first().word == "a"


LATE_TYPES = {
    "a NaN among integers": ([float("nan"), 1], 1.5, pa.float64()),
    "a new field": ([{"x": 1, "z": None}], {"y": [2], "x": 0.5, "z": "a"}, None),
    "an empty list": ([[]], [{"x": 1}], pa.list_(pa.struct({"x": pa.int64()}))),
    "more digits": ([decimal.Decimal("1.5")], decimal.Decimal("100.25"), pa.decimal128(5, 2)),
    "large values": (["x" * 300_000], None, pa.string()),
}


@pytest.mark.parametrize(("early", "late", "t"), LATE_TYPES.values(), ids=LATE_TYPES)
def test_types_that_are_found_late_give_what_a_schema_does(s, early, late, t):
    elements = in_one_task(s, *early * 48, late)
    found = elements.to_table()
    assert t is None or found.schema.types == [t]
    assert repr(found.collect()) == repr(elements.to_table(found.schema).collect())
    assert found.explain().fields["Operators"][-1]["RowsLow"] == len(early) * 48 + 1


def in_one_task(s, *values):
    return s.from_iterable([values]).flat_map(lambda values: ({"a": value} for value in values))


DAY, MORNING = datetime.date(2020, 1, 1), datetime.datetime.fromisoformat("2020-01-01T05:30")


@pytest.mark.parametrize(
    ("values", "t"),
    [
        ([DAY, MORNING], None),
        ([MORNING], pa.date32()),
        ([MORNING, MORNING.replace(tzinfo=datetime.timezone.utc)], None),
        ([pd.Timestamp(1)], pa.timestamp("us")),
        ([[1.7]], pa.list_(pa.int64())),
        ([{"x": 2, "y": 1}], pa.struct({"x": pa.int64()})),
    ],
)
def test_no_value_is_cut(s, values, t):
    with pytest.raises(JobError, match="column 'a'"):
        in_one_task(s, *values).to_table(t and {"a": t}).collect()


def test_gaps_and_near_types(s):
    def column(*values, t=None):
        return [row.a for row in in_one_task(s, *values).to_table(t and {"a": t})]

    assert column(DAY, MORNING, t=pa.timestamp("us")) == [MORNING.replace(hour=0, minute=0), MORNING]
    assert column(pd.NaT, pd.Timestamp(MORNING)) == [None, MORNING]
    assert column(*[float("nan")] * 20, "x", pd.NA) == [None] * 20 + ["x", None]
    assert repr(column(float("nan"), 1.5)) == "[nan, 1.5]"
    assert s.from_iterable([{}] * 3).to_table({"a": pa.int64()}).collect() == [(None,)] * 3


def test_rows_are_renamed_and_nested(s):
    oslo = s.from_arrow(SALES).limit(1)
    assert dict(oslo.to_table(["x", "y"]).first()) == {"x": "Oslo", "y": 1}
    assert oslo.cartesian(oslo).to_table(["l", "r"]).first().r == {"city": "Oslo", "amount": 1}


def test_no_rows(s):
    nothing = s.from_arrow(SALES).where("false")
    assert nothing.map(dict).to_pandas().empty
    assert nothing.map_batches(lambda batch: batch.select(["city"])).schema.names == ["city"]


def test_a_pin_holds_the_function_of_map_batches():
    with dalang.Session(["local", "spark"]) as both:
        report = both.from_arrow(SALES).map_batches(lambda batch: batch, SALES.schema).on("spark").explain()
        assert [o["Platform"] for o in report.fields["Operators"] if "map_batches" in o.get("Detail", "")] == ["spark"]
        with pytest.raises(ValueError, match="has run already"):
            both.from_arrow(SALES).map_batches(lambda batch: batch).on("spark")


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet", "csv.gz"])
def test_files(s, tmp_path, ending):
    s.from_arrow(SALES).write(path := tmp_path / f"sales.{ending}")
    assert s.read(path).to_arrow().to_pylist() == SALES.to_pylist()
    with pytest.raises(JobError, match="exists"):
        s.from_arrow(SALES).write(path)


def test_options_and_folders(s, tmp_path):
    (tmp_path / "in.txt").write_text("day;n\n03/04/2025;1,5\n")
    rows = s.read(tmp_path / "in.txt", "csv", date_order="dmy")
    rows.write(f"{tmp_path}/out/", "parquet", partition_by=["day"])
    assert [*map(dict, s.read(tmp_path / "out"))] == [{"day": datetime.date(2025, 4, 3), "n": 1.5}]
    assert (tmp_path / "out" / "day=2025-04-03").is_dir()


def test_a_database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        db.executescript("CREATE TABLE cities (city TEXT, land TEXT); INSERT INTO cities VALUES ('Oslo', 'NO')")
        with dalang.Session(databases={"shop": f"sqlite:{tmp_path}/shop.db"}) as s:
            assert s.table("shop.cities", ["land"]).collect() == [("NO",)]
            query = "SELECT land, amount FROM shop.cities JOIN t USING (city) WHERE land <> $1"
            s.sql(query, "'; --", t=s.from_arrow(SALES)).write("shop.sums", "table")
        assert sorted(db.execute("SELECT * FROM sums")) == [("NO", 1), ("NO", 3)]


def test_parameters_keep_their_types(s):
    values = (2**70, 1.5, float("inf"), decimal.Decimal("0.10"), b"\0", datetime.datetime(2020, 1, 1, 1), None, True)
    assert s.sql("SELECT $1, $2, $3, $4, $5, $6::timestamp, $7, $8", *values).first() == values


def test_a_loop_of_sql(s):
    assert s.sql("SELECT 1 AS n").repeat(5, lambda t: t.select("n * 2 AS n")).collect() == [(32,)]


def test_a_filters_sql_stands_for_it(s):
    assert s.from_arrow(SALES).filter(lambda row: 1 / 0).named("two").with_sql("amount = 2").collect() == [("Rome", 2)]


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda s: s.from_arrow(SALES).where("amont > 1").collect(), "amont"),
        (lambda s: s.from_arrow(SALES).map(lambda row: row.town).collect(), "no column 'town'; its columns are city"),
        (lambda s: s.from_iterable([(1, 2)]).to_table(), "no names for its columns"),
        (lambda s: s.from_iterable([{"n": 1.5}]).to_table({"n": pa.int64()}).collect(), "column 'n' of type int64"),
        (lambda s: s.from_iterable([{"n": 1}, {"n": "x"}]).to_table(), "column"),
        (lambda s: s.from_arrow(pa.table({"t": pa.array([], pa.decimal256(50, 0))})), "column 't' has the type"),
        (lambda s: s.table("shop.orders").collect(), "database"),
    ],
)
def test_a_mistake_is_named(s, act, message):
    with pytest.raises((JobError, TypeError, ValueError), match=message):
        act(s)


def test_a_table_is_written_and_may_be_empty(tmp_path):
    with dalang.Session(databases={"shop": f"sqlite:{tmp_path}/shop.db"}) as s:
        with pytest.raises(dalang.JobError, match='is "table"'):
            s.sql("SELECT 1 AS n").write("shop.totals")
        s.sql("SELECT 1 AS n").write("shop.totals", "table")
        assert s.table("shop.totals").collect() == [(1,)]
        with pytest.raises(ValueError, match="give map_batches a schema"):
            s.table("shop.totals").where("n > 1").map_batches(lambda batch: batch.column(0)[0])


def test_to_pandas_rounds_no_integer(s):
    big = 2**53 + 1
    frame = s.sql(f"SELECT x, x::double AS x, 1 AS whole FROM (VALUES ({big}), (NULL)) t(x)").to_pandas()
    assert [str(t) for t in frame.dtypes] == ["Int64", "float64", "int64"]
    assert frame.iloc[:, 0].tolist() == [big, pd.NA]

    nested = {
        "list": [[big, None], None],
        "deep": [[[big], [None]], []],
        "struct": [{"n": big}, None],
        "structs": [[{"n": big}, {"n": None}], []],
        "map": pa.array([[("a", big), ("b", None)], None], pa.map_(pa.string(), pa.int64())),
    }
    first = s.from_arrow(pa.table(nested)).to_pandas().iloc[0]
    found = [first["list"][0], first["deep"][0][0], first["struct"]["n"], first["structs"][0]["n"], first["map"][0][1]]
    assert [int(n) for n in found] == [big] * 5


def test_overwriting_the_input_loses_no_row(tmp_path):
    with closing(sqlite3.connect(tmp_path / "db", isolation_level=None)) as other:
        other.executescript("CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1)")
        with dalang.Session(databases={"db": f"sqlite:{tmp_path}/db"}) as s:
            for source in s.table("db.t"), s.sql("SELECT * FROM db.T").cache():
                # This runs the job that finds the types.
                output = source.map(lambda row: {"n": 10 * row.n}).to("db.t", "table", "overwrite")
                other.execute("INSERT INTO t VALUES (2)")
                s.run(output)
        assert other.execute("SELECT n FROM t ORDER BY n").fetchall() == [(20,), (100,), (200,)]


def test_overwriting_the_table_behind_a_view_loses_no_row(tmp_path):
    def tenfold(row):
        with open(tmp_path / "calls", "a") as calls:
            calls.write("x")
        return {"n": 10 * row.n}

    with closing(sqlite3.connect(tmp_path / "db", isolation_level=None)) as other:
        other.executescript("""CREATE TABLE t (n INTEGER); INSERT INTO t VALUES (1); CREATE TABLE unrelated (n INTEGER);
            CREATE VIEW v AS SELECT * FROM t""")
        with dalang.Session(databases={"db": f"sqlite:{tmp_path}/db"}) as s:
            rows = s.table("db.v").map(tenfold).to_table()
            other.execute("INSERT INTO t VALUES (2)")
            rows.write("db.unrelated", "table", "overwrite")
            assert (tmp_path / "calls").read_text() == "x"
            rows.write("db.t", "table", "overwrite")
        assert other.execute("SELECT n FROM t ORDER BY n").fetchall() == [(10,), (20,)]


@pytest.mark.parametrize("name", ["own/", "own.csv"])
def test_overwriting_own_files_loses_no_row(s, tmp_path, name):
    url = f"{tmp_path}/{name}"
    s.sql("SELECT 1 AS n").write(url, "csv")
    rows = s.read(url, "csv").map(lambda row: {"n": 10 * row.n}).to_table()
    s.sql("SELECT 2 AS n").write(url, "csv", "append")
    with pytest.raises(dalang.JobError, match="another writer has added"):
        rows.write(url, "csv", "overwrite")
    s.read(url, "csv").map(lambda row: {"n": 10 * row.n}).write(url, "csv", "overwrite")
    assert sorted(s.read(url, "csv").collect()) == [(10,), (20,)]


def test_a_new_table_needs_the_type_of_a_column_of_none(tmp_path):
    with dalang.Session(databases={"db": f"sqlite:{tmp_path}/db"}) as s:
        empty = s.from_iterable([{"id": 1, "x": None}])
        with pytest.raises(dalang.JobError, match='"x" has only NULLs.*give to_table a schema'):
            empty.write("db.t", "table", "overwrite")
        s.from_iterable([{"id": 2, "x": 5}]).write("db.t", "table")
        empty.write("db.t", "table", "append")
        assert s.sql("SELECT * FROM db.t ORDER BY id").collect() == [(1, None), (2, 5)]


def test_a_failed_commit_says_which_outputs_are_new(s, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    lines = s.from_iterable(["new"]).map(lambda line: [second.write_text("rival"), line][1])
    with pytest.raises(dalang.JobError, match=f"new outputs: {first}\nunchanged outputs: {second}$"):
        s.run(lines.to(first, "text"), lines.to(second, "text"))
    assert (first.read_text(), second.read_text()) == ("new\n", "rival")
