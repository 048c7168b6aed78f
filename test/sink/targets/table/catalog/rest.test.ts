import { createHash } from 'node:crypto';
import t, { type Test } from 'tap';
import { systemClock } from '../../../../../src/base/clock.js';
import { conceal, keepPassingSecret } from '../../../../../src/base/secrets.js';
import { catalogSettings } from '../../../../../src/formats/iceberg/catalog-settings.js';
import { serviceOf } from '../../../../../src/sink/targets/table/catalog/rest/services.js';
import { IcebergTable } from '../../../../../src/sink/targets/table/table.js';
import { retryUntilAborted } from '../../../../../src/sink/commit/retry.js';
import { until } from '../../../../support/daemon.js';
import { openRest, setVariables } from '../../../../support/iceberg/rest.js';
import { signatureFault } from '../../../../support/iceberg/sigv4-checker.js';
import {
  refusal,
  type Reply,
  StandInCatalog,
  type StandInOptions,
} from '../../../../support/iceberg/stand-in.js';
import { append, idsOf, made, TABLE, testCatalog } from './conformance.js';

const ARN = 'acs:osstables:cn-hangzhou:1234:bucket/lake';
const KEY = { region: 'cn-hangzhou', id: 'STS.id', secret: 'key/secret', token: 'session+token=' };
const CLIENT = { id: 'app', secret: 'client secret&1' };

const start = (t: Test, options?: Partial<StandInOptions>) =>
  StandInCatalog.start(t, { location: `file://${t.testdirName}`, ...options });
const alibabaKeys = (secret = KEY.secret) => ({
  ALIBABA_CLOUD_ACCESS_KEY_ID: KEY.id,
  ALIBABA_CLOUD_ACCESS_KEY_SECRET: secret,
  ALIBABA_CLOUD_SECURITY_TOKEN: KEY.token,
});

await t.test(
  'the checker of signatures agrees with the example in the AWS reference',
  async (t) => {
    const key = {
      service: 'iam',
      region: 'us-east-1',
      id: 'AKIDEXAMPLE',
      secret: 'wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY',
    };
    const request = {
      method: 'GET',
      url: '/?Action=ListUsers&Version=2010-05-08',
      headers: {
        host: 'iam.amazonaws.com',
        'content-type': 'application/x-www-form-urlencoded; charset=utf-8',
        'x-amz-date': '20150830T123600Z',
        authorization:
          'AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE/20150830/us-east-1/iam/aws4_request, SignedHeaders=content-type;host;x-amz-date, ' +
          'Signature=5d672d79c15b13162d9279b0855cfba6789a8edb4c82c400e06b5924a6f2b5d7',
      },
    };
    t.equal(signatureFault(request, '', key), undefined);
    t.match(signatureFault(request, 'x', key), /does not match/);
  },
);

await t.test("signed with Alibaba Cloud's keys", async (t) => {
  t.testdir();
  setVariables(t, alibabaKeys());
  const sigv4 = { service: 'osstables', region: KEY.region };
  const server = await start(t, { warehouse: ARN, sigv4: { ...KEY, ...sigv4 } });
  const catalog = openRest(t, { uri: `${server.uri}/v1/`, warehouse: ARN, sigv4 });
  await testCatalog(t, 'conforms', catalog);
  t.equal(catalog.keepsUp, true);
  t.equal(server.count('config'), 1);
  const hashOf = (operation: string) =>
    server.requests.find((one) => one.operation === operation)!.headers['x-amz-content-sha256'];
  const first = '{"namespace":["lake0","shop"],"properties":{}}';
  t.equal(hashOf('namespace'), createHash('sha256').update(first).digest('base64'), 'as Java');
  t.equal(hashOf('load'), createHash('sha256').digest('hex'));
});

await t.test("signed with AWS's keys", async (t) => {
  setVariables(t, {
    AWS_ACCESS_KEY_ID: KEY.id,
    AWS_SECRET_ACCESS_KEY: KEY.secret,
    AWS_SESSION_TOKEN: KEY.token,
  });
  const sigv4 = { service: 'glue', region: KEY.region };
  const { uri } = await start(t, { sigv4: { ...KEY, ...sigv4 } });
  const catalog = openRest(t, { uri, sigv4 });
  t.ok(await made(catalog, 'a.b'));
  t.equal(catalog.keepsUp, undefined);
});

await t.test('what a host tells', async (t) => {
  for (const [host, name, region, isManaged, warehouse] of [
    ['cn-hangzhou.oss-tables.aliyuncs.com', 'osstables', 'cn-hangzhou', true],
    ['ap-southeast-1-internal.oss-tables.aliyuncs.com', 'osstables', 'ap-southeast-1', true],
    ['cn-beijing-vpc.dlf.aliyuncs.com', 'DlfNext', 'cn-beijing', true],
    ['s3tables.eu-west-1.amazonaws.com', 's3tables', 'eu-west-1', true],
    ['s3tables.cn-north-1.amazonaws.com.cn', 's3tables', 'cn-north-1', true],
    ['glue.us-east-1.amazonaws.com', 'glue', 'us-east-1', false, '1234'],
    ['glue.us-east-1.amazonaws.com', 'glue', 'us-east-1', true, '1234:s3tablescatalog/lake'],
  ] as const) {
    t.has(serviceOf({ uri: `https://${host}/iceberg`, warehouse }), { name, region, isManaged });
  }
  t.equal(serviceOf({ uri: 'https://glue.us-east-1.amazonaws.com.example.com' }), undefined);
});

await t.test('OAuth', async (t) => {
  let now = 0;
  const server = await start(t, { oauth: { ...CLIENT, lifeSeconds: 600 } });
  const settings = { uri: server.uri, clientId: CLIENT.id, clientSecret: CLIENT.secret };
  const catalog = openRest(t, settings, { clock: { ...systemClock, now: () => now } });
  await Promise.all([made(catalog, 'a.b'), made(catalog, 'a.c')]);
  t.equal(server.count('token'), 1);

  now = 301_000;
  server.faults.token = () => [503, ''];
  t.ok(await catalog.load('a.b'), 'an early renewal may fail');
  await until('the early renewal', () => server.count('token') === 2);
  now = 601_000;
  await t.rejects(catalog.load('a.b'), { code: 'catalog.unavailable', retryable: true });
  delete server.faults.token;
  now += 2000;
  t.ok(await catalog.load('a.b'));
  t.equal(server.tokens.size, 2, 'an expired token is replaced');

  now += 2000;
  server.tokens.clear();
  const base = server.tables.get('a.b')!;
  t.strictSame(
    idsOf(await catalog.commit('a.b', base, append(base, 1n))),
    [1n],
    'and a revoked one',
  );

  server.faults.load = () => refusal(401, 'NotAuthorized', `Not ${[...server.tokens][0]}`);
  const before = server.count('token');
  for (let n = 0; n < 3; n++) await t.rejects(catalog.load('a.b'), { message: /Not \*\*\*\)$/ });
  t.equal(server.count('token'), before, 'a lasting refusal is no flood');
});

await t.test('a sequence number that another branch took is a conflict', async (t) => {
  const server = await start(t);
  const catalog = openRest(t, { uri: server.uri });
  const base = await made(catalog, 'a.b');
  const taken = 'Cannot add snapshot with sequence number 2 older than last sequence number 2';
  server.faults.commit = () => refusal(400, 'ValidationException', taken);
  t.equal(await catalog.commit('a.b', base, append(base, 1n)), undefined);
  server.faults.commit = () => refusal(400, 'ValidationException');
  await t.rejects(catalog.commit('a.b', base, append(base, 1n)), { code: 'catalog.rejected' });
});

await t.test('a mistake gives one line, with no secret', async (t) => {
  setVariables(t, alibabaKeys('wrong secret'));
  const sigv4 = { service: 'DlfNext', region: KEY.region };
  const { uri } = await start(t, {
    token: 'right',
    warehouse: 'lake',
    oauth: CLIENT,
    isFlat: true,
  });
  const signed = await start(t, { sigv4: { ...KEY, ...sigv4 } });
  const right = { uri, token: 'right', warehouse: 'lake' };
  for (const [settings, name, code, message] of [
    [
      { ...right, uri: `${uri}/x` },
      'a.b',
      'catalog.bad-address',
      /iceberg\/x is no Iceberg REST catalog/,
    ],
    [{ ...right, warehouse: 'pond' }, 'a.b', 'catalog.no-warehouse', /check the warehouse pond/],
    [{ uri, token: 'right' }, 'a.b', 'catalog.no-warehouse', /give its `warehouse`/],
    [{ uri: uri.replace('http', 'https') }, 'a.b', 'catalog.bad-address', /does not speak TLS/],
    [{ uri }, 'a.b', 'catalog.bad-key', /give `token`/],
    [{ uri, token: 'wrong-token' }, 'a.b', 'catalog.bad-key', /check `token`.*token: \*\*\*\)$/],
    [
      { uri, clientSecret: 'wrong-client' },
      'a.b',
      'catalog.bad-key',
      /invalid_client: Not \*\*\*\)$/,
    ],
    [
      { uri, clientSecret: 'secret-1', tokenUrl: `${uri}/x` },
      'a.b',
      'catalog.bad-address',
      /`tokenUrl`/,
    ],
    [
      { uri: signed.uri, sigv4 },
      'a.b',
      'catalog.bad-key',
      /DlfNext in cn-hangzhou.*token \*\*\*\)$/,
    ],
    [right, 'orders', 'table.bad-name', /write namespace.table/],
    [right, 'a.b.c', 'table.bad-name', /Multipart namespaces/],
  ] as const) {
    const line = new RegExp(`^.*${message.source}.*$`);
    await t.rejects(openRest(t, settings).create(name, TABLE), {
      code,
      message: line,
      retryable: false,
    });
  }
});

await t.test('settings that do not go together', async (t) => {
  const uri = 'https://catalog.example.com';
  for (const [settings, message] of [
    [{ uri: 'catalog:8181' }, /expected an http/],
    [{ uri: 'https://a:b@catalog.example.com' }, /give credentials as/],
    [{ uri: `${uri}?warehouse=a` }, /expected no query/],
    [{ uri, token: 'a', clientSecret: 'b' }, /only one of/],
    [{ uri, clientId: 'a' }, /needs a `clientSecret`/],
  ] as const) {
    t.match(catalogSettings.safeParse(settings).error?.issues[0].message, message);
  }
});

await t.test(
  'only an outage is worth a retry, and nothing passes for a dropped table',
  async (t) => {
    const server = await start(t);
    const catalog = openRest(t, { uri: server.uri });
    const { metadata } = await made(catalog, 'a.b');
    for (const [reply, code] of [
      [undefined, 'catalog.unavailable'],
      [[429, ''], 'catalog.unavailable'],
      [refusal(500, 'RuntimeException'), 'catalog.unavailable'],
      [[404, '<h1>No such route</h1>'], 'catalog.unavailable'],
      [[404, { message: 'no Route matched' }], 'catalog.unavailable'],
      [[302, ''], 'catalog.unavailable'],
      [[200, '<h1>Sign in</h1>'], 'catalog.unavailable'],
      [[200, ' '.repeat(64 * 2 ** 20) + JSON.stringify({ metadata })], 'catalog.unavailable'],
      [refusal(404, 'NoSuchWarehouseException'), 'catalog.no-warehouse'],
      [refusal(403, 'ForbiddenException'), 'catalog.denied'],
      [refusal(400, 'BadRequestException'), 'catalog.rejected'],
      [[200, { metadata: { ...metadata, 'format-version': 1 } }], 'table.unsupported'],
      [[200, { metadata: {} }], 'table.damaged'],
    ] as [Reply | undefined, string][]) {
      server.faults.load = () => reply;
      await t.rejects(catalog.load('a.b'), { code, retryable: code === 'catalog.unavailable' });
    }
    server.faults.config = () => new Promise(() => {});
    const impatient = openRest(t, { uri: server.uri, timeout: '50ms' });
    await t.rejects(impatient.load('a.b'), { message: /no reply in/, retryable: true });
    server.stop();
    await t.rejects(impatient.load('a.b'), { message: /ECONNREFUSED/, retryable: true });
  },
);

for (const [title, reply] of [['is lost'], ['is a 502', [502, '']]] as [string, Reply?][]) {
  await t.test(`a commit whose reply ${title} is in force once`, async (t) => {
    const server = await start(t);
    const catalog = openRest(t, { uri: server.uri });
    await made(catalog, 'a.b');
    const retry = retryUntilAborted(systemClock, AbortSignal.timeout(60_000), () => {});
    const table = (await IcebergTable.load('a.b', catalog, { clock: systemClock, retry }))!;
    server.faults.commit = (serve) => (serve(), reply);
    await table.change((metadata) =>
      metadata.properties.last ? undefined : append({ metadata, metadataUri: '' }, 1n),
    );
    t.strictSame(idsOf(server.tables.get('a.b')), [1n]);
    t.equal(server.count('commit'), 1);
  });
}

await t.test('the catalog may move its paths, but not to another host', async (t) => {
  const [server, other] = [await start(t), await start(t)];
  server.faults.config = () => [200, { overrides: { uri: other.uri } }];
  t.ok(await made(openRest(t, { uri: server.uri }), 'a.b'));
  t.same(other.requests, []);
  server.faults.config = () => [200, { overrides: { uri: `${server.uri}/moved` } }];
  await t.rejects(openRest(t, { uri: server.uri }).load('a.b'), {
    message: /not from the catalog/,
  });
});

await t.test('secrets that pass are forgotten in time, but not while they are used', async (t) => {
  keepPassingSecret('long gone');
  for (let n = 0; n < 5000; n++) {
    keepPassingSecret(`token-${n}`);
    keepPassingSecret('in use');
  }
  t.equal(conceal('long gone, in use, in%20use'), 'long gone, ***, ***');
});
