import type { ColumnMetaData, Encoding } from 'hyparquet';
import { sum } from '../../../base/collections.js';
import { MiB } from '../../../base/units.js';
import { NO_VALUES, type PlainValues } from '../../columns/plain.js';
import type { Vector } from '../../columns/table.js';
import { Bounds } from './bounds.js';
import type { Dictionary } from './dictionary.js';
import type { Cells, SchemaPlace } from './levels.js';
import { bitWidth, DICTIONARY_ENCODING, type Page } from './pages.js';
import { BOOLEAN, type PhysicalType } from './physical.js';
import type { Workspace } from './workspace.js';

/** As in other writers. Later values of the row group are stored as they are. */
const MAX_DICTIONARY_BYTES = MiB;
/** Fewer values than this do not show whether they repeat. */
const TELLING_VALUES = 1024;
/** A dictionary is given up if more than this share of so many values are distinct. */
const HOPELESS_SHARE = 0.98;
/** And if more than this share of a page are, unless it pays already. */
const PROMISING_SHARE = 0.8;
/** A page that gains less than a sixth on the codec's quick way spares this many the try. */
const PAGES_UNTRIED = 15;

/** What a column has in the row group that is being written. */
class Chunk {
  dictionary: Dictionary | undefined;
  /** Whether the next page may use the dictionary. */
  isIndexing: boolean;
  readonly bounds = new Bounds();
  readonly encodings = new Set<Encoding>(['RLE']);
  readonly pages: Page[] = [];
  cells = 0;
  values = 0;
  nans = 0;

  constructor(type: PhysicalType) {
    this.isIndexing = type !== BOOLEAN;
  }
}

/** One leaf of the schema. It gathers pages into a chunk for each row group. */
export class ColumnWriter {
  private chunk: Chunk;
  private untried = 0;
  /** A stretch with no values, which makes one page however long it is. */
  private nulls: Cells | undefined;

  /** @param isOrdered Whether the least and the greatest value mean anything. */
  constructor(
    readonly place: SchemaPlace,
    readonly type: PhysicalType,
    private readonly isOrdered: boolean,
    private readonly workspace: Workspace,
  ) {
    this.chunk = new Chunk(type);
  }

  addPage(cells: Cells, vector: Vector): void {
    const { values, count } = vector;
    // Only a dictionary can do with one value for all.
    if (count === 1 || !this.chunk.isIndexing || this.type.nans) vector.spellOut();
    const { nulls } = this;
    const { definitions, repetitions } = cells;
    // Levels that vary lie in buffers which the next column writes over.
    const isBlank = count === 0 && typeof definitions === 'number' && repetitions === 0;
    if (isBlank && nulls?.definitions === definitions) {
      nulls.count += cells.count;
      return;
    }
    this.writeNulls();
    if (isBlank) this.nulls = { ...cells };
    else this.writePage(cells, values, count);
  }

  private writeNulls(): void {
    if (this.nulls) this.writePage(this.nulls, NO_VALUES, 0);
    this.nulls = undefined;
  }

  private writePage(cells: Cells, held: PlainValues, count: number): void {
    const { chunk, place, type } = this;
    const { builder, converted } = this.workspace;
    converted.reset();
    type.convert?.(held, converted);
    const values = type.convert ? converted : held;
    builder.levels(cells.repetitions, cells.count, place.repetition);
    builder.levels(cells.definitions, cells.count, place.definition);
    const encoding = this.addIndexes(values, count, cells.count)
      ? DICTIONARY_ENCODING
      : this.addValues(values);
    const quickSize =
      this.untried === 0 && count >= TELLING_VALUES ? builder.quickSize() : Infinity;
    const page = builder.finishData(cells.count, encoding, this.untried > 0);
    const isDense = page.size > (quickSize * 5) / 6;
    this.untried = this.untried > 0 ? this.untried - 1 : isDense ? PAGES_UNTRIED : 0;
    chunk.pages.push(page);
    chunk.encodings.add(encoding);
    chunk.cells += cells.count;
    chunk.values += count;
    if (type.nans) chunk.nans += type.nans(values);
  }

  /** Appends the chunk's pages to `all`. Its offsets count from its own start. */
  finishChunk(all: Page[]): ColumnMetaData {
    this.writeNulls();
    const { chunk, type, workspace } = this;
    const { dictionary, bounds, pages } = chunk;
    if (dictionary) {
      this.bound(dictionary.values);
      workspace.builder.bytes(dictionary.values);
      pages.unshift(workspace.builder.finishDictionary(dictionary.count));
      workspace.recycle(dictionary);
    }
    this.chunk = new Chunk(type);
    this.untried = 0;
    for (const page of pages) all.push(page);
    return {
      type: type.name,
      path_in_schema: this.place.path,
      codec: workspace.builder.codec.name,
      encodings: [...chunk.encodings],
      num_values: BigInt(chunk.cells),
      total_uncompressed_size: BigInt(sum(pages, (page) => page.uncompressedSize)),
      total_compressed_size: BigInt(sum(pages, (page) => page.size)),
      data_page_offset: BigInt(dictionary ? pages[0]!.size : 0),
      statistics: {
        null_count: BigInt(chunk.cells - chunk.values),
        ...(type.nans && { nan_count: BigInt(chunk.nans) }),
        ...bounds.statistics(),
      },
    };
  }

  /** Gives the page its values by way of the dictionary, if that is worth it. */
  private addIndexes(values: PlainValues, count: number, cells: number): boolean {
    const { chunk, workspace } = this;
    const { width } = this.type;
    if (count === 0 || cells === 1 || !chunk.isIndexing) return false;
    const dictionary = chunk.dictionary ?? workspace.dictionary();
    const indexes = workspace.indexes(count);
    let isHopeless = false;
    if (!dictionary.encodeIfAlike(values, width, indexes, count)) {
      const sample = Math.min(count, TELLING_VALUES);
      const next = dictionary.encode(values, width, 0, indexes, 0, sample);
      isHopeless = !chunk.dictionary && dictionary.count > HOPELESS_SHARE * TELLING_VALUES;
      if (!isHopeless) dictionary.encode(values, width, next, indexes, sample, count);
    }

    const total = chunk.values + count;
    // A sparse column gets the benefit of the doubt, unless its rows are few as well.
    const isInDoubt = total < TELLING_VALUES && cells >= TELLING_VALUES;
    const size = dictionary.values.length;
    const saved = (total / dictionary.count - 1) * size - (total * bitWidth(dictionary.count)) / 8;
    const isPromising = total >= TELLING_VALUES && dictionary.count < PROMISING_SHARE * total;
    const isWorthIt = !isHopeless && (saved > 0 || isPromising || isInDoubt);
    if (!chunk.dictionary && !isWorthIt) {
      workspace.recycle(dictionary);
      return false;
    }
    chunk.dictionary = dictionary;
    chunk.isIndexing = isWorthIt && size < MAX_DICTIONARY_BYTES;
    workspace.builder.indexes(indexes, count, dictionary.count);
    return true;
  }

  private addValues(values: PlainValues): 'PLAIN' {
    const { builder } = this.workspace;
    // Some readers cannot go back to a dictionary after plain values.
    if (values.length > 0) this.chunk.isIndexing = false;
    this.bound(values);
    if (this.type === BOOLEAN) builder.bits(values);
    else builder.bytes(values);
    return 'PLAIN';
  }

  private bound(values: PlainValues): void {
    const { extremes } = this.type;
    if (this.isOrdered && extremes && values.length > 0) this.chunk.bounds.add(...extremes(values));
  }
}
