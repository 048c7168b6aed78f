import { readSync } from 'node:fs';
import type { ColumnMetaData, FileMetaData } from 'hyparquet';
import { parquetMetadata } from 'hyparquet/src/metadata.js';
import { messageOf, PenstockError, shortageOf, systemCodeOf } from '../../../base/errors.js';
import { KiB } from '../../../base/units.js';

/** The footer's length, and the magic word. */
const TAIL_BYTES = 8;
/** A smaller file is read at once, since a call costs more than its bytes. */
const SMALL_FILE_BYTES = 256 * KiB;

/** Bytes that can be read in any order. What it returns stays valid, unless it lies in `room`. */
export type RandomAccess = (offset: number, length: number, room?: Room) => Buffer;

/** Gives memory of exactly this length. */
export type Room = (length: number) => Buffer;

export const NEW_MEMORY: Room = (length) => Buffer.allocUnsafe(length);

export function sourceOfBytes(bytes: Buffer): RandomAccess {
  return (offset, length) => bytes.subarray(offset, offset + length);
}

export function sourceOfDescriptor(descriptor: number): RandomAccess {
  return (offset, length, room = NEW_MEMORY) => {
    const bytes = room(length);
    for (let at = 0, count; at < length; at += count) {
      count = readSync(descriptor, bytes, at, length - at, offset + at);
      if (count === 0) throw new PenstockError('system.scratch', 'a scratch file was cut short');
    }
    return bytes;
  };
}

export class ParquetFile {
  readonly footer: Buffer;
  readonly metadata: FileMetaData;

  /** @param name As messages show it. */
  constructor(
    readonly name: string,
    private readonly size: number,
    private source: RandomAccess,
  ) {
    if (size <= SMALL_FILE_BYTES) this.source = sourceOfBytes(source(0, size));
    try {
      const tail = this.read(Math.max(0, size - TAIL_BYTES), Math.min(size, TAIL_BYTES));
      const magic = tail.toString('latin1', 4);
      if (magic === 'PARE') throw this.unreadable('it is encrypted');
      if (magic !== 'PAR1') throw new Error('it does not end as Parquet does');
      const length = tail.readUInt32LE() + TAIL_BYTES;
      this.footer = this.read(size - length, length);
      this.metadata = parquetMetadata(this.footer, { geoparquet: false });
    } catch (cause) {
      throw this.explain(cause);
    }
  }

  /** The pages of a column chunk, and where they start in the file. */
  chunk(meta: ColumnMetaData, room?: Room): { start: number; bytes: Buffer } {
    const { data_page_offset: data, dictionary_page_offset: dictionary } = meta;
    const start = Number(dictionary && dictionary < data ? dictionary : data);
    return { start, bytes: this.read(start, Number(meta.total_compressed_size), room) };
  }

  unreadable(why: string): PenstockError {
    return new PenstockError('table.unreadable', `cannot read ${this.name}: ${why}`);
  }

  /** Decoders trust what they read, so what they throw is the fault of the bytes or the machine. */
  explain(cause: unknown): unknown {
    const isMachine = shortageOf(cause) ?? systemCodeOf(cause);
    if (cause instanceof PenstockError || isMachine) return cause;
    const message = `${this.name} is damaged: ${messageOf(cause)}`;
    return new PenstockError('format.damaged', message, { cause });
  }

  private read(offset: number, length: number, room?: Room): Buffer {
    if (offset >= 0 && length >= 0 && offset + length <= this.size) {
      return this.source(offset, length, room);
    }
    throw new Error('its footer points outside it');
  }
}
