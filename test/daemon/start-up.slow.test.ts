import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import t from 'tap';
import { numbered, type PipelineSpec, type RunOptions, sideBySide, Site } from './site.js';

const SECRET = 'hunter2-never-shown';
const site = await Site.start(t, { keys: { accessKeyId: 'id', accessKeySecret: `${SECRET}-1` } });

async function closedPort() {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

let topics = 0;

function refusal(exit: number, says: RegExp, spec: PipelineSpec, options?: RunOptions) {
  return async (t) => {
    const name = `topic-${topics++}`;
    await site.kafka.produce(name, numbered(3));
    const properties = { 'sasl.password': SECRET, ...(spec.kafka?.properties as object) };
    const daemon = site.run({ [name]: { ...spec, kafka: { ...spec.kafka, properties } } }, options);
    t.equal(await daemon.exited, exit);
    t.comment(daemon.stderr);
    t.match(daemon.stderr, /^penstock: [^\n]+\n$/, 'one line');
    t.match(daemon.stderr, says);
    t.equal(daemon.stdout, '');
    t.notMatch(daemon.stderr, SECRET);
    t.same(site.keys(name), [], 'nothing is written');
    t.equal(await site.groupOffset(name), 0, 'nothing is committed');
  };
}

function brokenModule(says: RegExp, code?: string) {
  const files = code === undefined ? undefined : { 'step.ts': code };
  return refusal(2, says, { transforms: [{ module: './step.ts' }] }, { files });
}

const { endpoint, region } = site.oss;
const port = await closedPort();

await sideBySide(t, {
  'an unreachable broker': refusal(1, RegExp(`127.0.0.1:${port}`), {
    kafka: { brokers: `127.0.0.1:${port}` },
  }),
  'an unreachable store': refusal(1, RegExp(`127.0.0.1:${port}`), {
    sink: { endpoint: `http://127.0.0.1:${port}` },
  }),
  'a missing topic': refusal(1, /no-such-topic/, { kafka: { topics: ['no-such-topic'] } }),
  'an unsupported URL': refusal(2, /oss:\/\//, { sink: { url: 'hdfs://127.0.0.1/out' } }),
});

await sideBySide(t, {
  'a wrong key': refusal(1, /key/i, {}, { env: { ALIBABA_CLOUD_ACCESS_KEY_SECRET: SECRET } }),
  'a wrong region': refusal(1, /region/i, { sink: { region: 'cn-beijing' } }),
  'a missing bucket': refusal(1, /bucket.*absent|absent.*bucket/i, {
    sink: { url: 'oss://absent/out', endpoint, region },
  }),
  'an unknown Kafka property': refusal(2, /fetch\.speed/, {
    kafka: { properties: { 'fetch.speed': 11 } },
  }),
  'a certificate file that is not there': refusal(2, /ssl\.ca\.location/, {
    kafka: { properties: { 'security.protocol': 'ssl', 'ssl.ca.location': '/no/such.pem' } },
  }),
  'a Kafka property that would break the guarantee': refusal(2, /enable\.auto\.commit/, {
    kafka: { properties: { 'enable.auto.commit': true } },
  }),
});

await sideBySide(t, {
  'a missing module': brokenModule(/step\.ts/),
  'a module that does not parse': brokenModule(/step\.ts:2/, '\nexport default (r => ;'),
  'a module with no function': brokenModule(/step\.ts.*default export/, 'export default 1;'),
  'a module that throws while it loads': brokenModule(
    /step\.ts:1.*no database/,
    'throw new Error("no database\\nat all"); export default (r) => r;',
  ),
  'a module that exits while it loads': brokenModule(
    /step\.ts.*while loading/,
    'process.exit(0); export default (r) => r;',
  ),
});
