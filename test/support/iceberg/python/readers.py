"""PyIceberg and DuckDB. Usage: readers.py [CATALOG_URI]. In DuckDB the catalog's name is `lake`."""
import importlib.resources
import json
import re
import sys

from serve import serve, values_of

import duckdb
from pyiceberg import expressions
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.partitioning import PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import StaticTable

TESTS = {
    "in": lambda column, *values: expressions.In(column, values),
    "=": expressions.EqualTo,
    "<=": expressions.LessThanOrEqual,
    ">=": expressions.GreaterThanOrEqual,
    "null": expressions.IsNull,
    "nan": expressions.IsNaN,
}

duck = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})
for name in ["avro", "httpfs", "iceberg"]:
    [path] = importlib.resources.files(f"duckdb_extension_{name}").rglob("*.duckdb_extension")
    duck.load_extension(str(path))
duck.execute("SET TimeZone = 'UTC'")
for uri in sys.argv[1:]:
    catalog = RestCatalog("lake", uri=uri)
    duck.execute(f"ATTACH '' AS lake (TYPE iceberg, ENDPOINT '{uri}', AUTHORIZATION_TYPE 'none')")


def rows_of(arrow):
    return arrow.to_pylist(maps_as_pydicts="strict")


def load(table):
    return StaticTable.from_metadata(table) if "/" in table else catalog.load_table(table)


def snapshots(table):
    return [{"sequence": one.sequence_number, **one.summary.model_dump(mode="json")} for one in load(table).snapshots()]


def with_offset(value):
    """PyIceberg takes no Z at the end of a timestamp."""
    return re.sub(r"(?<=\.\d{6})Z$", "+00:00", value) if isinstance(value, str) else value


def scan_pyiceberg(table, columns=None, where=None):
    scan = load(table).scan(selected_fields=tuple(columns or ["*"]))
    if where:
        values = [with_offset(value) for value in values_of(where)]
        scan = scan.filter(TESTS[where["is"]](where["column"], *values))
    return {"rows": rows_of(scan.to_arrow()), "files": len(list(scan.plan_files()))}


def scan_duckdb(table, columns=None, where=None):
    source = f"iceberg_scan('{table}')" if "/" in table else f"lake.{table}"
    text = f"SELECT {', '.join(columns or '*')} FROM {source}"
    if where:
        column, test = where["column"], where["is"]
        marks = ", ".join("?" for _ in values_of(where))
        tests = {"null": f"{column} IS NULL", "nan": f"isnan({column})"}
        text += " WHERE " + tests.get(test, f"{column} {test} ({marks})")
    duck.execute("PRAGMA enable_profiling = 'no_output'")
    rows = sql(text, values_of(where or {}))
    step = json.loads(duck.get_profiling_information())
    while step["children"]:
        step = step["children"][0]
    return {"rows": rows, "files": step["extra_info"].get("Total Files Read", 0)}


def sql(text, values=()):
    return rows_of(duck.execute(text, values).to_arrow_table())


def create(table, schema, spec):
    catalog.create_namespace_if_not_exists(table.split(".")[0])
    schema, spec = Schema.model_validate(schema), PartitionSpec.model_validate(spec)
    catalog.create_table(table, schema, partition_spec=spec)


serve({"pyiceberg": scan_pyiceberg, "duckdb": scan_duckdb, "sql": sql, "create": create, "snapshots": snapshots})
