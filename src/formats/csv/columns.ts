import { isUtf8 } from 'node:buffer';
import { isRecordError, KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { JsonDocument } from '../../base/json/document.js';
import { Kind } from '../../base/json/view.js';
import { numeral } from '../columns/numbers.js';
import { refuseHalfCharacters } from '../columns/row.js';
import { putIsoTime, putNumber } from '../columns/scalars.js';
import type { Table, ValueReader, Vector } from '../columns/table.js';
import {
  type Column,
  isScalar,
  isTimeType,
  type ScalarType,
  storedName,
} from '../columns/types.js';
import type { TimeReader } from '../time/reader.js';
import type { Splitter } from './split.js';
import { isPlainNumber, writeValue } from './values.js';

/** Appends the field in hand, which is not null. False if its row must go the way of JSON. */
export type Put = (field: Splitter, slot: number) => boolean;

const json = new JsonDocument();
const text = new ByteWriter();

/** How each field goes into a table. Undefined until the schema has all that they need. */
export function putsFor(
  columns: Column<ScalarType>[],
  table: Table,
  tree: ValueReader,
  times: TimeReader,
): Put[] | undefined {
  const vectors = new Map(table.root.fields!.all.map(({ name, value }) => [name.text, value]));
  const puts: Put[] = [];
  for (const { name, type } of columns) {
    const vector = vectors.get(name);
    if (!vector || !isScalar(vector.type) || tree.promotes(vector, type)) return undefined;
    const general = byWayOfJson(type, vector, tree, times);
    const sure = sureOf(type, vector);
    puts.push((field, slot) => {
      vector.add(slot);
      if (sure(field)) return true;
      vector.count--;
      return general(field, slot);
    });
  }
  return puts;
}

/** Appends a value that has been begun, or appends nothing and returns false. */
function sureOf(source: ScalarType, vector: Vector): (field: Splitter) => boolean {
  const type = vector.type as ScalarType;
  if (storedName(type) !== storedName(source)) return () => false;
  if (type.kind === 'string') {
    return ({ views, start, end }) => {
      const { values } = vector;
      const before = values.length;
      if (values.bytes(views, start, end) || isUtf8(views.range(start, end))) return true;
      values.length = before;
      return false;
    };
  }
  return (field) =>
    (isTimeType(type) && putIsoTime(field.bytes, field.start, field.end, type, vector.values)) ||
    (isPlainNumber(field, source) && putNumber(numeral, type, vector.values));
}

function byWayOfJson(type: ScalarType, vector: Vector, tree: ValueReader, times: TimeReader): Put {
  return (field, slot) => {
    text.reset(KEPT_BUFFER_BYTES);
    if (!writeValue(field, type, times, text)) return false;
    try {
      const node = json.parse(text.buffer, 0, text.length);
      // What is deep is judged with its whole record.
      if (json.kind(node) >= Kind.Array && !json.isOrdinary(node)) return false;
      if (json.hasSurrogates()) refuseHalfCharacters(text.buffer, 0, text.length);
      return (json.isAscii() || isUtf8(text.view())) && tree.readValue(vector, json, node, slot);
    } catch (error) {
      if (isRecordError(error)) return false;
      throw error;
    }
  };
}
