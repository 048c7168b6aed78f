// Manifest lists: an entry for each manifest of a snapshot.
import type avro from 'avsc';
import { LRUCache } from 'lru-cache';
import {
  type AvroSchema,
  compile,
  list,
  optional,
  type Pause,
  readAvro,
  record,
  required,
  take,
  writeAvro,
} from './manifest-avro.js';
import type { FieldSummary } from './manifest-partitions.js';
import type { Snapshot } from './metadata.js';

const STATUSES = ['added', 'existing', 'deleted'] as const;
type Status = (typeof STATUSES)[number];

export interface ManifestFile {
  path: string;
  size: number;
  specId: number;
  content: 'data' | 'deletes';
  /** The snapshot that wrote it, and that one's sequence number. */
  snapshotId: bigint;
  sequence: number;
  /** The least of its live files. */
  minSequence: number;
  /** Format version 1 may leave them out. */
  counts: Record<Status, { files: number; rows: number }> | undefined;
  partitions: FieldSummary[] | null;
  keyMetadata?: Buffer | null | undefined;
}

const SUMMARY = record('r508', [
  required(509, 'contains_null', 'boolean'),
  optional(518, 'contains_nan', 'boolean'),
  optional(510, 'lower_bound', 'bytes'),
  optional(511, 'upper_bound', 'bytes'),
]);

const SCHEMA = record('manifest_file', [
  required(500, 'manifest_path', 'string'),
  required(501, 'manifest_length', 'long'),
  required(502, 'partition_spec_id', 'int'),
  required(517, 'content', 'int'),
  required(515, 'sequence_number', 'long'),
  required(516, 'min_sequence_number', 'long'),
  required(503, 'added_snapshot_id', 'long'),
  ...STATUSES.map((status, index) => required(504 + index, `${status}_files_count`, 'int')),
  ...STATUSES.map((status, index) => required(512 + index, `${status}_rows_count`, 'long')),
  optional(507, 'partitions', list(508, SUMMARY)),
  optional(519, 'key_metadata', 'bytes'),
]);

interface SummaryRow {
  contains_null: boolean;
  contains_nan?: boolean | null;
  lower_bound: Buffer | null;
  upper_bound: Buffer | null;
}

interface Row extends Partial<Record<`${Status}_${'files' | 'rows'}_count`, number | null>> {
  manifest_path: string;
  manifest_length: number;
  partition_spec_id: number;
  content?: number;
  sequence_number?: number;
  min_sequence_number?: number;
  added_snapshot_id: bigint | null;
  partitions?: SummaryRow[] | null;
  key_metadata?: Buffer | null;
}

const TYPE = compile(SCHEMA);

/** By the text of the writer's schema. */
const types = new LRUCache<string, avro.Type>({
  max: 16,
  memoMethod: (text) => compile(JSON.parse(text) as AvroSchema, SCHEMA),
});

function fromRow(row: Row, snapshotId: bigint): ManifestFile {
  if (typeof row.manifest_path !== 'string') throw new Error('it is not a manifest list');
  const [added, existing, deleted] = STATUSES.map((status) => {
    const [files, rows] = [row[`${status}_files_count`], row[`${status}_rows_count`]];
    return typeof files === 'number' && typeof rows === 'number' ? { files, rows } : undefined;
  });
  return {
    path: row.manifest_path,
    size: row.manifest_length,
    specId: row.partition_spec_id,
    content: row.content ? 'deletes' : 'data',
    snapshotId: row.added_snapshot_id ?? snapshotId,
    sequence: row.sequence_number ?? 0,
    minSequence: row.min_sequence_number ?? 0,
    counts: added && existing && deleted && { added, existing, deleted },
    partitions:
      row.partitions?.map((one) => ({
        hasNull: one.contains_null,
        hasNan: one.contains_nan ?? null,
        lower: one.lower_bound?.toString('base64') ?? null,
        upper: one.upper_bound?.toString('base64') ?? null,
      })) ?? null,
    keyMetadata: row.key_metadata,
  };
}

function toRow(manifest: ManifestFile): Row {
  const bytesOf = (bound: string | null): Buffer | null =>
    bound === null ? null : Buffer.from(bound, 'base64');
  const { added, existing, deleted } = manifest.counts!;
  return {
    manifest_path: manifest.path,
    manifest_length: manifest.size,
    partition_spec_id: manifest.specId,
    content: manifest.content === 'data' ? 0 : 1,
    sequence_number: manifest.sequence,
    min_sequence_number: manifest.minSequence,
    added_snapshot_id: manifest.snapshotId,
    added_files_count: added.files,
    existing_files_count: existing.files,
    deleted_files_count: deleted.files,
    added_rows_count: added.rows,
    existing_rows_count: existing.rows,
    deleted_rows_count: deleted.rows,
    partitions:
      manifest.partitions?.map(({ hasNull, hasNan, lower, upper }) => ({
        contains_null: hasNull,
        contains_nan: hasNan,
        lower_bound: bytesOf(lower),
        upper_bound: bytesOf(upper),
      })) ?? null,
    key_metadata: manifest.keyMetadata ?? null,
  };
}

export function decodeList(
  bytes: Buffer,
  snapshotId: bigint,
  pause: Pause,
): Promise<ManifestFile[]> {
  return readAvro(
    bytes,
    (schema) => {
      const type = types.memo(schema);
      return (cursor) => fromRow(take<Row>(cursor, type), snapshotId);
    },
    pause,
  );
}

/** Each manifest has its counts. */
export function encodeList(
  manifests: readonly ManifestFile[],
  snapshot: Snapshot,
  pause: Pause,
): Promise<Buffer> {
  const properties = {
    'snapshot-id': String(snapshot['snapshot-id']),
    'parent-snapshot-id': String(snapshot['parent-snapshot-id'] ?? null),
    'sequence-number': String(snapshot['sequence-number']),
    'format-version': '2',
  };
  return writeAvro(SCHEMA, properties, manifests, (one) => [TYPE.toBuffer(toRow(one))], pause);
}

export function mayHaveLiveFiles({ counts }: ManifestFile): boolean {
  return !counts || counts.added.files + counts.existing.files > 0;
}
