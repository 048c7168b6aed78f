import { setTimeout as delay } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import t from 'tap';
import { linesOf, temporaryDirectory, visibleFiles } from '../support/daemon.js';
import { FakeRegistry, recordOf, reply } from '../support/schema-registry.js';
import { commitsOf, HOLD, metric, numbered, sideBySide, Site } from './site.js';

const site = await Site.start(t, {}, { 'compression.codec': 'zstd' });
const { kafka, oss } = site;
const directory = temporaryDirectory(t);
const registry = await FakeRegistry.start();
t.teardown(() => registry.stop());
const serialize = registry.serializer(recordOf('Event', { id: 'int' }));
registry.fault = reply(503, 'down');

const backlog = numbered(5000, 0, ' a value that compresses well');
// node-rdkafka sends a buffer with no memory behind it as null.
const EMPTY = Buffer.alloc(1).subarray(0, 0);
const blanks = [null, EMPTY, 'null'].map((value) => ({ key: 'k', value }));
const deadLetterHold = oss.inject(HOLD, {
  operation: 'CompleteMultipartUpload',
  key: 'malformed/_dead-letter/',
});
await Promise.all([
  kafka.produce('auto', backlog),
  kafka.produce('plain', backlog),
  kafka.produce('blanks', blanks),
  kafka.produce('envelopes', blanks),
  kafka.produce('malformed', ['{"n":1}', '{"n":', '{"n":3}']),
  kafka.produce(
    'avro',
    [1, 2, 3].map((id) => ({ value: serialize({ id }) })),
  ),
  kafka.createTopic('quiet'),
  kafka.produce('lull', ['before']),
]);

const daemon = site.run({
  auto: { sink: { url: pathToFileURL(directory).href } },
  plain: { kafka: { fetch: 'librdkafka' } },
  blanks: {},
  envelopes: { sink: { format: 'envelope' } },
  malformed: { decode: 'json', sink: { format: 'jsonl' } },
  avro: { decode: 'avro', avro: { registry: registry.url }, sink: { format: 'jsonl' } },
  quiet: {},
  lull: { checkpoint: '2s', sink: { path: 'all' } },
});

await sideBySide(t, {
  async 'a zstd topic is stored whole and in order through either lane'(t) {
    await site.stored(daemon, 'auto', backlog.length);
    await site.stored(daemon, 'plain', backlog.length);
    t.same(linesOf(visibleFiles(directory).values()), backlog);
    t.same(linesOf(site.files('plain').values()), backlog);
    const read = (pipeline, lane) => metric(daemon, 'records_read_total', { pipeline, lane });
    t.equal(await read('auto', 'express'), backlog.length);
    t.equal(await read('plain', 'librdkafka'), backlog.length);
  },

  async 'a tombstone, an empty value and the text null stay distinct'(t) {
    await site.stored(daemon, 'blanks', 3);
    await site.stored(daemon, 'envelopes', 3);
    t.same(site.lines('blanks'), ['', 'null']);
    const tombstones = { pipeline: 'blanks', outcome: 'tombstone' };
    t.equal(await metric(daemon, 'records_committed_total', tombstones), 1);
    const envelopes = linesOf(site.files('envelopes').values());
    t.strictSame(
      envelopes.map((line) => JSON.parse(line).value),
      [null, '', 'null'],
    );
  },

  async 'a malformed record is a dead letter before the offset passes it'(t) {
    await daemon.until('the dead letter is held', () => deadLetterHold.hits);
    t.ok((await site.groupOffset('malformed')) <= 1);
    deadLetterHold.clear();
    await site.stored(daemon, 'malformed', 3);
    t.same(site.lines('malformed'), ['{"n":1}', '{"n":3}']);
    t.equal(site.deadLetters('malformed').length, 1);
    t.match(site.deadLetters('malformed'), [{ offset: 1, value: '{"n":', code: /^record\./ }]);
  },

  async 'a registry outage is waited out, and makes no dead letters'(t) {
    await daemon.until('the registry is asked again', () => registry.requests.length >= 3);
    t.equal(await site.groupOffset('avro'), 0);
    registry.fault = undefined;
    await site.stored(daemon, 'avro', 3);
    t.same(site.lines('avro'), ['{"id":1}', '{"id":2}', '{"id":3}']);
    t.same(site.deadLetters('avro'), []);
  },

  async 'a lone record is committed beside a busy partition'(t) {
    await daemon.logged('claimed', { pipeline: 'quiet', partition: 1 });
    await kafka.produce('quiet', [{ value: 'lone', partition: 1 }]);
    await daemon.until('the lone record is stored', async () => {
      await kafka.produce('quiet', numbered(20));
      return (await site.groupOffset('quiet', 1)) === 1;
    });
    t.equal(site.lines('quiet').filter((line) => line === 'lone').length, 1);
  },

  async 'a burst after a lull makes one file'(t) {
    await site.stored(daemon, 'lull', 1);
    await delay(5000);
    await kafka.produce('lull', numbered(1));
    await kafka.produce('lull', numbered(99, 1));
    await site.stored(daemon, 'lull', 101);
    const files = [...site.files('lull').values()].map((bytes) => linesOf([bytes]));
    t.same(files, [['before'], numbered(100)]);
  },
});

await t.test('metrics agree with the store, and no memory stays accounted', async (t) => {
  const pipeline = { pipeline: 'plain' };
  const files = [...site.files('plain').values()];
  const written = { ...pipeline, outcome: 'written' };
  t.equal(await metric(daemon, 'records_committed_total', written), backlog.length);
  t.equal(await metric(daemon, 'files_total', pipeline), files.length);
  t.equal(await metric(daemon, 'stored_bytes_total', pipeline), Buffer.concat(files).length);
  t.equal(await metric(daemon, 'partitions', { ...pipeline, state: 'running' }), 4);
  t.equal(await metric(daemon, 'dead_letters_total'), 1);
  await daemon.until('no lag', async () => (await metric(daemon, 'lag_records')) === 0);
  await daemon.until('no memory', async () => (await metric(daemon, 'memory_bytes')) === 0);

  const { http } = await daemon.logged('started');
  t.equal((await fetch(`http://${http}/healthz`)).status, 200);
  t.equal((await fetch(`http://${http}/other`)).status, 404);
});

await t.test('every log line is JSON, and holds no secret', async (t) => {
  t.equal(await daemon.end(), 0);
  for (const line of daemon.stderr.trimEnd().split('\n')) {
    const { level, time, msg } = JSON.parse(line);
    if (!level || !msg || Number.isNaN(Date.parse(time))) t.fail(line);
  }
  t.match(commitsOf(daemon, 'plain').at(-1), { topic: 'plain', partition: 0, to: backlog.length });
  t.notMatch(daemon.stderr, oss.keys.accessKeySecret);
  t.equal(daemon.stdout, '');
  t.same(oss.uploads(), []);
});
