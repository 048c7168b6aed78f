import { KiB } from '../../base/units.js';
import type { JsonDocument } from '../../base/json/document.js';
import type { JsonNode } from '../../base/json/view.js';
import { ColumnNames, MAX_COLUMNS } from '../columns/limits.js';
import { RowShape, Seen, type Shape } from '../schema/shape.js';
import type { CsvTable } from './table.js';

const MAX_HEADER_BYTES = 256 * KiB;
/** Columns stay for good, and one odd record must not pad every row after it. */
const MAX_ADDED_BY_A_ROW = 1000;
/** DuckDB renames a column whose name is blank, or has a space at either end. */
const RENAMED = /^[\t-\r ]*$|^\p{Zs}|\p{Zs}$|^_extra$/iu;

/** The columns that a chunk asks the sink's schema for. Each is text, so that cells stay exact. */
export class NewColumns {
  private readonly wanted = new RowShape();
  private readonly names = new ColumnNames();
  private count = 0;
  private bytes = 0;
  private hasEmptyRow = false;

  constructor(private readonly table: CsvTable) {
    const { fields, extra } = table.columns;
    for (const { name } of fields) if (name !== extra) this.take(name);
  }

  /** Notes the table's row in hand. Returns whether it asks for a column of its own. */
  add(json: JsonDocument, root: JsonNode): boolean {
    const { table, wanted } = this;
    if (table.extraAt >= 0 && (table.columns.isFull || table.width >= MAX_COLUMNS)) return false;
    const strays = table.strays.map((index) => json.text(json.nameAt(root, index)));
    const fresh = strays.filter((name) => !wanted.root.members?.has(name));
    const isOutlier = fresh.length > MAX_ADDED_BY_A_ROW && this.count > 0;
    let asks = fresh.length < strays.length;
    for (const name of fresh) {
      if (isOutlier || !this.hasRoomFor(name)) {
        wanted.root.seen |= Seen.Stray;
      } else {
        this.take(name);
        wanted.member(wanted.root, name)!.source = { kind: 'string' };
        asks = true;
      }
    }
    for (const name of strays) {
      const member = wanted.root.members?.get(name);
      if (member) member.count++;
    }
    wanted.root.count++;
    const count = json.count(root);
    this.hasEmptyRow ||= count === 0 || (count === 1 && json.isAbsent(json.valueAt(root, 0)));
    return asks;
  }

  /** Undefined if the schema has all that the rows need. */
  shape(nullText: string): Shape | undefined {
    const { root } = this.wanted;
    // With `_extra` beside it, a lone null is no empty line.
    if (this.hasEmptyRow && this.count < (nullText ? 1 : 2)) root.seen |= Seen.Stray;
    return root.members || this.table.extraAt < 0 ? root : undefined;
  }

  private hasRoomFor(name: string): boolean {
    if (this.count >= MAX_COLUMNS || !this.names.allows(name) || RENAMED.test(name)) return false;
    return this.bytes + Buffer.byteLength(name) <= MAX_HEADER_BYTES;
  }

  private take(name: string): void {
    this.names.claim(name);
    this.count++;
    this.bytes += Buffer.byteLength(name);
  }
}
