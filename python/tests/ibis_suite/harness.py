"""A plug-in of pytest that lets Ibis's backend suite run from its installed package, on dalang or on PostgreSQL.

The suite looks for each backend's fixtures within its own package, and its own set-up needs Docker and files that the
package lacks. So this stands in for both, and gives the two backends the same tables.
"""

import json
import os
import sys
import types
from pathlib import Path

import ibis
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from ibis.backends.conftest import TEST_TABLES
from ibis.backends.tests import data
from ibis.backends.tests.base import BackendTest

import dalang._ibis

BACKEND = os.environ["IBIS_SUITE_BACKEND"]
BACKEND_FIXTURES = ("backend", "backend_cls", "backend_no_data", "ddl_backend")
# The examples are downloaded, Ibis runs no TPC query on PostgreSQL, and the others use no backend.
LEFT_OUT = ("test_examples.py", "tpc", "sql", "signature")
DATA = Path(os.environ["DALANG_TEST_DATA"], "ibis")


def tables():
    """Yields each with its name and its schema."""
    for name, schema in TEST_TABLES.items():
        yield name, pq.read_table(DATA / f"parquet/{name}.parquet").cast(schema.to_pyarrow()), None
    arrays = pa.Table.from_pandas(data.array_types, preserve_index=False)
    maps = [{"a": 1, "b": 2, "c": 3}, {"d": 4, "e": 5, "f": 6}]
    documents = pa.array(data.json_types.js, pa.string(), from_pandas=True)
    yield "array_types", arrays, None
    yield "win", pa.table(data.win.to_dict("list")), {"g": "string", "x": "!int64", "y": "int64"}
    yield "topk", data.topk, None
    yield "map", pa.table({"idx": [1, 2], "kv": pa.array(maps, pa.map_(pa.string(), pa.int64()))}), None
    yield "json_t", pa.table({"rowid": range(1, 1 + len(documents)), "js": documents}), {"rowid": "int", "js": "json"}
    yield "struct", pa.Table.from_pandas(data.struct_types), None


class Dalang(BackendTest):
    supports_map = True
    rounding_method = "half_to_even"
    stateful = False
    deps = ()

    @classmethod
    def name(cls):
        return "dalang"

    @staticmethod
    def connect(*, tmpdir, worker_id, **options):
        return ibis.dalang.connect(config={"dalang.state": "off"}, **options)

    def _load_data(self, **_):
        for name, rows, schema in tables():
            self.connection.create_table(name, rows, schema=schema)


def postgres():
    from ibis.backends.postgres.tests.conftest import TestConf

    class Postgres(TestConf):
        @classmethod
        def name(cls):
            return "postgres"

        def preload(self):
            """There is no container to copy files to."""

        def _load_data(self, **_):
            with self.connection.begin() as cursor:
                cursor.execute("CREATE EXTENSION fuzzystrmatch")
                # Ibis calls two aggregates that PostgreSQL lacks.
                for name, kept in ("first", "$1"), ("last", "$2"):
                    cursor.execute(
                        f"CREATE FUNCTION keep_{name}(anyelement, anyelement) RETURNS anyelement STRICT "
                        f"LANGUAGE sql AS 'SELECT {kept}';"
                        f"CREATE AGGREGATE {name}(anyelement) (SFUNC = keep_{name}, STYPE = anyelement)"
                    )
            for name, rows, schema in tables():
                if name != "struct":
                    self.copy(name, rows, ibis.schema(schema or rows.schema))

        def copy(self, name, rows, schema):
            self.connection.create_table(name, schema=schema)
            with self.connection.begin() as cursor, cursor.copy(f'COPY "{name}" FROM STDIN') as copy:
                for row in rows.to_pylist(maps_as_pydicts="strict"):
                    if name == "map":
                        row["kv"] = json.dumps(row["kv"])
                    if name == "array_types":
                        row["multi_dim"] = None  # an array of PostgreSQL cannot be ragged
                    copy.write_row(list(row.values()))

    return Postgres


fixtures = types.ModuleType("fixtures")
fixtures.TestConf = Dalang if BACKEND == "dalang" else postgres()
sys.modules["ibis.backends.dalang"] = dalang._ibis
sys.modules[f"ibis.backends.{BACKEND}.tests.conftest"] = fixtures
sys.modules["ibis.conftest"].data_dir = pytest.fixture(lambda: DATA, scope="session", name="data_dir")


@pytest.fixture(scope="session")
def worker_id():
    return "master"


@pytest.hookimpl(wrapper=True)
def pytest_ignore_collect(collection_path):
    """The suite's own hook overrules the option --ignore."""
    return (yield) or collection_path.name in LEFT_OUT


def takes_backend(item):
    """A test that takes no backend from a fixture may connect to a server of its own, so it is left out."""
    given = item.callspec.params if hasattr(item, "callspec") else {}
    return {given[name] for name in BACKEND_FIXTURES if name in given} == {BACKEND}


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items[:] = filter(takes_backend, items)


outcomes = {}


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item, call):
    report = yield
    words = item.callspec.id.split("-")
    words.remove(BACKEND)  # only once, since another parameter may be a dialect
    name = f"{item.path.stem}::{item.originalname}" + (f"[{'-'.join(words)}]" if words else "")
    if name not in outcomes and (report.when == "call" or not report.passed):
        error = call.excinfo
        outcomes[name] = {
            "outcome": "expected" if hasattr(report, "wasxfail") and report.skipped else report.outcome,
            "error": error.typename if error else "",
            "message": str(error.value)[:1000] if error else "",
        }
    return report


def pytest_sessionfinish():
    Path(os.environ["IBIS_SUITE_OUTCOMES"]).write_text(json.dumps(outcomes, indent=1))
