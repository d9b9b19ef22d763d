"""Reads and writes Parquet with pyarrow, for the tests to compare with."""

import collections
import datetime
import decimal
import json
import os
import sys

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq


def plain(value, kind):
    """Returns a value as a Record's JSON has it."""
    if value is None:
        return None
    if pa.types.is_map(kind):
        return {str(key): plain(item, kind.item_type) for key, item in value}
    if pa.types.is_list(kind):
        return [plain(item, kind.value_type) for item in value]
    if pa.types.is_struct(kind):
        return {field.name: plain(value[field.name], field.type) for field in kind}
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    if isinstance(value, decimal.Decimal):
        return float(value)
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=None).isoformat(timespec="microseconds").rstrip("0").rstrip(".") + "Z"
    if isinstance(value, datetime.date):
        return value.isoformat() + "T00:00:00Z"
    return value


def read(path):
    table = pq.read_table(path, coerce_int96_timestamp_unit="us", page_checksum_verification=True)
    return [plain(row, pa.struct(table.schema)) for row in table.to_pylist()]


def write(folder):
    far = pa.array([datetime.datetime.fromisoformat(text) for text in ["9999-12-31 23:59:59", "1600-01-01"]])
    pq.write_table(pa.table({"t": far}), folder + "/int96.parquet", use_deprecated_int96_timestamps=True)
    fine = {"t": pa.array([-1], pa.timestamp("ns")), "clock": pa.array([3723004], pa.time32("ms"))}
    pq.write_table(pa.table(fine), folder + "/nanos.parquet")


def write_frames(folder):
    import pandas as pd
    import polars as pl

    frame = pd.DataFrame({"id": [101, 102, 103], "v": [1, 2, 3]})
    frame.set_index("id").to_parquet(folder + "/index.parquet")
    frame[["v"]].set_index(pd.RangeIndex(2, -5, -3, name="id")).to_parquet(
        folder + "/falling.parquet", row_group_size=2
    )
    frame[["v"]][:1].to_parquet(folder + "/unnamed.parquet")
    assert pq.read_schema(folder + "/index.parquet").names == ["v"]
    periods = {name.lower(): pd.period_range("1969-12-31", periods=2, freq=name) for name in "MQYDW"}
    pd.DataFrame(periods).to_parquet(folder + "/periods.parquet")
    os.mkdir(folder + "/durations")
    for count, unit in (90, "s"), (5000, "ms"):
        pq.write_table(pa.table({"c": pa.array([count], pa.duration(unit))}), f"{folder}/durations/{unit}.parquet")
    pl.DataFrame({"c": [datetime.timedelta(microseconds=7)]}).write_parquet(folder + "/durations/us.parquet")
    nested = {
        "m": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int64())),
        "l": pa.array([[{"n": 2, "took": 1500}]], pa.list_(pa.struct({"n": pa.int64(), "took": pa.duration("ms")}))),
    }
    pq.write_table(pa.table(nested), folder + "/nested.parquet")


def check_bounds(path):
    """Prints for each column whether its bounds are short and enclose its values, and its count of NULLs."""
    table, group = pq.read_table(path), pq.read_metadata(path).row_group(0)
    for i, name in enumerate(table.column_names):
        values, found = table[name].drop_null().to_pylist(), group.column(i).statistics
        sound = found.min <= min(values) and max(values) <= found.max and len(repr(found.max)) < 2000
        print(name, sound, found.null_count)


def count_folders(folder):
    counts = collections.Counter(ds.dataset(folder, partitioning="hive").to_table()["Group"].to_pylist())
    print(sorted(counts.items(), key=lambda item: (item[0] is None, item[0])))


def write_indexed(folder: str) -> None:
    """Writes one large row group with page indexes and Bloom filters, as far as each program can."""
    import duckdb
    import polars as pl

    frame = pl.select(id=pl.int_range(600_000)).with_columns(code=(pl.col("id") % 1000 * 2).cast(pl.Int32))
    frame = frame.with_columns(name="n" + pl.col("code").cast(pl.String))
    frame.write_parquet(folder + "/polars.parquet", row_group_size=1_000_000)
    rows, filters = frame.to_arrow(), {"code": {"ndv": 1000, "fpp": 0.001}, "name": {"ndv": 1000, "fpp": 0.001}}
    pq.write_table(rows, folder + "/pyarrow.parquet", write_page_index=True, bloom_filter_options=filters)
    pq.write_table(rows, folder + "/plain.parquet")
    duckdb.from_arrow(rows).to_parquet(folder + "/duckdb.parquet", row_group_size=1_000_000)


def compare_peers(path: str) -> None:
    """Prints the codecs of a file and whether it has page indexes, and then whether three programs read it alike."""
    import duckdb
    import polars as pl

    footer = pq.read_metadata(path)
    chunks = [footer.row_group(i).column(0) for i in range(footer.num_row_groups)]
    indexed = all(chunk.has_column_index and chunk.has_offset_index for chunk in chunks)
    print(*dict.fromkeys(chunk.compression for chunk in chunks), indexed)
    rows = pl.DataFrame(pq.read_table(path, page_checksum_verification=True))
    print(len(rows), rows.equals(pl.read_parquet(path)), rows.equals(duckdb.read_parquet(path).pl()))


if sys.argv[1] == "read":
    print(json.dumps([read(path) for path in sys.argv[2:]]))
elif sys.argv[1] == "write":
    write(sys.argv[2])
elif sys.argv[1] == "pandas":
    write_frames(sys.argv[2])
elif sys.argv[1] == "indexed":
    write_indexed(sys.argv[2])
elif sys.argv[1] == "peers":
    compare_peers(sys.argv[2])
elif sys.argv[1] == "bounds":
    check_bounds(sys.argv[2])
else:
    count_folders(sys.argv[2])
