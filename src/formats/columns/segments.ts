// A block of rows that wait for their row group: columns, rows of JSON, or the one and then the
// others. Each begins with a length in four bytes, which is negative for a row of JSON.
import { closeSync, openSync, readSync } from 'node:fs';
import { KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import { KiB } from '../../base/units.js';
import { ByteWriter, copyShared } from '../../base/bytes/byte-writer.js';
import type { Table, Vector } from './table.js';

const WORD = 4;
/** Small enough to be still in the processor's cache when its rows are taken. */
const SPOOL_PIECE_BYTES = 256 * KiB;

/** The place of its parent in the header, its key, its count, and the bytes of its values. */
type Described = [parent: number, key: string, count: number, bytes: number, isAlike: boolean];

/** Begins a row of JSON. Append it, then give the result to `closeText`. */
export function openText(out: ByteWriter): number {
  out.reserve(WORD);
  return (out.length += WORD);
}

export function closeText(out: ByteWriter, start: number): void {
  out.words.setInt32(start - WORD, start - out.length, true);
}

/** Parts rows of JSON, each with its length. */
export function rowsOfText(text: Buffer): Buffer[] {
  const rows: Buffer[] = [];
  for (let at = 0; at < text.length;)
    rows.push(text.subarray(at, (at += WORD - text.readInt32LE(at))));
  return rows;
}

/** Columns go by name and type, so they still fit a schema that has grown since. */
export function columnPieces(table: Table): Uint8Array[] {
  const vectors = table.used.filter(({ count }) => count > 0);
  const places = new Map<Vector | undefined, number>(vectors.map((one, place) => [one, place]));
  const header = vectors.map(({ parent, key, count, values, isAlike }): Described => {
    return [places.get(parent) ?? -1, key, count, values.length, isAlike];
  });
  const head = Buffer.from(' '.repeat(WORD) + JSON.stringify(header));
  head.writeInt32LE(head.length - WORD);
  const pieces: Uint8Array[] = [head];
  for (const vector of vectors) {
    const { count, parent, slots, values } = vector;
    const hasSlots = !isDense(vector, count, parent?.count);
    if (hasSlots) pieces.push(new Uint8Array(slots.buffer, 0, count * WORD));
    pieces.push(values.view());
  }
  return pieces;
}

/** Each slot of its parent has one value, so slots need not be stored. */
function isDense(vector: Vector, count: number, parentCount = count): boolean {
  return count === parentCount && vector.parent?.entry === undefined;
}

/** Reads blocks back, from a spool and then from memory. They may be cut anywhere. */
export class BlockReader {
  /** What has been taken so far. */
  position = 0;
  /** After `nextLength`, if it is of a row: the row lies here, up to `at`. */
  bytes: Buffer = Buffer.alloc(0);
  at = 0;
  private piece = this.bytes;
  private pieceAt = 0;
  private pieces: Iterator<Buffer, void> = [].values();
  private readonly joined = new ByteWriter();
  private readonly children = new WeakMap<Vector, Map<string, Vector>>();

  open(spoolPath: string | undefined, buffers: Uint8Array[]): void {
    this.pieces = piecesOf(spoolPath, buffers);
    this.piece = this.bytes = this.joined.view();
    this.pieceAt = this.piece.length;
    this.position = 0;
  }

  close(): void {
    this.pieces.return?.();
    this.joined.reset(KEPT_BUFFER_BYTES);
    this.open(undefined, []);
  }

  /** Of the next header, or less than 0 for a row of JSON. */
  nextLength(): number {
    this.take(WORD);
    return this.bytes.readInt32LE(this.at - WORD);
  }

  /** The next `count` bytes are then in `bytes`, up to `at`. */
  take(count: number): void {
    if (this.pieceAt + count <= this.piece.length) {
      this.bytes = this.piece;
      this.at = this.pieceAt += count;
      this.position += count;
    } else {
      this.joined.reset();
      this.copyTo(this.joined.reserve(count), 0, count);
      this.bytes = this.joined.buffer;
      this.at = count;
    }
  }

  /** Appends columns to a table. False if it has no place for one of them. */
  readColumns(headerLength: number, table: Table): boolean {
    this.take(headerLength);
    const text = this.bytes.toString('utf8', this.at - headerLength, this.at);
    const header = JSON.parse(text) as Described[];
    const vectors: Vector[] = [];
    for (const [place, key, count, bytes, isAlike] of header) {
      const parent = vectors[place];
      const vector = parent ? this.childOf(parent, key) : table.root;
      if (!vector) return false;
      vectors.push(vector);
      if (isAlike) {
        this.take(bytes);
        vector.fillWith(this.bytes.subarray(this.at - bytes, this.at));
        continue;
      }
      vector.reserve(count);
      const { slots, values, count: first } = vector;
      const parentCount = header[place]?.[2];
      const base = parent ? parent.count - parentCount! : first;
      if (isDense(vector, count, parentCount)) {
        for (let i = 0; i < count; i++) slots[first + i] = base + i;
      } else {
        this.copyTo(Buffer.from(slots.buffer), first * WORD, count * WORD);
        if (base > 0) for (let i = first; i < first + count; i++) slots[i]! += base;
      }
      vector.count += count;
      if (bytes > 0) this.copyTo(values.reserve(bytes), values.extend(bytes), bytes);
    }
    return true;
  }

  private childOf(parent: Vector, key: string): Vector | undefined {
    let children = this.children.get(parent);
    children ??= new Map(parent.children.map((child) => [child.key, child]));
    this.children.set(parent, children);
    return children.get(key);
  }

  private copyTo(target: Buffer, start: number, count: number): void {
    this.position += count;
    for (let at = start, end = start + count; at < end;) {
      if (this.pieceAt === this.piece.length) {
        const next = this.pieces.next();
        if (next.done) throw new Error('the blocks end in the middle of a row');
        [this.piece, this.pieceAt] = [next.value, 0];
      }
      const part = this.piece.subarray(this.pieceAt, this.pieceAt + end - at);
      copyShared(part, target, at);
      this.pieceAt += part.length;
      at += part.length;
    }
  }
}

/** Each is valid until the next. It blocks the thread: handing reads to another costs more CPU. */
function* piecesOf(spoolPath: string | undefined, buffers: Uint8Array[]): Generator<Buffer, void> {
  if (spoolPath !== undefined) {
    const buffer = Buffer.allocUnsafeSlow(SPOOL_PIECE_BYTES);
    const file = openSync(spoolPath, 'r');
    try {
      for (let length; (length = readSync(file, buffer)) > 0;) yield buffer.subarray(0, length);
    } finally {
      closeSync(file);
    }
  }
  for (const { buffer, byteOffset, length } of buffers)
    yield Buffer.from(buffer, byteOffset, length);
}
