// Protobuf's scalars and times as JSON.
import { isUtf8 } from 'node:buffer';
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import { QUOTE } from '../../base/json/chars.js';
import { endOfRun, TOP_BITS } from '../../base/json/runs.js';
import { writeQuoted } from '../../base/json/strings.js';
import { decimalText, floatText, POWERS_OF_TEN } from '../columns/numbers.js';
import { dateText, timeText } from '../columns/times.js';
import { writeInteger, writeShortDouble, writeTimestamp } from '../json-numbers.js';
import { writeLatin1 } from '../latin1.js';
import { floatingJson } from '../value-json.js';
import { invalidProtobuf, type ProtoInput } from './input.js';
import type { ProtoMessage, ProtoType } from './types.js';

export const NANOS_A_SECOND = 1e9;
const SECONDS_A_DAY = 86_400;
const MAX_DURATION_SECONDS = 315_576_000_000;

export function writeScalar(
  type: Exclude<ProtoType, ProtoMessage>,
  input: ProtoInput,
  out: ByteWriter,
): void {
  switch (type.kind) {
    case 'string': {
      const end = input.sizedEnd();
      const start = input.take(end - input.position);
      const { views } = input;
      // What follows the string may stop the run too, but only after its end.
      if (endOfRun(views.words, start, Math.min(end, views.length - 4), TOP_BITS) >= end) {
        out.byte(QUOTE);
        out.append(views, start, end);
        return out.byte(QUOTE);
      }
      if (writeQuoted(input.bytes, start, end, out) || isUtf8(input.views.range(start, end)))
        return;
      throw invalidProtobuf('a string is not UTF-8; declare its field as bytes');
    }
    case 'bytes': {
      const end = input.sizedEnd();
      const start = input.take(end - input.position);
      return writeLatin1(`"${input.bytes.toString('base64', start, end)}"`, out);
    }
    case 'enum': {
      const number = input.varint();
      return writeLatin1(`"${type.names.get(number) ?? number}"`, out);
    }
    case 'bool':
      return writeLatin1(String(input.bool()), out);
    case 'float':
      return writeLatin1(floatingJson(input.float(), floatText), out);
    case 'double': {
      const value = input.double();
      if (!writeShortDouble(value, out)) writeLatin1(floatingJson(value, String), out);
      return;
    }
    default: {
      const low = input.integer(type.kind);
      const isUnsigned = type.kind === 'uint64' || type.kind === 'fixed64';
      const rough = input.withHigh(low);
      if (Number.isSafeInteger(rough) && (rough >= 0 || !isUnsigned))
        return writeInteger(rough, out);
      const high = isUnsigned ? input.high >>> 0 : input.high;
      writeLatin1(String((BigInt(high) << 32n) + BigInt(low >>> 0)), out);
    }
  }
}

/** With 3, 6 or 9 decimals, as many as it needs. */
export function writeInstant(seconds: number, nanos: number, out: ByteWriter): void {
  const digits = nanos % 1e6 === 0 ? 3 : nanos % 1e3 === 0 ? 6 : 9;
  const perSecond = POWERS_OF_TEN[digits]!;
  const fraction = nanos / (NANOS_A_SECOND / perSecond);
  const day = Math.floor(seconds / SECONDS_A_DAY);
  const date = nanos >= 0 && nanos < NANOS_A_SECOND && dateText(day);
  if (!date) throw invalidProtobuf('a Timestamp is no time in the years 0001 to 9999');
  const count = seconds * perSecond + fraction;
  if (Number.isSafeInteger(count) && writeTimestamp(count, digits, false, out)) return;
  const time = timeText((seconds - day * SECONDS_A_DAY) * perSecond + fraction, digits);
  writeLatin1(`"${date}T${time}Z"`, out);
}

/** As a number of seconds. */
export function writeDuration(seconds: number, nanos: number, out: ByteWriter): void {
  if (Math.abs(seconds) > MAX_DURATION_SECONDS || Math.abs(nanos) >= NANOS_A_SECOND) {
    throw invalidProtobuf('a Duration is out of range');
  }
  const text = decimalText(BigInt(seconds) * BigInt(NANOS_A_SECOND) + BigInt(nanos), 9);
  writeLatin1(text.replace(/\.?0*$/, ''), out);
}
