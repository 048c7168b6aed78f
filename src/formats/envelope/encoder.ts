import { isUtf8 } from 'node:buffer';
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import { MAX_RECORD_BYTES } from '../../base/record-limits.js';
import { CLOSE_BRACE, COMMA, OPEN_BRACE } from '../../base/json/chars.js';
import { isShorterQuoted, writeQuoted } from '../../base/json/strings.js';
import type { Encoder, OutputRecord } from '../encoder.js';

const MAX_REASON_LENGTH = 2000;
const HEAD_BYTES = 256;

/** What a dead letter has in place of its record: a masked copy, the value's start, or nothing. */
export const HOLDINGS = ['masked', 'head', 'position'] as const;

export interface Verdict {
  code: string;
  reason: string;
  /** Absent if the letter has the record as it came. */
  holds?: (typeof HOLDINGS)[number];
}

const KEY = spellingsOf('key');
const VALUE = spellingsOf('value');
const HEAD = spellingsOf('head');
const HEADERS_START = Buffer.from(',"headers":[');
const HEADERS_END = Buffer.from('],');
const LINE_END = Buffer.from('}\n');

/** Base64 has a name of its own, so that each column has one type. */
type Spellings = Record<'null' | 'text' | 'base64', Buffer>;

function spellingsOf(name: string): Spellings {
  return {
    null: Buffer.from(`"${name}":null`),
    text: Buffer.from(`"${name}":`),
    base64: Buffer.from(`"${name}Base64":`),
  };
}

/** The whole Kafka record as a line of JSON, with nothing lost. */
export const envelopeEncoder: Encoder = {
  keepsTombstones: true,
  encode(record, out) {
    out.byte(OPEN_BRACE);
    writePosition(record, out);
    writeContents(record, out);
    return '';
  },
};

/** An envelope that also says why its record failed. */
export function writeDeadLetter(verdict: Verdict, record: OutputRecord, out: ByteWriter): void {
  const { code, holds } = verdict;
  // Passing through bytes replaces lone surrogates, which strict readers refuse.
  const reason = Buffer.from(verdict.reason.slice(0, MAX_REASON_LENGTH)).toString();
  out.text(`${JSON.stringify({ code, reason, holds }).slice(0, -1)},`);
  writePosition(record, out);
  if (holds === undefined || holds === 'masked') return writeContents(record, out);
  if (holds === 'head') {
    const value = valueOf(record);
    out.text(`,"valueBytes":${value?.length ?? null},`);
    writeBytes(HEAD, value && value.subarray(0, HEAD_BYTES), out);
  }
  out.copy(LINE_END);
}

function writePosition(
  { topic, partition, offset, timestamp }: OutputRecord,
  out: ByteWriter,
): void {
  out.text(
    `"topic":${JSON.stringify(topic)},"partition":${partition},"offset":${offset},` +
      `"timestamp":${timestamp < 0 ? null : timestamp}`,
  );
}

function writeContents(record: OutputRecord, out: ByteWriter): void {
  out.byte(COMMA);
  writeBytes(KEY, record.key(), out);
  out.copy(HEADERS_START);
  record.headers().forEach(({ name, rawName, value }, index) => {
    out.text(`${index > 0 ? ',' : ''}{"name":${JSON.stringify(name)},`);
    if (rawName) out.text(`"nameBase64":"${rawName.toString('base64')}",`);
    writeBytes(VALUE, value, out);
    out.byte(CLOSE_BRACE);
  });
  out.copy(HEADERS_END);
  writeBytes(VALUE, valueOf(record), out);
  out.copy(LINE_END);
}

function valueOf(record: OutputRecord): Buffer | null {
  if (record.form === 'tombstone') return null;
  if (record.form === 'bytes') return record.bytes.subarray(record.start, record.end);
  return record.json.textBytes(record.root());
}

function writeBytes(name: Spellings, bytes: Buffer | null, out: ByteWriter): void {
  if (bytes === null) return out.copy(name.null);
  // Escapes can make text six times as long.
  const isText = isUtf8(bytes) && isShorterQuoted(bytes, MAX_RECORD_BYTES);
  out.copy(isText ? name.text : name.base64);
  if (isText) writeQuoted(bytes, 0, bytes.length, out);
  else out.text(`"${bytes.toString('base64')}"`);
}
