import {
  MAX_OUTPUTS_PER_RECORD,
  MAX_RECORD_BYTES,
  tooLarge,
  tooManyOutputs,
} from '../base/record-limits.js';
import { MINUTE } from '../base/units.js';
import type { RecordWindow } from '../kafka/batches/window.js';
import type { Decoder } from '../formats/decoder.js';
import type { Encoder } from '../formats/encoder.js';
import { BlockCollector } from './blocks.js';
import {
  type ChunkInput,
  type ChunkOutput,
  type Failures,
  type Keep,
  noCounts,
} from './contract.js';
import { type Reason, shortened } from './dead-letters/reason.js';
import type { Program } from './program.js';
import type { Folder } from './route/router.js';
import type { Row, Rows } from './row.js';

const MAX_CLOCK_SKEW_MS = MINUTE;
const NO_FOLDER: Folder = { path: '', end: undefined };

/** An output that is encoded, and waits for the others of its record. */
interface Held {
  time: number;
  fellBack: boolean;
  folder: Folder;
  variant: string;
  end: number;
}

/** Where a chunk's records end: timed, routed and encoded, or as dead letters. */
export class Outputs {
  counts = noCounts();
  private reasons: Record<string, Failures> = {};
  private maxTime = -Infinity;
  private now = 0;
  private readonly data: BlockCollector;
  private readonly deadLetters = new BlockCollector('dead-letter');
  private held: Held[] = [];
  private heldTombstones = 0;
  private heldFrom = 0;

  constructor(
    private readonly program: Program,
    private readonly encoder: Encoder,
    gzipLevel: number | undefined,
  ) {
    this.data = new BlockCollector('data', gzipLevel, encoder.held);
  }

  begin(chunk: ChunkInput): void {
    const { topic, partition, now } = chunk;
    this.now = now;
    this.counts = noCounts();
    this.reasons = {};
    this.maxTime = -Infinity;
    this.dropHeld();
    this.data.reset();
    this.deadLetters.reset();
    this.program.router.beginChunk(topic, partition);
    this.encoder.begin?.(chunk);
  }

  byteLength(): number {
    const held = this.encoder.held?.byteLength ?? 0;
    return this.data.cost + held + this.deadLetters.rows.length;
  }

  /** Counts a tombstone that the format has no row for, and returns true for it. */
  skips(row: Row): boolean {
    if (row.form !== 'tombstone' || this.encoder.keepsTombstones) return false;
    this.counts.tombstones++;
    return true;
  }

  /** Writes a record's only output. */
  write(row: Row): void {
    const { data } = this;
    const { timestamps, router } = this.program;
    const time = timestamps.timeOf(row);
    const folder = router.folderOf(row, time);
    const start = data.rows.length;
    const variant = this.encoder.encode(row, data.rows, folder.path);
    if (row.edited && data.rows.length - start > MAX_RECORD_BYTES) throw tooLarge();
    this.encoder.held?.accept();
    this.file(row, time, folder, variant);
  }

  /** The same for an untouched value, if the encoder can take its bytes. */
  fill(row: Row, decoder: Decoder | undefined): boolean {
    const { timestamps, router } = this.program;
    const time = timestamps.timeOf(row);
    const folder = router.folderOf(row, time);
    if (!this.encoder.held!.fill(row, folder.path, decoder)) return false;
    this.file(row, time, folder, '');
    return true;
  }

  /** Writes all of a record's outputs or, if one throws, none. */
  writeAll(rows: Rows): void {
    if (rows.count === 0) {
      this.counts.dropped++;
    } else if (rows.count > 1) {
      this.hold(rows);
      this.release(rows.at(0).offset);
    } else if (!this.skips(rows.at(0))) {
      this.write(rows.at(0));
    }
  }

  /** Encodes some of a record's outputs. A dead letter takes them back. */
  hold(rows: Rows): void {
    const { data, encoder, held } = this;
    const { timestamps, router } = this.program;
    if (held.length === 0) {
      this.heldFrom = this.byteLength();
      encoder.held?.hold();
    }
    for (let i = 0; i < rows.count; i++) {
      const row = rows.at(i);
      if (row.form === 'tombstone' && !encoder.keepsTombstones) {
        this.heldTombstones++;
        continue;
      }
      const time = timestamps.timeOf(row);
      const folder = router.folderOf(row, time);
      const variant = encoder.encode(row, data.rows, folder.path);
      if (this.byteLength() - this.heldFrom > MAX_RECORD_BYTES) throw tooLarge();
      if (held.length === MAX_OUTPUTS_PER_RECORD) throw tooManyOutputs();
      held.push({ time, fellBack: timestamps.fellBack, folder, variant, end: data.rows.length });
    }
  }

  /** Writes what is held, which is all that the record at `offset` made. */
  release(offset: number): void {
    const { counts, held, heldTombstones } = this;
    this.dropHeld();
    this.encoder.held?.accept();
    for (const { time, fellBack, folder, variant, end } of held) {
      this.data.file(folder, variant, offset, end);
      if (!fellBack) this.noteTime(time);
    }
    counts.written += held.length;
    counts.tombstones += heldTombstones;
    if (held.length + heldTombstones === 0) counts.dropped++;
  }

  /**
   * Writes untouched records at once, as `write` would one by one, and returns how many of the
   * first it wrote. That is none if they differ in folder or in how their time counts.
   */
  writeWindow(records: RecordWindow, decoder: Decoder | undefined): number {
    const { data, encoder, now } = this;
    const { timestamps, router } = this.program;
    if (!timestamps.timeFrom || !(encoder.encodeAll ?? encoder.held)) return 0;
    if (records.hasTombstones || records.byteLength > MAX_RECORD_BYTES) return 0;
    const first = timestamps.timeFrom(records.earliest, now);
    const firstFellBack = timestamps.fellBack;
    const last = timestamps.timeFrom(records.latest, now);
    if ((firstFellBack || timestamps.fellBack) && records.earliest !== records.latest) return 0;
    if (this.isTrusted(first) !== this.isTrusted(last)) return 0;
    const folder = router.knownFolderOf(first, last);
    if (!folder) return 0;
    const count =
      encoder.held?.fillAll(records, folder.path, decoder) ??
      (encoder.encodeAll!(records, data.rows) ? records.count : 0);
    if (count === 0) {
      data.rollBack();
      return 0;
    }
    data.fileAll(folder, count, records.offset(0), records.offset(count - 1));
    this.counts.written += count;
    if (timestamps.fellBack) return count;
    if (count === records.count) this.noteTime(last);
    else
      for (let i = 0; i < count; i++) this.noteTime(timestamps.timeFrom(records.timestamp(i), now));
    return count;
  }

  deadLetter(row: Row, reason: Reason): void {
    const { deadLetters } = this;
    const { code } = reason;
    this.dropHeld();
    this.data.rollBack();
    const shown = this.program.writeDeadLetter(row, reason, deadLetters.rows);
    deadLetters.file(NO_FOLDER, '', row.offset, deadLetters.rows.length);
    this.counts.deadLetters++;
    (this.reasons[code] ??= { count: 0, offset: row.offset, reason: shortened(shown) }).count++;
  }

  finish(keep: Keep): Omit<ChunkOutput, 'consumedBytes' | 'to'> {
    const { counts, reasons, maxTime } = this;
    const blocks = [...this.data.finish(keep), ...this.deadLetters.finish(keep)];
    this.data.reset();
    this.deadLetters.reset();
    const shapes = this.encoder.finish?.();
    return { blocks, counts, reasons, ...shapes, ...(maxTime > -Infinity && { maxTime }) };
  }

  private file(row: Row, time: number, folder: Folder, variant: string): void {
    const { data } = this;
    data.file(folder, variant, row.offset, data.rows.length);
    this.counts.written++;
    if (!this.program.timestamps.fellBack) this.noteTime(time);
  }

  private noteTime(time: number): void {
    if (time > this.maxTime && this.isTrusted(time)) this.maxTime = time;
  }

  /** Like a fallback, a time from the future is one record's fault, and must finish no folder. */
  private isTrusted(time: number): boolean {
    return time <= this.now + MAX_CLOCK_SKEW_MS;
  }

  private dropHeld(): void {
    this.held = [];
    this.heldTombstones = 0;
  }
}
