"""Runs scripts that use other programs on Delta tables. Each line of input is JSON with a folder and a script."""

import base64
import contextlib
import datetime as dt
import decimal
import functools
import glob
import io
import json
import os
import sys
import traceback

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq

write = deltalake.write_deltalake
Table = deltalake.DeltaTable


def query(name, text="SELECT * FROM t", version=None):
    """Unlike to_pyarrow_table, this reads deletion vectors and mapped columns."""
    return pa.table(deltalake.QueryBuilder().register("t", Table(name, version=version)).execute(text).read_all())


def plain(t):
    """Returns a type without views or required parts, with which pyarrow has trouble."""
    if pa.types.is_struct(t):
        return pa.struct([(c.name, plain(c.type)) for c in t])
    if pa.types.is_map(t):
        return pa.map_(plain(t.key_type), plain(t.item_type))
    if pa.types.is_list(t):
        return pa.list_(plain(t.value_type))
    return {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}.get(t, t)


def dump(name, version=None):
    """Saves what deltalake reads of a table as NAME.parquet."""
    rows = query(name, version=version)
    schema = pa.schema(plain(pa.struct(rows.schema)))
    pq.write_table(pa.Table.from_pylist(rows.to_pylist(), schema), name + ".parquet")


@functools.cache
def session():
    home = os.environ["DALANG_TEST_OLD_SPARK"]
    os.environ |= {"SPARK_HOME": home, "SPARK_LOCAL_IP": "127.0.0.1", "LC_ALL": "C.UTF-8"}
    sys.path += [os.path.dirname(home), *glob.glob(home + "/python/lib/py4j*.zip")]
    from pyspark.sql import SparkSession

    settings = {
        "driver.extraClassPath": os.environ["DALANG_TEST_JARS"] + "/delta/*",
        "driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "driver.host": "127.0.0.1",
        "log.level": "OFF",
        "ui.enabled": "false",
        "ui.showConsoleProgress": "false",
        "sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
        "sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "sql.shuffle.partitions": "1",
        "sql.sources.parallelPartitionDiscovery.parallelism": "1",
        "sql.session.timeZone": "UTC",
        "sql.parquet.datetimeRebaseModeInWrite": "CORRECTED",
        "sql.parquet.int96RebaseModeInWrite": "LEGACY",
        "sql.codegen.factoryMode": "NO_CODEGEN",
        "sql.codegen.wholeStage": "false",
        "sql.adaptive.enabled": "false",
        "databricks.delta.snapshotPartitions": "1",
        "databricks.delta.writeChecksumFile.enabled": "false",
    }
    return (
        SparkSession.builder.master("local[1]").config(map={"spark." + k: v for k, v in settings.items()}).getOrCreate()
    )


def spark(name, *statements):
    """Runs statements in which @ is a table, and returns the result of the last."""
    for statement in statements:
        result = session().sql(statement.replace("@", f"delta.`{os.path.abspath(name)}`"))
    return result


def spark_dump(name, text="SELECT * FROM @"):
    """Saves what Spark reads of a table as the folder NAME.parquet."""
    spark(name, text).write.mode("overwrite").parquet(os.path.abspath(name + ".parquet"))


def commit(name, *actions):
    """Adds a version that no library here would write."""
    os.makedirs(f"{name}/_delta_log", exist_ok=True)
    version = max((int(f[:20]) + 1 for f in os.listdir(f"{name}/_delta_log") if f[:20].isdigit()), default=0)
    with open(f"{name}/_delta_log/{version:020}.json", "x") as f:
        f.writelines(json.dumps(action) + "\n" for action in actions)


def actions(name, version, kind):
    with open(f"{name}/_delta_log/{version:020}.json") as f:
        return [action[kind] for action in map(json.loads, f) if kind in action]


def z85(data):
    ours = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
    theirs = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
    return base64.b85encode(data, pad=True).decode().translate(str.maketrans(ours, theirs))


# The JVM prints to the standard output too.
answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)
names = globals() | {"dt": dt, "D": decimal.Decimal}
for line in sys.stdin:
    request, printed, failure = json.loads(line), io.StringIO(), ""
    os.chdir(request["Folder"])
    try:
        with contextlib.redirect_stdout(printed):
            exec(request["Script"], names)  # noqa: S102
    except Exception:  # noqa: BLE001
        failure = traceback.format_exc()
    os.chdir(request["Folder"] + "/../..")
    print(json.dumps({"Printed": printed.getvalue().strip(), "Failure": failure}), file=answers, flush=True)
