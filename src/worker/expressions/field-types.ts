import type { JsonDocument } from '../../base/json/document.js';
import { BUILT } from '../../base/json/nodes.js';
import { Kind, type JsonNode } from '../../base/json/view.js';
import { isRecordError } from '../../base/record-limits.js';
import { elementOf, isScalar, memberOf, typeAt } from '../../formats/columns/types.js';
import type { ColumnType } from '../../formats/columns/types.js';
import { parseFieldPath, type FieldPath } from '../fields/field-path.js';
import { fieldReader, type Scope } from '../fields/fields.js';
import type { Row } from '../row.js';

type Type = ColumnType | undefined;

/** The type of what was read at `path`: a step's, or the source's wherever steps have moved it. */
export function typeOfField(row: Row, { root, steps }: FieldPath, node: JsonNode): Type {
  const { json, schema } = row;
  const own = row.typeOf(node);
  if (own || !schema || root !== 'value' || row.form === 'tombstone') return own;
  const moved = row.edited && node >= 0 && typeIn(json, row.sourceRoot(), schema.type, node);
  return moved || (!row.edited || json.isAbsent(node) ? typeAt(schema.type, steps) : undefined);
}

/** For a field whose value may not be wanted, and so may be one that cannot be read. */
export function fieldTypeReader(field: string, scope: Scope): (row: Row) => Type {
  const path = parseFieldPath(field);
  const read = fieldReader(path, { ...scope, watch: undefined });
  return (row) => {
    if (!row.schema && row.types.size === 0) return undefined;
    try {
      return typeOfField(row, path, read(row));
    } catch (error) {
      if (isRecordError(error)) return undefined;
      throw error;
    }
  };
}

/** Undefined if `node` is not in `part`. A container comes after all that it holds. */
function typeIn(json: JsonDocument, part: JsonNode, type: Type, node: JsonNode): Type {
  if (part === node) return type;
  if (part < node || !type || isScalar(type) || json.kind(part) < Kind.Array) return undefined;
  let [first, end] = [0, json.count(part)];
  // What was scanned is in order, so only one member can hold it.
  while (!(json.tag(part) & BUILT) && end - first > 1) {
    const middle = (first + end) >> 1;
    if (json.valueAt(part, middle - 1) < node) first = middle;
    else end = middle;
  }
  for (let at = first; at < end; at++) {
    const value = json.valueAt(part, at);
    if (value !== node && json.kind(value) < Kind.Array) continue;
    const ownType = elementOf(type) ?? memberOf(type, json.text(json.nameAt(part, at)));
    const found = typeIn(json, value, ownType, node);
    if (found) return found;
  }
  return undefined;
}
