import type { ColumnMetaData, Encoding } from 'hyparquet';
import { parquetHeader } from 'hyparquet/src/column.js';
import type { DataReader } from 'hyparquet/src/types.js';
import { bitWidth } from '../write/pages.js';
import type { DecompressPage, Decompressors } from './codecs.js';
import type { Leaf } from './leaf.js';
import { NEW_MEMORY, type ParquetFile, type Room } from './file.js';
import { RunReader } from './runs.js';
import { keepBuffer, takeBuffer } from './spare-buffers.js';
import { DictionaryPage, pageValues, type PageValues } from './values.js';

export interface DataPage {
  cells: number;
  repetitions: RunReader;
  definitions: RunReader;
  values: PageValues;
  /** Set if its dictionary has no other value. */
  only: Uint8Array | undefined;
}

/** Decompresses the pages of a column chunk, of either version, one at a time. */
export class PageReader {
  dictionary: DictionaryPage | undefined;
  private readonly bytes: Buffer;
  private readonly input: DataReader;
  private readonly decompress: DecompressPage;
  private cellsLeft: number;
  private readonly borrowed: { chunk?: Buffer; page?: Buffer } = {};

  constructor(
    private readonly file: ParquetFile,
    private readonly leaf: Leaf,
    meta: ColumnMetaData,
    decompressors: Decompressors,
  ) {
    const decompress = decompressors[meta.codec];
    if (!decompress) throw file.unreadable(`it is compressed with ${meta.codec}`);
    this.decompress = decompress;
    const { buffer, byteOffset, length } = (this.bytes = file.chunk(
      meta,
      this.room('chunk'),
    ).bytes);
    this.input = { view: new DataView(buffer, byteOffset, length), offset: 0 };
    this.cellsLeft = Number(meta.num_values);
  }

  /** A page is good until the next. */
  next(): DataPage | undefined {
    const { input } = this;
    while (this.cellsLeft > 0) {
      const header = parquetHeader(input);
      const { uncompressed_page_size: size, compressed_page_size: stored } = header;
      const body = this.bytes.subarray(input.offset, (input.offset += stored));
      if (body.length !== stored) throw new Error('a page ends outside its column');
      const {
        dictionary_page_header,
        data_page_header: first,
        data_page_header_v2: second,
      } = header;
      if (dictionary_page_header) {
        const { num_values } = dictionary_page_header;
        this.dictionary = new DictionaryPage(
          this.unpack(body, size, NEW_MEMORY),
          num_values,
          this.leaf.width,
        );
      } else if (first) {
        let rest = this.unpack(body, size);
        const take = (greatest: number, encoding: Encoding): Buffer => {
          if (greatest > 0 && encoding !== 'RLE') throw this.unknown(encoding);
          const end = greatest > 0 ? 4 + rest.readUInt32LE() : 0;
          const levels = rest.subarray(4, end);
          rest = rest.subarray(end);
          return levels;
        };
        const repetitions = take(this.leaf.repetition, first.repetition_level_encoding);
        const definitions = take(this.leaf.definition, first.definition_level_encoding);
        return this.pageOf(first, repetitions, definitions, rest);
      } else if (second) {
        const middle = second.repetition_levels_byte_length;
        const end = middle + second.definition_levels_byte_length;
        const rest = body.subarray(end);
        const values = second.is_compressed ? this.unpack(rest, size - end) : rest;
        return this.pageOf(second, body.subarray(0, middle), body.subarray(middle, end), values);
      }
    }
    return undefined;
  }

  close(): void {
    for (const buffer of Object.values(this.borrowed)) keepBuffer(buffer);
  }

  private room(use: 'chunk' | 'page'): Room {
    return (length) => {
      const last = this.borrowed[use];
      if (last && last.length >= length) return last.subarray(0, length);
      const next = (this.borrowed[use] = takeBuffer(length));
      if (last) keepBuffer(last);
      return next.subarray(0, length);
    };
  }

  private pageOf(
    { num_values: cells, encoding }: { num_values: number; encoding: Encoding },
    repetitions: Buffer,
    definitions: Buffer,
    bytes: Buffer,
  ): DataPage {
    const { leaf } = this;
    if (!(cells >= 0 && cells <= this.cellsLeft)) throw new Error('a page has too many cells');
    this.cellsLeft -= cells;
    const values = pageValues(bytes, encoding, cells, leaf, this.dictionary);
    if (!values) throw this.unknown(encoding);
    return {
      cells,
      repetitions: new RunReader(repetitions, bitWidth(leaf.repetition)),
      definitions: new RunReader(definitions, bitWidth(leaf.definition)),
      values,
      only: encoding.endsWith('_DICTIONARY') ? this.dictionary?.only : undefined,
    };
  }

  private unpack(body: Buffer, size: number, room = this.room('page')): Buffer {
    const page = size === 0 ? body.subarray(0, 0) : this.decompress(body, size, room);
    if (page.length !== size) throw new Error('a page is not as long as its header says');
    return page;
  }

  private unknown(encoding: Encoding): Error {
    return this.file.unreadable(
      `${this.leaf.element.name} has a rare form of ${encoding} encoding`,
    );
  }
}
