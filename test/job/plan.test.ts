import t from 'tap';
import { conceal } from '../../src/base/secrets.js';
import { fractionToDecimal, job, type Job } from '../../src/index.js';
import { planJob } from '../../src/job/plan.js';
import { connectionOf } from '../../src/sink/targets/kafka/properties.js';

const GENERATOR = { 'format.type': 'raw' } as const;
const BRIDGED = { brokers: 'kafka:9092', conduit: 'http://conduit:8080' };

const planOf = ({ description }: Job) => planJob(description, '/jobs/job.ts');

t.test('without brokers, a job is one pipeline', async (t) => {
  const { config, topics } = planOf(
    job('app', { workers: 1, checkpoint: '5s' })
      .source('builtin:kafka@v0.12.3', {
        servers: 'a:1',
        topics: 'x, y',
        saslUsername: 'u',
        saslPassword: 'p',
      })
      .filter(() => true)
      .sink({ url: 'oss://bucket/app' }),
  );
  t.equal(topics, undefined);
  t.hasStrict(config, {
    workers: 1,
    pipelines: [
      {
        name: 'app',
        baseDir: '/jobs',
        source: {
          kafka: {
            topics: ['x', 'y'],
            group: 'app',
            start: 'latest',
            properties: { 'sasl.username': 'u' },
          },
        },
        opencdc: { wrap: true },
        transforms: [{ module: 'job.ts' }],
        sink: { format: 'opencdc' },
        checkpoint: 5000,
      },
    ],
  });
});

t.test('with brokers, it is three, over two topics', async (t) => {
  const { config } = planOf(job('app', BRIDGED).source('generator', GENERATOR).sink('log'));
  t.strictSame(
    config.pipelines.map(({ name, source, sink }) => [
      name,
      source.kafka?.topics,
      sink.kafka?.topic,
    ]),
    [
      ['app-source', undefined, 'app-source'],
      ['app-map', ['app-source'], 'app-sink'],
      ['app-sink', ['app-sink'], undefined],
    ],
  );
  t.equal(config.pipelines[1]!.sink.opencdc!.forConduit, false);
});

t.test('other plugins go to Conduit, with its own address of the brokers', async (t) => {
  const kafka = {
    saslUsername: 'app',
    saslPassword: 'sesame',
    properties: { 'socket.timeout.ms': 9000 },
  };
  const { config, bridge } = planOf(
    job('app', { ...BRIDGED, conduitBrokers: 'inside:29092', kafka })
      .source('postgres', {
        url: 'postgres://u:hunter2@db/x',
        tables: ['a', 'b'],
        absent: undefined,
      })
      .sink('conduit:file', { path: 'out', 'sdk.batch.size': 10 }),
  );
  t.hasStrict(config.pipelines, [{ name: 'app-map', sink: { opencdc: { forConduit: true } } }]);
  t.strictSame(
    bridge!.ends.map(({ plugin }) => plugin),
    [
      {
        side: 'source',
        plugin: 'postgres',
        settings: { url: 'postgres://u:hunter2@db/x', tables: 'a,b' },
      },
      { side: 'destination', plugin: 'file', settings: { path: 'out', 'sdk.batch.size': '10' } },
    ],
  );
  t.hasStrict(
    bridge!.ends.map(({ kafkaSettings }) => kafkaSettings),
    [
      {
        servers: 'inside:29092',
        topic: 'app-source',
        saslPassword: 'sesame',
        properties: undefined,
      },
      { servers: 'inside:29092', topics: 'app-sink', groupID: 'app-sink' },
    ],
  );
  t.equal(conceal('hunter2 and sesame'), '*** and ***');
});

t.test("each of a job's Kafka properties reaches the clients that it is for", async (t) => {
  const mapOf = (properties: Record<string, string | number>) =>
    planOf(
      job('app', { ...BRIDGED, kafka: { properties } })
        .source('postgres', {})
        .sink('conduit:log'),
    ).config.pipelines[0]!;
  const shared = { 'socket.timeout.ms': '9000' };
  const ofConsumers = { 'session.timeout.ms': '6000', 'max.partition.fetch.bytes': '65536' };
  const ofProducers = { 'compression.type': 'zstd', 'delivery.timeout.ms': 5000, acks: -1 };
  const { source, sink } = mapOf({ ...shared, ...ofConsumers, ...ofProducers });
  t.strictSame(source.kafka!.properties, { 'client.id': 'penstock', ...shared, ...ofConsumers });
  t.strictSame(sink.kafka!.properties, shared);
  t.hasStrict(sink.kafka, { compression: 'zstd', deliveryTimeout: 5000, acks: 'all' });
  t.doesNotThrow(() => connectionOf(sink.kafka!));

  t.throws(() => mapOf({ acks: 1 }), /expected all/);
  t.throws(() => connectionOf(mapOf({ 'linger.ms': 5 }).sink.kafka!), /linger.ms has no effect/);
});

t.test("a job's topics keep old records, and take records as large as it allows", async (t) => {
  const start = job('app', { ...BRIDGED, kafka: { batchBytes: 8_000_000 } });
  const { topics, bridge } = planOf(start.source('postgres', {}).sink('conduit:log'));
  t.strictSame(topics!.created.configs, { 'max.message.bytes': 8_000_000 });
  t.strictSame(
    bridge!.ends.map(({ kafkaSettings }) => kafkaSettings.batchBytes),
    ['8000000', undefined],
  );
  const replay = planOf(
    job('app', BRIDGED).source('kafka', { servers: 'a', topics: 'a' }).sink('log'),
  );
  t.hasStrict(replay.topics!.created.configs, { 'retention.ms': -1 });
});

t.test("secrets in any connector's settings are hidden, and column names are not", async (t) => {
  planOf(
    job('app', BRIDGED)
      .source('kafka', { servers: 'a', topics: 'a', saslUsername: 'u', saslPassword: 'swordfish' })
      .sink('postgres', { url: 'postgres://u:p%40ss-word@db/x', key: 'email' }),
  );
  t.equal(conceal('swordfish p@ss-word email'), '*** *** email');
});

t.test('mistakes are refused with the nearest right name', async (t) => {
  const start = job('app');
  const stream = start.source('generator', GENERATOR);
  const cases: [Job, RegExp][] = [
    [
      start.source('generatr', {}).sink('log'),
      /^job.ts: source: unknown plugin "generatr"; did you mean "generator"\?/,
    ],
    [stream.sink('builtin:fiel', {}), /sink: unknown plugin "fiel"; did you mean "file"\?/],
    [
      stream.sink('standalone:file', {}),
      /standalone:file needs the options `brokers` and `conduit`/,
    ],
    [
      stream.sink('file', { path: 'a', pth: 'a' } as never),
      /sink.file: unknown key "pth"; did you mean "path"\?/,
    ],
    [stream.sink({ url: 'oss://b/x', regoin: 'a' } as never), /did you mean "region"\?/],
    [
      start.source('generator', { recordcount: 1 } as never).sink('log'),
      /did you mean "recordCount"\?/,
    ],
    [
      start.source('kafka', { servers: 'a', topics: 'a', groupId: 'a' } as never).sink('log'),
      /did you mean "groupID"\?/,
    ],
    [start.source('generator', GENERATOR, { wrap: true }).sink('log'), /source.wrap: is only for/],
    [
      job('app', { broker: 'a' } as never)
        .source('generator', GENERATOR)
        .sink('log'),
      /options: .*did you mean "brokers"\?/,
    ],
    [
      job('app', { conduit: BRIDGED.conduit }).source('postgres', {}).sink('log'),
      /options.conduit: needs `brokers`/,
    ],
    [
      job('app', BRIDGED)
        .source('postgres', { url: {} as never })
        .sink('log'),
      /source.url: expected text/,
    ],
    [
      job('app', { time: 'processing' }).source('generator', GENERATOR).sink('log'),
      /options.time: has no effect/,
    ],
    [
      stream.sink('file', { path: 'a', 'sdk.batch.size': 1 } as never),
      /only Conduit's.*"conduit:file"/,
    ],
    [start.source('file', undefined as never).sink('log'), /source.file.path: is required/],
    [job('my app').source('generator', GENERATOR).sink('log'), /expected up to 100 letters/],
  ];
  for (const [wrong, message] of cases)
    t.throws(() => planOf(wrong), { code: 'config.invalid', message });
});

t.test('a fraction becomes its exact decimal', async (t) => {
  const cases: [string, number, string][] = [
    ['2469/2', 2, '1234.50'],
    ['2469/2', 0, '1234.5'],
    ['-1/1024', 2, '-0.0009765625'],
    ['100', 0, '100'],
    ['0', 2, '0.00'],
    ['90071992547409931/10', 0, '9007199254740993.1'],
  ];
  for (const [fraction, scale, text] of cases)
    t.equal(fractionToDecimal(fraction, scale).text, text);
  t.equal(fractionToDecimal(null), null);
  t.throws(() => fractionToDecimal('1/3'), /no exact decimal/);
  for (const wrong of ['1/0', 'NaN', '1.5'])
    t.throws(() => fractionToDecimal(wrong), /Expected a fraction/);
});
