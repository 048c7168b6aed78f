import t from 'tap';
import { systemClock } from '../../src/base/clock.js';
import { HOUR } from '../../src/base/units.js';
import { openAccess } from '../../src/sink/commit/access.js';
import { fileSettings } from '../../src/sink/targets/files/settings.js';
import { outputSettings } from '../../src/formats/settings.js';
import { proveTables } from '../../src/sink/targets/table/rights.js';
import { FolderCatalog } from '../../src/sink/targets/table/catalog/folder.js';
import { openStore } from '../../src/stores/open.js';
import {
  append,
  appendAll,
  idsOf,
  made,
  testCatalog,
} from '../sink/targets/table/catalog/conformance.js';
import { collect } from '../support/collect.js';
import { until } from '../support/daemon.js';
import { JavaCatalog } from '../support/iceberg/java-catalog.js';
import { openRest, setVariables } from '../support/iceberg/rest.js';
import { StandInCatalog } from '../support/iceberg/stand-in.js';
import { noMinio, startMinio } from '../support/minio.js';
import { partOf, stage, textOf } from '../support/stores.js';

t.setTimeout(600_000);

await t.test("Iceberg's own REST catalog", async (t) => {
  const directory = t.testdir();
  const server = await JavaCatalog.start(directory);
  t.teardown(() => server.end());
  const catalog = openRest(t, { uri: server.uri });
  await testCatalog(t, 'conforms', catalog);

  await t.test('is there again after a crash', async (t) => {
    const base = await made(catalog, 'crash.orders');
    await server.end();
    const outage = { code: 'catalog.unavailable', retryable: true };
    await t.rejects(catalog.commit('crash.orders', base, append(base, 1n)), outage);
    await server.start();
    t.strictSame(idsOf(await appendAll(catalog, 'crash.orders', [2n])), [2n]);
  });

  await t.test(
    'takes the metadata of a table with no catalog, from daemons whose clocks differ',
    async (t) => {
      let now = Date.now();
      const store = await openStore({ url: `file://${directory}/folder` });
      const folder = new FolderCatalog(
        store,
        { ...systemClock, now: () => now },
        { keepVersions: 3 },
      );
      let table = await made(folder, '');
      for (const [n, skew] of [1, -5, 2, -5].entries()) {
        now += skew * HOUR;
        table = (await folder.commit('', table, append(table, 2n ** 62n + BigInt(n), now)))!;
      }
      const reply = await fetch(`${server.uri}/v1/namespaces/crash/register`, {
        method: 'POST',
        body: JSON.stringify({ name: 'adopted', 'metadata-location': table.metadataUri }),
      });
      t.equal(
        reply.status,
        200,
        await reply.text().then((text) => (reply.ok ? 'registered' : text)),
      );
      t.has((await catalog.load('crash.adopted'))!.metadata, table.metadata);
    },
  );

  await t.test('shows its rights, and changes nothing', async (t) => {
    const { metadataUri } = await made(catalog, 'rights.orders');
    const table = { name: 'rights.orders', catalog: { uri: server.uri } };
    const output = outputSettings.parse({ format: 'iceberg', table });
    const sink = { url: `file://${directory}/log`, ...output, ...fileSettings.parse({}) };
    t.same(await collect(proveTables(sink, table.name, ['orders'], await openAccess(sink))), [
      'table: rights.orders can be written and committed to',
    ]);
    t.equal((await catalog.load(table.name))!.metadataUri, metadataUri);
  });

  await t.rejects(openRest(t, { uri: `${server.uri}/x` }).load('a.b'), {
    code: 'catalog.bad-address',
  });
});

await t.test('tables on S3', { skip: noMinio }, async (t) => {
  const minio = await startMinio(t.testdir());
  t.teardown(() => minio.stop());
  const { accessKeyId, secretAccessKey } = minio.credentials;
  const { url: location, endpoint } = minio.settings('warehouse');

  await t.test('with no catalog', async (t) => {
    setVariables(t, minio.env);
    const store = await openStore(minio.settings('folder'));
    t.teardown(() => store.close());
    await testCatalog(t, 'conforms', new FolderCatalog(store, systemClock, { keepVersions: 2 }));
  });

  await t.test('with vended keys', async (t) => {
    let [now, secret] = [0, secretAccessKey];
    const vend = () => ({
      config: {
        's3.endpoint': endpoint,
        's3.path-style-access': 'true',
        's3.access-key-id': accessKeyId,
        's3.secret-access-key': secret,
        's3.session-token-expires-at-ms': `${now + HOUR}`,
      },
    });
    const server = await StandInCatalog.start(t, { location, vend });
    const catalog = openRest(t, { uri: server.uri }, { clock: { ...systemClock, now: () => now } });
    await testCatalog(t, 'conforms', catalog);

    const file = `${(await made(catalog, 'a.b')).metadata.location}/data/f`;
    const store = await catalog.storeOf('a.b');
    const { upload, etags } = await stage(store, file, Buffer.alloc(store.minPartBytes));
    const sendLast = () =>
      store.uploadPart(upload, partOf([Buffer.from('z')], 2, store.minPartBytes));
    const loads = server.count('load');
    now += 0.4 * HOUR;
    await sendLast();
    t.equal(server.count('load'), loads, 'young keys are kept');
    now += 0.2 * HOUR;
    await sendLast();
    await until('older ones to be renewed', () => server.count('load') === loads + 1);
    await catalog.load('a.b');

    [now, secret] = [now + HOUR, 'a wrong secret'];
    await t.rejects(sendLast(), { code: 'store.bad-key' }, 'expired ones are not used');
    [now, secret] = [now + 2000, secretAccessKey];
    etags.push(await sendLast());
    t.equal(await store.completeUpload(upload, etags), 'completed', 'nor are refused ones');
  });

  await t.test("as OSS Tables has them: S3's API, as far as OSS speaks it", async (t) => {
    setVariables(t, {
      ALIBABA_CLOUD_ACCESS_KEY_ID: accessKeyId,
      ALIBABA_CLOUD_ACCESS_KEY_SECRET: secretAccessKey,
    });
    const sigv4 = { service: 'osstables', region: 'cn-hangzhou' };
    const { uri } = await StandInCatalog.start(t, {
      location: location.replace('s3:', 'oss:'),
      sigv4: { ...sigv4, id: accessKeyId, secret: secretAccessKey },
    });
    const sent: string[] = [];
    minio.proxy.alter = (reply, { headers }) => {
      sent.push(JSON.stringify(headers));
      delete reply.headers['x-amz-checksum-crc32'];
      if (reply.headers.etag) reply.headers.etag = reply.headers.etag.toUpperCase();
    };
    const catalog = openRest(t, { uri, sigv4, storage: { endpoint } });
    const folder = (await made(catalog, 'oss.b')).metadata.location;
    const store = await catalog.storeOf('oss.b');
    await store.create(`${folder}/m`, Buffer.from('manifest'));
    t.equal(await textOf(store, `${folder}/m`), 'manifest');
    const { upload, etags } = await stage(store, `${folder}/f`, 'rows');
    t.match(etags, [/^"[0-9A-F]{32}"$/]);
    // MinIO wants the checksum that the proxy hid, so only the request counts.
    await store.completeUpload(upload, etags).catch(() => {});
    t.equal(sent.length, 5);
    t.notMatch(sent.join(), /if-none-match|aws-chunked|streaming-/i);
  });
});
