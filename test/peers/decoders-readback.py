"""Prints, as JSON, the types that pyarrow finds in Parquet files and the fields that differ.

Usage: decoders-readback.py EXPECTED FILE... Timestamps are compared as nanoseconds since 1970.
"""
import json
import pickle
import struct
import sys

import pyarrow as pa
import pyarrow.parquet as pq


def plain(value):
    kind = value.type
    if not value.is_valid:
        return None
    if pa.types.is_timestamp(kind):
        return value.value * {"us": 1000, "ns": 1}[kind.unit]
    if pa.types.is_struct(kind):
        return {field.name: plain(value[field.name]) for field in kind}
    if pa.types.is_map(kind):
        pairs = [(entry[0].as_py(), plain(entry[1])) for entry in value.values]
        return dict(pairs) if len(dict(pairs)) == len(pairs) else pairs
    if pa.types.is_list(kind):
        return [plain(one) for one in value.values]
    return json.loads(value.as_py()) if isinstance(kind, pa.JsonType) else value.as_py()


def same(a, b):
    if isinstance(a, dict) and isinstance(b, dict):
        return a.keys() == b.keys() and all(same(a[name], b[name]) for name in a)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, float) and isinstance(b, float):
        return (a != a and b != b) or struct.pack("d", a) == struct.pack("d", b)
    return a == b


with open(sys.argv[1], "rb") as file:
    expected = pickle.load(file)
results = []
for path in sys.argv[2:]:
    table = pq.read_table(path)
    rows = [plain(row) for row in table.to_struct_array()]
    differences = {
        name: f"{row.get(name)!r}, not {value!r}"
        for row, wanted in zip(rows, expected, strict=True)
        for name, value in wanted.items()
        if name not in row or not same(row[name], value)
    }
    results.append({"types": {one.name: str(one.type) for one in table.schema}, "differences": differences})
print(json.dumps(results))
