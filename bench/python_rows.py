"""Maps a function over nested rows, and prints the time and the answer as JSON. The arguments are a folder and a job.

The jobs collect and write run in a session that has started, and the loops do the same without dalang.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

import dalang

ROWS = 100_000


def order(i: int) -> dict[str, Any]:
    customer = {"name": f"customer {i % 5000}", "address": {"city": f"city {i % 97}", "zip": 10_000 + i % 900}}
    items = [{"sku": f"sku {(i + j) % 700}", "count": 1 + j, "price": 0.25 * (i % 40)} for j in range(1 + i % 5)]
    return {"id": i, "customer": customer, "items": items, "tags": ["new", "paid", "gift"][: i % 4]}


def summarize(row: Any) -> dict[str, Any]:
    return {
        "id": row["id"],
        "buyer": {"name": row["customer"]["name"].title(), "city": row["customer"]["address"]["city"]},
        "skus": [item["sku"] for item in row["items"]],
        "total": sum(item["count"] * item["price"] for item in row["items"]),
        "is_gift": "gift" in row["tags"],
    }


def in_a_loop(path: str) -> list[dict[str, Any]]:
    return [summarize(row) for row in pq.read_table(path).to_pylist()]


def jobs(target: str) -> dict[str, Callable[[str], Any]]:
    session = dalang.Session(config={"dalang.state": "off"})
    return {
        "collect": lambda path: session.read(path).map(summarize).collect(),
        "collect-loop": in_a_loop,
        "write": lambda path: session.read(path).map(summarize).write(target, mode="overwrite"),
        "write-loop": lambda path: pq.write_table(pa.Table.from_pylist(in_a_loop(path)), target),
    }


def main() -> None:
    folder, name = sys.argv[1:]
    few, all_rows, target = (f"{folder}/nested-{part}.parquet" for part in ("few", "all", "out"))
    for path, count in (few, 100), (all_rows, ROWS):
        if not os.path.exists(path):
            pq.write_table(pa.Table.from_pylist([*map(order, range(count))]), path)
    job = jobs(target)[name]
    job(few)
    start = time.perf_counter()
    results = job(all_rows)
    seconds = time.perf_counter() - start
    totals = [row["total"] for row in results] if results else pq.read_table(target)["total"].to_pylist()
    print(json.dumps({"seconds": seconds, "answer": f"{len(totals)} {sum(totals)}"}))


if __name__ == "__main__":
    main()
