import type { TableMetadata } from '../../../../src/formats/iceberg/metadata.js';
import { serialize, type IcebergValue } from '../../../../src/formats/iceberg/values.js';

/** Values in ascending order. */
export const EVERY_TYPE: [string, IcebergValue[]][] = [
  ['boolean', [false, true]],
  ['int', [-(2 ** 31), 0, 2 ** 31 - 1]],
  ['long', [-(2n ** 63n), 2n ** 53n + 1n, 2n ** 63n - 1n]],
  ['float', [-1.5, 2.5, NaN]],
  ['double', [-Infinity, -0, 0, NaN]],
  ['date', [-1, 20_000]],
  ['time', [0n, 86_399_999_999n]],
  ['timestamp', [-1n, 1_800_000_000_000_001n]],
  ['timestamptz', [-1n, 1_800_000_000_000_001n]],
  ['decimal(9,2)', [-129n, 0n, 999_999_999n]],
  ['decimal(38,0)', [1n - 10n ** 38n, 128n, 10n ** 38n - 1n]],
  ['string', ['', '\uffee', '😀']],
  ['uuid', [Buffer.alloc(16, 1), Buffer.alloc(16, 0x70)]],
  ['fixed[2]', [Buffer.of(0, 1), Buffer.of(255, 0)]],
  ['binary', [Buffer.of(), Buffer.of(1), Buffer.of(200, 1)]],
];

/** A table that is partitioned by a column of each type, under names that Avro does not allow. */
export function everyTypeTable() {
  const fields = EVERY_TYPE.map(([type], at) => ({
    id: at + 1,
    name: `${at} 列 ${type}`,
    type,
    required: false,
  }));
  const partitionFields = fields.map(({ id, name }) => ({
    'source-id': id,
    'field-id': 999 + id,
    name,
    transform: 'identity',
  }));
  const metadata: Partial<TableMetadata> = {
    schemas: [{ type: 'struct', 'schema-id': 0, fields }],
    'last-column-id': fields.length,
    'partition-specs': [{ 'spec-id': 0, fields: partitionFields }],
    'last-partition-id': 999 + fields.length,
  };
  const tuples = [0, 1, 2, 3, 4].map((row) =>
    EVERY_TYPE.map(([type, values]) =>
      row < values.length ? serialize(type, values[row]!) : null,
    ),
  );
  return { metadata, tuples };
}
