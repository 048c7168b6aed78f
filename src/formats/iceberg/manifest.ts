// Manifests: an entry for each file.
import type avro from 'avsc';
import { LRUCache } from 'lru-cache';
import type { ColumnMetrics, DataFile } from './data-file.js';
import {
  type AvroField,
  type AvroObject,
  type AvroSchema,
  compile,
  type ReadPosition,
  fieldsIn,
  list,
  optional,
  partitionKey,
  type Pause,
  readAvro,
  record,
  required,
  take,
  writeAvro,
} from './manifest-avro.js';
import type { ManifestFile } from './manifest-list.js';
import {
  fromAvro,
  type Partitioning,
  summarize,
  toAvro,
  tupleSchema,
  typeOfAvro,
} from './manifest-partitions.js';
import type { IcebergValue } from './values.js';

const STATUSES = ['existing', 'added', 'deleted'] as const;
const CONTENTS = ['data', 'position-deletes', 'equality-deletes'] as const;

export interface ManifestEntry extends Omit<DataFile, 'columns' | 'splits'> {
  status: (typeof STATUSES)[number];
  /** The snapshot that added the file, or that deleted it. */
  snapshotId: bigint;
  /** Decides which delete files apply. */
  sequence: number;
  fileSequence: number | null;
  /** The metrics and all other fields, still encoded: most entries are only carried over. */
  details: Buffer;
  /** Those of `partition`, if it was read from a manifest. */
  types?: string[];
}

/** A file of a snapshot. */
export interface LiveFile extends DataFile {
  sequence: number;
  /** For position deletes: the one data file that they are for, if their writer said so. */
  referenced?: string | undefined;
}

function map(keyId: number, values: AvroSchema): AvroSchema {
  const fields = [required(keyId, 'key', 'int'), required(keyId + 1, 'value', values)];
  return { type: 'array', logicalType: 'map', items: record(`k${keyId}_v${keyId + 1}`, fields) };
}

const DETAIL_FIELDS = [
  optional(108, 'column_sizes', map(117, 'long')),
  optional(109, 'value_counts', map(119, 'long')),
  optional(110, 'null_value_counts', map(121, 'long')),
  optional(137, 'nan_value_counts', map(138, 'long')),
  optional(125, 'lower_bounds', map(126, 'bytes')),
  optional(128, 'upper_bounds', map(129, 'bytes')),
  optional(131, 'key_metadata', 'bytes'),
  optional(132, 'split_offsets', list(133, 'long')),
  optional(135, 'equality_ids', list(136, 'int')),
  optional(140, 'sort_order_id', 'int'),
  optional(143, 'referenced_data_file', 'string'),
];

const METRICS = [
  ['column_sizes', 'size'],
  ['value_counts', 'values'],
  ['null_value_counts', 'nulls'],
  ['nan_value_counts', 'nans'],
  ['lower_bounds', 'lower'],
  ['upper_bounds', 'upper'],
] as const;

type Pairs = { key: number; value: number | Buffer }[];

type Details = Partial<Record<(typeof METRICS)[number][0], Pairs | null>> & {
  split_offsets?: number[] | null;
  referenced_data_file?: string | null;
};

/** Format version 1 lacks the optional ones. */
interface Row {
  status: number;
  snapshot_id: bigint | null;
  sequence_number?: number | null;
  file_sequence_number?: number | null;
  data_file: {
    content?: number;
    file_path: string;
    file_format: string;
    partition: Record<string, IcebergValue | null>;
    record_count: number;
    file_size_in_bytes: number;
  };
}

function entrySchema(tuple: AvroSchema, details: AvroField[]): AvroObject {
  const file = record('r2', [
    required(134, 'content', 'int'),
    required(100, 'file_path', 'string'),
    required(101, 'file_format', 'string'),
    required(102, 'partition', tuple),
    required(103, 'record_count', 'long'),
    required(104, 'file_size_in_bytes', 'long'),
    ...details,
  ]);
  return record('manifest_entry', [
    required(0, 'status', 'int'),
    optional(1, 'snapshot_id', 'long'),
    optional(3, 'sequence_number', 'long'),
    optional(4, 'file_sequence_number', 'long'),
    required(2, 'data_file', file),
  ]);
}

const DETAILS = compile(record('details', DETAIL_FIELDS));
const NOTHING = compile(record('details', []));
const SKIP_DETAILS = NOTHING.createResolver(DETAILS);
const NO_DETAILS = Object.fromEntries(DETAIL_FIELDS.map(({ name }) => [name, null]));

interface Codec {
  /** Of a whole entry, or if `isOurs`, of all before its details. */
  type: avro.Type;
  isOurs: boolean;
  /** By partition field id. */
  types: Map<number | undefined, string>;
}

/** By the text of the schema. */
const codecs = new LRUCache<string, Codec>({
  max: 256,
  memoMethod(text) {
    const schema = JSON.parse(text) as AvroSchema;
    const tuple = fieldsIn(schema).find((field) => field['field-id'] === 102)?.type;
    if (!tuple) throw new Error('it is not a manifest with field ids');
    const ours = entrySchema(tuple, DETAIL_FIELDS);
    const isOurs = JSON.stringify(ours) === text;
    const fields = fieldsIn(tuple);
    const named = fields.flatMap(({ type }) => type).filter((type) => typeof type === 'object');
    return {
      type: compile(isOurs ? entrySchema(tuple, []) : schema, ours),
      isOurs,
      types: new Map(fields.map((f) => [f['field-id'], typeOfAvro(f.type, named as AvroObject[])])),
    };
  },
});

export function addedEntry(file: DataFile, snapshotId: bigint, sequence: number): ManifestEntry {
  const { content, path, format, specId, partition, records, size, columns, splits } = file;
  const details: Details = { ...NO_DETAILS, split_offsets: splits ?? null };
  for (const [name, metric] of METRICS) {
    const pairs: Pairs = [];
    for (const { id: key, [metric]: value } of columns) {
      if (value === undefined) continue;
      pairs.push({ key, value: typeof value === 'string' ? Buffer.from(value, 'base64') : value });
    }
    if (pairs.length > 0) details[name] = pairs;
  }
  return {
    status: 'added',
    snapshotId,
    sequence,
    fileSequence: sequence,
    content,
    path,
    format,
    specId,
    partition,
    records,
    size,
    details: DETAILS.toBuffer(details),
  };
}

export function fileOf(entry: ManifestEntry): LiveFile {
  const { content, path, format, specId, partition, records, size, sequence } = entry;
  const details = DETAILS.fromBuffer(entry.details) as Details;
  const columns = new Map<number, ColumnMetrics>();
  for (const [name, metric] of METRICS) {
    for (const { key: id, value } of details[name] ?? []) {
      let column: Partial<Record<typeof metric, unknown>> | undefined = columns.get(id);
      if (!column) columns.set(id, (column = { id } as ColumnMetrics));
      column[metric] = typeof value === 'number' ? value : value.toString('base64');
    }
  }
  const { split_offsets: splits, referenced_data_file: referenced } = details;
  return {
    ...{ content, path, format, specId, partition, records, size, sequence },
    columns: [...columns.values()],
    ...(splits && { splits }),
    ...(referenced && { referenced }),
  };
}

/** With what they inherit from `manifest`, and deleted ones too. */
export function decodeManifest(
  bytes: Buffer,
  manifest: ManifestFile,
  partitioning: Partitioning,
  pause: Pause,
): Promise<ManifestEntry[]> {
  const ids = partitioning.spec.fields.map((field) => field['field-id']);
  const keys = ids.map(partitionKey);
  const readerFor = (schema: string): ((cursor: ReadPosition) => ManifestEntry) => {
    const codec = codecs.memo(schema);
    const types = ids.map((id, at) => partitioning.types[at] ?? codec.types.get(id) ?? 'string');
    return (cursor) => {
      const row = take<Row>(cursor, codec.type);
      const { data_file: file } = row;
      const start = cursor.at;
      if (codec.isOurs) take(cursor, NOTHING, SKIP_DETAILS);
      const status = STATUSES[row.status]!;
      const inherits = status === 'added' || manifest.sequence === 0;
      return {
        status,
        snapshotId: row.snapshot_id ?? manifest.snapshotId,
        sequence: row.sequence_number ?? manifest.sequence,
        fileSequence: row.file_sequence_number ?? (inherits ? manifest.sequence : null),
        content: CONTENTS[file.content ?? 0]!,
        path: file.file_path,
        format: file.file_format,
        specId: manifest.specId,
        partition: types.map((type, at) => fromAvro(type, file.partition[keys[at]!])),
        records: file.record_count,
        size: file.file_size_in_bytes,
        details: codec.isOurs
          ? cursor.bytes.subarray(start, cursor.at)
          : DETAILS.toBuffer({ ...NO_DETAILS, ...file }),
        types,
      };
    };
  };
  return readAvro(bytes, readerFor, pause);
}

/** What a list says of a manifest, but for its place and its snapshot. */
type Described = Omit<ManifestFile, 'path' | 'snapshotId' | 'sequence' | 'minSequence'>;

/** The entries are of one spec, and all of data or all of deletes. Added ones inherit their numbers. */
export async function encodeManifest(
  entries: readonly ManifestEntry[],
  partitioning: Partitioning,
  pause: Pause,
): Promise<{ bytes: Buffer; described: Described }> {
  const { spec, schema } = partitioning;
  const types = partitioning.types.map(
    (type, at) => type ?? entries.find((one) => one.partition[at] !== null)?.types?.[at] ?? 'int',
  );
  const keys = spec.fields.map((field) => partitionKey(field['field-id']));
  const avroSchema = entrySchema(tupleSchema(spec, types), DETAIL_FIELDS);
  const { type } = codecs.memo(JSON.stringify(avroSchema));
  const encode = (entry: ManifestEntry): Buffer[] => {
    const partition: Row['data_file']['partition'] = {};
    keys.forEach((key, at) => (partition[key] = toAvro(types[at]!, entry.partition[at] ?? null)));
    const row: Row = {
      status: STATUSES.indexOf(entry.status),
      snapshot_id: entry.snapshotId,
      sequence_number: entry.status === 'added' ? null : entry.sequence,
      file_sequence_number: entry.status === 'added' ? null : entry.fileSequence,
      data_file: {
        content: CONTENTS.indexOf(entry.content),
        file_path: entry.path,
        file_format: entry.format,
        partition,
        record_count: entry.records,
        file_size_in_bytes: entry.size,
      },
    };
    return [type.toBuffer(row), entry.details];
  };
  const content = entries[0]?.content === 'data' ? 'data' : 'deletes';
  const properties = {
    schema: JSON.stringify(schema),
    'schema-id': String(schema['schema-id']),
    'partition-spec': JSON.stringify(spec.fields),
    'partition-spec-id': String(spec['spec-id']),
    'format-version': '2',
    content,
  };
  const bytes = await writeAvro(avroSchema, properties, entries, encode, pause);
  const tuples = entries.map((entry) => entry.partition);
  const partitions = summarize(types, tuples);
  const [specId, counts] = [spec['spec-id'], countsOf(entries)];
  return { bytes, described: { size: bytes.length, specId, content, counts, partitions } };
}

export function countsOf(entries: readonly ManifestEntry[]): NonNullable<ManifestFile['counts']> {
  const none = { files: 0, rows: 0 };
  const counts = { added: { ...none }, existing: { ...none }, deleted: { ...none } };
  for (const { status, records } of entries) {
    counts[status].files++;
    counts[status].rows += records;
  }
  return counts;
}
