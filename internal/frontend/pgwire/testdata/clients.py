"""Uses the server at a URL through psycopg, SQLAlchemy and pandas."""

import datetime as dt
import sys
import uuid
from decimal import Decimal

import pandas as pd
import psycopg
import sqlalchemy as sa

url = sys.argv[1]
values = [
    *(None, True, 7, 2**40, 2**70, 0.1, Decimal("-12345.000000000000678"), "it's", b"\x00\xff", uuid.uuid4()),
    *(dt.date(1, 1, 1), dt.time(9, 30), dt.datetime(2026, 1, 1, 9), dt.datetime(2026, 1, 1, tzinfo=dt.timezone.utc)),
    *(dt.timedelta(days=-3, microseconds=5), [1, None, 300000], [Decimal("0.5"), Decimal("1.5")]),
]

with psycopg.connect(url) as connection:
    for mark in ("%t", "%b"):
        for binary in (False, True):
            got = connection.execute("SELECT " + ", ".join([mark] * len(values)), values, binary=binary).fetchone()
            assert list(got) == values, (mark, binary, got)
    # The driver prepares what it has sent five times.
    for _ in range(7):
        query = "SELECT id FROM people WHERE full_name = ANY (%s) AND born > %s ORDER BY id"
        assert connection.execute(query, (["Ann", "Cé"], "1980-01-01")).fetchall() == [(1,), (3,)]
    with connection.cursor("named") as cursor:
        cursor.execute("SELECT * FROM range(%s)", (10**15,))
        assert cursor.fetchmany(2) == [(0,), (1,)] and cursor.fetchone() == (2,)
    assert len(list(connection.cursor().stream("FROM range(5000)"))) == 5000
    try:
        with connection.transaction():
            connection.execute("FROM nothing")
        raise AssertionError("there is no error")
    except psycopg.errors.UndefinedTable:
        assert connection.execute("SELECT 1").fetchone() == (1,)

engine = sa.create_engine(url.replace("postgres:", "postgresql+psycopg:"))
inspector = sa.inspect(engine)
assert inspector.get_schema_names() == ["files", "information_schema", "pg", "pg.sales", "public", "shop"]
assert inspector.get_table_names("shop") == ["orders"]
assert inspector.has_table("people") and not inspector.has_table("people", "shop")

everything = sa.MetaData()
everything.reflect(engine)
assert sorted(everything.tables) == ["lines", "orders", "people"]

lines = sa.Table("lines", sa.MetaData(), schema="pg.sales", autoload_with=engine)
assert [str(c.type) for c in lines.columns] == ["INTEGER", "SMALLINT", "NUMERIC(9, 2)", "TIMESTAMP", "ARRAY"]
assert [c.name for c in lines.primary_key] == ["line", "Order"]
assert pd.read_sql(sa.select(lines.c.price).where(lines.c.line == 2), engine).price.tolist() == [9.5]
assert pd.read_sql("people", engine)["Full Name"].tolist() == ["Ann", "Bo", "Cé"]
assert pd.read_sql_table("orders", engine, schema="shop").amount.sum() == 7
joined = pd.read_sql(
    "SELECT born, sum(amount) FROM people p JOIN orders ON person = p.id GROUP BY 1 ORDER BY 1", engine
)
assert joined.values.tolist() == [[dt.date(1990, 1, 31), 6.5], [dt.date(2001, 2, 3), 0.5]]
print("done")
