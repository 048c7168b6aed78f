"""Reads the files that a manifest lists with pyarrow and with DuckDB, and prints what each saw.

Every value is printed as "type:exact value", so equal output means equal types and values.
"""

import base64
import json
import struct
import sys

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

# Text formats carry no types, so readers are told them, as a table's definition would.
EVENT = pa.schema(
    {
        "id": pa.int64(),
        "price": pa.decimal128(38, 9),
        "ratio": pa.float64(),
        "name": pa.string(),
        "flag": pa.bool_(),
        "at": pa.timestamp("us", "UTC"),
        "day": pa.date32(),
        "blob": pa.string(),
        "tags": pa.list_(pa.string()),
        "place": pa.struct({"city": pa.string(), "zip": pa.int64()}),
    }
)
NESTED = ["tags", "place"]
FLAT_EVENT = pa.schema({f.name: pa.string() if f.name in NESTED else f.type for f in EVENT})
ENVELOPE = pa.schema(
    {"offset": pa.int64(), "timestamp": pa.int64()}
    | {name: pa.string() for name in ["key", "keyBase64", "value", "valueBase64"]}
)

db = duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1})


def sql_columns(schema):
    relation = db.from_arrow(schema.empty_table())
    return dict(zip(relation.columns, map(str, relation.types)))


def query(sql, *parameters):
    return db.execute(sql, parameters).to_arrow_table()


def read_parquet(path):
    return pa.parquet.read_table(path), query("FROM read_parquet(?)", path)


def read_json(path):
    # pyarrow's JSON reader has no dates, and DuckDB's takes a decimal through a double.
    day_as_text = EVENT.set(EVENT.get_field_index("day"), pa.field("day", pa.string()))
    options = pa.json.ParseOptions(day_as_text, unexpected_field_behavior="error")
    by_duckdb = query("FROM read_ndjson(?, columns = ?)", path, sql_columns(EVENT))
    prices = query(
        """SELECT nullif(regexp_extract(json, '"price":([^,]+)', 1), 'null')::DECIMAL(38, 9)
           FROM read_ndjson_objects(?)""",
        path,
    )
    return (
        pa.json.read_json(path, parse_options=options).cast(EVENT),
        by_duckdb.set_column(EVENT.get_field_index("price"), "price", prices.column(0)),
    )


def read_csv(path, header=True, null=""):
    by_pyarrow = pa.csv.read_csv(
        path,
        pa.csv.ReadOptions(column_names=None if header else EVENT.names),
        pa.csv.ParseOptions(newlines_in_values=True),
        pa.csv.ConvertOptions(
            column_types=FLAT_EVENT,
            null_values=[null],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    by_duckdb = query(
        """FROM read_csv(?, columns = ?, header = ?, nullstr = ?, allow_quoted_nulls = false,
                         auto_detect = false, quote = '"', escape = '"', new_line = '\\n')""",
        path,
        sql_columns(FLAT_EVENT),
        header,
        null,
    )
    return by_pyarrow, by_duckdb


def read_envelope(path):
    options = pa.json.ParseOptions(ENVELOPE, unexpected_field_behavior="ignore")
    by_duckdb = query("FROM read_ndjson(?, columns = ?)", path, sql_columns(ENVELOPE))
    return pa.json.read_json(path, parse_options=options), by_duckdb


def read_latin1(path):
    options = pa.csv.ReadOptions(column_names=["line"], encoding="latin-1")
    sql = """FROM read_csv(?, columns = {line: 'VARCHAR'}, header = false, auto_detect = false,
                           encoding = 'latin-1')"""
    return pa.csv.read_csv(path, options), query(sql, path)


READERS = {
    "parquet": read_parquet,
    "json": read_json,
    "csv": read_csv,
    "sent-csv": lambda path: read_csv(path, header=False, null="\\N"),
    "envelope": read_envelope,
    "latin1": read_latin1,
}


def tagged(scalar):
    if not scalar.is_valid:
        return None
    kind = scalar.type
    if isinstance(kind, pa.BaseExtensionType):
        return tagged(scalar.value)
    if pa.types.is_struct(kind):
        return {name: tagged(value) for name, value in scalar.items()}
    if pa.types.is_list(kind):
        return [tagged(value) for value in scalar]
    if pa.types.is_timestamp(kind):
        return f"{'instant' if kind.tz else 'local'}[{kind.unit}]:{scalar.value}"
    if pa.types.is_date32(kind):
        return f"date:{scalar.value}"
    if pa.types.is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale}):{scalar.as_py():f}"
    if pa.types.is_float64(kind):
        return f"double:{struct.pack('>d', scalar.as_py()).hex()}"
    if pa.types.is_binary(kind):
        return f"binary:{scalar.as_py().hex()}"
    if pa.types.is_boolean(kind):
        return f"bool:{json.dumps(scalar.as_py())}"
    return f"{kind}:{scalar.as_py()}"


def rows_of(table, file):
    """`base64` and `json` name the columns that hold bytes and nested values as text."""

    def cell(name, scalar):
        if scalar.is_valid and name in file.get("base64", []):
            return tagged(pa.scalar(base64.b64decode(scalar.as_py(), validate=True)))
        if scalar.is_valid and name in file.get("json", []):
            return tagged(pa.scalar(json.loads(scalar.as_py())))
        return tagged(scalar)

    names = table.column_names
    return [{name: cell(name, value) for name, value in zip(names, row)} for row in zip(*table.columns)]


def read(file):
    by_pyarrow, by_duckdb = READERS[file["reader"]](file["path"])
    return {"pyarrow": rows_of(by_pyarrow, file), "duckdb": rows_of(by_duckdb, file)}


with open(sys.argv[1], encoding="utf-8") as manifest:
    json.dump([read(file) for file in json.load(manifest)], sys.stdout)
