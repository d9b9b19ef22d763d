"""Writes the types that Parquet lacks or holds in several ways, and shows how others read ours."""

import datetime
import os
import sys

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

LEVELS = ["low", "medium", "high"]


def levels(*values: str, categories: list[str] = LEVELS) -> pd.DataFrame:
    return pd.DataFrame({"c": pd.Categorical(values, categories, ordered=True)})


def write() -> None:
    for name in "levels", "clocks", "stamps":
        os.mkdir(name)
    levels("medium", "high", "low").to_parquet("levels/a.parquet", row_group_size=1)
    levels().to_parquet("levels/0.parquet")
    pl.DataFrame({"c": pl.Series(["medium"], dtype=pl.Enum(LEVELS))}).write_parquet("levels/polars.parquet")
    parts = [pa.Table.from_pandas(levels("low")), pa.Table.from_pandas(levels("b", categories=["b", "a"]))]
    pq.write_table(pa.concat_tables(parts), "unlike.parquet")
    for kind in pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns"):
        pq.write_table(pa.table({"c": pa.array([1], kind)}), f"clocks/{kind.unit}.parquet")
        pq.write_table(pa.table({"c": pa.array([1], pa.timestamp(kind.unit))}), f"stamps/{kind.unit}.parquet")
    fine = pa.table({"c": pa.array(range(-2000, 2000), pa.timestamp("ns"))})
    pq.write_table(fine, "fine.parquet", row_group_size=500, write_page_index=True)
    pq.write_table(fine, "int96.parquet", use_deprecated_int96_timestamps=True)
    pq.write_table(pa.table({"c": [datetime.time(9, 30)], "d": pa.array(["{"], pa.json_())}), "odd.parquet")
    duckdb.sql("""
        SELECT INTERVAL '14 months 2 days 3.004 seconds' AS i, 'infinity'::timestamptz AS t, '-infinity'::date AS d,
            '-infinity'::timestamp_ns AS ns, 'infinity'::timestamp_ms AS ms, '24:00:00'::time AS c,
            'fa1b2c3d-0000-4000-8000-00000000abcd'::uuid AS u, '{"a": [1]}'::json AS j, [INTERVAL 1 DAY] AS l
    """).to_parquet("duckdb.parquet")


os.chdir(sys.argv[1])
if len(sys.argv) == 2:
    write()
elif sys.argv[2].startswith("SELECT"):
    print(*duckdb.sql(sys.argv[2]).fetchall()[0], sep=" | ")
else:
    column = pd.read_parquet(sys.argv[2])["c"]
    print(*column.cat.categories, column.max(), pl.read_parquet(sys.argv[2])["c"].len())
