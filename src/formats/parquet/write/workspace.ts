import { sum } from '../../../base/collections.js';
import { PlainValues } from '../../columns/plain.js';
import type { PageCodec } from './codecs.js';
import { Dictionary } from './dictionary.js';
import { Leveller } from './levels.js';
import { PageBuilder } from './pages.js';

/** The memory that the columns of a row group share. */
export class Workspace {
  readonly builder: PageBuilder;
  readonly leveller = new Leveller();
  readonly converted = new PlainValues();
  private readonly spareDictionaries: Dictionary[] = [];
  private indexCells = new Int32Array(0);

  constructor(codec: PageCodec) {
    this.builder = new PageBuilder(codec);
  }

  /** Between row groups. */
  get capacity(): number {
    const { builder, leveller, converted, indexCells } = this;
    const own = builder.capacity() + leveller.capacity + converted.buffer.length;
    return own + indexCells.byteLength + sum(this.spareDictionaries, (one) => one.capacity());
  }

  dictionary(): Dictionary {
    return this.spareDictionaries.pop() ?? new Dictionary();
  }

  recycle(dictionary: Dictionary): void {
    dictionary.clear();
    this.spareDictionaries.push(dictionary);
  }

  /** Valid until the next call. */
  indexes(count: number): Int32Array {
    if (count > this.indexCells.length) this.indexCells = new Int32Array(2 * count);
    return this.indexCells;
  }
}
