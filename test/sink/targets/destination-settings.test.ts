import t from 'tap';
import { connectionOf } from '../../../src/sink/targets/kafka/properties.js';
import { kafkaTargetSettings } from '../../../src/sink/targets/kafka/settings.js';
import { topicTemplate } from '../../../src/sink/targets/kafka/topic-template.js';
import { drain, penstock, writeConfig } from '../../support/daemon.js';

const connection = (settings: object) =>
  connectionOf(kafkaTargetSettings.parse({ servers: '127.0.0.1:1', ...settings }));

t.test("Conduit's connection settings, as text", async (t) => {
  t.match(connection({}), { tls: undefined, sasl: undefined, timeoutMs: 30_000 });
  t.match(connection({ caCert: 'PEM' }).tls!(), { rejectUnauthorized: true });
  t.match(connection({ 'tls.enabled': 'true', insecureSkipVerify: 'true' }).tls!(), {
    rejectUnauthorized: false,
  });
  t.match(connection({ saslUsername: 'u', saslPassword: 'p' }).sasl, { mechanism: 'PLAIN' });

  for (const [settings, why] of [
    [{ acks: 'one' }, /a transaction needs every replica/],
    [{ clientCert: 'PEM' }, /clientKey/],
    [{ saslMechanism: 'PLAIN' }, /saslPassword/],
    [{ caCert: 'PEM', properties: { 'security.protocol': 'plaintext' } }, /turns off/],
    [{ properties: { 'linger.ms': 5 } }, /linger\.ms has no effect/],
    [{ properties: { 'ssl.keystore.location': 'k' } }, /the producer does not support/],
  ] as const) {
    t.throws(() => connection(settings), why);
  }
});

t.test("a topic's template", async (t) => {
  t.equal(
    topicTemplate('{{ .Payload.After.a.b }}.{topic}'),
    'topic={record:value.payload.after.a.b}.{topic}',
  );
  t.throws(() => topicTemplate('{{ .Key | upper }}'), /only fields work/);
  t.throws(() => topicTemplate('a/{topic}'), /sink\.kafka\.topic: expected a name/);
});

const generator = { recordCount: 50_000, 'format.type': 'structured', 'format.options.id': 'int' };

t.test('settings that a destination has no use for are refused', async (t) => {
  for (const [sink, why] of [
    [{ log: {}, roll: { size: '1MiB' } }, /sink\.roll/],
    [{ file: { path: 'out' }, format: 'parquet' }, /sink\.format: parquet needs/],
    [{ file: { path: 'out' }, format: 'csv' }, /sink\.csv\.columns/],
  ] as const) {
    const config = writeConfig(t, { pipelines: { p: { source: { generator }, sink } } });
    const { exit, stderr } = await penstock(t, ['validate', config]);
    t.equal(exit, 2);
    t.match(stderr, why);
  }
});

t.test('a flood passes through the log whole, in little memory, with exact numbers', async (t) => {
  const sink = { log: { level: 'debug', message: 'seen' } };
  const pipelines = { p: { source: { generator }, sink } };
  const daemon = await drain(t, [writeConfig(t, { memory: '16MiB', workers: 1, pipelines })]);
  const entries = daemon.logs('seen');
  t.equal(daemon.exit, 0);
  t.equal(entries.length, generator.recordCount);
  t.match(entries[0], { level: 'debug', pipeline: 'p', record: { operation: 'create' } });
  const ids = [...daemon.stderr.matchAll(/"id":(\d+)/g)].map(([, digits]) => digits!);
  t.ok(
    ids.some((digits) => String(Number(digits)) !== digits),
    'no double held them',
  );
});
