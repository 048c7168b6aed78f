import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import t, { type Test } from 'tap';
import type { GroupView } from '../../../src/cli/status/group-view.js';
import { screenLines } from '../../../src/cli/status/screen.js';
import { HOLD, metric, numbered, sideBySide, Site } from '../site.js';
import { Job } from '../../cli/job.js';
import { penstock, startDaemon, temporaryDirectory, writeConfig } from '../../support/daemon.js';
import { startMockKafka } from '../../support/mock-kafka.js';
import { addressOf, pipelineWhen, statusOf } from './ask.js';

const status = (t: Test, http: string, ...flags: string[]) =>
  penstock(t, ['status', '--http', http, ...flags]);

await sideBySide(t, {
  async 'a field that no record has had'(t) {
    const site = await Site.start(t);
    await site.kafka.produce('users', ['{"email":"a@example.com"}']);
    const daemon = site.run({
      users: { decode: 'json', transforms: [{ mask: ['email', 'pin'] }] },
    });
    const sentence = 'transforms[0] names `pin`, which no record has had';
    await daemon.logged('check the spelling of a field', { reason: sentence });
    const { stdout } = await status(t, await addressOf(daemon));
    t.same(stdout.match(/Check the spelling: .*/g), [`Check the spelling: ${sentence}`]);

    await site.kafka.produce('users', ['{"pin":1}']);
    await pipelineWhen(daemon, 'users', ({ unseenFields }) => unseenFields!.length === 0);
    t.equal(daemon.logs('check the spelling of a field').length, 1);
  },

  async "a schema's version, its changes, and a new type for staged records"(t) {
    const site = await Site.start(t);
    const sink = { format: 'parquet', rowGroupSize: '1KiB' };
    // More than a chunk, so that a row group has the first type.
    const whole = JSON.stringify({ id: 1, price: 10, note: 'n'.repeat(10_000) });
    await site.kafka.produce('orders', [...Array(400).fill(whole), '{"price":10.5}']);
    const daemon = await site.drain({ orders: { decode: 'json', sink, checkpoint: '1h' } });
    t.match(daemon.stderr, /"level":"info".*"code":"schema.changed"/);
    t.notMatch(daemon.stderr, /"level":"(warn|error)"/);
    t.match(daemon.logs('new columns'), [
      { version: 1, columns: ['id: long', 'price: double', 'note: string'] },
    ]);

    await site.kafka.produce('orders', ['{"id":"a"}']);
    const wider = { ...sink, schema: { id: 'string' }, undeclared: 'infer' };
    const next = site.run({ orders: { decode: 'json', sink: wider } });
    await pipelineWhen(next, 'orders', ({ schemaVersions }) => schemaVersions!.orders === 2);
    t.match((await status(t, await addressOf(next))).stdout, '\n  Schema: orders v2\n');
    t.match(next.logs('columns have new types; older files keep the old ones'), [
      { code: 'schema.retyped', version: 2, columns: ['id: long to string'] },
    ]);
  },

  async 'two daemons of one group'(t) {
    const site = await Site.start(t);
    await site.kafka.createTopic('orders');
    const daemons = [site.run({ orders: {} }), site.run({ orders: {} })];
    for (const daemon of daemons) {
      await pipelineWhen(
        daemon,
        'orders',
        ({ partitions }) => partitions.filter(({ state }) => state === 'running').length === 2,
      );
    }
    for (const partition of [0, 1, 2, 3]) {
      await site.kafka.produce('orders', [{ value: 'a record', partition }]);
      await site.stored(daemons[0]!, 'orders', 1, partition);
    }
    const addresses = await Promise.all(daemons.map(addressOf));
    const names = await Promise.all(daemons.map(async (one) => (await statusOf(one)).name));

    const both = await status(t, [...addresses, addresses[0]].join(), '--json');
    const view: GroupView = JSON.parse(both.stdout);
    t.strictSame(
      view.daemons.map(({ pid }) => pid),
      daemons.map(({ pid }) => pid),
    );
    const { partitions } = view.pipelines[0]!;
    const row = { state: 'running', committed: 1, lagRecords: 0, lastCommitAt: /^20/ };
    t.match(
      partitions,
      [0, 1, 2, 3].map((partition) => ({ ...row, partition })),
    );
    const owners = partitions.map(({ owner }) => owner);
    t.strictSame([...owners].sort(), [...names, ...names].sort());

    await pipelineWhen(daemons[0]!, 'orders', ({ partitions }) =>
      partitions.every((one) => one.owner === owners[one.partition] && one.committed === 1),
    );
    const { stdout } = await status(t, addresses[0]!);
    t.match(stdout, /(keeping up|idle) in its own partitions[^]*2 of 4 partitions are elsewhere/);
    t.match(stdout, new RegExp(`orders/\\d +${names[1]} +elsewhere`), 'one daemon names the other');

    const frame = screenLines(view, { rows: 12, columns: 70 }, Date.now());
    t.ok(frame.length <= 12 && frame.every((line) => line.length < 70), "top's frame fits");

    // To the first daemon this looks as a kill does, but lasts past the session's timeout.
    const theirs = owners.indexOf(names[1]);
    site.oss.inject(HOLD, { operation: 'CompleteMultipartUpload' });
    await site.kafka.produce('orders', [{ value: 'a record', partition: theirs }]);
    await pipelineWhen(daemons[0]!, 'orders', ({ partitions }) =>
      partitions.some(({ commitAgeSeconds }) => commitAgeSeconds),
    );
    t.match(
      (await status(t, addresses[0]!)).stdout,
      /UNATTENDED PARTITIONS.*\n {2}1 of 4 partitions are elsewhere, with records waiting/,
    );

    // The first daemon's answer from before it could take over.
    const answer = JSON.stringify(await statusOf(daemons[0]!));
    const server = createServer((_, response) => response.end(answer));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    t.teardown(() => void server.close());
    await daemons[1]!.end('SIGKILL');
    const { port } = server.address() as AddressInfo;
    t.match(await status(t, `127.0.0.1:${port},${addresses[1]}`), {
      exit: 1,
      stdout: /UNATTENDED PARTITIONS.*\n {2}2 of 4 partitions are with no daemon that answered/,
      stderr: /no daemon answers at/,
    });
  },

  async 'a stopped partition shows its reason and its lag, until a seek'(t) {
    const kafka = await startMockKafka(t);
    await kafka.produce('orders', numbered(10));
    const job = new Job(t, kafka.brokers, 'orders', { kafka: { start: 'committed' } });
    const daemon = job.start();
    await pipelineWhen(
      daemon,
      'orders',
      ({ partitions, lagRecords }) => lagRecords === 10 && partitions.every(({ stop }) => stop),
    );
    const address = await addressOf(daemon);
    const { stdout } = await status(t, address);
    t.match(stdout, /orders: STOPPED PARTITIONS, lag 10/);
    t.match(stdout, /Stopped: orders\/0, .*orders\/3: log\.no-start: .*penstock seek/);
    t.notMatch(stdout, /Bottleneck/);
    t.equal((await fetch(`http://${address}/readyz`)).status, 200, 'no restart would help');

    await job.run('seek --to earliest --yes');
    await pipelineWhen(
      daemon,
      'orders',
      ({ partitions, lagRecords }) => lagRecords === 0 && !partitions.some(({ stop }) => stop),
    );
    t.equal(await metric(daemon, 'records_committed_total', { outcome: 'written' }), 10);
  },

  async 'a source that is not Kafka, and a sink that is not a store'(t) {
    const source = {
      generator: { rate: 200, 'format.type': 'structured', 'format.options.id': 'int' },
    };
    const sink = { file: { path: `${temporaryDirectory(t)}/out.jsonl` } };
    const pipelines = { made: { source, sink, checkpoint: '200ms' } };
    const daemon = startDaemon(t, [writeConfig(t, { workers: 1, pipelines })]);
    const made = await pipelineWhen(
      daemon,
      'made',
      ({ partitions, health }) => partitions[0]?.lastCommitAt && health === 'keeping-up',
    );
    t.match(made.partitions, [{ state: 'running', lane: 'generator' }]);
    const totals = ['records_read', 'read_bytes', 'records_output', 'output_bytes', 'stored_bytes'];
    for (const name of totals) t.ok((await metric(daemon, `${name}_total`)) > 0, name);

    const address = await addressOf(daemon);
    for (const path of ['metrics', 'status', 'healthz', 'readyz']) {
      t.equal((await fetch(`http://${address}/${path}`)).status, 200);
      t.equal((await fetch(`http://${address}/${path}`, { method: 'POST' })).status, 405);
    }
    t.match(await penstock(t, ['top', '--http', address]), { exit: 2, stderr: /needs a terminal/ });
  },

  async 'with no daemon there'(t) {
    const server = createServer((_, response) => response.end('<html>'));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
    t.match(await status(t, address), { exit: 1, stdout: /^$/, stderr: /is not Penstock/ });
    await once(server.close(), 'close');
    t.match(await status(t, address), { exit: 1, stderr: /no daemon answers at .*--http/ });
    t.match(await status(t, 'nowhere'), { exit: 2, stderr: /expected host:port/ });
  },
});
