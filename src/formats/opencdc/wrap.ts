import { ByteWriter, COPY_SLACK } from '../../base/bytes/byte-writer.js';
import { Views } from '../../base/bytes/views.js';
import { CLOSE_BRACE, QUOTE } from '../../base/json/chars.js';
import { Kind } from '../../base/json/view.js';
import type { Header } from '../../kafka/batches/header.js';
import type { OutputRecord } from '../encoder.js';
import type { Provenance } from '../format.js';
import { writeInteger } from '../json-numbers.js';
import { encodeBase64, writeBase64 } from './base64.js';
import { exactForConduit } from './for-conduit.js';

const UNKNOWN_PROVENANCE: Provenance = { kind: 'kafka', group: '' };
const NANOSECOND_ZEROS = '000000';

/** Text with room after it, from which a copy is fastest. */
class Piece {
  private readonly views: Views;
  private readonly length: number = 0;

  constructor(text: string) {
    this.views = new Views(Buffer.from(text + ' '.repeat(COPY_SLACK)));
    this.length = this.views.length - COPY_SLACK;
  }

  write(out: ByteWriter): void {
    out.append(this.views, 0, this.length);
  }
}

const NULL = new Piece('null');
const POSITION = new Piece('{"position":"');
const METADATA = new Piece(',"operation":"create","metadata":{');
const CREATED_AT = new Piece('"opencdc.createdAt":"');
const AS_NANOSECONDS = new Piece(`${NANOSECOND_ZEROS}",`);
const PAYLOAD = new Piece(',"payload":{"before":null,"after":');
const END = new Piece('}}');

/** The text that all records of one chunk have in common. */
interface Shared extends Pick<OutputRecord, 'topic' | 'partition' | 'now'> {
  /** The position up to its offset: whole groups in base64, and the bytes that are left. */
  positionStart: Piece;
  positionRest: Piece;
  provenance: Piece;
  upToKey: Piece;
}

/** Makes an OpenCDC `create` of a plain record, as Conduit's `kafka` and `file` sources do. */
export class Wrapper {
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
    POSITION.write(out);
    this.writePosition(record, shared, out);
    METADATA.write(out);
    const isMessage = this.provenance.kind === 'kafka';
    if (isMessage) writeHeaders(record.headers(), out);
    shared.provenance.write(out);
    if (isMessage && record.timestamp > 0) {
      CREATED_AT.write(out);
      writeCount(record.timestamp, out);
      AS_NANOSECONDS.write(out);
    }
    shared.upToKey.write(out);
    const key = record.key();
    if (key) writeBase64(key, 0, key.length, out);
    else NULL.write(out);
    PAYLOAD.write(out);
    if (withValue) this.writeValue(record, out);
    else NULL.write(out);
    END.write(out);
  }

  private sharedBy({ topic, partition, now }: OutputRecord): Shared {
    const { shared, provenance } = this;
    if (shared?.now === now && shared.partition === partition && shared.topic === topic)
      return shared;
    const isFile = provenance.kind === 'file';
    const place = { GroupID: isFile ? '' : provenance.group, Topic: topic, Partition: partition };
    const upToOffset = Buffer.from(isFile ? '' : `${JSON.stringify(place).slice(0, -1)},"Offset":`);
    const grouped = upToOffset.length - (upToOffset.length % 3);
    return (this.shared = {
      topic,
      partition,
      now,
      positionStart: new Piece(upToOffset.toString('base64', 0, grouped)),
      positionRest: new Piece(upToOffset.toString('latin1', grouped)),
      provenance: new Piece(
        isFile ? member('file.path', provenance.path) : member('opencdc.collection', topic),
      ),
      upToKey: new Piece(`"opencdc.readAt":"${now}${NANOSECOND_ZEROS}"},"key":`),
    });
  }

  private writePosition({ offset }: OutputRecord, shared: Shared, out: ByteWriter): void {
    const isFile = this.provenance.kind === 'file';
    shared.positionStart.write(out);
    const start = out.length;
    shared.positionRest.write(out);
    // A line's offset is that of its last byte, and its position is the byte after.
    writeCount(isFile ? offset + 1 : offset, out);
    if (!isFile) out.byte(CLOSE_BRACE);
    const buffer = out.reserve(out.length - start + 2);
    out.length = encodeBase64(buffer, start, out.length, buffer, start);
    out.byte(QUOTE);
  }

  private writeValue(record: OutputRecord, out: ByteWriter): void {
    if (record.form === 'tombstone') return NULL.write(out);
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

function writeCount(count: number, out: ByteWriter): void {
  if (Number.isSafeInteger(count)) writeInteger(count, out);
  else out.text(String(count));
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
