import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import t from 'tap';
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
  // In a process of its own, since tap's async hooks make promises three times as slow.
  const command = ['--import', 'tsx', fileURLToPath(new URL('main.ts', import.meta.url))];
  const { status, stdout, stderr } = spawnSync(process.execPath, command, { encoding: 'utf8' });
  t.equal(status, 0, 'no seed fails', { stdout, stderr });
  t.match(stdout, 'Seeds 1 to 2000 passed.');

  const common = [...stdout.matchAll(/^ *\d{2,} (.+)$/gm)].map(([, situation]) => situation);
  t.same(
    SITUATIONS.filter((situation) => !common.includes(situation)),
    [],
    'every rare situation occurs at least ten times',
  );
});

t.test('a seed decides its whole run', async (t) => {
  const traceOf = async (seed: number) => {
    const lines: string[] = [];
    const { tally } = await simulate(seed, { print: (line) => lines.push(line) });
    return { lines, tally };
  };
  for (let seed = 1; seed <= 10; seed++) {
    const first = await traceOf(seed);
    t.strictSame(await traceOf(seed), first, `seed ${seed} repeats`);
    t.strictSame((await simulate(seed)).tally, first.tally, 'and tracing does not change it');
  }
  t.notSame(await traceOf(1), await traceOf(2));
});
