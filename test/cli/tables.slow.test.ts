// The operator's commands on a pipeline that writes tables.
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { metric, sideBySide } from '../daemon/site.js';
import { addressOf, pipelineWhen } from '../daemon/telemetry/ask.js';
import { penstock, temporaryDirectory } from '../support/daemon.js';
import { refusal } from '../support/iceberg/stand-in.js';
import { startMockKafka } from '../support/mock-kafka.js';
import { reload } from '../support/reload.js';
import { jsonLines } from './job.js';
import { range, TableJob } from './table-job.js';

const kafka = await startMockKafka(t);
const FIRST = '--partition 0';

async function verify(job: TableJob) {
  const { stdout, stderr, exit } = await job.run(`verify --json ${FIRST}`);
  const findings = jsonLines(stdout);
  const summary = findings.pop();
  if (!summary) throw new Error(stderr);
  const faults = findings.filter(({ fault }) => fault);
  const losses = findings.filter(({ kind }) => kind === 'accepted-loss').map((one) => one.message);
  return {
    exit,
    rows: summary.rows,
    losses,
    faults: faults.map((one) => `${one.kind}: ${one.message}`),
  };
}

const idsIn = (rows: string) => jsonLines(rows).map(({ id }) => id);
const clean = (rows: number) => ({ exit: 0, rows, losses: [], faults: [] });

await sideBySide(t, {
  async "verify follows rows through Penstock's merges and another engine's"(t) {
    const job = await TableJob.start(t, kafka, 'merged', { upkeep: true });
    const daemon = job.start();
    for (let round = 0; round < 4; round++) await job.store(daemon, 10);
    await pipelineWhen(daemon, 'merged', ({ tables }) => tables?.[0]?.files === 1);
    await daemon.end('SIGKILL');
    // As if the daemon had died before it went quiet.
    const entries = job.entries();
    while (entries.at(-1)!.kind === 'idle') rmSync(job.entryPath(entries.pop()!.seq));
    t.strictSame(await verify(job), clean(40));

    await job.compact('FROM rows ORDER BY kind, id DESC');
    t.strictSame(await verify(job), clean(40));
    t.match(await job.run('repair --yes'), { exit: 0, stdout: /^Nothing/ }, 'folded files may go');
    const path = await job.compact('FROM rows WHERE id != 12 UNION ALL FROM rows WHERE id = 17');
    t.strictSame(await verify(job), {
      exit: 1,
      rows: 40,
      losses: [],
      faults: [
        'lost-rows: the table shop.orders has 9 rows of offsets 10 to 19, and the log says 10',
        'extra-rows: the table shop.orders has 1 repeated row, at offset 17',
      ],
    });
    t.match(jsonLines((await job.run('files --live --json')).stdout), [{ url: path, records: 40 }]);
    rmSync(fileURLToPath(path));
    t.match(await verify(job), { exit: 1, faults: [`missing-file: ${path} is missing (40 rows)`] });
  },

  async 'a rollback and a drop stop the pipeline, and seek mends both'(t) {
    const job = await TableJob.start(t, kafka, 'undone');
    const daemon = job.start();
    await job.store(daemon, 10);
    const rollBack = job.mark();
    await job.store(daemon, 10);
    rollBack();
    await job.send(10);
    await daemon.logged('partition stopped', { code: 'table.rolled-back' });
    t.match(await verify(job), { exit: 1, faults: [/^rolled-back: .*seek --to table/] });
    t.match(await job.run(`seek --to table --yes ${FIRST}`), {
      exit: 0,
      stdout: /at offset 10: no record will be skipped or stored twice/,
    });
    await daemon.logged('committed', { to: 30 });
    t.strictSame(await job.ids(), range(0, 30));

    job.catalog.tables.clear();
    await job.send(10);
    await daemon.logged('partition stopped', { code: 'table.replaced' });
    t.match(await verify(job), { exit: 1, faults: [/^dropped-table/] });
    t.match(await job.run(`seek --to table --yes ${FIRST}`), { exit: 0, stdout: /at offset 0:/ });
    await daemon.logged('committed', { to: 40 });
    t.strictSame(await job.ids(), range(0, 40));

    const again = job.mark();
    await job.store(daemon, 5);
    again();
    await job.send(5);
    await daemon.until('a third stop', () => daemon.logs('partition stopped').length >= 3);
    t.match(await job.run(`seek --to current --yes ${FIRST}`), { exit: 0, stdout: /skipped/ });
    await job.store(daemon, 5);
    // Whether 45 to 49 are there depends on whether their entry was decided, as the seek has said.
    const settled = (await job.ids())!.filter((id) => Number(id) < 45 || Number(id) >= 50);
    t.strictSame(settled, [...range(0, 40), ...range(50, 55)]);
    const { exit, losses } = await verify(job);
    t.equal(exit, 0);
    t.strictSame(
      losses.filter((loss) => !loss.includes('was given up')),
      ['a seek found that the table shop.orders lacked 5 rows'],
    );
  },

  async 'repair writes a file again that vanished before its snapshot'(t) {
    const job = await TableJob.start(t, kafka, 'vanished', { partitionBy: ['kind'] });
    const daemon = job.start();
    await job.store(daemon, 10);
    const [lost] = await job.decideOnly(daemon, 10);
    t.strictSame(await verify(job), clean(10), 'rows that wait are no fault');
    rmSync(fileURLToPath(lost!.key));
    t.match(await verify(job), { exit: 1, faults: [`missing-file: ${lost!.key}`] });
    t.match(await job.run('repair --yes'), { exit: 0, stdout: 'vanished/0 is repaired' });
    t.strictSame(await job.ids(), range(0, 20));
    t.strictSame(await verify(job), clean(20));
  },

  async 'seek writes a keyed table the rows of a file that vanished'(t) {
    const job = await TableJob.start(t, kafka, 'keyed', { key: ['kind'] });
    const daemon = job.start();
    await job.store(daemon, 10);
    const [lost] = await job.decideOnly(daemon, 10);
    rmSync(fileURLToPath(lost!.key));
    t.match(await job.run(`seek --to table --yes ${FIRST}`), { exit: 0, stdout: /at offset 10:/ });
    await job.drain();
    t.strictSame(idsIn((await job.run('cat')).stdout), [18, 19]);
  },

  async 'status and the metrics show conflicts, and a commit that waits'(t) {
    const job = await TableJob.start(t, kafka, 'watched', { name: 'shop.{kind}', upkeep: true });
    const daemon = job.start();
    await job.store(daemon, 1);
    job.catalog.faults.commit = () => {
      delete job.catalog.faults.commit;
      return refusal(409, 'CommitFailedException');
    };
    await job.store(daemon, 2);
    await pipelineWhen(daemon, 'watched', ({ tables }) => tables?.[0]?.smallFiles === 2);
    t.equal(await metric(daemon, 'table_conflicts_total'), 1);
    t.equal(await metric(daemon, 'table_data_files', { table: 'shop.even' }), 2);
    t.ok(await metric(daemon, 'table_snapshot_age_seconds', { table: 'shop.odd' }));
    const { stdout } = await penstock(t, ['status', '--http', await addressOf(daemon)]);
    t.match(
      stdout,
      /TABLE +SNAPSHOT +WAITING +FILES +SMALL +CONFLICTS\n +shop.even +\d+\w ago +0s +2 +2 +[01]\n +shop.odd/,
    );

    job.catalog.faults.load = job.catalog.faults.commit = () => refusal(503, 'Unavailable');
    await job.send(1);
    const waits = () => metric(daemon, 'table_wait_seconds', { table: 'shop.odd' });
    await daemon.until('a wait', async () => (await waits()) > 0.5);
    delete job.catalog.faults.load;
    delete job.catalog.faults.commit;
    await daemon.logged('committed', { to: 4 });
    await daemon.until('no wait', async () => (await waits()) === 0);
  },

  async 'a reload refuses a wrong catalog and follows a new name; a replay leaves the table alone'(
    t,
  ) {
    const job = await TableJob.start(t, kafka, 'reloaded');
    const daemon = job.start();
    await job.store(daemon, 5);
    const config = readFileSync(job.config, 'utf8');
    writeFileSync(job.config, config.replace('/iceberg', '/wrong'));
    t.match(await reload(daemon), { msg: 'reload failed', reason: 'is no Iceberg REST catalog' });
    await job.store(daemon, 5);
    writeFileSync(job.config, config.replace('shop.orders', 'shop.renamed'));
    t.match(await reload(daemon), { msg: 'reloaded' });
    await job.store(daemon, 5);
    t.strictSame([await job.ids(), await job.ids('shop.renamed')], [range(0, 10), range(10, 15)]);
    t.strictSame(await verify(job), clean(15));

    await daemon.end('SIGKILL');
    await job.catalog.settled();
    const into = `file://${temporaryDirectory(t)}`;
    const before = job.catalog.requests.length;
    t.match(await job.run(`replay --from 2 --to 6 ${FIRST} --into ${into}`), {
      exit: 0,
      stdout: `a table of their own at ${into}/shop.renamed,`,
    });
    t.equal(job.catalog.requests.length, before, 'the catalog hears nothing');
    t.strictSame(idsIn((await penstock(t, ['cat', `${into}/shop.renamed`])).stdout), range(2, 6));
  },
});
