import t from 'tap';
import { RowTally } from '../../src/cli/verify/row-tally.js';
import { type SpanChange, TableLedger, withChanges } from '../../src/cli/verify/table-ledger.js';
import type { Entry } from '../../src/sink/commit/entry.js';

const range = (from: number, until: number) =>
  Array.from({ length: until - from }, (_, n) => from + n);

/** Ten records, of which each gave `copies` rows. */
function entryOf(seq: number, copies = 1) {
  const [from, to, written] = [10 * seq, 10 * seq + 10, 10 * copies];
  const table = { name: 'orders', uuid: 'u' };
  const files = [{ key: `${seq}`, firstOffset: from, lastOffset: to - 1, records: written, table }];
  const counts = { read: 10, written, dropped: 0, tombstones: 0, deadLetters: 0 };
  return { kind: 'data', seq, from, to, counts, files } as Entry;
}

function tallied(
  entries: Entry[],
  offsets: number[],
  { spans = 100, marks = 1000, accepted = [] as SpanChange[] } = {},
) {
  const ledger = new TableLedger(spans);
  for (const entry of entries.toReversed()) {
    ledger.add({
      entry,
      newer: entries[entries.indexOf(entry) + 1],
      standing: 'in-force',
    } as never);
  }
  const expected = ledger.expected(ledger.accounts.get('u')!, true, false);
  const tally = new RowTally(withChanges(expected, accepted), marks);
  for (const offset of offsets) if (offset >= expected[0]!.from) tally.add(offset);
  return tally.differences();
}

const differences = (...given: Parameters<typeof tallied>) =>
  tallied(...given).map(({ has }) => has);

const entries = range(0, 20).map((seq) => entryOf(seq));
const without = (lost: number) => range(0, 200).filter((offset) => offset !== lost);

t.test('rows of entries that were pruned are not judged', async (t) => {
  t.strictSame(differences(entries.slice(5), [...without(49), 3]), []);
  t.strictSame(differences(entries.slice(5), without(50)), [
    '9 rows of offsets 50 to 59, and the log says 10',
  ]);
});

t.test('a log with more entries than spans still shows a loss and a repeat', async (t) => {
  t.strictSame(differences(entries, range(0, 200), { spans: 4 }), []);
  t.match(differences(entries, [...without(50), 51], { spans: 4 }), [
    /^\d+9 rows of offsets .*, and the log says \d+0$/,
    '1 repeated row, at offset 51',
  ]);
});

t.test('accepted changes hold however the log is summed up later, and hide no other', async (t) => {
  const rows = [...without(50).filter((offset) => offset !== 131), 170];
  for (const then of [100, 4, 7]) {
    const accepted = tallied(entries, rows, { spans: then }).flatMap(({ changes }) => changes);
    for (const spans of [100, 4, 7]) {
      const now = { spans, accepted };
      t.strictSame(differences(entries, rows, now), []);
      t.strictSame(differences(entries.slice(3), rows, now), [], 'after pruning');
      t.match(differences(entries, rows.toSpliced(51, 1), now), [/fewer accepted$/]);
      t.match(differences(entries, [...rows, 171], now), [/^1 repeated row/]);
    }
  }
});

t.test('offsets that are too old to mark are still counted', async (t) => {
  t.strictSame(differences(entries, [...range(0, 200), 7, 199], { marks: 16 }), [
    '11 rows of offsets 0 to 9, and the log says 10',
    '1 repeated row, at offset 199',
  ]);
});

t.test('the rows of a record that was split are no repeats', async (t) => {
  const [split, rows] = [[entryOf(0, 2)], [...range(0, 10), ...range(0, 10)]];
  t.strictSame(differences(split, rows), []);
  t.strictSame(differences(split, [...rows, 4]), [
    '21 rows of offsets 0 to 9, and the log says 20',
  ]);
});
