import { sum } from '../../base/collections.js';
import { counted, offsetSpan } from '../../base/terminal.js';
import { bitsFor, hasBit, setBit } from '../../formats/iceberg/row-bits.js';
import { joined, type CountedRange, type SpanChange } from './table-ledger.js';

const REPEATS_NAMED = 5;

interface Difference {
  kind: 'lost-rows' | 'extra-rows';
  /** Ends the sentence "the table has …". */
  has: string;
  /** For each span, beyond what is accepted already. */
  changes: SpanChange[];
}

/** Counts the rows that a table has of one partition, against the spans of its log. */
export class RowTally {
  /** For each span, without the repeats. */
  private readonly found: Float64Array;
  /** A bit for each offset from `markedFrom` on, so that a repeat cannot make up for a loss. */
  private readonly marks: Uint8Array;
  private readonly markedFrom: number;
  private readonly repeated = new Set<number>();
  /** For each span. */
  private readonly repeats: Float64Array;

  /** @param spans They rise, and there is one at least. */
  constructor(
    private readonly spans: CountedRange[],
    maxMarks: number,
  ) {
    const { until } = spans.at(-1)!;
    this.found = new Float64Array(spans.length);
    this.repeats = new Float64Array(spans.length);
    this.markedFrom = Math.max(spans[0]!.from, until - maxMarks);
    this.marks = bitsFor(until - this.markedFrom);
  }

  get rows(): number {
    return sum(this.found, (count) => count) + sum(this.repeats, (count) => count);
  }

  /** For an offset that is not below the first span. */
  add(offset: number): void {
    const place = this.placeOf(offset);
    const { until, isUnique, extra = 0 } = this.spans[place]!;
    if (offset >= until) return;
    if (!isUnique || this.mark(offset)) return void this.found[place]!++;
    if (++this.repeats[place]! > extra && this.repeated.size < REPEATS_NAMED)
      this.repeated.add(offset);
  }

  /** Neighbouring spans with the same fault make one. */
  differences(): Difference[] {
    const runs: (Omit<Difference, 'has'> & { span: CountedRange; rows: number })[] = [];
    const repeats: SpanChange[] = [];
    for (const [place, span] of this.spans.entries()) {
      const { from, until, least, most, lost: mayLack = 0, extra: mayAdd = 0 } = span;
      const [rows, repeated] = [this.found[place]!, this.repeats[place]!];
      if (repeated > mayAdd) repeats.push({ from, until, lost: 0, extra: repeated - mayAdd });
      const lost = Math.max(0, least - mayLack - rows);
      const extra = Math.max(0, rows - most - Math.max(0, mayAdd - repeated));
      if (lost + extra === 0) continue;
      const kind = lost > 0 ? 'lost-rows' : 'extra-rows';
      const last = runs.at(-1);
      if (last?.kind !== kind || last.span.until !== from)
        runs.push({ kind, span, rows, changes: [] });
      else Object.assign(last, { span: joined(last.span, span), rows: last.rows + rows });
      runs.at(-1)!.changes.push({ from, until, lost, extra });
    }
    const differences = runs.map(({ kind, span, rows, changes }) => {
      const { from, until, least, most } = span;
      const given = least === most ? most : `${least} to ${most}`;
      const [accepted, how] = kind === 'lost-rows' ? [span.lost, 'fewer'] : [span.extra, 'more'];
      const allowance = accepted ? `, with ${accepted} ${how} accepted` : '';
      const has = `${counted(rows, 'row')} of ${offsetSpan(from, until)}, and the log says ${given}${allowance}`;
      return { kind, has, changes };
    });
    const count = sum(repeats, ({ extra }) => extra);
    if (count === 0) return differences;
    const offsets = [...this.repeated].sort((a, b) => a - b).join(', ');
    const which = `${count > REPEATS_NAMED ? 'such as' : 'at'} offset ${offsets}`;
    const has = `${counted(count, 'repeated row')}, ${which}`;
    return [...differences, { kind: 'extra-rows', has, changes: repeats }];
  }

  /** False if it had been marked. */
  private mark(offset: number): boolean {
    const at = offset - this.markedFrom;
    if (at < 0) return true;
    const isNew = !hasBit(this.marks, at);
    setBit(this.marks, at);
    return isNew;
  }

  /** The last span that starts at or before the offset. */
  private placeOf(offset: number): number {
    let low = 0;
    for (let high = this.spans.length - 1; low < high;) {
      const middle = (low + high + 1) >>> 1;
      if (this.spans[middle]!.from <= offset) low = middle;
      else high = middle - 1;
    }
    return low;
  }
}
