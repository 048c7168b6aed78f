import type { Encoding, PageHeader } from 'hyparquet';
import { ByteWriter as FormatWriter } from 'hyparquet-writer/src/bytewriter.js';
import { writePageHeader } from 'hyparquet-writer/src/datapage.js';
import { ByteWriter } from '../../../base/bytes/byte-writer.js';
import { KiB, MiB } from '../../../base/units.js';
import type { PageCodec } from './codecs.js';
import type { Levels } from './levels.js';
import { writeHybrid, writeRun } from './runs.js';

/** The name that the oldest readers know, for both the dictionary and the indexes into it. */
export const DICTIONARY_ENCODING = 'PLAIN_DICTIONARY';

/** A codec has nothing to gain here, and a call to it costs more than all else. */
const TINY_PAGE_BYTES = 48;
const SAMPLE_BYTES = 8 * KiB;

/** Memory costs nothing until it is written to, and growing would leave copies behind. */
const USUAL_GROUP_BYTES = 20 * MiB;

/** A finished page, which the builder holds. */
export interface Page {
  start: number;
  /** The header, which needs the compressed size, lies after the rest. */
  headerAt: number;
  size: number;
  uncompressedSize: number;
}

export function bitWidth(greatest: number): number {
  return 32 - Math.clz32(greatest);
}

/** Puts one page together at a time, for all the columns of a file. Data pages are version 1. */
export class PageBuilder {
  private readonly body = new ByteWriter();
  private readonly sample = new ByteWriter();
  private readonly header = new FormatWriter();
  /** The finished pages, in the order that they filled. */
  private readonly finished = new ByteWriter(USUAL_GROUP_BYTES);

  constructor(public codec: PageCodec) {}

  capacity(): number {
    return this.finished.buffer.length + this.body.buffer.length;
  }

  /** Takes every finished page, in any order. They are valid until the next is begun. */
  drain(pages: Page[]): Uint8Array[] {
    const { buffer } = this.finished.buffer;
    this.finished.reset();
    return pages.flatMap(({ start, headerAt, size }) => [
      new Uint8Array(buffer, headerAt, start + size - headerAt),
      new Uint8Array(buffer, start, headerAt - start),
    ]);
  }

  /** Levels that can only be 0 are left out. */
  levels(levels: Levels, count: number, greatest: number): void {
    if (greatest === 0) return;
    const { body } = this;
    body.reserve(4);
    const start = (body.length += 4);
    if (typeof levels === 'number') writeRun(levels, count, bitWidth(greatest), body);
    else writeHybrid(levels, count, bitWidth(greatest), body);
    body.words.setInt32(start - 4, body.length - start, true);
  }

  indexes(indexes: Int32Array, count: number, dictionarySize: number): void {
    const width = Math.max(1, bitWidth(dictionarySize - 1));
    this.body.byte(width);
    writeHybrid(indexes, count, width, this.body);
  }

  bytes(values: ByteWriter): void {
    const { body } = this;
    body.reserve(values.length).set(values.view(), body.length);
    body.length += values.length;
  }

  /** Takes a byte for each boolean. */
  bits({ buffer, length }: ByteWriter): void {
    for (let first = 0; first < length; first += 8) {
      let byte = 0;
      for (let bit = 0, count = Math.min(8, length - first); bit < count; bit++) {
        byte |= buffer[first + bit]! << bit;
      }
      this.body.byte(byte);
    }
  }

  /** About what the open page would take by the codec's quick way, to judge by its start. */
  quickSize(): number {
    const { body, sample, codec } = this;
    if (!codec.quick) return Infinity;
    const length = Math.min(body.length, SAMPLE_BYTES);
    sample.reset();
    codec.quick(body.buffer.subarray(0, length), sample);
    return (sample.length * body.length) / length;
  }

  /** @param isDense A search for repeats is unlikely to pay. */
  finishData(count: number, encoding: Encoding, isDense: boolean): Page {
    const data_page_header = {
      num_values: count,
      encoding,
      definition_level_encoding: 'RLE',
      repetition_level_encoding: 'RLE',
    } as const;
    return this.finish('DATA_PAGE', { data_page_header }, isDense);
  }

  finishDictionary(count: number): Page {
    const dictionary_page_header = { num_values: count, encoding: DICTIONARY_ENCODING } as const;
    return this.finish('DICTIONARY_PAGE', { dictionary_page_header }, false);
  }

  private finish(type: PageHeader['type'], own: Partial<PageHeader>, isDense: boolean): Page {
    const { body, header, finished, codec } = this;
    const start = finished.length;
    const isQuick = isDense || body.length < TINY_PAGE_BYTES;
    (isQuick && codec.quick ? codec.quick : codec.compress)(body.view(), finished);
    const headerAt = finished.length;
    const sizes = { uncompressed_page_size: body.length, compressed_page_size: headerAt - start };
    writePageHeader(header, { type, ...sizes, ...own });
    finished.copy(header.getBytes());
    const uncompressedSize = header.index + body.length;
    header.index = body.length = 0;
    return { start, headerAt, size: finished.length - start, uncompressedSize };
  }
}
