import type { PlainValues } from '../../columns/plain.js';
import type { Vector } from '../../columns/table.js';
import type { Leaf, LeafLevels } from './leaf.js';
import type { DataPage, PageReader } from './pages.js';
import { WINDOW } from './values.js';

/** A vector on the way from a table's root to a leaf. */
export interface Ancestor extends LeafLevels {
  vector: Vector;
}

/**
 * Turns the cells of a column chunk into the slots of the vectors on its way. Where columns share
 * a vector, the first adds its values and the others only count them.
 */
export class ColumnReader {
  /** How many values of each step this column has passed. */
  private readonly counts: number[];
  private readonly definitions: Int32Array;
  private readonly repetitions: Int32Array;
  private page: DataPage | undefined;
  /** The cells whose levels are in hand. */
  private at = 0;
  private end = 0;
  /** The slot of the next row. */
  private row = 0;

  constructor(
    private readonly pages: PageReader,
    private readonly leaf: Leaf,
    private readonly steps: Ancestor[],
    cells: number,
  ) {
    this.counts = steps.map(() => 0);
    this.definitions = new Int32Array(Math.min(cells, WINDOW));
    this.repetitions = new Int32Array(leaf.repetition > 0 ? this.definitions.length : 0);
    this.page = pages.next();
  }

  /** The most that a value may take beyond its share of the chunk. */
  get longestValue(): number {
    return this.pages.dictionary?.longest ?? 0;
  }

  /** To be called for all columns before any takes the next rows. */
  begin(row: number): void {
    this.row = row;
    for (const [index, { vector }] of this.steps.entries()) this.counts[index] = vector.count;
  }

  /** Once all columns have taken the same rows. */
  get agrees(): boolean {
    return this.steps.every(({ vector }, index) => vector.count === this.counts[index]);
  }

  /** Adds rows to the vectors and their values to `out`, or passes over them. */
  take(rows: number, isKept: boolean, out: PlainValues | undefined): void {
    const isRepeated = this.leaf.repetition > 0;
    // A row with a list may go on in the next page.
    while ((rows > 0 || isRepeated) && (this.at < this.end || this.refill())) {
      const { at, end, repetitions, definitions } = this;
      let to = isRepeated ? at : Math.min(end, at + rows);
      if (!isRepeated) rows -= to - at;
      else
        for (; to < end && (repetitions[to] !== 0 || rows > 0); to++) if (!repetitions[to]) rows--;

      let values = 0;
      const { definition } = this.leaf;
      for (let cell = at; cell < to; cell++) values += Number(definitions[cell] === definition);
      const isFlat = !isRepeated && this.steps.length === 1;
      const isAdded = !isKept || (isFlat && values === to - at && this.addAlike(values, out));
      if (!isAdded && isFlat) this.addFlat(at, to);
      else if (!isAdded) this.addNested(at, to);
      if (values > 0) this.page!.values(values, isAdded ? undefined : out);
      this.at = to;
      if (to < end) break;
    }
    if (rows > 0) throw new Error('a column has fewer rows than its group');
  }

  private addAlike(rows: number, out: PlainValues | undefined): boolean {
    const { vector } = this.steps[0]!;
    const { only } = this.page!;
    if (!only || out !== vector.values || vector.count !== this.row) return false;
    vector.fillWith(only, rows);
    this.counts[0] = this.row += rows;
    return true;
  }

  private addFlat(from: number, to: number): void {
    const { definitions } = this;
    const { vector, definition } = this.steps[0]!;
    vector.reserve(to - from);
    const { slots } = vector;
    const first = this.row - from;
    let { count } = vector;
    for (let cell = from; cell < to; cell++) {
      slots[count] = first + cell;
      count += Number(definitions[cell]! >= definition);
    }
    this.counts[0] = vector.count = count;
    this.row += to - from;
  }

  private addNested(from: number, to: number): void {
    const { definitions, repetitions, steps, counts } = this;
    const isRepeated = repetitions.length > 0;
    for (let cell = from; cell < to; cell++) {
      const definition = definitions[cell]!;
      const repetition = isRepeated ? repetitions[cell]! : 0;
      if (repetition === 0) this.row++;
      for (let index = 0, slot = this.row - 1; index < steps.length; index++) {
        const step = steps[index]!;
        if (definition < step.definition) break;
        const { vector } = step;
        if (repetition <= step.repetition && counts[index]!++ === vector.count) vector.add(slot);
        slot = counts[index]! - 1;
      }
    }
  }

  private refill(): boolean {
    while (this.page?.cells === 0) this.page = this.pages.next();
    const { page, definitions, repetitions, leaf } = this;
    if (!page) return false;
    const count = Math.min(page.cells, definitions.length);
    page.cells -= count;
    page.definitions.read(definitions, count);
    if (repetitions.length > 0) page.repetitions.read(repetitions, count);
    for (let cell = 0; cell < count; cell++) {
      if (definitions[cell]! > leaf.definition) throw new Error('a level is out of range');
    }
    this.at = 0;
    this.end = count;
    return true;
  }
}
