"""Sums up folders of Parquet files with DuckDB and pyarrow. Usage: lake.py SQL FOLDER..."""
import json
import sys

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds


def with_duckdb(db, folder):
    return db.read_parquet(f"{folder}/[0-9]*/*.parquet", union_by_name=True)


def with_pyarrow(db, folder):
    # By default it refuses any two types for one column.
    schemas = [part.physical_schema for part in ds.dataset(folder).get_fragments()]
    return db.from_arrow(ds.dataset(folder, schema=pa.unify_schemas(schemas)).to_table())


def answer(read, folder):
    db = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    db.execute("CREATE MACRO array_size(list) AS len(list)")
    try:
        rows = read(db, folder).query("files", sys.argv[1]).fetchall()
        return ["|".join(map(str, row)) for row in rows]
    except (duckdb.Error, pa.ArrowException) as error:
        return [f"error: {error}"]


readers = {"duckdb": with_duckdb, "pyarrow": with_pyarrow}
json.dump(
    [{name: answer(read, folder) for name, read in readers.items()} for folder in sys.argv[2:]],
    sys.stdout,
)
