import { existsSync, readdirSync } from 'node:fs';
import t from 'tap';
import { systemClock } from '../../../../../src/base/clock.js';
import { conceal } from '../../../../../src/base/secrets.js';
import { MINUTE } from '../../../../../src/base/units.js';
import { serviceOf } from '../../../../../src/sink/targets/table/catalog/rest/services.js';
import { apiFor, settingsFor } from '../../../../../src/sink/targets/table/catalog/rest/storage.js';
import { TableStore } from '../../../../../src/sink/targets/table/catalog/table-store.js';
import { plainUri } from '../../../../../src/sink/targets/table/catalog/uris.js';
import { type BucketLocation, parseLocation } from '../../../../../src/stores/location.js';
import { storeSettings } from '../../../../../src/stores/settings.js';
import { collect } from '../../../../support/collect.js';
import { openRest, setVariables } from '../../../../support/iceberg/rest.js';
import { StandInCatalog } from '../../../../support/iceberg/stand-in.js';
import { MemoryStore } from '../../../../support/memory-store.js';
import {
  keysIn,
  partOf,
  publish,
  stage,
  startEmulator,
  textOf,
} from '../../../../support/stores.js';
import { made } from './conformance.js';

await t.test('URIs are literal, in any of their spellings', async (t) => {
  for (const uri of ['file:///a b/%20', 'file:/a b/%20', '/a b/%20', 'file://localhost/a b/%20']) {
    t.equal(plainUri(uri), 'file:///a b/%20');
  }
  t.equal(plainUri('s3a://b/x//y'), 's3://b/x//y');
  t.equal(plainUri('oss://b.oss-cn-hangzhou.aliyuncs.com/x.y'), 'oss://b/x.y');
});

await t.test('a table in directories', async (t) => {
  const top = t.testdir({ added: { 'old %20.parquet': 'old' } });
  const { uri } = await StandInCatalog.start(t, { location: `file:${top}/ware house` });
  const catalog = openRest(t, { uri });
  const base = await made(catalog, 'a.b');
  const store = await catalog.storeOf('a.b');
  await store.create(`${base.metadata.location}/metadata/m`, Buffer.from('m'));
  t.ok(existsSync(`${top}/ware house/a/b/metadata/m`));
  t.same(readdirSync(`${top}/ware house`), ['a'], 'nothing that could pass for a namespace');
  t.same(readdirSync(`${top}/ware house/a`), ['b']);
  t.equal(await textOf(store, `${top}/added/old %20.parquet`), 'old');
  await t.rejects(store.beginUpload(`${top}/data/f`), { code: 'store.bad-name' });
  for (const uri of ['hdfs://name/f', 'oss://lake.cn-beijing.oss-dls.aliyuncs.com/f', 'f']) {
    await t.rejects(store.head(uri), { code: 'table.unsupported' });
  }

  const updates = { 'write.data.path': `${top}/data/` };
  await catalog.commit('a.b', base, {
    requirements: [],
    updates: [{ action: 'set-properties', updates }],
  });
  const { upload, etags } = await stage(store, `${top}/data/f`, 'new');
  const rivals = await catalog.storeOf('a.b');
  t.same(await collect(rivals.listUploads()), [upload]);
  t.equal(await rivals.completeUpload(upload, etags), 'completed');
  t.same(await keysIn(store, `file:${top}/data/`), [`file:${top}/data/f`]);
});

await t.test("the uploads of a table in the sink's store are the sink's to sweep", async (t) => {
  const sinkStore = new MemoryStore();
  const table = { location: `${sinkStore.url}/t`, properties: {} };
  const store = await TableStore.open({
    table,
    sinkStore,
    open: () => Promise.reject(new Error()),
  });
  await store.beginUpload(`${table.location}/data/f`);
  t.match(await collect(sinkStore.listUploads()), [{ key: 't/data/f' }]);
  t.same(await collect(store.listUploads()), []);
});

await t.test('vended OSS keys are renewed in the midst of an upload', async (t) => {
  const emulator = await startEmulator(t);
  const { url, endpoint, region } = emulator.settings('warehouse');
  const keys: ReturnType<typeof emulator.issueTemporaryKey>[] = [];
  const vend = (prefix: string) => {
    const key = emulator.issueTemporaryKey();
    keys.push(key);
    const config = {
      'client.access-key-id': key.accessKeyId,
      'client.access-key-secret': key.accessKeySecret,
      'client.security-token': key.securityToken,
    };
    const wrong = { ...config, 'client.access-key-secret': 'for other folders' };
    return {
      config: { ...wrong, 'oss.endpoint': endpoint, 'client.region': region },
      'storage-credentials': [
        { prefix: 'oss', config: wrong },
        { prefix, config },
        { prefix: `${prefix}2`, config: wrong },
      ],
    };
  };
  const { uri } = await StandInCatalog.start(t, { location: url, vend });
  let skew = 0;
  const catalog = openRest(t, { uri }, { clock: { ...systemClock, now: () => Date.now() + skew } });
  const file = `${(await made(catalog, 'a.b')).metadata.location}/data/f`;
  const store = await catalog.storeOf('a.b');
  const first = Buffer.alloc(store.minPartBytes, 'a');
  const { upload, etags } = await stage(store, file, first);

  for (const key of keys) key.expiresAt = 0;
  skew += MINUTE;
  etags.push(await store.uploadPart(upload, partOf([Buffer.from('z')], 2, first.length)));
  t.equal(await store.completeUpload(upload, etags), 'completed');
  t.equal(await textOf(store, file), `${first.toString()}z`);
  const { accessKeySecret, securityToken } = keys.at(-1)!;
  t.equal(conceal(`${accessKeySecret} ${securityToken}`), '*** ***');
});

await t.test(
  "with no keys vended, the sink's settings apply, and metadata is Standard",
  async (t) => {
    const emulator = await startEmulator(t);
    setVariables(t, emulator.env);
    const sink = storeSettings.parse({ ...emulator.settings('sink'), storageClass: 'IA' });
    const { uri } = await StandInCatalog.start(t, { location: emulator.settings('lake').url });
    const catalog = openRest(t, { uri }, { sink });
    const { location } = (await made(catalog, 'a.b')).metadata;
    const store = await catalog.storeOf('a.b');
    await store.create(`${location}/metadata/m`, Buffer.from('m'));
    await publish(store, `${location}/data/f`, 'f');
    t.same(
      emulator.requests
        .slice(0, 2)
        .map(({ key, headers }) => [key, headers['x-oss-storage-class']]),
      [
        ['lake/a/b/metadata/m', 'Standard'],
        ['lake/a/b/data/f', 'IA'],
      ],
    );
  },
);

await t.test('the way to a bucket', async (t) => {
  const way = (folder: string, uri: string, vended = {}, sink: object = {}, storage?: object) => {
    const settings = { uri, storage };
    const catalog = { settings, service: serviceOf(settings) };
    const location = parseLocation(folder) as BucketLocation;
    const place = { ...location, scheme: apiFor(location, vended, catalog) };
    const own = storeSettings.parse({ url: 'oss://sink/x', ...sink });
    return JSON.parse(JSON.stringify(settingsFor(place, vended, catalog, own)));
  };
  const other = 'https://catalog.example.com';
  const s3Keys = { 's3.access-key-id': 'id', 's3.secret-access-key': 'vended secret' };

  const tables = 'https://cn-beijing-internal.oss-tables.aliyuncs.com/iceberg';
  t.strictSame(way('oss://a--table-oss', tables, {}, { storageClass: 'IA', encryption: 'SM4' }), {
    url: 's3://a--table-oss',
    endpoint: 'https://oss-cn-beijing-internal.aliyuncs.com',
    region: 'cn-beijing',
  });
  const dlf = { ...s3Keys, 's3.endpoint': 'oss-cn-beijing.aliyuncs.com' };
  t.strictSame(way('oss://lake/t', 'http://cn-beijing-vpc.dlf.aliyuncs.com/iceberg', dlf), {
    url: 's3://lake/t',
    endpoint: 'https://oss-cn-beijing.aliyuncs.com',
    region: 'cn-beijing',
  });
  const minio = { url: 's3://sink', endpoint: 'http://minio:9000', storageClass: 'STANDARD_IA' };
  t.strictSame(way('s3://a--table-s3', 'https://s3tables.eu-west-1.amazonaws.com', {}, minio), {
    url: 's3://a--table-s3',
    region: 'eu-west-1',
  });
  t.strictSame(way('s3://lake', other, {}, minio), {
    ...minio,
    url: 's3://lake',
    addressing: 'path',
  });
  const told = {
    's3.endpoint': 'http://inner:9000/',
    's3.path-style-access': 'true',
    's3.sse.type': 'kms',
    's3.sse.key': 'k',
  };
  t.strictSame(way('s3://lake', other, told, {}, { endpoint: 'http://outer:9000' }), {
    url: 's3://lake',
    endpoint: 'http://outer:9000',
    addressing: 'path',
    encryption: 'KMS',
    encryptionKeyId: 'k',
  });
  const domain = { endpoint: 'files.example.com' };
  t.has(way('oss://sink/t', other, {}, domain), { addressing: 'cname' });
  t.throws(() => way('oss://lake/t', other, {}, domain), { message: /stands for sink/ });
  t.has(way('oss://lake/t', other, {}, {}, { endpoint: 'https://oss.example.com' }), {
    addressing: 'virtual',
  });
});
