// No host here is resolved or contacted: each request is taken from the SDK before it is sent.
import t from 'tap';
import { type BucketLocation, parseLocation } from '../../src/stores/location.js';
import { createSdk } from '../../src/stores/oss/sdk.js';
import { findEndpoint } from '../../src/stores/oss/target.js';
import { Bucket } from '../../src/stores/http/bucket.js';
import { openS3Store } from '../../src/stores/s3/s3-store.js';
import { storeSettings } from '../../src/stores/settings.js';
import { keysIn, openEmulated, publish, startEmulator, textOf } from '../support/stores.js';

const scopeOf = ({ authorization }) =>
  /Credential=id\/\d+\/(.+)\/\w+_request/.exec(authorization)![1];

/** The URL of a request for the key `k`, and the region and the product that it is signed for. */
async function sentToOss(given: object) {
  const settings = storeSettings.parse({ url: 'oss://lake', ...given });
  const target = await findEndpoint(parseLocation(settings.url) as BucketLocation, settings, {
    env: {},
  });
  let sent = '';
  const send = async (url: string, { headers }) => {
    sent = `${url} ${scopeOf(headers)}`;
    return { status: 204 };
  };
  const keys = { accessKeyId: 'id', accessKeySecret: 'secret', stsToken: undefined };
  await createSdk(target, keys, { send } as never).delete('k');
  return sent;
}

await t.test("OSS's hosts get the bucket in front, and tell their region", async (t) => {
  for (const [name, region] of [
    ['oss-cn-beijing', 'cn-beijing'],
    ['oss-ap-southeast-1-internal', 'ap-southeast-1'],
    ['vpc100-oss-cn-beijing', 'cn-beijing'],
    ['cn-beijing.oss', 'cn-beijing'],
    ['cn-beijing-internal.oss-data-acc', 'cn-beijing'],
    ['oss-cn-north-2-gov-1-internal', 'cn-north-2-gov-1'],
    ['oss-cn-hzjbp-b-internal', 'cn-hangzhou-finance'],
    ['oss-cn-hzfinance', 'cn-hangzhou-finance'],
    ['oss-cn-szfinance', 'cn-shenzhen-finance-1'],
    ['oss-cn-beijing-finance-1-pub', 'cn-beijing-finance-1'],
    ['oss-cn-shanghai-finance-1-internal', 'cn-shanghai-finance-1'],
    ['cn-shanghai-finance.oss', 'cn-shanghai-finance-1'],
    ['cb-f8z7.cn-beijing.oss-cloudbox', 'cb-f8z7'],
  ]) {
    const host = `${name}.aliyuncs.com`;
    const product = name.endsWith('cloudbox') ? 'oss-cloudbox' : 'oss';
    const spellings = [host, `lake.${host}`, `HTTPS://${host.toUpperCase()}./`, `${host}.:443`];
    const given = [...spellings.map((endpoint) => ({ endpoint })), { url: `oss://lake.${host}` }];
    t.same(
      new Set(await Promise.all(given.map(sentToOss))),
      new Set([`https://lake.${host}/k ${region}/${product}`]),
      name,
    );
  }
});

await t.test('other hosts, with a region that wins', async (t) => {
  const link = 'ep-bp1i.oss.cn-hangzhou.privatelink.aliyuncs.com';
  const point = 'ap-01-1234.oss-cn-hangzhou-internal.oss-accesspoint.aliyuncs.com';
  const stack = 'oss-cn-a-d01.ops.example.com';
  for (const [given, url] of [
    [{ endpoint: 'oss-data.example.com' }, 'oss-data.example.com'],
    [
      { endpoint: 'oss-cn-beijing.aliyuncs.com.example.com' },
      'oss-cn-beijing.aliyuncs.com.example.com',
    ],
    [{ endpoint: link }, `${link}/lake`],
    [{ url: `oss://lake.${link}` }, `${link}/lake`],
    [{ endpoint: point }, point],
    [
      { endpoint: 'oss-cn-hzjbp-a-internal.aliyuncs.com' },
      'lake.oss-cn-hzjbp-a-internal.aliyuncs.com',
    ],
    [{ endpoint: 'oss-accelerate.aliyuncs.com' }, 'lake.oss-accelerate.aliyuncs.com'],
    [{ endpoint: 'lake.oss-accelerate.aliyuncs.com' }, 'lake.oss-accelerate.aliyuncs.com'],
    [{ endpoint: `${stack}:8443`, addressing: 'virtual' }, `lake.${stack}:8443`],
    [{ endpoint: `lake.${stack}`, addressing: 'virtual' }, `lake.${stack}`],
    [{ url: `oss://lake.${stack}` }, `lake.${stack}`],
    [{ endpoint: 'lake.example.com', addressing: 'path' }, 'lake.example.com/lake'],
  ] as const) {
    t.equal(await sentToOss({ ...given, region: 'cn-given' }), `https://${url}/k cn-given/oss`);
  }
  for (const endpoint of [link, point])
    t.match(await sentToOss({ endpoint }), / cn-hangzhou\/oss$/);
  t.match(await sentToOss({ region: 'cn-hangzhou-finance' }), '//lake.oss-cn-hzfinance.aliyuncs');
  for (const [endpoint, message] of [
    ['oss-accelerate-overseas.aliyuncs.com', /region .* is unknown/],
    ['oss-internal.aliyuncs.com', /region .* is unknown/],
    ['pond.oss-cn-beijing.aliyuncs.com', /names the bucket pond/],
  ] as const) {
    await t.rejects(sentToOss({ endpoint }), { code: 'config.store', message });
  }
});

await t.test('each style is signed so that the emulator takes it', async (t) => {
  for (const addressing of ['virtual', 'path', 'cname'] as const) {
    const emulator = await startEmulator(t);
    const host = addressing === 'cname' ? 'localhost' : '127.0.0.1';
    const endpoint = emulator.endpoint.replace('127.0.0.1', host);
    const store = await openEmulated(t, emulator, { settings: { addressing, endpoint } });
    await store.prepare();
    await publish(store, 'a=é +/k', 'text');
    t.same([await keysIn(store), await textOf(store, 'a=é +/k')], [['a=é +/k'], 'text']);
    t.match(emulator.objects(), [{ key: 'sink/a=é +/k' }]);
  }
});

await t.test('a refusal of the endpoint says what to set', async (t) => {
  const emulator = await startEmulator(t);
  const store = await openEmulated(t, emulator);
  for (const [code, message] of [
    ['PublicEndpointForbidden', /mainland China.*oss-cn-hangzhou-internal.*custom domain/],
    ['SecondLevelDomainForbidden', /addressing: virtual/],
  ] as const) {
    emulator.inject({ type: 'fail', status: 403, code }, { times: 1 });
    await t.rejects(store.head('k'), { message });
  }
});

await t.test('S3', async (t) => {
  let sent = '';
  const send = async (url: string, { headers }) => {
    sent = `${url} ${headers.host} ${scopeOf(headers)}`;
    throw new Error('not sent');
  };
  t.capture(Bucket.prototype, 'exchange', () => ({ send }));
  async function sentToS3(given: object) {
    const settings = storeSettings.parse({ url: 's3://lake', ...given });
    const credentials = { accessKeyId: 'id', secretAccessKey: 'secret' };
    const location = parseLocation(settings.url) as BucketLocation;
    const store = await openS3Store(location, settings, { credentials });
    await store.head('k').catch(() => {});
    store.close();
    return sent;
  }
  const aws = 's3.eu-west-1.amazonaws.com';
  const link = 'bucket.vpce-1a2b-3c.s3.eu-west-1.vpce.amazonaws.com';
  const point = 'ap-123456789012.s3-accesspoint.eu-west-1.amazonaws.com';
  const balancer = 's3-minio.elb.eu-west-1.amazonaws.com';
  const region = 'eu-west-1';
  for (const [given, address] of [
    [{ endpoint: aws }, `lake.${aws}`],
    [{ endpoint: `LAKE.${aws}.` }, `lake.${aws}`],
    [{ endpoint: `${aws}:8443` }, `lake.${aws}:8443`],
    [
      { endpoint: 's3.dualstack.eu-west-1.amazonaws.com' },
      'lake.s3.dualstack.eu-west-1.amazonaws.com',
    ],
    [{ endpoint: 's3.us-west-2.amazonaws.com', region }, 'lake.s3.us-west-2.amazonaws.com'],
    [{ endpoint: link }, `lake.${link}`],
    [{ endpoint: `lake.${link}` }, `lake.${link}`],
    [{ endpoint: point }, point],
    [{ endpoint: balancer, region }, `${balancer}/lake`],
    [{ endpoint: 's3.oss-eu-west-1.aliyuncs.com', region }, 'lake.s3.oss-eu-west-1.aliyuncs.com'],
    [{ endpoint: 'lake.example.com', region }, 'lake.example.com/lake'],
    [{ endpoint: 'example.com', region, addressing: 'virtual' }, 'lake.example.com'],
    [{ endpoint: 'files.example.com', region, addressing: 'cname' }, 'files.example.com'],
  ] as const) {
    t.equal(await sentToS3(given), `https://${address}/k? ${address.split('/')[0]} ${region}/s3`);
  }
  await t.rejects(sentToS3({ endpoint: `pond.${aws}` }), { message: /names the bucket pond/ });
});
