"""Reads a manifest list with PyIceberg, and writes its files again in each version and codec."""
import base64
import json
import sys

from pyiceberg.conversions import to_bytes
from pyiceberg.expressions import EqualTo, Reference
from pyiceberg.manifest import DataFile, ManifestEntry, ManifestEntryStatus
from pyiceberg.manifest import write_manifest, write_manifest_list
from pyiceberg.table import StaticTable

metadata_path, folder = sys.argv[1:]
table = StaticTable.from_metadata(metadata_path)
schema, spec, io = table.schema(), table.spec(), table.io
types = [field.field_type for field in spec.partition_type(schema).fields]


def spell(kind, value):
    return None if value is None else base64.b64encode(to_bytes(kind, value)).decode()


manifests = table.current_snapshot().manifests(io)
entries = [entry for manifest in manifests for entry in manifest.fetch_manifest_entry(io)]
read = [
    {
        "path": entry.data_file.file_path,
        "snapshot": str(entry.snapshot_id),
        "sequence": entry.sequence_number,
        "partition": [spell(kind, entry.data_file.partition[at]) for at, kind in enumerate(types)],
    }
    for entry in entries
]
by_int = EqualTo(Reference(schema.find_column_name(2)), 0)
pruned = [task.file.file_path for task in table.scan(row_filter=by_int).plan_files()]

KEPT = "content file_path file_format partition record_count file_size_in_bytes".split()
KEPT += "column_sizes value_counts null_value_counts lower_bounds upper_bounds".split()
lists = []
for version, codec in [(1, "deflate"), (2, "deflate"), (2, "null"), (2, "zstandard")]:
    name = f"file://{folder}/v{version}-{codec}"
    snapshot_id = 2**63 - 1
    output = io.new_output(f"{name}.avro")
    with write_manifest(version, spec, schema, output, snapshot_id, codec) as writer:
        for entry in entries:
            fields = {key: getattr(entry.data_file, key) for key in KEPT}
            file = DataFile.from_args(**fields)
            status = ManifestEntryStatus.ADDED
            writer.add(ManifestEntry.from_args(status=status, snapshot_id=snapshot_id, data_file=file))
    output = io.new_output(f"{name}-list.avro")
    with write_manifest_list(version, output, snapshot_id, None, 9, codec) as list_writer:
        list_writer.add_manifests([writer.to_manifest_file()])
    lists.append({"path": output.location, "sequence": 9 if version == 2 else 0})

json.dump({"read": read, "pruned": pruned, "lists": lists}, sys.stdout)
