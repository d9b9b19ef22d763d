"""Counts views by page and minute with Spark's Structured Streaming, and prints the time and a digest as JSON."""

import json
import sys
import tempfile
import time

from pyspark.sql import SparkSession
from pyspark.sql import functions as f


def count(spark: SparkSession, topic: str, folder: str) -> tuple[float, str]:
    start = time.perf_counter()
    options = {
        "kafka.bootstrap.servers": sys.argv[1],
        "kafka.isolation.level": "read_committed",
        "subscribe": topic,
        "startingOffsets": "earliest",
    }
    messages = spark.readStream.format("kafka").options(**options).load()
    views = messages.select(f.from_json(f.col("value").cast("string"), "page string, at timestamp").alias("v"))
    windows = views.select("v.*").withWatermark("at", "10 seconds").groupBy(f.window("at", "1 minute"), "page").count()
    counts = windows.select(f.col("window.start").alias("start"), "page", f.col("count").alias("n"))
    writer = counts.writeStream.option("checkpointLocation", folder + "/checkpoint").trigger(availableNow=True)
    writer.start(folder + "/counts", "parquet", "append").awaitTermination()
    seconds = time.perf_counter() - start
    digest = spark.read.parquet(folder + "/counts").selectExpr("count(*)", "sum(n)", "sum(n * n)").collect()[0]
    return seconds, " ".join(map(str, digest))


def main() -> None:
    with tempfile.TemporaryDirectory(dir=sys.argv[2]) as folder:
        builder = SparkSession.Builder().config("spark.sql.warehouse.dir", folder + "/warehouse")
        with builder.getOrCreate() as spark:
            spark.conf.set("spark.sql.shuffle.partitions", spark.sparkContext.defaultParallelism)
            for turn in range(3):
                count(spark, "some-views", f"{folder}/{turn}")
            seconds, answer = count(spark, "views", folder + "/timed")
    print(json.dumps({"seconds": seconds, "answer": answer}))


if __name__ == "__main__":
    main()
