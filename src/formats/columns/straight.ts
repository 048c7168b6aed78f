// What the decoders share that take a schema's values straight into columns.
import { isUtf8 } from 'node:buffer';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { JsonDocument } from '../../base/json/document.js';
import { isRecordError, KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import { cellsAllowed } from './limits.js';
import type { Table, ValueReader, Vector } from './table.js';

const JSON_BYTES_PER_CELL = 16;

/** The schema lacks a column or a promotion, so records go the way of JSON until it has them. */
export class NotCovered extends Error {}

const json = new JsonDocument();
const text = new ByteWriter();

/** Reads the values of one schema into tables, by a plan for each. */
export abstract class StraightReader<Plan> {
  protected tree!: ValueReader;
  /** What the row's lists and maps may still fill. */
  protected cellsLeft = 0;
  private readonly plans = new WeakMap<Table, Plan | undefined>();
  private table: Table | undefined;
  private plan: Plan | undefined;

  /** As `Decoder.fill`. */
  fill(bytes: Buffer, start: number, end: number, table: Table, tree: ValueReader): boolean {
    if (table !== this.table) this.turnTo(table, tree);
    if (!this.plan) return false;
    this.cellsLeft = cellsAllowed(0) + end - start;
    try {
      const isRead = this.readRow(this.plan, bytes, start, end, table.rows);
      table.projection?.close();
      return isRead;
    } catch (error) {
      if (isRecordError(error)) return false;
      throw error;
    }
  }

  /** Throws `NotCovered`. */
  protected abstract planFor(root: Vector): Plan;

  protected abstract readRow(
    plan: Plan,
    bytes: Buffer,
    start: number,
    end: number,
    slot: number,
  ): boolean;

  /** Returns where to write an unusual value's JSON, for `putJson`. */
  protected openJson(): ByteWriter {
    text.reset(KEPT_BUFFER_BYTES);
    return text;
  }

  protected putJson(vector: Vector, slot: number): boolean {
    // What is small at its source and large as JSON is judged with its whole record.
    if ((this.cellsLeft -= text.length / JSON_BYTES_PER_CELL) < 0) return false;
    const node = json.parse(text.buffer, 0, text.length);
    if (!json.isAscii() && !isUtf8(text.view())) return false;
    return this.tree.readValue(vector, json, node, slot);
  }

  private turnTo(table: Table, tree: ValueReader): void {
    const { plans } = this;
    this.tree = tree;
    if (!plans.has(table)) {
      plans.set(table, undefined);
      try {
        plans.set(table, this.planFor(table.root));
      } catch (error) {
        if (!(error instanceof NotCovered)) throw error;
      }
    }
    this.table = table;
    this.plan = plans.get(table);
  }
}
