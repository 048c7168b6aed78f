import { readdirSync } from 'node:fs';
import t from 'tap';
import { startMockKafka } from '../support/mock-kafka.js';
import { Job, numbered } from './job.js';

const kafka = await startMockKafka(t);

t.test('it shows, asks, and starts a partition that stopped for want of an offset', async (t) => {
  await kafka.produce('orders', numbered(0, 10));
  const job = new Job(t, kafka.brokers, 'orders', { kafka: { start: 'committed' } });
  const daemon = job.start();
  await daemon.logged('partition stopped', { partition: 0, code: 'log.no-start' });

  const unanswered = await job.run('seek --partition 0 --to 4');
  t.match(unanswered, {
    exit: 1,
    stdout: /orders\/0 will go on at offset 4: it has no log yet/,
    stderr: /nothing was changed/,
  });
  t.throws(() => job.entries(), 'no log was begun');
  t.match(await job.run('seek --partition 0 --to 4', { input: 'Y\r\n' }), {
    exit: 0,
    stdout: /has members/,
  });
  await daemon.logged('committed', { partition: 0, to: 10 });
  t.same(job.lines(), numbered(4, 10));

  await t.test('backwards, beside the daemon', async (t) => {
    const back = await job.run('seek --partition 0 --to 7 --yes');
    t.match(back, { exit: 0, stdout: /up to 3 records \(offsets 7 to 9\) will be stored twice/ });
    await daemon.logged('committed', { partition: 0, from: 7, to: 10 });
    const entries = job.entries();
    const at = entries.findLastIndex(({ kind }) => kind === 'seek');
    t.type(entries[at - 1]!.watermark, 'number');
    t.equal(entries[at]!.watermark, undefined, 'so refilled folders get no early _SUCCESS');
    await kafka.produce('orders', numbered(10, 12));
    await daemon.logged('committed', { partition: 0, to: 12 });
    t.same(job.lines(), [...numbered(4, 12), ...numbered(7, 10)].sort());
    t.same(
      daemon.logs('partition stopped').filter(({ code }) => code !== 'log.no-start'),
      [],
    );
  });
  t.equal(await daemon.end(), 0);

  await t.test('forwards, and verify reports both', async (t) => {
    await kafka.produce('orders', numbered(12, 15));
    const forward = await job.run('seek --partition 0 --to latest --yes');
    t.match(forward, { exit: 0, stdout: /up to 3 records \(offsets 12 to 14\) will be skipped/ });
    t.equal(job.entries().at(-1)!.last, undefined);
    t.match(await job.run('verify'), {
      exit: 0,
      stdout: /skipping offsets 12 to 14\n.*repeating offsets 7 to 9\n.*no faults/,
    });
  });

  await t.test("another group's log is taken over only when asked", async (t) => {
    const heir = job.with({ kafka: { group: 'heir' } });
    t.match(await heir.run('seek --to earliest --yes'), { exit: 1, stderr: /add --take-over/ });
    t.match(await heir.run('seek --take-over --yes'), {
      exit: 0,
      stdout: /passes from group "orders" to "heir"/,
    });
    t.match(job.entries().at(-1), { kind: 'seek', group: 'heir', to: 15 });
  });
});

t.test('bad requests change nothing', async (t) => {
  await kafka.produce('few', numbered(0, 3));
  const job = new Job(t, kafka.brokers, 'few');
  const refusals = {
    '--partition 0 --to 4': /few\/0 has no offset 4; choose one from 0 to 3/,
    '--to 1': /an offset belongs to one partition/,
    '--partition 9 --to latest': /Kafka has no partition 9/,
    '--to 2026-01-31': /--to: expected .* a time with its zone/,
    '--topic other --to latest': /no pipeline reads "other"/,
  };
  for (const [flags, stderr] of Object.entries(refusals)) {
    t.match(await job.run(`seek ${flags} --yes`), { exit: 2, stderr }, flags);
  }
  t.same(readdirSync(job.directory), []);
});
