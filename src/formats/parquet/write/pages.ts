import type { Encoding, PageHeader } from 'hyparquet';
import { ByteWriter as FormatWriter } from 'hyparquet-writer/src/bytewriter.js';
import { writePageHeader } from 'hyparquet-writer/src/datapage.js';
import { writeRleBitPackedHybrid } from 'hyparquet-writer/src/encoding.js';
import { ByteWriter } from '../../../base/bytes/byte-writer.js';
import type { Codec } from './codecs.js';
import type { Levels } from './levels.js';

/** The name that the oldest readers know, for both the dictionary and the indexes into it. */
export const DICTIONARY_ENCODING = 'PLAIN_DICTIONARY';

/** A finished page, with its header, which the builder holds. */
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
  private readonly body = new FormatWriter();
  private readonly header = new FormatWriter();
  /** The row group's finished pages, in the order that they filled. */
  private readonly finished = new ByteWriter();

  constructor(private readonly codec: Codec) {}

  capacity(): number {
    return this.finished.buffer.length + this.body.buffer.byteLength;
  }

  /** Takes every finished page, in any order. They are valid until the next is begun. */
  drain(pages: Page[]): Uint8Array[] {
    const { buffer } = this.finished;
    this.finished.reset();
    return pages.flatMap(({ start, headerAt, size }) => [
      new Uint8Array(buffer.buffer, headerAt, start + size - headerAt),
      new Uint8Array(buffer.buffer, start, headerAt - start),
    ]);
  }

  /** Levels that can only be 0 are left out. */
  levels(levels: Levels, count: number, greatest: number): void {
    if (greatest === 0) return;
    const { body } = this;
    const start = body.index + 4;
    body.appendUint32(0);
    if (typeof levels === 'number') {
      body.appendVarInt(count << 1);
      body.appendUint8(levels);
    } else {
      writeRleBitPackedHybrid(body, levels, bitWidth(greatest));
    }
    body.view.setUint32(start - 4, body.index - start, true);
  }

  indexes(indexes: Int32Array, dictionarySize: number): void {
    const width = Math.max(1, bitWidth(dictionarySize - 1));
    this.body.appendUint8(width);
    writeRleBitPackedHybrid(this.body, indexes, width);
  }

  bytes(values: Uint8Array): void {
    this.body.appendBytes(values);
  }

  /** Takes a byte for each boolean. */
  bits(values: Uint8Array): void {
    for (let first = 0; first < values.length; first += 8) {
      let byte = 0;
      for (let bit = 0, count = Math.min(8, values.length - first); bit < count; bit++) {
        byte |= values[first + bit]! << bit;
      }
      this.body.appendUint8(byte);
    }
  }

  finishData(count: number, encoding: Encoding): Page {
    const data_page_header = {
      num_values: count,
      encoding,
      definition_level_encoding: 'RLE',
      repetition_level_encoding: 'RLE',
    } as const;
    return this.finish({ type: 'DATA_PAGE', data_page_header });
  }

  finishDictionary(count: number): Page {
    const dictionary_page_header = { num_values: count, encoding: DICTIONARY_ENCODING } as const;
    return this.finish({ type: 'DICTIONARY_PAGE', dictionary_page_header });
  }

  private finish(fields: Omit<PageHeader, `${string}_page_size`>): Page {
    const { body, header, finished } = this;
    const start = finished.length;
    this.codec.compress(body.getBytes(), finished);
    const headerAt = finished.length;
    const sizes = { uncompressed_page_size: body.index, compressed_page_size: headerAt - start };
    writePageHeader(header, { ...fields, ...sizes });
    finished.copy(header.getBytes());
    const uncompressedSize = header.index + body.index;
    header.index = body.index = 0;
    return { start, headerAt, size: finished.length - start, uncompressedSize };
  }
}
