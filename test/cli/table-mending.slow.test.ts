// The commands that mend a live table.
import { readFileSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { sideBySide } from '../daemon/site.js';
import { addressOf } from '../daemon/telemetry/ask.js';
import { lineOf, Message, withoutBig } from '../support/changing-table.js';
import { pathsUnder, penstock } from '../support/daemon.js';
import { startMockKafka } from '../support/mock-kafka.js';
import { Job, jsonLines } from './job.js';
import { TableJob } from './table-job.js';

const kafka = await startMockKafka(t);
const ALL = 'replay --from earliest --to latest';
const TABLE = { format: 'iceberg', path: undefined, table: { name: 'shop.orders' } };

async function rowsOf(job: Job) {
  const { stdout, stderr, exit } = await job.run('cat');
  if (exit !== 0) throw new Error(stderr);
  return jsonLines(stdout).map(lineOf).sort();
}

function snapshotsOf({ url }: Job) {
  const folder = `${fileURLToPath(url)}/shop.orders/metadata`;
  const version = readFileSync(`${folder}/version-hint.text`, 'utf8');
  const { snapshots } = JSON.parse(readFileSync(`${folder}/v${version}.metadata.json`, 'utf8'));
  return snapshots.length;
}

await sideBySide(t, {
  async '--replace undoes a bad deploy in one snapshot, and --dead-letters mends once'(t) {
    const good = new Job(t, kafka.brokers, 'plain', { decode: 'json', sink: TABLE });
    const spoil = [{ filter: 'id != 1' }, { set: { p: 'bad' } }, { cast: { big: 'integer' } }];
    const bad = good.with({ transforms: [...spoil, { cast: { big: 'string' } }] });
    await kafka.createTopic('plain');
    const records = [0, 1, 2, 3, 4].map((id) => {
      const value = JSON.stringify({ id, p: 'x', v: id, big: id === 4 ? 'text' : '7' });
      return { value, partition: id % 2 };
    });
    await kafka.produce('plain', [...records, { value: '{', partition: 1 }]);
    await bad.drain();

    const spoilt = ['0 bad 0 7', '2 bad 2 7', '3 bad 3 7', '4 x 4 text'];
    t.match(await good.run(`${ALL} --dead-letters`), { exit: 0, stdout: /1 record failed again/ });
    t.match(await good.run(`${ALL} --dead-letters`), { exit: 0, stdout: /Took 1 row out/ });
    t.strictSame(await rowsOf(good), spoilt);

    const before = snapshotsOf(good);
    const { stdout } = await good.run(`${ALL} --replace`);
    t.match(stdout, 'Took 4 rows out of the table shop.orders, and gave it 5 rows.');
    t.equal(snapshotsOf(good), before + 1);
    t.equal(pathsUnder(good.directory).filter((path) => /^_replay.*part-/.test(path)).length, 1);
    await bad.run('replay --partition 0 --from 1 --to 2 --replace');
    t.strictSame(await rowsOf(good), ['0 x 0 7', '1 x 1 7', '2 bad 2 7', '3 x 3 7', '4 x 4 text']);
    t.match(await good.run('verify'), { exit: 0 });
  },

  async 'in a keyed table, keys that were changed or deleted since stay as they are'(t) {
    const good = new Job(t, kafka.brokers, 'keyed', { decode: 'debezium', sink: TABLE });
    const cast = [
      { cast: { 'payload.after.p': 'integer' } },
      { set: { 'payload.after.p': 'bad' } },
    ];
    const bad = good.with({
      transforms: cast.map((step) => ({ ...step, when: 'payload.after != null' })),
    });
    await kafka.createTopic('keyed');
    const row = (id: number, v: number, p = '0') => ({ id, p, v, big: `b${id}` });
    const messages = [
      ...[1, 2, 3].map((id) => new Message('c', id, row(id, id))),
      ...[4, 5, 6].map((id) => new Message('c', id, row(id, id, 'x'))),
      new Message('u', 10, withoutBig(row(1, 10))),
      ...[2, 5].map((id) => new Message('u', 10 + id, row(id, 10 + id))),
      ...[3, 6].map((id) => new Message('d', 20 + id, { id })),
    ];
    await kafka.produce(
      'keyed',
      messages.map(({ key, value }) => ({ key: key!, value })),
    );
    await bad.drain();

    t.match(await good.run(`${ALL} --dead-letters`), { exit: 0 });
    t.strictSame(await rowsOf(good), ['1 bad 10 b1', '2 bad 12 b2', '4 x 4 b4', '5 bad 15 b5']);
    t.match(await good.run('replay --partition 0 --from 1 --to 7 --replace'), { exit: 0 });
    t.strictSame(await rowsOf(good), ['1 0 10 b1', '2 bad 12 b2', '4 x 4 b4', '5 bad 15 b5']);
    t.match(await good.run('verify'), { exit: 0 });
  },

  async 'status tells of stale keys, and repair leaves a key that was changed since'(t) {
    const job = await TableJob.start(t, kafka, 'lost', {}, { decode: 'debezium' });
    await kafka.createTopic('lost');
    const put = (lsn: number, id: number) => new Message('u', lsn, { id, p: 'x', v: lsn });
    const send = (partition: number, ...messages: Message[]) =>
      kafka.produce(
        'lost',
        messages.map(({ key, value }) => ({ key: key!, value, partition })),
      );
    const daemon = job.start();
    await send(0, put(1, 1), put(2, 2));
    await send(1, put(30, 3));
    await kafka.produce('lost', ['{']);
    await daemon.logged('committed', { partition: 0, to: 3 });
    await daemon.logged('committed', { partition: 1, to: 1 });
    const { stdout } = await penstock(t, ['status', '--http', await addressOf(daemon)]);
    t.match(stdout, 'keyed tables may be stale for the keys of 1 dead letter');

    job.send = () => send(0, new Message('d', 10, { id: 1 }), put(11, 2), put(12, 3));
    for (const { key } of await job.decideOnly(daemon, 0)) rmSync(fileURLToPath(key));
    t.match(await job.run('repair --yes'), { exit: 0, stdout: 'lost/0 is repaired' });
    await job.drain();
    t.strictSame(await rowsOf(job), ['2 x 11 null', '3 x 30 null']);
  },
});
