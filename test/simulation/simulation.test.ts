import t from 'tap';
import { requirePass } from './require-pass.js';
import { simulate } from './simulate.js';

const STEPS = ['list', 'read', 'create', 'begin', 'part', 'complete', 'head', 'abort', 'delete'];

/** A run that never met these would pass without showing much. */
const SITUATIONS = [
  ...[...STEPS, 'list uploads', 'offset commit'].map((step) => `crash at ${step}`),
  "crash while publishing another's files",
  'freeze',
  'claim by a former member',
  'offset refused',
  'log.fenced while claiming',
  'log.fenced while writing',
  'store.upload-gone while writing',
  'stale claim entry at a pruned key',
  'stale data entry at a pruned key',
  'stale idle entry at a pruned key',
  'pruned entry repeated',
  'stale listing',
  'wait for a listing',
  'lost request',
  'lost reply',
  'late request',
  'repeated request',
  'request in an outage',
  'publish settled by HEAD',
  'publish of a moved file',
  'upload aborted',
  'graceful finish',
  'dead-letter file',
  'file of several parts',
  'file from shared memory',
  'Parquet file',
  'dead letters for a type',
  'own schema found',
  "rival's schema found",
  'schema.changed while writing',
  ...['checkpoint', 'size', 'memory', 'close'].map((reason) => `file ended by ${reason}`),
];

t.test('2,000 seeds keep every record exactly once', async (t) => {
  requirePass(t, 2000, SITUATIONS);
});

t.test('a seed decides its whole run', async (t) => {
  const traceOf = async (seed: number, tables = false) => {
    const lines: string[] = [];
    const { tally } = await simulate(seed, { tables, print: (line) => lines.push(line) });
    return { lines, tally };
  };
  for (let seed = 1; seed <= 10; seed++) {
    const first = await traceOf(seed);
    t.strictSame(await traceOf(seed), first, `seed ${seed} repeats`);
    t.strictSame((await simulate(seed)).tally, first.tally, 'and tracing does not change it');
  }
  for (let seed = 1; seed <= 4; seed++) {
    t.strictSame(
      await traceOf(seed, true),
      await traceOf(seed, true),
      `table seed ${seed} repeats`,
    );
  }
  t.notSame(await traceOf(1), await traceOf(2));
});
