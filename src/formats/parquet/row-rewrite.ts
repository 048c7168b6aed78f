import { ByteWriter } from '../../bytes/byte-writer.js';
import { writeLatin1 } from '../../transform/decode/latin1.js';
import * as Char from '../../transform/json/chars.js';
import { writeQuoted } from '../../transform/json/strings.js';
import { Kind, type JsonNode, type JsonView } from '../../transform/json/view.js';
import { KEPT_BUFFER_BYTES } from '../../transform/limits.js';
import { Fields } from '../columns/fields.js';
import { decimalText } from '../columns/numbers.js';
import { MAX_DECIMAL_DIGITS } from '../columns/types.js';
import type { ColumnType, DecimalType, StructType, TimestampType } from '../columns/types.js';
import { countedTimestamp, numeralOf } from '../columns/values.js';

/** Appends a value that is known to fit its type. */
export type Rewrite = (json: JsonView, node: JsonNode, out: ByteWriter) => void;

/** By byte, how a JSON string says it to DuckDB's cast, which reads `\x00` as one byte. */
const BLOB_BYTES = Array.from({ length: 256 }, (_, byte) => {
  const character = String.fromCharCode(byte);
  const escape = `\\\\x${byte.toString(16).padStart(2, '0')}`;
  return Buffer.from(/\w/.test(character) ? character : escape);
});

const scratch = new ByteWriter();

const copy: Rewrite = (json, node, out) => json.write(node, out);

function orNull(rewrite: Rewrite | undefined): Rewrite | undefined {
  if (!rewrite) return undefined;
  return (json, node, out) => (json.kind(node) === Kind.Null ? copy : rewrite)(json, node, out);
}

function rewriteOf(type: ColumnType): Rewrite | undefined {
  switch (type.kind) {
    case 'struct':
      return orNull(rowRewrite(type));
    case 'list':
    case 'map':
      return orNull(elementsRewrite(type.kind === 'map', rewriteOf(type.element)));
    case 'decimal':
      return type.allShort ? undefined : orNull(decimalRewrite(type));
    case 'timestamp':
      return type.unit && !type.allIntegers ? timestampRewrite(type) : undefined;
    case 'binary':
      return orNull(writeBlob);
    case 'json':
      return orNull(writeJsonText);
    default:
      return undefined;
  }
}

/**
 * DuckDB's JSON reader takes every number with a point through a double, and knows neither base64
 * nor counts since 1970. So such values are handed to it as strings that it casts exactly.
 * Returns nothing if the table's rows can be read as they are.
 */
export function rowRewrite({ fields: columns, extra }: StructType): Rewrite | undefined {
  const fields = new Fields<Rewrite>();
  for (const { name, type } of columns) fields.add(name, rewriteOf(type) ?? copy);
  if (extra === undefined && fields.all.every(({ value }) => value === copy)) return undefined;

  const strays = new ByteWriter(0);
  return (json, object, out) => {
    strays.reset();
    fields.beginObject();
    out.byte(Char.OPEN_BRACE);
    const start = out.length;
    for (let index = 0, count = json.count(object); index < count; index++) {
      const name = json.nameAt(object, index);
      const field = fields.find(json, name);
      const target = field ? out : strays;
      if (target.length > (field ? start : 0)) target.byte(Char.COMMA);
      json.write(name, target);
      target.byte(Char.COLON);
      (field?.value ?? copy)(json, json.valueAt(object, index), target);
    }
    if (strays.length > 0) {
      if (out.length > start) out.byte(Char.COMMA);
      out.text(`"${extra}":${JSON.stringify(`{${strays.view().toString()}}`)}`);
    }
    out.byte(Char.CLOSE_BRACE);
  };
}

function elementsRewrite(hasNames: boolean, rewrite: Rewrite | undefined): Rewrite | undefined {
  if (!rewrite) return undefined;
  return (json, container, out) => {
    out.byte(hasNames ? Char.OPEN_BRACE : Char.OPEN_BRACKET);
    for (let index = 0, count = json.count(container); index < count; index++) {
      if (index > 0) out.byte(Char.COMMA);
      if (hasNames) {
        json.write(json.nameAt(container, index), out);
        out.byte(Char.COLON);
      }
      rewrite(json, json.valueAt(container, index), out);
    }
    out.byte(hasNames ? Char.CLOSE_BRACE : Char.CLOSE_BRACKET);
  };
}

function decimalRewrite({ scale }: DecimalType): Rewrite {
  return (json, node, out) => {
    const number = numeralOf(json, node);
    const isPlain =
      !number.hasExponent &&
      number.writtenScale <= scale &&
      number.writtenScale < MAX_DECIMAL_DIGITS;
    out.byte(Char.QUOTE);
    if (isPlain) json.writeText(node, out);
    else out.text(decimalText(number.scaled(scale), scale));
    out.byte(Char.QUOTE);
  };
}

function timestampRewrite(type: TimestampType): Rewrite {
  return (json, node, out) => {
    if (json.kind(node) !== Kind.Number) return json.write(node, out);
    writeLatin1(`"${countedTimestamp(numeralOf(json, node), type)}"`, out);
  };
}

function writeBlob(json: JsonView, node: JsonNode, out: ByteWriter): void {
  out.byte(Char.QUOTE);
  for (const byte of Buffer.from(json.text(node), 'base64')) out.copy(BLOB_BYTES[byte]!);
  out.byte(Char.QUOTE);
}

function writeJsonText(json: JsonView, node: JsonNode, out: ByteWriter): void {
  scratch.reset(KEPT_BUFFER_BYTES);
  json.write(node, scratch);
  writeQuoted(scratch.buffer, 0, scratch.length, out);
}
