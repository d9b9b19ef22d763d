import datetime
import os
import socket
import subprocess
import time
import urllib.request
from urllib.error import URLError

import pytest

import dalang


@pytest.fixture(scope="module")
def bucket():
    """The endpoint of an emulator that has the bucket gs://test."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program = os.environ["DALANG_TEST_GCS"] + "/fake-gcs-server"
    options = ["-backend=memory", "-scheme=http", "-host=127.0.0.1", f"-port={port}", "-log-level=error"]
    with subprocess.Popen([program, *options]) as server:
        while server.poll() is None:
            try:
                urllib.request.urlopen(f"http://127.0.0.1:{port}/storage/v1/b", b'{"name": "test"}').close()
                break
            except URLError:
                time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
        server.kill()


def test_files_in_a_store(bucket, tmp_path):
    (tmp_path / "broken.json").write_text("{}")
    with dalang.Session(
        config={"dalang.gcs.endpoint": bucket, "dalang.gcs.credentials": tmp_path / "broken.json"}
    ) as s:
        s.from_iterable(["a", "b"]).write("gs://test/words/", "text", credentials="anonymous")
        assert s.read_text("gs://test/words", credentials="anonymous").map(str.upper).collect() == ["A", "B"]
        s.sql("SELECT 1 AS n").write("gs://test/rows/", "parquet", credentials="anonymous")
        assert [row.n for row in s.read("gs://test/rows", credentials="anonymous").collect()] == [1]
        with pytest.raises(dalang.JobError, match=r"broken\.json"):
            s.read_text("gs://test/words").collect()


def test_iceberg(bucket, tmp_path):
    config = {
        "dalang.gcs.endpoint": bucket,
        "dalang.gcs.credentials": "anonymous",
        "dalang.iceberg.lake.uri": f"sqlite:{tmp_path}/catalog.db",
        "dalang.iceberg.lake.warehouse": "gs://test/warehouse",
    }
    with dalang.Session(config=config) as s:
        rows = s.from_iterable(range(4)).map(lambda n: {"n": n, "odd": n % 2 == 1})
        rows.write("lake.db.t", "iceberg", partition_by=["odd", "bucket(2, n)"])
        before = datetime.datetime.now(datetime.timezone.utc)
        s.table("lake.db.t").map(lambda row: {"n": row.n * 10}).write("lake.db.t", "table", "append")
        assert s.sql("SELECT sum(n) AS n FROM lake.db.t").collect()[0].n == 66
        assert sorted(row.n for row in s.read("lake.db.t", "iceberg", as_of=before).collect()) == [0, 1, 2, 3]
