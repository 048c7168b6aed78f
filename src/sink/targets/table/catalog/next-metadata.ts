// What a catalog's server would work out: a table's first metadata, and that after a change.
import type { Clock } from '../../../../base/clock.js';
import type { IcebergType, TableMetadata } from '../../../../formats/iceberg/metadata.js';
import type { TableUpdate, Requirement, Update } from '../../../../formats/iceberg/updates.js';
import type { LoadedTable, NewTable } from './catalog.js';

/** Partition fields are numbered from the next. */
const NO_PARTITION_ID = 999;
const UNSORTED = { 'default-sort-order-id': 0, 'sort-orders': [{ 'order-id': 0, fields: [] }] };

export function firstMetadata(
  location: string,
  { schema, spec, properties }: NewTable,
  clock: Clock,
): TableMetadata {
  return {
    'format-version': 2,
    'table-uuid': clock.token(30).replace(/(.{8})(.{4})(...)(...)/, '$1-$2-4$3-8$4-'),
    location,
    'last-sequence-number': 0,
    'last-updated-ms': Math.floor(clock.now()),
    'last-column-id': highestId(schema),
    'current-schema-id': schema['schema-id'],
    schemas: [schema],
    'default-spec-id': spec['spec-id'],
    'partition-specs': [spec],
    'last-partition-id': Math.max(NO_PARTITION_ID, ...spec.fields.map((one) => one['field-id'])),
    ...UNSORTED,
    properties,
    snapshots: [],
    refs: {},
  };
}

/**
 * Undefined if the table does not meet the change's requirements.
 * @param logged How many earlier versions the result may name.
 */
export function nextMetadata(
  { metadata: base, metadataUri }: LoadedTable,
  { requirements, updates }: TableUpdate,
  now: number,
  logged: number,
): TableMetadata | undefined {
  if (!requirements.every((requirement) => meets(base, requirement))) return undefined;
  const earlier = { 'metadata-file': metadataUri, 'timestamp-ms': base['last-updated-ms'] };
  const log = [...(base['metadata-log'] ?? []), earlier];
  const next = {
    ...base,
    // Java refuses a table whose times go back, as they would between daemons.
    'last-updated-ms': Math.max(Math.floor(now), base['last-updated-ms']),
    'metadata-log': log.slice(Math.max(0, log.length - logged)),
  };
  for (const update of updates) Object.assign(next, effectOf(update, next));
  return next;
}

function meets(table: TableMetadata, requirement: Requirement): boolean {
  switch (requirement.type) {
    case 'assert-table-uuid':
      return table['table-uuid'] === requirement.uuid;
    case 'assert-ref-snapshot-id':
      return (table.refs[requirement.ref]?.['snapshot-id'] ?? null) === requirement['snapshot-id'];
    case 'assert-current-schema-id':
      return table['current-schema-id'] === requirement['current-schema-id'];
    case 'assert-last-assigned-field-id':
      return table['last-column-id'] === requirement['last-assigned-field-id'];
  }
}

function effectOf(update: Update, table: TableMetadata): Partial<TableMetadata> {
  switch (update.action) {
    case 'add-schema': {
      const id = Math.max(...table.schemas.map((one) => one['schema-id'])) + 1;
      return {
        schemas: [...table.schemas, { ...update.schema, 'schema-id': id }],
        'last-column-id': Math.max(table['last-column-id'], update['last-column-id']),
      };
    }
    case 'set-current-schema': {
      const id = update['schema-id'];
      return { 'current-schema-id': id === -1 ? table.schemas.at(-1)!['schema-id'] : id };
    }
    case 'add-snapshot': {
      const { snapshot } = update;
      return {
        snapshots: [...table.snapshots, snapshot],
        'last-sequence-number': snapshot['sequence-number'],
        'last-updated-ms': Math.max(table['last-updated-ms'], snapshot['timestamp-ms']),
      };
    }
    case 'set-snapshot-ref': {
      const { 'ref-name': name, 'snapshot-id': id, type } = update;
      const refs = { ...table.refs, [name]: { ...table.refs[name], 'snapshot-id': id, type } };
      if (name !== 'main') return { refs };
      const log = table['snapshot-log'] ?? [];
      // The snapshot's own time, where that keeps the order: readers travel back by either.
      const made = table.snapshots.at(-1);
      const time = made?.['snapshot-id'] === id ? made['timestamp-ms'] : table['last-updated-ms'];
      const since = Math.max(time, log.at(-1)?.['timestamp-ms'] ?? 0);
      const entry = { 'snapshot-id': id, 'timestamp-ms': since };
      return { refs, 'current-snapshot-id': id, 'snapshot-log': [...log, entry] };
    }
    case 'remove-snapshots': {
      const ids = new Set(update['snapshot-ids']);
      const isRemoved = (one: { 'snapshot-id': bigint }): boolean => ids.has(one['snapshot-id']);
      const refs = Object.fromEntries(Object.entries(table.refs).filter(([, r]) => !isRemoved(r)));
      const log = table['snapshot-log'] ?? [];
      return {
        snapshots: table.snapshots.filter((one) => !isRemoved(one)),
        refs,
        'current-snapshot-id': refs.main?.['snapshot-id'],
        // With a gap, the log would give the wrong snapshot for a time.
        'snapshot-log': log.slice(log.findLastIndex(isRemoved) + 1),
      };
    }
    case 'set-properties':
      return { properties: { ...table.properties, ...update.updates } };
  }
}

function highestId(type: IcebergType): number {
  if (typeof type === 'string') return 0;
  if (type.type === 'list') return Math.max(type['element-id'], highestId(type.element));
  if (type.type === 'map') {
    return Math.max(type['key-id'], type['value-id'], highestId(type.key), highestId(type.value));
  }
  return type.fields.reduce((most, one) => Math.max(most, one.id, highestId(one.type)), 0);
}
