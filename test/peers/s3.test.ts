import { randomBytes, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { inspect } from 'node:util';
import {
  CopyObjectCommand,
  CreateBucketCommand,
  PutBucketVersioningCommand,
  PutObjectCommand,
} from '@aws-sdk/client-s3';
import t, { type Test } from 'tap';
import { parseLocation, type BucketLocation } from '../../src/stores/location.js';
import type { S3Options } from '../../src/stores/s3/client.js';
import { openS3Store } from '../../src/stores/s3/s3-store.js';
import { storeSettings } from '../../src/stores/settings.js';
import { conform, SOURCES } from '../sink/targets/conformance.js';
import { numbered } from '../daemon/site.js';
import { testConformance } from '../stores/conformance.js';
import { collect } from '../support/collect.js';
import { drain, linesOf, penstock, writeConfig } from '../support/daemon.js';
import { noMinio, startMinio } from '../support/minio.js';
import { startMockKafka } from '../support/mock-kafka.js';
import { keysIn, partOf, publish, stage, textOf } from '../support/stores.js';

await t.test('S3, on MinIO', { skip: noMinio }, async (t) => {
  const minio = await startMinio(join(t.testdir(), 'minio'));
  t.teardown(() => minio.stop());
  const { proxy, sdk, credentials } = minio;

  async function open(t: Test, settings: object = {}, options: S3Options = {}) {
    const parsed = storeSettings.parse({ ...minio.settings(randomUUID()), ...settings });
    const location = parseLocation(parsed.url) as BucketLocation;
    const store = await openS3Store(location, parsed, { credentials, ...options });
    t.teardown(() => store.close());
    return store;
  }

  function imitate(t: Test, alter: typeof proxy.alter) {
    proxy.alter = alter;
    t.teardown(() => void (proxy.alter = () => {}));
  }

  await testConformance(t, 'plain', open);

  await t.test('the probe passes with no proxy to hide closed connections', async (t) => {
    const store = await open(t, { endpoint: minio.direct });
    await store.prepare();
    t.same(
      (await minio.view.objects()).filter(([key]) => key.includes('/probe-')),
      [],
    );
  });

  const Bucket = 'versioned';
  await sdk.send(new CreateBucketCommand({ Bucket }));
  await sdk.send(
    new PutBucketVersioningCommand({ Bucket, VersioningConfiguration: { Status: 'Enabled' } }),
  );
  await testConformance(t, 'versioned', (t) => open(t, { url: `s3://${Bucket}/${randomUUID()}` }));

  await t.test('a server that ignores create-only is refused', async (t) => {
    imitate(t, (reply) => {
      if (reply.status !== 412) return;
      Object.assign(reply, { status: 200, headers: { 'x-amz-request-id': '1' }, body: '' });
    });
    const store = await open(t);
    await t.rejects(store.prepare(), { code: 'store.not-create-only', retryable: false });
    t.same(await keysIn(store), []);
  });

  await t.test('bytes that change on the way are caught', async (t) => {
    const store = await open(t);
    const { upload } = await stage(store, 'file');
    await store.create('entry', Buffer.from('kept'));
    const warnings = t.capture(console, 'warn');
    const damage = proxy.inject({ type: 'corrupt' });
    const caught = { code: 'store.checksum', retryable: true };
    await t.rejects(store.create('other', Buffer.from('lost')), caught);
    await t.rejects(store.uploadPart(upload, partOf([Buffer.from('lost')])), caught);
    await t.rejects(textOf(store, 'entry'), caught);
    damage.clear();
    t.same(warnings(), [], 'the SDK prints nothing');
    t.same(await keysIn(store), ['entry']);
  });

  await t.test('a server without checksum headers is held to the MD5 of a part', async (t) => {
    const store = await open(t);
    const { upload } = await stage(store, 'file');
    const part = partOf([randomBytes(100)]);
    imitate(t, ({ headers }) => void delete headers['x-amz-checksum-crc32']);
    t.match(await store.uploadPart(upload, part), /^"[0-9a-f]{32}"$/);
    imitate(t, (reply) => {
      delete reply.headers['x-amz-checksum-crc32'];
      reply.headers.etag = `"${'0'.repeat(32)}"`;
    });
    await t.rejects(store.uploadPart(upload, part), { code: 'store.checksum' });
  });

  await t.test('parts after the first pass the SDK by, unless they are refused', async (t) => {
    const store = await open(t);
    const { upload } = await stage(store, 'first', 'x');
    const bySdk: boolean[] = [];
    imitate(t, (_, { query, headers }) => {
      if (query.has('partNumber')) bySdk.push('amz-sdk-request' in headers);
    });
    const key = "a b+c/d=(é)!'*~%2F&?#/文件";
    await publish(store, key, 'whole');
    t.equal(await textOf(store, key), 'whole');

    const send = () => store.uploadPart(upload, partOf([Buffer.from('x')]));
    proxy.inject({ type: 'fail', status: 503, code: 'SlowDown', when: 'after' }, { times: 1 });
    await t.rejects(send(), { code: 'store.throttled', retryable: true });
    t.same(bySdk, [false, false], 'a refused part is not sent again');
    const page = { status: 200, headers: { etag: '"page"' }, body: '<html>Hello</html>' };
    proxy.inject({ type: 'reply', reply: page }, { times: 1 });
    await t.rejects(send(), { code: 'store.bad-reply' });
    proxy.inject({ type: 'drop-reply' }, { times: 1 });
    await t.rejects(send(), { code: 'store.unreachable' });
  });

  await t.test('later parts are signed with renewed keys', async (t) => {
    let keys = credentials;
    const expiring = async () => ({ ...keys, expiration: new Date() });
    const store = await open(t, {}, { credentials: expiring });
    const { upload } = await stage(store, 'file', 'x');
    keys = { ...credentials, accessKeyId: 'renewed' };
    await t.rejects(store.uploadPart(upload, partOf([Buffer.from('x')])), {
      code: 'store.bad-key',
    });
  });

  await t.test('a replaced file lacks its mark, even at the same size', async (t) => {
    const store = await open(t, minio.settings('marks'));
    for (const key of ['put', 'copied', 'kept']) await publish(store, key, 'ours');
    const { bucket: Bucket } = minio;
    await sdk.send(new PutObjectCommand({ Bucket, Key: 'marks/put', Body: 'else' }));
    await sdk.send(
      new CopyObjectCommand({ Bucket, Key: 'marks/copied', CopySource: `${Bucket}/marks/kept` }),
    );
    t.same(await store.head('put'), { size: 4, isMarked: false });
    t.same(await store.head('copied'), { size: 4, isMarked: false });
    t.same(await store.head('kept'), { size: 4, isMarked: true });
  });

  await t.test("a proxy's page is not taken for an answer", async (t) => {
    const store = await open(t);
    const { upload, etags } = await stage(store, 'file', 'x');
    for (const status of [200, 404]) {
      const page = proxy.inject({ type: 'reply', reply: { status, body: '<html>Hello</html>' } });
      for (const call of [
        () => store.create('a', Buffer.from('x')),
        () => store.head('a'),
        () => textOf(store, 'a'),
        () => keysIn(store),
        () => store.completeUpload(upload, etags),
      ]) {
        await t.rejects(call(), { code: 'store.bad-reply', retryable: true }, `${status}: ${call}`);
      }
      page.clear();
    }
  });

  await t.test('failures that pass are tried again, and others are not', async (t) => {
    const store = await open(t);
    const { upload, etags } = await stage(store, 'file', 'x');
    for (const [status, serverCode, code, retryable] of [
      [200, 'InternalError', 'store.unavailable', true],
      [409, 'OperationAborted', 'store.unavailable', true],
      [503, 'SlowDown', 'store.throttled', true],
      [403, 'AccessDenied', 'store.denied', false],
      [301, 'PermanentRedirect', 'store.wrong-region', false],
      [307, 'TemporaryRedirect', 'store.wrong-region', false],
      [400, 'IllegalLocationConstraintException', 'store.wrong-region', false],
      [501, 'NotImplemented', 'store.rejected', false],
    ] as const) {
      proxy.inject({ type: 'fail', status, code: serverCode }, { times: 1 });
      await t.rejects(store.completeUpload(upload, etags), { code, retryable }, serverCode);
    }
    proxy.inject({ type: 'fail', status: 409, code: 'ConditionalRequestConflict' }, { times: 2 });
    await t.rejects(store.create('entry', Buffer.from('x')), { retryable: true });
    t.equal(await store.completeUpload(upload, etags), 'gone', 'a conflict is left to HEAD');
    proxy.inject({ type: 'drop-reply' }, { times: 1 });
    await t.rejects(store.completeUpload(upload, etags), { code: 'store.unreachable' });
    t.equal(await store.completeUpload(upload, etags), 'gone');
  });

  await t.test('the wait for credentials has an end', async (t) => {
    const store = await open(t, {}, { credentials: () => new Promise(() => {}), timeoutMs: 50 });
    await t.rejects(store.head('file'), { code: 'store.no-credentials', message: /no reply/ });
  });

  await t.test('mistakes are named, and no secret is', async (t) => {
    const secrets = { secretAccessKey: 'hunter2-secret', sessionToken: 'hunter2-token' };
    for (const [code, settings, keys] of [
      ['store.no-bucket', { url: 's3://absent' }, {}],
      ['store.bad-key', {}, { accessKeyId: 'unknown' }],
      ['store.bad-key', {}, { secretAccessKey: secrets.secretAccessKey }],
      ['store.bad-key', {}, secrets],
    ] as const) {
      const store = await open(t, settings, { credentials: { ...credentials, ...keys } });
      const error = await store.prepare().catch((error) => error);
      t.match(error, { code, retryable: false });
      t.notMatch(inspect(error, { depth: 9 }), /hunter2|minio-test-secret/);
    }
  });

  await t.test('a daemon stores a topic, which cat prints and verify approves', async (t) => {
    const kafka = await startMockKafka(t);
    const lines = numbered(3000, 0, 'x'.repeat(100));
    await kafka.produce('orders', lines);
    const source = { kafka: { brokers: kafka.brokers, topics: ['orders'], group: 'orders' } };
    const sink = { ...minio.settings('orders'), compression: 'gzip' };
    const config = writeConfig(t, { workers: 1, pipelines: { orders: { source, sink } } });
    const { env } = minio;
    const daemon = await drain(t, [config], { env });
    t.equal(daemon.exit, 0, daemon.stderr.slice(-500));
    t.match(daemon.stderr, /^(\{.*\n)+$/, 'the log is all JSON');

    const cat = await penstock(t, ['cat', sink.url, '--oss-endpoint', sink.endpoint], { env });
    t.equal(cat.stdout, `${lines.join('\n')}\n`);
    t.equal((await penstock(t, ['verify', config], { env })).exit, 0);

    const store = await open(t, minio.settings('orders'));
    const [{ key, size }] = (await collect(store.list(''))).filter(({ key }) =>
      key.endsWith('.gz'),
    );
    const replaced = { Bucket: minio.bucket, Key: `orders/${key}`, Body: Buffer.alloc(size) };
    await sdk.send(new PutObjectCommand(replaced));
    const { exit, stdout } = await penstock(t, ['verify', config], { env });
    t.equal(exit, 1);
    t.match(stdout, /was written by another program/);
  });

  await t.test('kill -9 loses and repeats nothing', (t) => {
    const { view, env } = minio;
    async function linesUnder(folder: string) {
      const keys = (await view.objects()).filter(([key]) => key.startsWith(`killed/${folder}/`));
      return linesOf(await Promise.all(keys.map(([key]) => buffer(view.read(key)))));
    }
    return conform(t, 20, SOURCES.file, () => ({
      settings: { ...minio.settings('killed'), path: 'data' },
      env,
      read: async () => ({
        lines: await linesUnder('data'),
        deadLetters: await linesUnder('_dead-letter'),
      }),
    }));
  });

  await t.test('credentials come from the standard chain', async (t) => {
    await publish(await open(t, minio.settings('chain')), 'file', 'found');
    const { accessKeyId: id, secretAccessKey: secret } = credentials;
    const sts = createServer((_, response) =>
      response.end(
        `<Reply><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>${id}</AccessKeyId>` +
          `<SecretAccessKey>${secret}</SecretAccessKey></Credentials></AssumeRoleWithWebIdentityResult></Reply>`,
      ),
    );
    await once(sts.listen(0, '127.0.0.1'), 'listening');
    t.teardown(() => void sts.close());
    const HOME = t.testdir({
      token: 'a token',
      '.aws': { credentials: `[lake]\naws_access_key_id=${id}\naws_secret_access_key=${secret}\n` },
    });
    const cat = (env: object) =>
      penstock(t, ['cat', 's3://penstock/chain', '--oss-endpoint', proxy.endpoint], {
        env: { HOME, ...env },
      });

    t.match(await cat({ AWS_PROFILE: 'lake' }), { stdout: 'found', stderr: /^$/ });
    const webIdentity = {
      AWS_WEB_IDENTITY_TOKEN_FILE: join(HOME, 'token'),
      AWS_ROLE_ARN: 'arn:aws:iam::123456789012:role/penstock',
      AWS_ENDPOINT_URL_STS: `http://127.0.0.1:${(sts.address() as AddressInfo).port}`,
    };
    t.match(await cat(webIdentity), { stdout: 'found', stderr: /^$/ });
    // A host name, since the SDK puts no bucket before an IP address anyway.
    const AWS_ENDPOINT_URL = proxy.endpoint.replace('127.0.0.1', 'localhost');
    const env = { HOME, ...minio.env, AWS_ENDPOINT_URL };
    t.match(await penstock(t, ['cat', 's3://penstock/chain'], { env }), { stdout: 'found' });
    t.match(await cat({}), { exit: 1, stderr: /there are no AWS credentials.*AWS_ACCESS_KEY_ID/ });
  });
});
