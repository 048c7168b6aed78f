import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { writeLatin1 } from '../latin1.js';
import { CLOSE_BRACE } from '../../base/json/chars.js';
import { Kind } from '../../base/json/view.js';
import type { Header } from '../../kafka/batches/header.js';
import type { OutputRecord } from '../encoder.js';
import type { Provenance } from '../format.js';
import { writeBase64 } from './base64.js';
import { exactForConduit } from './for-conduit.js';

const UNKNOWN_PROVENANCE: Provenance = { kind: 'kafka', group: '' };
const NANOSECOND_ZEROS = '000000';

const NULL = Buffer.from('null');
const POSITION = Buffer.from('{"position":');
const METADATA = Buffer.from(',"operation":"create","metadata":{');
const CREATED_AT = Buffer.from('"opencdc.createdAt":"');
const AS_NANOSECONDS = Buffer.from(`${NANOSECOND_ZEROS}",`);
const PAYLOAD = Buffer.from(',"payload":{"before":null,"after":');
const END = Buffer.from('}}');

/** The text that all records of one chunk have in common. */
interface Shared extends Pick<OutputRecord, 'topic' | 'partition' | 'now'> {
  upToOffset: Buffer;
  provenance: Buffer;
  upToKey: Buffer;
}

/** Makes an OpenCDC `create` of a plain record, as Conduit's `kafka` and `file` sources do. */
export class Wrapper {
  private readonly position = new ByteWriter(256);
  private shared: Shared | undefined;

  /** `isDecoded`: values are read as JSON, so an object among them is structured data. */
  constructor(
    private readonly isDecoded: boolean,
    private readonly provenance = UNKNOWN_PROVENANCE,
    private readonly forConduit = false,
  ) {}

  /** `withValue`: otherwise the payload is null. */
  write(record: OutputRecord, out: ByteWriter, withValue = true): void {
    const shared = this.sharedBy(record);
    out.copy(POSITION);
    this.writePosition(record, shared, out);
    out.copy(METADATA);
    const isMessage = this.provenance.kind === 'kafka';
    if (isMessage) writeHeaders(record.headers(), out);
    out.copy(shared.provenance);
    if (isMessage && record.timestamp > 0) {
      out.copy(CREATED_AT);
      writeLatin1(String(record.timestamp), out);
      out.copy(AS_NANOSECONDS);
    }
    out.copy(shared.upToKey);
    const key = record.key();
    if (key) writeBase64(key, 0, key.length, out);
    else out.copy(NULL);
    out.copy(PAYLOAD);
    if (withValue) this.writeValue(record, out);
    else out.copy(NULL);
    out.copy(END);
  }

  private sharedBy({ topic, partition, now }: OutputRecord): Shared {
    const { shared, provenance } = this;
    if (shared?.now === now && shared.partition === partition && shared.topic === topic)
      return shared;
    const isFile = provenance.kind === 'file';
    const place = { GroupID: isFile ? '' : provenance.group, Topic: topic, Partition: partition };
    return (this.shared = {
      topic,
      partition,
      now,
      upToOffset: Buffer.from(`${JSON.stringify(place).slice(0, -1)},"Offset":`),
      provenance: Buffer.from(
        isFile ? member('file.path', provenance.path) : member('opencdc.collection', topic),
      ),
      upToKey: Buffer.from(`"opencdc.readAt":"${now}${NANOSECOND_ZEROS}"},"key":`),
    });
  }

  private writePosition({ offset }: OutputRecord, { upToOffset }: Shared, out: ByteWriter): void {
    const { position } = this;
    position.length = 0;
    if (this.provenance.kind === 'file') {
      // A line's offset is that of its last byte, and its position is the byte after.
      writeLatin1(String(offset + 1), position);
    } else {
      position.copy(upToOffset);
      writeLatin1(String(offset), position);
      position.byte(CLOSE_BRACE);
    }
    writeBase64(position.buffer, 0, position.length, out);
  }

  private writeValue(record: OutputRecord, out: ByteWriter): void {
    if (record.form === 'tombstone') return out.copy(NULL);
    if (record.form === 'bytes' && (record.edited || !this.isDecoded)) {
      return writeBase64(record.bytes, record.start, record.end, out);
    }
    const { json } = record;
    const root = record.root();
    const start = out.length;
    if (json.kind(root) === Kind.Object) {
      // This also checks the text.
      record.writeJson(out);
      const exact = this.forConduit ? exactForConduit(json, root) : root;
      if (exact === root) return;
      out.length = start;
      return json.write(exact, out);
    }
    if (record.edited) json.writeText(root, out);
    else json.write(root, out);
    const bytes = Buffer.from(out.buffer.subarray(start, out.length));
    out.length = start;
    writeBase64(bytes, 0, bytes.length, out);
  }
}

/** Of a repeated name, the last. */
function writeHeaders(headers: readonly Header[], out: ByteWriter): void {
  if (headers.length === 0) return;
  for (const [name, value] of new Map(headers.map(({ name, value }) => [name, value]))) {
    out.text(member(`kafka.header.${name}`, value?.toString() ?? ''));
  }
}

function member(name: string, value: string): string {
  return `${JSON.stringify(name)}:${JSON.stringify(value)},`;
}
