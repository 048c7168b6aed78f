"""Spark with Iceberg's runtime. Usage: spark.py CLASSPATH CATALOG_URI. The catalog's name is `lake`."""
import datetime
import decimal
import sys

from serve import serve, values_of

from pyspark.sql import SparkSession, functions, types

EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.timezone.utc)
TESTS = {"in": "isin", "=": "__eq__", "<=": "__le__", ">=": "__ge__", "null": "isNull", "nan": "isNaN"}

# PySpark's own goes through the local zone, which fails in the year 1.
types.TimestampType.fromInternal = lambda _, micros: (
    None if micros is None else EPOCH + datetime.timedelta(microseconds=micros)
)
# The JVM sends a small decimal in engineering notation, which adds zeros.
types.DecimalType.needConversion = lambda _: True
types.DecimalType.fromInternal = lambda kind, value: (
    None if value is None else decimal.Decimal(format(value, f".{kind.scale}f"))
)

spark = SparkSession.builder.master("local[1]").config(
    map={
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.extraClassPath": sys.argv[1],
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.timezone=UTC",
        "spark.ui.enabled": "false",
        "spark.log.level": "ERROR",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.extensions": "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
        "spark.sql.catalog.lake": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.lake.type": "rest",
        "spark.sql.catalog.lake.uri": sys.argv[2],
        "spark.sql.catalog.lake.io-impl": "org.apache.iceberg.hadoop.HadoopFileIO",
        "spark.sql.catalog.lake.cache-enabled": "false",
        "spark.sql.catalog.default_iceberg": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.default_iceberg.type": "hadoop",
        "spark.sql.catalog.default_iceberg.warehouse": "unused",
        "spark.sql.catalog.default_iceberg.cache-enabled": "false",
    }
).getOrCreate()


def rows_of(frame):
    return [row.asDict(recursive=True) for row in frame.collect()]


def scan(table, columns=None, where=None):
    is_path = "/" in table
    frame = spark.read.format("iceberg").load(table) if is_path else spark.table(f"lake.{table}")
    if where:
        column = functions.col(where["column"])
        kind = frame.select(column).schema[0].dataType
        values = [functions.lit(value).cast(kind) for value in values_of(where)]
        frame = frame.where(getattr(column, TESTS[where["is"]])(*values))
    frame = frame.select(columns or "*")
    rows = rows_of(frame)
    leaf = frame._jdf.queryExecution().executedPlan().collectLeaves().head()
    return {"rows": rows, "files": leaf.metrics().apply("resultDataFiles").value()}


serve({"scan": scan, "sql": lambda text: rows_of(spark.sql(text))})
spark.stop()
