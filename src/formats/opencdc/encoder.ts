import { isUtf8 } from 'node:buffer';
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import { LF } from '../../base/json/chars.js';
import type { Encoder, OutputRecord } from '../encoder.js';
import type { WritingContext } from '../format.js';
import { malformed, operationOf, RecordParts, Place } from './parts.js';
import { Wrapper } from './wrap.js';

export class OpenCdcEncoder implements Encoder {
  /** They are kept if this or the decoder wraps them. */
  readonly keepsTombstones: boolean;
  /** Absent if values are OpenCDC records already. */
  private readonly wrapper: Wrapper | undefined;
  private readonly parts = new RecordParts();

  constructor(
    private readonly forConduit: boolean,
    { reading, provenance }: WritingContext,
  ) {
    this.wrapper = reading.isEvent
      ? undefined
      : new Wrapper(!reading.isRaw, provenance, forConduit);
    this.keepsTombstones = !reading.isEvent || !!reading.wraps;
  }

  encode(record: OutputRecord, out: ByteWriter): string {
    if (this.wrapper) this.wrapper.write(record, out);
    else this.copy(record, out);
    out.byte(LF);
    return '';
  }

  /** The decoder has checked the records that were not edited. */
  private copy(record: OutputRecord, out: ByteWriter): void {
    const { parts, forConduit } = this;
    if (record.form === 'tombstone') throw malformed('the value is null, and must be an object');
    if (!record.edited && !forConduit) return record.writeJson(out);
    parts.read(record.json, record.root());
    if (parts.isComplete && !forConduit) return record.writeJson(out);
    if (forConduit && operationOf(record.json, parts.nodes[Place.Operation]!) === 'truncate') {
      throw malformed('Conduit has no operation truncate');
    }
    const start = out.length;
    // Edits can put one large node in many places, and only writing it stops at the limit.
    if (forConduit && record.edited) record.json.write(record.root(), out);
    out.length = start;
    parts.write(record.json, out, forConduit);
    if (!isUtf8(out.buffer.subarray(start, out.length))) throw malformed('it is not UTF-8');
  }
}
