"""Writes a Parquet file again in each way that pyarrow can. Usage: parquet-writers.py FILE FOLDER"""
import sys

import pyarrow.parquet as pq

source, folder = sys.argv[1:]
table = pq.read_table(source)
leaves = {column.path: column.physical_type for column in pq.ParquetFile(source).schema}


def encoded(**by_type):
    chosen = {path: by_type[kind] for path, kind in leaves.items() if kind in by_type}
    return {"use_dictionary": False, "column_encoding": chosen}


DELTAS = encoded(
    INT32="DELTA_BINARY_PACKED",
    INT64="DELTA_BINARY_PACKED",
    BYTE_ARRAY="DELTA_BYTE_ARRAY",
    FIXED_LEN_BYTE_ARRAY="DELTA_BYTE_ARRAY",
    BOOLEAN="RLE",
)
SPLIT = dict.fromkeys(["INT32", "INT64", "FLOAT", "DOUBLE", "FIXED_LEN_BYTE_ARRAY"], "BYTE_STREAM_SPLIT")
WAYS = {
    "usual": {"compression": "zstd", "store_decimal_as_integer": True},
    "outgrown-dictionary": {"compression": "snappy", "dictionary_pagesize_limit": 200},
    "deltas": {"compression": "gzip", **DELTAS},
    "split": {"compression": "none", **encoded(BYTE_ARRAY="DELTA_LENGTH_BYTE_ARRAY", **SPLIT)},
    "int96": {"use_deprecated_int96_timestamps": True, "use_compliant_nested_type": False},
}
for name, way in WAYS.items():
    for version in ["1.0", "2.0"]:
        small = {"data_page_size": 100, "write_batch_size": 7, "row_group_size": 700}
        pq.write_table(table, f"{folder}/{name}-{version}", data_page_version=version, **small, **way)
