// A table's metadata in format version 2, under the names that its JSON has.

export interface Field {
  id: number;
  name: string;
  required: boolean;
  type: IcebergType;
  doc?: string | undefined;
}

export interface IcebergStruct {
  type: 'struct';
  fields: Field[];
}

interface IcebergList {
  type: 'list';
  'element-id': number;
  'element-required': boolean;
  element: IcebergType;
}

interface IcebergMap {
  type: 'map';
  'key-id': number;
  key: IcebergType;
  'value-id': number;
  'value-required': boolean;
  value: IcebergType;
}

/** A primitive is its name, such as `long` or `decimal(9,2)`. */
export type IcebergType = string | IcebergStruct | IcebergList | IcebergMap;

export interface Schema extends IcebergStruct {
  'schema-id': number;
  'identifier-field-ids'?: number[] | undefined;
}

export interface PartitionField {
  'source-id': number;
  'field-id': number;
  name: string;
  transform: string;
}

export interface PartitionSpec {
  'spec-id': number;
  fields: PartitionField[];
}

export interface Snapshot {
  'snapshot-id': bigint;
  'parent-snapshot-id'?: bigint | undefined;
  'sequence-number': number;
  'timestamp-ms': number;
  'manifest-list': string;
  summary: { operation: string } & Record<string, string>;
  'schema-id'?: number | undefined;
}

/** A branch or a tag. */
export interface Ref {
  'snapshot-id': bigint;
  type: 'branch' | 'tag';
}

export interface TableMetadata {
  'format-version': 2;
  'table-uuid': string;
  /** With no slash at its end. */
  location: string;
  'last-sequence-number': number;
  'last-updated-ms': number;
  'last-column-id': number;
  'current-schema-id': number;
  schemas: Schema[];
  'default-spec-id': number;
  'partition-specs': PartitionSpec[];
  'last-partition-id': number;
  'sort-orders'?: { fields: { 'source-id': number }[] }[] | undefined;
  properties: Record<string, string>;
  /** Undefined for an empty table, however its writer spelt that. */
  'current-snapshot-id'?: bigint | undefined;
  snapshots: Snapshot[];
  refs: Record<string, Ref>;
  /** When each snapshot became current, oldest first. */
  'snapshot-log'?: { 'snapshot-id': bigint; 'timestamp-ms': number }[];
  /** Earlier versions, oldest first. */
  'metadata-log'?: { 'metadata-file': string; 'timestamp-ms': number }[];
}

export function currentSchema(metadata: TableMetadata): Schema {
  return metadata.schemas.find((one) => one['schema-id'] === metadata['current-schema-id'])!;
}

export function specOf(metadata: TableMetadata, id: number): PartitionSpec | undefined {
  return metadata['partition-specs'].find((one) => one['spec-id'] === id);
}

export function currentSnapshot(metadata: TableMetadata): Snapshot | undefined {
  return metadata.snapshots.find((one) => one['snapshot-id'] === metadata['current-snapshot-id']);
}

/** A snapshot, by default the current, and its ancestors, newest first, as far as the table has kept them. */
export function ancestryOf(
  metadata: TableMetadata,
  id = metadata['current-snapshot-id'],
): Snapshot[] {
  const byId = new Map<unknown, Snapshot>(metadata.snapshots.map((s) => [s['snapshot-id'], s]));
  const line: Snapshot[] = [];
  for (let one = byId.get(id); one; one = byId.get(one['parent-snapshot-id'])) {
    byId.delete(one['snapshot-id']);
    line.push(one);
  }
  return line;
}
