import { isUtf8 } from 'node:buffer';
import { ByteWriter } from '../bytes/byte-writer.js';
import { writeQuoted } from '../transform/json/strings.js';
import { KEPT_BUFFER_BYTES } from '../transform/limits.js';
import type { Encoder, OutputRecord } from './encoder.js';

const MAX_REASON_LENGTH = 2000;

const editedValue = new ByteWriter();

/** The whole Kafka record as a line of JSON, with nothing lost. */
export const envelopeEncoder: Encoder = {
  keepsTombstones: true,
  encode(record, out) {
    out.text('{');
    writeMembers(record, out);
    return '';
  },
};

/** An envelope that also says why its record failed. */
export function writeDeadLetter(
  code: string,
  reason: string,
  record: OutputRecord,
  out: ByteWriter,
): void {
  // Passing through bytes replaces lone surrogates, which strict readers refuse.
  const text = Buffer.from(reason.slice(0, MAX_REASON_LENGTH)).toString();
  out.text(`{"code":${JSON.stringify(code)},"reason":${JSON.stringify(text)},`);
  writeMembers(record, out);
}

function writeMembers(record: OutputRecord, out: ByteWriter): void {
  const { topic, partition, offset, timestamp } = record;
  out.text(
    `"topic":${JSON.stringify(topic)},"partition":${partition},"offset":${offset},` +
      `"timestamp":${timestamp < 0 ? null : timestamp},`,
  );
  writeBytes('key', record.key(), out);
  out.text(',"headers":[');
  record.headers().forEach(({ name, value }, index) => {
    out.text(`${index > 0 ? ',' : ''}{"name":${JSON.stringify(name)},`);
    writeBytes('value', value, out);
    out.text('}');
  });
  out.text('],');
  writeBytes('value', valueOf(record), out);
  out.text('}\n');
}

function valueOf(record: OutputRecord): Buffer | null {
  if (record.form === 'tombstone') return null;
  if (record.form === 'bytes') return record.bytes.subarray(record.start, record.end);
  editedValue.reset(KEPT_BUFFER_BYTES);
  record.json.writeText(record.root(), editedValue);
  return editedValue.view();
}

/** Base64 has a name of its own, so that each column has one type. */
function writeBytes(name: string, bytes: Buffer | null, out: ByteWriter): void {
  if (bytes === null) return out.text(`"${name}":null`);
  if (!isUtf8(bytes)) return out.text(`"${name}Base64":"${bytes.toString('base64')}"`);
  out.text(`"${name}":`);
  writeQuoted(bytes, 0, bytes.length, out);
}
