import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import t from 'tap';
import { storedBy } from '../../src/cli/replay/by-config.js';
import { openAccess } from '../../src/sink/commit/access.js';
import { sideBySide } from '../daemon/site.js';
import { temporaryDirectory } from '../support/daemon.js';
import { startMockKafka } from '../support/mock-kafka.js';
import { Job } from './job.js';
import { range, TableJob } from './table-job.js';

const kafka = await startMockKafka(t);
const EVEN_ONLY = { transforms: [{ filter: 'id % 2 == 0' }] };

const dataOf = (job: Job, partition = 0) =>
  job.entries(partition).filter(({ kind }) => kind === 'data');

await sideBySide(t, {
  async 'files: one replay for all partitions, and verify accepts only that change'(t) {
    const good = new Job(t, kafka.brokers, 'files', { decode: 'json' });
    const send = (ids: number[]) =>
      kafka.produce(
        'files',
        ids.map((id) => ({ value: `{"id":${id}}`, partition: id % 3 === 0 ? 0 : 1 })),
      );
    await send(range(10, 14));
    await good.drain();
    await send(range(14, 22));
    await good.with(EVEN_ONLY).drain();
    const spoiled = [0, 1].map((partition) => dataOf(good, partition).at(-1)!);
    const hash = spoiled[0]!.config.slice(0, 8);

    const into = temporaryDirectory(t);
    const replay = (config: string, folder: string) =>
      good.run(`replay --config ${config} --into ${pathToFileURL(folder).href}`);
    t.match(await replay(hash, into), { exit: 0, stdout: 'wrote 8 records' });
    t.match(await replay('0123456789', join(into, 'x')), { exit: 2, stderr: 'has nothing of' });
    for (const { key } of spoiled.flatMap(({ files }) => files)) rmSync(join(good.directory, key));
    cpSync(join(into, 'data'), join(good.directory, 'data'), { recursive: true });
    t.same(
      good.lines(),
      range(10, 22).map((id) => `{"id":${id}}`),
    );

    const other = join(good.directory, dataOf(good)[0]!.files[0]!.key);
    writeFileSync(other, 'erased\n');
    const accept = `verify --accept backfill --config ${hash}`;
    t.match(await good.run(accept), { exit: 1, stderr: 'nothing was changed' });
    t.notOk(existsSync(join(good.directory, '_penstock/accepted')));
    t.match(await good.run(accept, { input: 'y\n' }), {
      exit: 1,
      stdout: 'Accepted 2 faults',
      stderr: 'found 1 fault',
    });
    t.match(await good.run('verify --accept erasure --match altered-file --yes'), {
      exit: 0,
      stdout: /^ACCEPT altered-file .*\nnote {2}accepted: "backfill" changed 2 files/,
    });
    t.match(await good.run('verify'), {
      exit: 0,
      stdout: /"erasure" changed 1 file.*\n.*no faults/,
    });
    writeFileSync(other, readFileSync(other, 'utf8').toUpperCase());
    t.match(await good.run('verify'), { exit: 1, stdout: /^FAULT altered-file/ });

    await t.test('a config that came back is replayed a stretch at a time', async (t) => {
      const newest = good.entries(1).at(-1)!;
      const { config } = dataOf(good, 1)[0]!;
      const [seq, from, to] = [newest.seq + 1, newest.to, newest.to + 5];
      const next = { kind: 'data' as const, seq, from, to, config, previous: newest.nonce };
      good.writeEntry({ ...newest, ...next }, 1);
      const access = await openAccess({ url: good.url });
      const stretch = (first: number) =>
        storedBy(config, access, { topic: 'files', partition: 1 }, { first, end: Infinity });
      await t.rejects(stretch(0), /offsets 0 to 2 and offsets 8 to 12 of files\/1/);
      t.same(await stretch(5), { first: 8, end: 13 });
    });
  },

  async 'a table: an erased row is accepted, and the next loss is a fault'(t) {
    const job = await TableJob.start(t, kafka, 'table');
    await job.send(10);
    await job.drain();
    await job.compact('FROM rows WHERE id != 3');
    t.match(await job.run('verify --accept erasure --yes'), {
      exit: 0,
      stdout: /^ACCEPT lost-rows/,
    });

    await job.send(10);
    await job.with(EVEN_ONLY).drain();
    const { config } = dataOf(job).at(-1)!;
    t.match(await job.run(`replay --config ${config} --replace`), { exit: 0 });
    t.same(await job.ids(), range(0, 20).toSpliced(3, 1));
    t.match(await job.run('verify'), { exit: 0, stdout: '"erasure" changed 1 row' });
    await job.compact('FROM rows WHERE id != 4');
    t.match(await job.run('verify'), {
      exit: 1,
      stdout: /^FAULT lost-rows .* 8 rows of offsets 0 to 9, and the log says 10, with 1 fewer acc/,
    });
  },
});
