import { readdirSync } from 'node:fs';
import { parse } from 'node:path';
import t, { type Test } from 'tap';
import { loadConfig } from '../../../src/daemon/config/load.js';
import { whyUnsupported } from '../../../src/kafka/wire/properties.js';
import { Client } from '../../../src/kafka/librdkafka/client.js';
import { clientProperties } from '../../../src/kafka/librdkafka/properties.js';
import { writeConfig } from '../../support/daemon.js';
import { startMockKafka } from '../../support/mock-kafka.js';

const { brokers } = await startMockKafka(t);
const PACKAGED = readdirSync(new URL('../../../native-config/profiles', import.meta.url));

async function propertiesOf(t: Test, profile: string, files = {}) {
  const source = { kafka: { brokers, topics: ['t'], group: 'g', profile } };
  const path = writeConfig(t, { pipelines: { p: { source, sink: { url: 'file:///x' } } } }, files);
  const { pipelines } = await loadConfig(path, {
    KAFKA_USERNAME: 'u',
    KAFKA_PASSWORD: 'p',
    KAFKA_CA_FILE: path,
  });
  return clientProperties(pipelines[0]!.source.kafka!);
}

t.test('each packaged profile suits librdkafka and the express lane', async (t) => {
  const names = PACKAGED.map((file) => parse(file).name);
  t.strictSame(names, ['apsaramq', 'low-latency', 'sasl-tls', 'throughput']);
  for (const name of names) {
    const properties = await propertiesOf(t, name);
    t.equal(whyUnsupported(properties), undefined, name);
    const client = new Client(properties, () => {});
    // The mock has no TLS; those profiles meet the real broker.
    if (!properties['security.protocol']) await (await client.connect()).close();
  }
});

t.test("a file of the user's wins over a short name, and an unknown name is refused", async (t) => {
  t.has(await propertiesOf(t, 'throughput', { throughput: 'client.id=own' }), {
    'client.id': 'own',
  });
  await t.rejects(propertiesOf(t, 'thruput'), { message: /thruput: cannot be read/ });
});
