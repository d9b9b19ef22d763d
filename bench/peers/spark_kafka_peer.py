"""Counts the words of a topic with Spark's Kafka source, and prints the time and a digest as JSON."""

import json
import sys
import time
from pathlib import Path

from pyspark.sql import SparkSession

QUERY = """SELECT lower(word) AS word, count(*) AS n
    FROM (SELECT explode(split(CAST(value AS string), ' ')) AS word FROM messages) GROUP BY 1"""


def count(spark: SparkSession, topic: str) -> tuple[float, str]:
    start = time.perf_counter()
    options = {"kafka.bootstrap.servers": sys.argv[1], "kafka.isolation.level": "read_committed", "subscribe": topic}
    spark.read.format("kafka").options(**options).load().createOrReplaceTempView("messages")
    counts = spark.sql(QUERY).collect()
    return time.perf_counter() - start, f"{len(counts)} {sum(len(row[0]) * row[1] for row in counts)}"


def main() -> None:
    builder = SparkSession.Builder().config("spark.sql.warehouse.dir", str(Path(sys.argv[2]).absolute() / "warehouse"))
    with builder.config("spark.sql.shuffle.partitions", 4).getOrCreate() as spark:
        for _ in range(3):
            count(spark, "some-lines")
        seconds, answer = count(spark, "lines")
    print(json.dumps({"seconds": seconds, "answer": answer}))


if __name__ == "__main__":
    main()
