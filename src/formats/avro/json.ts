import { PenstockError } from '../../base/errors.js';
import { MAX_NESTING, MAX_RECORD_BYTES, tooDeep } from '../../base/record-limits.js';
import { KiB, MiB } from '../../base/units.js';
import { type ByteWriter, COPY_SLACK } from '../../base/bytes/byte-writer.js';
import { Views } from '../../base/bytes/views.js';
import { writeLatin1 } from '../latin1.js';
import { floatingJson, textOrCount } from '../value-json.js';
import { decimalText, floatText } from '../columns/numbers.js';
import { dateText, timestampText, timeText } from '../columns/times.js';
import * as Char from '../../base/json/chars.js';
import { endOfRun } from '../../base/json/runs.js';
import { writeQuoted } from '../../base/json/strings.js';
import { AvroInput, invalidAvro } from './input.js';
import { writeInteger, writeShortDouble, writeTimestamp } from '../json-numbers.js';
import type { AvroRecord, AvroType } from './schema.js';

const MAX_DECIMAL_BYTES = 8 * KiB;

// Nulls and empty records take no bytes, so a few bytes can claim billions of them.
const JSON_BYTES_ALWAYS_ALLOWED = MiB;
const JSON_BYTES_PER_BYTE = 256;

type Transcode = (input: AvroInput, out: ByteWriter) => void;

/** Writes the values of one Avro schema as JSON, with no objects in between. */
export class AvroToJson {
  readonly input = new AvroInput();
  private readonly records = new Map<AvroRecord, Transcode>();
  private readonly transcode: Transcode;
  private depth = 0;
  private outputLimit = 0;

  constructor(type: AvroType, isRegistered = true) {
    // Confluent's serializer writes a value that is only `bytes` as it is, with no length.
    const isBare = (type.kind === 'bytes' || type.kind === 'decimal') && type.size === undefined;
    this.transcode =
      isBare && isRegistered
        ? (input, out) => this.compile({ ...type, size: input.remaining })(input, out)
        : this.compile(type);
  }

  write(bytes: Buffer, start: number, end: number, out: ByteWriter): void {
    this.input.open(bytes, start, end);
    this.writeNext(this.transcode, out);
    const { remaining } = this.input;
    if (remaining > 0) throw invalidAvro(`${remaining} bytes follow the end of its schema`);
  }

  /** Writes the value that `input` is at. */
  writeNext(transcode: Transcode, out: ByteWriter): void {
    const allowed = JSON_BYTES_ALWAYS_ALLOWED + this.input.remaining * JSON_BYTES_PER_BYTE;
    this.outputLimit = out.length + Math.min(allowed, MAX_RECORD_BYTES);
    this.depth = 0;
    transcode(this.input, out);
  }

  compile(type: AvroType): Transcode {
    switch (type.kind) {
      case 'record':
        return this.records.get(type) ?? this.compileRecord(type);
      case 'array':
        return this.compileBlocks(
          Char.OPEN_BRACKET,
          this.compile(type.element),
          Char.CLOSE_BRACKET,
        );
      case 'map': {
        const value = this.compile(type.element);
        const entry: Transcode = (input, out) => {
          transcodeString(input, out);
          out.byte(Char.COLON);
          value(input, out);
        };
        return this.compileBlocks(Char.OPEN_BRACE, entry, Char.CLOSE_BRACE);
      }
      case 'union': {
        const branches = type.branches.map((branch) => this.compile(branch));
        return (input, out) => input.choose(branches)(input, out);
      }
      case 'enum': {
        const symbols = type.symbols.map((symbol) => Buffer.from(JSON.stringify(symbol)));
        return (input, out) => out.copy(input.choose(symbols));
      }
      case 'string':
        return transcodeString;
      case 'int':
        return (input, out) => writeInteger(input.int(), out);
      case 'long':
        return (input, out) => {
          const value = input.long();
          if (typeof value === 'number') writeInteger(value, out);
          else writeLatin1(String(value), out);
        };
      case 'double':
        return (input, out) => {
          const value = input.views.words.getFloat64(input.take(8), true);
          if (!writeShortDouble(value, out)) writeLatin1(floatingJson(value, String), out);
        };
      case 'timestamp': {
        const { digits, local } = type;
        const print = (count: number | bigint): string | undefined =>
          timestampText(count, digits, local);
        return (input, out) => {
          const count = input.long();
          if (typeof count === 'number' && writeTimestamp(count, digits, local, out)) return;
          writeLatin1(textOrCount(count, print), out);
        };
      }
      default: {
        const read = scalarReader(type);
        return (input, out) => writeLatin1(read(input), out);
      }
    }
  }

  private compileRecord(record: AvroRecord): Transcode {
    const fields: { prefix: Views; length: number; value: Transcode }[] = [];
    const transcode: Transcode = (input, out) => {
      this.enter(out, Char.OPEN_BRACE);
      for (let i = 0; i < fields.length; i++) {
        const { prefix, length, value } = fields[i]!;
        out.append(prefix, 0, length);
        value(input, out);
        this.checkSize(out);
      }
      this.leave(out, Char.CLOSE_BRACE);
    };
    // Known before its fields are compiled, since they may refer to it.
    this.records.set(record, transcode);
    for (const { name, type } of record.fields) {
      const prefix = Buffer.from(`${fields.length > 0 ? ',' : ''}${JSON.stringify(name)}:`);
      const padded = new Views(Buffer.concat([prefix], prefix.length + COPY_SLACK));
      fields.push({ prefix: padded, length: prefix.length, value: this.compile(type) });
    }
    return transcode;
  }

  private compileBlocks(open: number, item: Transcode, close: number): Transcode {
    return (input, out) => {
      this.enter(out, open);
      const start = out.length;
      for (let count = input.blockCount(); count > 0; count = input.blockCount()) {
        for (; count > 0; count--) {
          if (out.length > start) out.byte(Char.COMMA);
          item(input, out);
          this.checkSize(out);
        }
      }
      this.leave(out, close);
    };
  }

  private enter(out: ByteWriter, bracket: number): void {
    if (++this.depth > MAX_NESTING) throw tooDeep();
    out.byte(bracket);
  }

  private leave(out: ByteWriter, bracket: number): void {
    this.depth--;
    out.byte(bracket);
  }

  private checkSize(out: ByteWriter): void {
    if (out.length <= this.outputLimit) return;
    throw new PenstockError(
      'record.too-large',
      `the Avro value grows to over ${JSON_BYTES_PER_BYTE} times its size, or over ` +
        `${MAX_RECORD_BYTES / MiB} MiB, as JSON`,
    );
  }
}

function transcodeString(input: AvroInput, out: ByteWriter): void {
  const length = input.length();
  const start = input.take(length);
  const { views, position: end } = input;
  // What follows the string may stop the run too, but only after its end.
  const lastWord = Math.min(end, views.bytes.length - 4);
  if (endOfRun(views.words, start, lastWord, 0) < end) {
    return void writeQuoted(input.bytes, start, end, out);
  }
  out.byte(Char.QUOTE);
  out.append(views, start, end);
  out.byte(Char.QUOTE);
}

/** Returns a reader of one value, which gives its JSON text. That is always ASCII. */
function scalarReader(type: AvroType): (input: AvroInput) => string {
  switch (type.kind) {
    case 'boolean':
      return (input) => {
        const byte = input.byte();
        if (byte > 1) throw invalidAvro(`${byte} is not a boolean`);
        return byte === 1 ? 'true' : 'false';
      };
    case 'float':
      return (input) => floatingJson(input.bytes.readFloatLE(input.take(4)), floatText);
    case 'bytes':
      return (input) => `"${readBytes(input, type.size ?? input.length(), 'base64')}"`;
    case 'uuid':
      return (input) =>
        readBytes(input, 16, 'hex').replace(/(.{8})(.{4})(.{4})(.{4})(.*)/, '"$1-$2-$3-$4-$5"');
    case 'decimal':
      return (input) => decimalText(readUnscaled(input, type.size ?? input.length()), type.scale);
    case 'date':
      return (input) => textOrCount(input.int(), dateText);
    case 'time':
      return (input) => textOrCount(input.long(), (count) => timeText(Number(count), type.digits));
    default:
      return () => 'null';
  }
}

function readBytes(input: AvroInput, length: number, encoding: 'base64' | 'hex'): string {
  const start = input.take(length);
  return input.bytes.toString(encoding, start, start + length);
}

function readUnscaled(input: AvroInput, length: number): bigint {
  if (length > MAX_DECIMAL_BYTES) throw invalidAvro(`a decimal of ${length} bytes`);
  return BigInt.asIntN(length * 8, BigInt(`0x0${readBytes(input, length, 'hex')}`));
}
