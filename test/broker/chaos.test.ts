import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import t from 'tap';
import { runChaos } from '../chaos/chaos.js';
import { SECOND } from '../../src/base/units.js';

t.test('every record is stored once through daemon, broker and store faults', async (t) => {
  const directory = await mkdtemp(join(tmpdir(), 'penstock-chaos-'));
  t.comment(`on failure, the logs stay in ${directory}`);
  const plan = { durationMs: 45 * SECOND, records: 900_000, seed: 1, restarts: 0, directory };
  const { audit, faultCounts } = await runChaos({ ...plan, sink: 'oss' });

  t.strictSame(audit.faults, [], `the audit finds nothing; logs: ${directory}`);
  t.ok(audit.records >= plan.records, 'it read the whole load');
  for (const kind of [
    'kill -9',
    'SIGSTOP past the session timeout',
    'broker kill -9',
    'store 503s',
  ]) {
    t.ok(faultCounts.get(kind), kind);
  }
  if (t.passing()) await rm(directory, { recursive: true });
});
