// From the way that Kafka Connect writes a logical type in JSON, to the way that Penstock does.
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import type { JsonDocument } from '../../base/json/document.js';
import { jsonName, type JsonNode, Kind } from '../../base/json/view.js';
import { writeTimestamp } from '../json-numbers.js';
import { isText, partOf, wholeNumber } from '../changes/origin.js';
import type { Convert } from '../changes/row-plan.js';
import { decimalText } from '../columns/numbers.js';
import { readSigned } from '../columns/plain.js';
import { dateText, timestampText, timeText } from '../columns/times.js';
import { bytesOfBase64, isBase64 } from '../opencdc/base64.js';

/** Above any database's, and few enough to print quickly. */
export const MAX_SCALE = 16_383;
const MAX_DECIMAL_BYTES = 64 * 1024;
/** A double holds so many exactly. */
const SAFE_BYTES = 6;
const SCALE = jsonName('scale');
const VALUE = jsonName('value');

const scratch = new ByteWriter(64);

/** A number stays: it is what `decimal.format: NUMERIC` writes. */
export function decimal(json: JsonDocument, node: JsonNode, scale: number): JsonNode | undefined {
  if (json.kind(node) === Kind.Number) return node;
  if (!isBase64(json, node) || Math.abs(scale) > MAX_SCALE) return undefined;
  const bytes = bytesOfBase64(json, node);
  const { length } = bytes;
  if (length === 0 || length > MAX_DECIMAL_BYTES) return undefined;
  const unscaled = length <= SAFE_BYTES ? BigInt(bytes.readIntBE(0, length)) : readSigned(bytes);
  if (scale >= 0) return json.addJsonText(decimalText(unscaled, scale));
  return json.addJsonText(String(unscaled * 10n ** BigInt(-scale)));
}

export const variableDecimal: Convert = (json, node) => {
  const scale = wholeNumber(json, partOf(json, node, SCALE));
  const value = partOf(json, node, VALUE);
  return scale !== undefined && isText(json, value) ? decimal(json, value, scale) : undefined;
};

/** PostgreSQL's, as Debezium counts them in days. In any other unit they are the extremes. */
const INFINITE_DAYS = new Map([
  [-2147472692, 'infinity'],
  [-2147472691, '-infinity'],
]);
const INFINITE_COUNT = 9.2e18;

// A time outside the years 0001 to 9999 is put in words. A number could be read in another unit.

export const date: Convert = (json, node) => {
  const day = wholeNumber(json, node);
  if (day === undefined) return undefined;
  return json.addText(dateText(day) ?? INFINITE_DAYS.get(day) ?? `${day} days from 1970`);
};

export function timestamp(digits: number, local: boolean): Convert {
  return (json, node) => {
    if (json.kind(node) !== Kind.Number || !json.isInteger(node)) return undefined;
    const count = wholeNumber(json, node);
    scratch.length = 0;
    if (count !== undefined && digits > 0 && writeTimestamp(count, digits, local, scratch)) {
      return json.addQuoted(scratch.views, 1, scratch.length - 1);
    }
    if (json.end(node) - json.start(node) > 20) return undefined;
    const exact = BigInt(json.text(node));
    const beyond =
      Math.abs(Number(exact)) > INFINITE_COUNT
        ? `${exact < 0 ? '-' : ''}infinity`
        : `${exact}e-${digits} seconds from 1970`;
    return json.addText(timestampText(exact, digits, local) ?? beyond);
  };
}

/** MySQL's TIME is also a span, from -838:59:59 to 838:59:59. */
export function time(digits: number): Convert {
  const perHour = 3600 * 10 ** digits;
  return (json, node) => {
    const count = wholeNumber(json, node);
    if (count === undefined) return undefined;
    const size = Math.abs(count);
    const hours = String((size - (size % perHour)) / perHour).padStart(2, '0');
    return json.addText(
      `${count < 0 ? '-' : ''}${hours}${timeText(size % perHour, digits)!.slice(2)}`,
    );
  };
}

/** `time.precision.mode: isostring` gives a wall clock a zone that it does not have. */
export const withoutZone: Convert = (json, node) =>
  isText(json, node) ? json.addText(json.text(node).replace(/Z$/, '')) : undefined;

/** For the values of an array or a map. */
export function each(convert: Convert): Convert {
  return (json, container) => {
    const kind = json.kind(container);
    if (kind < Kind.Array) return undefined;
    const mark = json.open();
    for (let i = 0, count = json.count(container); i < count; i++) {
      const value = json.valueAt(container, i);
      const result = json.kind(value) === Kind.Null ? value : convert(json, value);
      if (result === undefined) return undefined;
      json.pushChange(i, kind === Kind.Object ? json.nameAt(container, i) : value, result);
    }
    return json.patch(mark, container);
  };
}
