"""Writes TPC-DS at one scale as a Parquet file for each table, and its queries as queries.json.

python tpcds.py FOLDER SCALE
"""

import importlib.resources
import json
import sys
from pathlib import Path

import duckdb


def generate(folder: Path, scale: float) -> None:
    package = Path(str(importlib.resources.files("duckdb_extension_tpcds")))
    db = duckdb.connect()
    db.load_extension(str(next(package.rglob("tpcds.duckdb_extension"))))
    db.execute(f"CALL dsdgen(sf = {scale})")
    folder.mkdir(parents=True, exist_ok=True)
    for (name,) in db.execute("SHOW TABLES").fetchall():
        db.table(name).write_parquet(str(folder / f"{name}.parquet"))
    # This comes last, so a folder that has it is complete.
    queries = db.execute("SELECT query FROM tpcds_queries() ORDER BY query_nr").fetchall()
    (folder / "queries.json").write_text(json.dumps([query for (query,) in queries]))


if __name__ == "__main__":
    generate(Path(sys.argv[1]), float(sys.argv[2]))
