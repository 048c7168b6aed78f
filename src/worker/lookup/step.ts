import { PenstockError } from '../../base/errors.js';
import { nameSegment } from '../../base/json/names.js';
import { Kind, KIND_NAMES, MISSING, type JsonNode } from '../../base/json/view.js';
import type { ColumnType } from '../../formats/columns/types.js';
import { parseFieldPath } from '../fields/field-path.js';
import { fieldReader, fieldWriter, type Scope } from '../fields/fields.js';
import type { Row } from '../row.js';
import { inPlace, type Step } from '../steps/step.js';
import type { LookupSettings } from './settings.js';
import type { LookupTable } from './table.js';

const DOUBLE: ColumnType = { kind: 'double' };

export function lookupStep(settings: LookupSettings, table: LookupTable, scope: Scope): Step {
  const { json } = scope;
  const { file, key, into, onMissing } = settings;
  const { places, starts } = table;
  const rows = Buffer.from(table.rows.buffer, table.rows.byteOffset, table.rows.length);
  const read = fieldReader(parseFieldPath(key), scope);
  const put =
    into === undefined ? columnsWriter(table, scope) : fieldWriter(parseFieldPath(into), scope);
  const doubles = table.doubles.map((column) => nameSegment(json, column));
  const placeOf = json.remembered((node) => {
    if (json.kind(node) < Kind.Array) return places.get(json.text(node));
    const why = `The lookup's key ${key} is ${KIND_NAMES[json.kind(node)]}, not text or a number`;
    throw new PenstockError('record.wrong-type', why);
  });

  return inPlace([
    (row) => {
      if (row.form === 'tombstone') return;
      const node = read(row);
      const place = json.isAbsent(node) ? undefined : placeOf(node);
      if (place !== undefined) {
        const found = json.addJson(rows, starts[place], starts[place + 1]);
        for (const name of doubles) {
          const cell = json.member(found, name);
          if (cell !== MISSING) row.typed(cell, DOUBLE);
        }
        return put(row, found);
      }
      if (onMissing === 'skip') return;
      throw new PenstockError('record.no-row', `${file} has no row for the record's ${key}`);
    },
  ]);
}

/** Puts each member of a row at the top of the value. */
function columnsWriter(
  { columns }: LookupTable,
  scope: Scope,
): (row: Row, found: JsonNode) => void {
  const { json } = scope;
  const writers = columns.map((column) => {
    const name = nameSegment(json, column);
    const quoted = column.replace(/["\\]/g, '\\$&');
    return { name, put: fieldWriter(parseFieldPath(`record:value["${quoted}"]`), scope) };
  });
  return (row, found) => {
    for (const { name, put } of writers) {
      const node = json.member(found, name);
      if (node !== MISSING) put(row, node);
    }
  };
}
