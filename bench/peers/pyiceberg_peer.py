"""Writes a year of events as an Iceberg table in S3, or times a scan of one week of it."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyiceberg.io.pyarrow  # noqa: F401 (or the scan would import it, on the clock)
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.transforms import DayTransform

APPENDS, DAYS_EACH, ROWS_A_DAY = 26, 14, 50_000
WEEK = "at >= '2026-03-10T00:00:00' AND at < '2026-03-17T00:00:00' AND amount >= 900"


def connect(address: str, credentials: str, folder: str) -> SqlCatalog:
    keys = json.loads(Path(credentials).read_text())
    properties = {
        "s3.endpoint": f"http://{address}",
        "s3.access-key-id": keys["accessKey"],
        "s3.secret-access-key": keys["secretAccessKey"],
        "s3.region": keys["region"],
    }
    return SqlCatalog("lake", uri=f"sqlite:///{folder}/catalog.db", warehouse="s3://test/warehouse", **properties)


def events(append: int) -> pa.Table:
    rows, random = DAYS_EACH * ROWS_A_DAY, np.random.default_rng(append)
    ids = np.arange(append * rows, (append + 1) * rows)
    at = np.datetime64("2026-01-01", "us") + ids * np.timedelta64(86_400_000_000 // ROWS_A_DAY, "us")
    users = random.integers(1_000_000, size=rows)
    return pa.table({"id": ids, "at": at, "user": users, "amount": random.integers(1000, size=rows)})


def write(catalog: SqlCatalog) -> None:
    catalog.create_namespace("db")
    table = catalog.create_table("db.events", events(0).schema)
    with table.update_spec() as change:
        change.add_field("at", DayTransform())
    for append in range(APPENDS):
        table.append(events(append))


def scan(arguments: list[str]) -> None:
    began = time.perf_counter()
    week = connect(*arguments).load_table("db.events").scan(row_filter=WEEK, selected_fields=("amount",))
    amounts = week.to_arrow()["amount"]
    answer = f"{len(amounts)} {pc.sum(amounts)}"
    seconds = time.perf_counter() - began
    print(json.dumps({"seconds": seconds, "answer": answer, "figures": {"planned": len(list(week.plan_files()))}}))


if sys.argv[1] == "write":
    write(connect(*sys.argv[2:]))
else:
    scan(sys.argv[2:])
