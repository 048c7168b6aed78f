// What a table's metadata says of widening.
import { PenstockError, unlessThrown } from '../../../../base/errors.js';
import { currentSchema, type TableMetadata } from '../../../../formats/iceberg/metadata.js';
import { isOwnTable } from '../table.js';

export const WIDENED_PROPERTY = 'penstock.widened';

/** The id of each widened column's next one. Ids only rise, so a chain has an end. */
export function successorsOf({ properties, location }: TableMetadata): Record<number, number> {
  const parsed: unknown = unlessThrown(
    () => JSON.parse(properties[WIDENED_PROPERTY] ?? '{}') as unknown,
  );
  const isValid =
    parsed instanceof Object &&
    Object.entries(parsed).every(([old, next]) => Number.isInteger(next) && next > Number(old));
  if (isValid) return parsed as Record<number, number>;
  const message = `the property ${WIDENED_PROPERTY} of the table in ${location} was changed by someone else`;
  throw new PenstockError('table.damaged', message);
}

/** Whether nothing but the table's files depends on the field's id. */
export function canWiden(metadata: TableMetadata, fieldId: number): boolean {
  const uses = [...metadata['partition-specs'], ...(metadata['sort-orders'] ?? [])];
  return (
    isOwnTable(metadata) &&
    !currentSchema(metadata)['identifier-field-ids']?.includes(fieldId) &&
    !uses.some(({ fields }) => fields.some((field) => field['source-id'] === fieldId))
  );
}
