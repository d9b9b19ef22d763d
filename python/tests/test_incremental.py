import random
import sqlite3
from contextlib import closing
from datetime import datetime, timezone

import pyarrow
import pytest

import dalang


def arrive(folder, name, text):
    folder.mkdir(exist_ok=True)
    (folder / f".{name}").write_text(text)
    (folder / f".{name}").rename(folder / name)


def test_a_nightly_load_with_a_function_and_a_lookup(s, tmp_path):
    arrive(tmp_path / "names", "a.csv", "id,name\n1,ann\n2,bob\n")
    out = f"{tmp_path}/out/"

    def load():
        doubled = s.read(f"{tmp_path}/in/").map(lambda row: {"id": row["id"], "n": 2 * row["n"]})
        with pytest.raises(ValueError, match="to_table"):
            doubled.write(out, "parquet", "append", incremental="load")
        rows = doubled.to_table({"id": pyarrow.int64(), "n": pyarrow.int64()})
        names = s.read(f"{tmp_path}/names/", whole=True)
        joined = s.sql("SELECT name, n FROM rows JOIN names USING (id)", rows=rows, names=names)
        joined.write(out, "parquet", "append", incremental="load")

    (tmp_path / "in").mkdir()
    with pytest.warns(UserWarning, match="no row yet"):
        load()
    arrive(tmp_path / "in", "a.csv", "id,n\n1,5\n")
    load()
    load()
    arrive(tmp_path / "in", "b.csv", "id,n\n2,6\n")
    load()
    assert sorted(tuple(row) for row in s.read(out).collect()) == [("ann", 10), ("bob", 12)]
    (position,) = s.positions(out)
    assert (position.job, position.batch, list(position.lag.values())) == ("load", 2, [0])
    s.reset_position("load", out)
    assert s.positions(out) == []
    with pytest.raises(dalang.JobError, match='no job "load"'):
        s.reset_position("load", out)
    with pytest.raises(TypeError, match="name of the job"):
        s.read(out).write(out, "parquet", "append", incremental=None)


def test_each_batch_of_a_follower_draws_anew(tmp_path):
    def roll(_: int) -> int:
        return random.getrandbits(60)

    def next_file(position):
        if position.batch == 3:
            raise KeyboardInterrupt
        arrive(tmp_path / "in", f"{position.batch}.csv", "id\n1\n")

    arrive(tmp_path / "in", "0.csv", "id\n1\n")
    with dalang.Session() as s:
        s.register_function("roll", roll)
        rows = s.read(f"{tmp_path}/in/").map(lambda _: {"a": roll(0)}).to_table({"a": pyarrow.int64()})
        with pytest.raises(KeyboardInterrupt):
            drawn = rows.select("a", "roll(a) AS b")
            drawn.write(f"{tmp_path}/out.csv/", mode="append", follow="draws", every=0.01, on_batch=next_file)
        assert len({n for row in s.read(f"{tmp_path}/out.csv/").collect() for n in row}) == 6


def test_following_a_cursor_into_windows(tmp_path):
    class Enough(Exception):
        pass

    with closing(sqlite3.connect(tmp_path / "shop.db", isolation_level=None)) as connection:
        connection.execute("CREATE TABLE clicks (id integer PRIMARY KEY, t timestamp)")
        times = iter(["00:00:10", "00:00:20", "00:01:30", "00:00:30", "00:02:00"])
        seen = []

        def add_one(position=None):
            seen.append(position)
            time = next(times, None)
            if time is None:
                raise Enough
            connection.execute("INSERT INTO clicks (t) VALUES (?)", [f"2026-01-01 {time}"])

        add_one()
        with dalang.Session(databases={"shop": f"sqlite:{tmp_path}/shop.db"}) as s:
            counts = s.sql(
                "SELECT window_start::text AS w, count(*) AS n FROM tumble(c, t, '1 minute', lateness => '5 s') GROUP BY 1",
                c=s.table("shop.clicks", cursor="id"),
            )
            with pytest.raises(Enough), pytest.warns(UserWarning, match="1 row was late"):
                counts.write("shop.counts", "table", "upsert", key="w", follow="counts", every=0.2, on_batch=add_one)
        assert [n for (n,) in connection.execute("SELECT n FROM counts ORDER BY w")] == [2, 1, 1]
    assert (seen[-1].late, seen[-1].watermark) == (1, datetime(2026, 1, 1, 0, 1, 55, tzinfo=timezone.utc))
