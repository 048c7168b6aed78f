import { pathToFileURL } from 'node:url';
import t, { type Test } from 'tap';
import { bytesWrittenBy } from '../../bench/proc.js';
import { Brokers } from '../../src/kafka/wire/brokers.js';
import { connectionOptions, type Properties } from '../../src/kafka/wire/properties.js';
import { sideBySide } from '../daemon/site.js';
import {
  drain,
  linesOf,
  startDaemon,
  temporaryDirectory,
  visibleFiles,
  writeConfig,
} from '../support/daemon.js';
import { startKafka } from '../support/kafka.js';
import { CLIENT_SECRET, Issuer } from '../support/kafka/issuer.js';
import { Kdc } from '../support/kafka/kdc.js';
import { CommittedReader } from '../support/kafka/reader.js';

const LIFE_SECONDS = 10;
const SKEW_SECONDS = 4;
const SESSION_MS = 7000;

const [kdc, issuer] = await Promise.all([Kdc.start(t, SKEW_SECONDS), Issuer.start(t)]);
Object.assign(process.env, kdc.env);
const kafka = await startKafka({
  brokers: 2,
  racks: true,
  secure: true,
  authorities: [kdc, issuer],
  properties: { 'connections.max.reauth.ms': SESSION_MS },
});
t.teardown(() => kafka.stop());
const { brokers, properties: plain } = kafka.listener('SASL_SSL');
const tls = { 'security.protocol': 'sasl_ssl', 'ssl.ca.location': plain['ssl.ca.location']! };

await kafka.createTopic('small');
await kafka.produce('small', ['a', 'b']);
const user = await kdc.addPrincipal('operator');

/** Returns a function that makes a new connection. All of them share the login, as a pipeline's do. */
function connector(login: Properties) {
  const options = connectionOptions({ ...tls, ...login });
  return async () => {
    const cluster = new Brokers(brokers.split(',')[0]!, options, 0);
    await cluster.metadata().finally(() => cluster.close());
    return cluster.known.size;
  };
}

/** Drains a topic into files. Returns the daemon and its lines. */
async function drainTopic(t: Test, topic: string, source: object, env = {}) {
  const folder = temporaryDirectory(t);
  const pipeline = {
    source: { kafka: { brokers, topics: [topic], group: t.name, ...source } },
    sink: { url: pathToFileURL(folder).href },
  };
  const config = writeConfig(t, { workers: 1, pipelines: { pipeline } });
  const daemon = await drain(t, [config], { env: { ...kdc.env, ...env } });
  return {
    daemon,
    lanes: daemon.logs('stopped')[0]?.lanes,
    lines: linesOf(visibleFiles(folder).values()),
  };
}

await t.test('pipelines outlive their sessions, tickets and tokens', async (t) => {
  issuer.lifeSeconds = LIFE_SECONDS;
  t.teardown(() => void (issuer.lifeSeconds = 3600));
  const reader = await CommittedReader.start(kafka, temporaryDirectory(t));
  t.teardown(() => reader.stop());
  await kafka.createTopic('live', 2);
  const copy = (topic: string, reading: Properties, writing: Properties) => ({
    source: {
      kafka: { brokers, topics: ['live'], group: topic, properties: { ...tls, ...reading } },
    },
    sink: { kafka: { servers: brokers, topic, properties: { ...tls, ...writing } } },
    checkpoint: '500ms',
  });
  const pipelines = {
    kerberos: copy(
      'kerberos',
      {
        ...(await kdc.addPrincipal('reader', LIFE_SECONDS)),
        'sasl.kerberos.min.time.before.relogin': '3000',
      },
      await kdc.addPrincipal('writer', LIFE_SECONDS),
    ),
    oauth: copy('oauth', issuer.properties('reader'), issuer.properties('writer')),
  };
  const config = writeConfig(t, { workers: 1, pipelines });
  const daemon = startDaemon(t, [config, '--log-level', 'debug'], {
    env: { ...kdc.env, KRB5CCNAME: kdc.path('daemon') },
  });

  const sent: string[] = [];
  async function send() {
    const values = [0, 1].map((partition) => ({ value: `${sent.length + partition}`, partition }));
    sent.push(...values.map(({ value }) => value));
    await kafka.produce('live', values);
  }
  await send();
  for (const pipeline of Object.keys(pipelines)) await daemon.logged('committed', { pipeline });
  // Nothing that it first logged in with is accepted after this.
  const expiry = Date.now() + (LIFE_SECONDS + SKEW_SECONDS) * 1000;
  await daemon.until(
    'the first tickets have expired',
    async () => (await send(), Date.now() > expiry),
  );
  const lastSession = Date.now() + SESSION_MS;
  await daemon.until(
    'their sessions have ended',
    async () => (await send(), Date.now() > lastSession),
  );
  for (const topic of Object.keys(pipelines)) {
    await daemon.until(`${topic} has it all`, async () => (await kafka.lag(topic, 'live')) === 0);
    const copied = await reader.values(topic);
    t.strictSame(
      copied.sort((a, b) => +a - +b),
      sent,
      topic,
    );
  }

  t.equal(await daemon.end(), 0);
  t.strictSame(daemon.logs('stopped')[0].lanes, { express: 2 * sent.length, librdkafka: 0 });
  t.notMatch(daemon.stderr, /leaves the express lane/);
  // Only the destinations log in as these.
  t.ok(kdc.logins('writer') > 1);
  t.ok(issuer.requests.filter(({ client }) => client === 'writer').length > 1);
  const secrets = [CLIENT_SECRET, ...issuer.tokens];
  t.strictSame(
    secrets.filter((secret) => daemon.stderr.includes(secret)),
    [],
  );
});

await t.test('a ticket comes from a keytab, the cache or a command', async (t) => {
  const login = await kdc.addPrincipal('user');
  const withKeytab = connector(login);
  t.strictSame(await Promise.all([withKeytab(), withKeytab(), withKeytab()]), [2, 2, 2]);
  t.equal(kdc.logins('user'), 1, 'connections share a ticket');
  await t.rejects(connector({})(), {
    code: 'kafka.authentication',
    message: /default ticket cache/,
  });

  const command = (text: string) => connector({ ...login, 'sasl.kerberos.kinit.cmd': text });
  await t.rejects(command('echo no luck >&2; false hunter2')(), {
    message: /^(?!.*hunter2).*kinit.cmd failed \(no luck\)/,
  });
  const withCommand = command('kinit -k -t %{sasl.kerberos.keytab} %{sasl.kerberos.principal}');
  t.strictSame([await withCommand(), await withCommand(), kdc.logins('user')], [2, 2, 2]);
  t.equal(await connector({})(), 2, 'the command has filled the cache');
});

await t.test('a mistake is named, and is final', async (t) => {
  const login = await kdc.addPrincipal('mistaken');
  const outdated = await kdc.addPrincipal('outdated');
  await kdc.rekey('outdated', kdc.path('elsewhere'));
  const mistakes: [Properties, RegExp][] = [
    [{ ...login, 'sasl.kerberos.principal': 'nobody' }, /has no key for nobody/],
    [{ ...login, 'sasl.kerberos.keytab': kdc.path('none') }, /keytab .*none cannot be read/],
    [{ ...login, 'sasl.kerberos.service.name': 'other' }, /other\/127.0.0.1.*not found/],
    [outdated, /log in as outdated/],
    [issuer.properties('nameless'), /did not accept the token.*invalid_token/],
  ];
  for (const [properties, message] of mistakes) {
    await t.rejects(connector(properties)(), {
      code: 'kafka.authentication',
      retryable: false,
      message,
    });
  }
});

await t.test('a KDC that is away is waited for', async (t) => {
  const connect = connector(await kdc.addPrincipal('patient'));
  await kdc.stop();
  await t.rejects(connect(), { code: 'kafka.connection', retryable: true, message: /any KDC/ });
  await kdc.resume();
  t.equal(await connect(), 2);
});

await t.test('with client.rack, only the broker in that rack serves', async (t) => {
  // Each broker leads one partition.
  await kafka.createTopic('spread', 2);
  const { records } = await kafka.load('spread', { records: 200_000, codec: 'none' });
  const written = () => [0, 1].map((index) => bytesWrittenBy(kafka.brokerPid(index)));
  const before = written();
  const { lanes, lines } = await drainTopic(t, 'spread', {
    properties: { ...plain, 'client.rack': 'rack-1' },
  });
  const [far, near] = written().map((bytes, index) => bytes - before[index]!);
  t.strictSame([lanes, new Set(lines).size], [{ express: records, librdkafka: 0 }, records]);
  t.ok(far! < near! / 5, `the far broker sent ${far} bytes, and the near one ${near}`);
});

await sideBySide(t, {
  async 'a source reads with a ticket from kinit'(t) {
    await kdc.kinit('operator');
    const { lanes, lines } = await drainTopic(t, 'small', { properties: tls });
    t.strictSame([lanes, lines], [{ express: 2, librdkafka: 0 }, ['a', 'b']]);
  },

  async 'a source that cannot log in says why'(t) {
    const properties = { ...tls, ...user, 'sasl.kerberos.principal': 'nobody' };
    const { daemon } = await drainTopic(
      t,
      'small',
      { properties },
      { KRB5CCNAME: kdc.path('empty') },
    );
    t.match(daemon, { exit: 1, stderr: /has no key for nobody/ });
  },

  async 'the profile for ApsaraMQ reads'(t) {
    const { lanes, lines } = await drainTopic(
      t,
      'small',
      { profile: 'apsaramq' },
      {
        KAFKA_CA_FILE: plain['ssl.ca.location'],
        KAFKA_USERNAME: plain['sasl.username'],
        KAFKA_PASSWORD: plain['sasl.password'],
      },
    );
    t.strictSame([lanes, lines], [{ express: 2, librdkafka: 0 }, ['a', 'b']]);
  },
});
