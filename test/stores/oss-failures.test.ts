import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { inspect } from 'node:util';
import t, { type Test } from 'tap';
import { MINUTE, MiB } from '../../src/base/units.js';
import { collect } from '../support/collect.js';
import { freePort } from '../support/kafka/ports.js';
import {
  emulatorCertificate,
  keysIn,
  openEmulated,
  partOf,
  stage,
  startEmulator,
  textOf,
} from '../support/stores.js';

const bytes = Buffer.from('private record');

async function setUp(t: Test) {
  const emulator = await startEmulator(t);
  const store = await openEmulated(t, emulator);
  await store.prepare();
  return { emulator, store };
}

await t.test(
  'each mistake in the set-up has its own code, and a line with no secret',
  async (t) => {
    const emulator = await startEmulator(t);
    const pem = emulatorCertificate();
    const selfSigned = await startEmulator(t, { tls: { key: pem, cert: pem } });
    // The system may give a stopped emulator's port to another test's.
    const closed = `http://127.0.0.1:${await freePort()}`;
    const keys = (more: object) => ({ machine: { env: { ...emulator.env, ...more } } });

    for (const [options, code, message] of [
      [
        keys({ ALIBABA_CLOUD_ACCESS_KEY_ID: 'other' }),
        'store.bad-key',
        /key ID from ALIBABA_CLOUD/,
      ],
      [keys({ ALIBABA_CLOUD_ACCESS_KEY_SECRET: 'hunter2' }), 'store.bad-key', /secret .* is wrong/],
      [keys({ ALIBABA_CLOUD_SECURITY_TOKEN: 'hunter2' }), 'store.bad-key', /security token/],
      [{ settings: { url: 'oss://other/sink' } }, 'store.no-bucket', /no bucket other/],
      [{ settings: { region: 'cn-beijing' } }, 'store.wrong-region', /is at oss-cn-hangzhou/],
      [
        {
          settings: {
            region: 'cn-beijing',
            endpoint: emulator.endpoint.replace('127.0.0.1', 'localhost'),
          },
        },
        'store.wrong-region',
        /not in cn-beijing/,
      ],
      [{ settings: { endpoint: closed } }, 'store.unreachable', /ECONNREFUSED/],
      [{ settings: { endpoint: emulator.endpoint.slice(7) } }, 'store.unreachable', /with http:/],
      [{ settings: { endpoint: selfSigned.endpoint } }, 'store.untrusted', /NODE_EXTRA_CA_CERTS/],
    ] as const) {
      const store = await openEmulated(t, emulator, options);
      const error = await store.prepare().catch((error) => error);
      t.match(error, { code, message });
      t.match(error.message, /^cannot write oss:\/\/\S+ at http\S+: .+$/);
      t.notMatch(inspect(error, { depth: null }), /hunter2|emulator-secret/);
    }
    t.same(emulator.objects(), []);
  },
);

await t.test('replies are sorted into those worth a retry and the rest', async (t) => {
  const { emulator, store } = await setUp(t);
  for (const [status, ossCode, code, retryable] of [
    [500, 'InternalError', 'store.unavailable', true],
    [503, 'ServiceUnavailable', 'store.unavailable', true],
    [503, 'TotalQpsLimitExceeded', 'store.throttled', true],
    [400, 'RequestTimeout', 'store.unavailable', true],
    [403, 'AccessDenied', 'store.denied', false],
    [400, 'PublicEndpointForbidden', 'store.denied', false],
    [404, 'NoSuchBucket', 'store.no-bucket', false],
    [409, 'StaleFile', 'store.rejected', false],
  ] as const) {
    const fault = emulator.inject({ type: 'fail', status, code: ossCode });
    await t.rejects(store.head('key'), { code, retryable }, `HEAD, ${ossCode}`);
    const error = await store.create('key', bytes).catch((error) => error);
    t.match(error, { code, retryable });
    t.notMatch(inspect(error, { depth: null }), /private record|<Buffer/);
    fault.clear();
  }
  emulator.setClockSkew(16 * MINUTE);
  await t.rejects(store.create('key', bytes), { code: 'store.clock', retryable: true });
});

await t.test('a page from a proxy is never taken for an answer', async (t) => {
  const { emulator, store } = await setUp(t);
  const { upload, etags } = await stage(store, 'part', 'x');
  for (const status of [200, 404, 409, 502]) {
    const body = status === 502 ? '<html><hr>' : '<html><body>Sign in</body></html>';
    const fault = emulator.inject({ type: 'reply', reply: { status, body } });
    for (const call of [
      () => keysIn(store),
      () => collect(store.listUploads()),
      () => store.head('key'),
      () => textOf(store, 'key'),
      () => store.create('key', bytes),
      () => store.completeUpload(upload, etags),
    ]) {
      await t.rejects(call, { retryable: true }, `${status}: ${call}`);
    }
    fault.clear();
  }
  const body = '<Error><Code>InternalError</Code></Error>';
  const headers = { 'x-oss-request-id': '1' };
  emulator.inject({ type: 'reply', reply: { status: 200, headers, body } });
  await t.rejects(store.completeUpload(upload, etags), { code: 'store.bad-reply' });
  await t.rejects(keysIn(store), { code: 'store.bad-reply' });
  await t.rejects(collect(store.listUploads()), { code: 'store.bad-reply' });
});

await t.test('a lost reply is retryable, and the retry shows what happened', async (t) => {
  const { emulator, store } = await setUp(t);
  const { upload, etags } = await stage(store, 'part', 'x');
  const lost = { code: 'store.unreachable', retryable: true };
  emulator.inject({ type: 'drop-reply' }, { times: 2 });
  await t.rejects(store.create('entry', bytes), lost);
  await t.rejects(store.completeUpload(upload, etags), lost);
  t.equal(await store.create('entry', bytes), 'exists');
  t.equal(await store.completeUpload(upload, etags), 'gone');
  t.same(await keysIn(store), ['entry', 'part']);
});

await t.test('bytes that change on the way are caught in both directions', async (t) => {
  const { emulator, store } = await setUp(t);
  const { upload } = await stage(store, 'part');
  await store.create('good', bytes);
  emulator.inject({ type: 'corrupt' });
  const damaged = { code: 'store.checksum', retryable: true };
  await t.rejects(store.create('entry', bytes), damaged);
  await t.rejects(store.uploadPart(upload, partOf([bytes])), damaged);
  await t.rejects(textOf(store, 'good'), damaged);
  t.same(await keysIn(store), ['good']);
});

await t.test('a stalled call times out, and may still take effect', async (t) => {
  const emulator = await startEmulator(t);
  const store = await openEmulated(t, emulator, { timeoutMs: 1000 });
  const stall = emulator.inject({ type: 'stall', when: 'before' });
  await t.rejects(store.prepare(), { code: 'store.unreachable', message: /no reply/ });
  await stall.reached();
  t.same(emulator.objects(), []);
  stall.clear();
  t.equal((await keysIn(await openEmulated(t, emulator))).length, 1);
});

for (const ending of ['a timeout', 'an early refusal']) {
  await t.test(`after ${ending}, no socket reads the part's memory`, async (t) => {
    const server = createServer({ pauseOnConnect: true, allowHalfOpen: true });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    t.teardown(() => server.close());
    const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const timeoutMs = ending === 'a timeout' ? 30 : MINUTE;
    const store = await openEmulated(t, await startEmulator(t), {
      settings: { endpoint },
      timeoutMs,
    });

    // Larger than the kernel's buffers, so most of it is unsent when the call ends.
    const memory = new Uint8Array(new SharedArrayBuffer(32 * MiB));
    const sending = store.uploadPart({ key: 'part', uploadId: '1' }, partOf([memory]));
    const [socket] = (await once(server, 'connection')) as [Socket];
    if (ending !== 'a timeout') socket.write('HTTP/1.1 503 Busy\r\nContent-Length: 0\r\n\r\n');
    await t.rejects(sending, { retryable: true });
    memory.fill(0xff);

    const received = Buffer.concat(await socket.toArray());
    socket.destroy();
    t.ok(received.length < memory.length, 'the request was cut short');
    t.notOk(received.includes(0xff));
  });
}

await t.test('sockets are bounded, and close ends the calls that wait for one', async (t) => {
  const { emulator, store } = await setUp(t);
  const stall = emulator.inject({ type: 'stall', when: 'after' });
  const calls = Promise.allSettled(Array.from({ length: 200 }, () => store.head('key')));
  await stall.reached(64);
  store.close();
  t.ok((await calls).every(({ status }) => status === 'rejected'));
  t.equal(stall.hits, 64);
  await t.rejects(store.head('key'), { code: 'store.closed' });
});

await t.test('reads that stop early give their sockets back', async (t) => {
  const { store } = await setUp(t);
  await store.create('large', Buffer.alloc(MiB));
  for (let n = 0; n < 70; n++) {
    for await (const piece of store.read('large')) if (piece) break;
  }
  t.match(await store.head('large'), { size: MiB });
});
