"""Answers a JSON list of questions with Spark, or with the Hive 2.3 that Spark's jars hold.

Usage: spark.py QUESTIONS ANSWERS CLASSPATH. An answer is a list of rows as text, or of one error.
"""
import json
import re
import sys

from pyspark.sql import SparkSession
from pyspark.sql.types import StructType

spark = (
    SparkSession.builder.master("local[1]")
    .config("spark.driver.bindAddress", "127.0.0.1")
    .config("spark.driver.host", "127.0.0.1")
    .config("spark.driver.extraClassPath", sys.argv[3])
    .config("spark.ui.enabled", "false")
    .config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Duser.timezone=UTC")
    .config("spark.sql.shuffle.partitions", "1")
    .config("spark.sql.codegen.wholeStage", "false")
    .config("spark.sql.sources.parallelPartitionDiscovery.threshold", "1000")
    .config("spark.sql.parquet.fieldId.read.enabled", "true")
    .config("spark.hadoop.javax.jdo.option.ConnectionURL", "jdbc:derby:memory:spark;create=true")
    .enableHiveSupport()
    .getOrCreate()
)
spark.sparkContext.setLogLevel("OFF")
jvm = spark._jvm


def statements(script):
    return [one for one in re.sub(r"(?m)^--.*$", "", script).split(";") if one.strip()]


def ask_spark(question):
    if "folder" in question:
        reader = spark.read.option("mergeSchema", "true").option("recursiveFileLookup", "true")
        if "schema" in question:
            reader = reader.schema(StructType.fromJson(question["schema"]))
        reader.parquet(question["folder"]).createOrReplaceTempView("files")
    for statement in statements(question["sql"]):
        result = spark.sql(statement)
    names = [f"c{index}" for index in range(len(result.columns))]
    rows = result.toDF(*names).selectExpr(*(f"cast({name} as string)" for name in names))
    return ["|".join(map(str, row)) for row in rows.collect()]


def start_hive():
    hive = jvm.org.apache.hadoop.hive
    conf = hive.conf.HiveConf()
    for name, value in {
        "javax.jdo.option.ConnectionURL": "jdbc:derby:memory:spark;create=true",
        "datanucleus.schema.autoCreateAll": "true",
        "hive.metastore.schema.verification": "false",
        "hive.metastore.warehouse.dir": spark.conf.get("spark.sql.warehouse.dir"),
        "hive.exec.scratchdir": spark.conf.get("spark.sql.warehouse.dir") + "-scratch",
        "hive.cbo.enable": "false",
    }.items():
        conf.set(name, value)
    state = hive.ql.session.SessionState.start(conf)
    # Its first use loads the functions, and would hang if a class were missing.
    hive.ql.exec.FunctionRegistry.getFunctionNames()
    return conf, state, hive.ql.Driver(conf)


hive = None


def ask_hive(question):
    """Hive runs a SELECT with no join or aggregate by itself, with no MapReduce."""
    global hive
    conf, state, driver = hive = hive or start_hive()
    state.setCurrentSessionState(state)
    for statement in statements(question["sql"]):
        setting = re.fullmatch(r"\s*SET (.*)=(.*)", statement)
        if setting:
            conf.set(*setting.groups())
            continue
        response = driver.run(statement)
        if response.getResponseCode() != 0:
            raise RuntimeError(response.getErrorMessage())
    rows = jvm.java.util.ArrayList()
    driver.setMaxRows(1_000_000)
    driver.getResults(rows)
    return [row.replace("\t", "|") for row in rows]


def answer(question):
    try:
        return (ask_hive if question.get("engine") == "hive" else ask_spark)(question)
    except Exception as error:
        causes = re.findall(r"(?m)^Caused by.*", str(error))
        return [" ".join(["error:", str(error)[:500], *causes])]


with open(sys.argv[1]) as questions, open(sys.argv[2], "w") as answers:
    json.dump([answer(question) for question in json.load(questions)], answers)
spark.stop()
