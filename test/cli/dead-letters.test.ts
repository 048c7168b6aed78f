import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { ReasonTally } from '../../src/cli/dead-letters/tally.js';
import type { Envelope } from '../../src/formats/envelope/parse.js';
import { sideBySide } from '../daemon/site.js';
import { addressOf } from '../daemon/telemetry/ask.js';
import { penstock } from '../support/daemon.js';
import { startMockKafka } from '../support/mock-kafka.js';
import { put } from '../support/reload.js';
import { Job, jsonLines } from './job.js';
import { range, TableJob } from './table-job.js';

const kafka = await startMockKafka(t);
const PAN = '4111111111111111';

await sideBySide(t, {
  async 'the log, status and dead-letters give a reason, its offset and the place'(t) {
    const job = await TableJob.start(t, kafka, 'times', {}, { time: { field: 'at' } });
    const values = ['{"at":"2025-01-01T00:00:00Z"}', '{"at":"soon"}', '{"at":"never"}', '{}'];
    await kafka.produce('times', values);
    const daemon = job.start();
    await daemon.logged('committed', { to: 4 });
    const place = `${job.url}/_dead-letter/`;
    t.match(await daemon.logged('trouble', { code: 'record.bad-time' }), {
      reason: place,
      topic: 'times',
      partition: 0,
      offset: 1,
      example: 'The time field at is "soon"',
    });
    const { stdout } = await penstock(t, ['status', '--http', await addressOf(daemon)]);
    t.match(stdout, `Dead letters: 3 committed since the start, in ${place}`);
    t.match(stdout, /times\/0 offset 3, \d+s ago: record.no-time: The time field at is missing/);
    await daemon.end();

    t.match((await job.run('dead-letters')).stdout.split('\n'), [
      `times: 3 dead letters in ${place}`,
      /^ {2}2 {2}record.bad-time: The time field at is "never"/,
      /last at times\/0 offset 2, stored 20/,
      /^ {2}1 {2}record.no-time/,
    ]);
    t.match(await job.run('dead-letters --since 2999-01-01T00:00:00Z'), { stdout: ' 0 dead' });

    const mended = job.with({ time: undefined });
    t.match(await mended.run('replay --dead-letters'), { exit: 0, stdout: 'gave it 3 rows' });
  },

  async 'the stop for too many failures gives a reason'(t) {
    await kafka.produce('broken', Array(120).fill('{"a":'));
    const job = new Job(t, kafka.brokers, 'broken', { decode: 'json', sink: { format: 'jsonl' } });
    const { exit, stderr } = await job.run('run --drain --http 127.0.0.1:0');
    t.equal(exit, 1);
    t.match(stderr, /\npenstock: .*120 with record.invalid-json, as at offset \d+: Not valid JSON/);
    t.match(stderr, `do not reach ${job.url}/_dead-letter/`);
  },

  async 'no example shows a masked value, though its letter may'(t) {
    await kafka.produce('cards', [`{"pan":"${PAN}"}`]);
    const job = new Job(t, kafka.brokers, 'cards', {
      decode: 'json',
      errors: { keepOriginals: true },
      transforms: [{ module: 'check.js' }, { mask: 'pan' }],
    });
    const module = 'export default ({ value }) => { throw new Error(`bad ${value.pan}`) }';
    put(dirname(job.config), { 'check.js': module });
    const daemon = job.start();
    await daemon.logged('committed', { to: 1 });
    const status = await penstock(t, ['status', '--json', '--http', await addressOf(daemon)]);
    const counts = await job.run('dead-letters --json');
    t.match(jsonLines(counts.stdout), [{ count: 1, offset: 0, code: /^transform\./ }]);
    for (const text of [daemon.stderr, status.stdout, counts.stdout]) {
      t.match(text, 'may quote a hidden value');
      t.notMatch(text, PAN.slice(0, 10));
    }
    const [file] = readdirSync(join(job.directory, '_dead-letter'));
    t.match(readFileSync(join(job.directory, '_dead-letter', file!), 'utf8'), `bad ${PAN}`);
  },
});

function tallied(reasons: string[], hidesValues = false) {
  const tally = new ReasonTally(hidesValues);
  for (const reason of reasons) tally.add({ code: 'record.wrong-type', reason } as Envelope, 0);
  return tally.commonestFirst();
}

t.test('reasons count together if only their values differ', async (t) => {
  const misfit = (column: string, value: string) =>
    `the column "${column}" is decimal(9,2) and cannot hold ${value}. Declare it`;
  const reasons = ['"a \\"b\\""', '-1.5e-7', '123'].map((value) => misfit('pin', value));
  t.match(tallied([...reasons, misfit('qty', '1')]), [
    { count: 3, reason: misfit('pin', '123') },
    { count: 1, reason: misfit('qty', '1') },
  ]);
  t.match(tallied(reasons, true), [{ count: 3, reason: misfit('pin', '***') }]);

  const kinds = tallied(range(0, 1200).map((n) => `user u${n} is unknown`));
  t.match([kinds.length, kinds[0]], [1001, { count: 200, isMixed: true }]);
});
