import { once } from 'node:events';
import net from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import tls from 'node:tls';
import t, { type Test } from 'tap';
import { KiB, MiB, SECOND } from '../../src/base/units.js';
import { Connection, onHeap } from '../../src/kafka/wire/connection.js';
import { FETCH } from '../../src/kafka/wire/versions.js';
import { emulatorCertificate } from '../support/stores.js';

const PIECE_BYTES = 50_001;
const pem = emulatorCertificate();
const content = Buffer.alloc(4 * MiB, 'a pattern of 23 letters');

/** Asks a server that sends each reply in small pieces, and hangs up after `cutAt` bytes of one. */
async function connect(t: Test, isSecure: boolean, cutAt = Infinity) {
  let length = 0;
  function serve(socket: net.Socket) {
    let correlationId = 0;
    socket.on('data', async () => {
      const reply = Buffer.concat([Buffer.alloc(8), content.subarray(0, length)]);
      reply.writeInt32BE(length + 4);
      reply.writeInt32BE(++correlationId, 4);
      for (let at = 0; at < reply.length; at += PIECE_BYTES) {
        if (at > cutAt) return socket.end();
        socket.write(reply.subarray(at, at + PIECE_BYTES));
        await nextTurn();
      }
    });
  }
  const server = isSecure
    ? tls.createServer({ key: pem, cert: pem, noDelay: true }, serve)
    : net.createServer({ noDelay: true }, serve);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const connection = new Connection(
    { host: '127.0.0.1', port: (server.address() as net.AddressInfo).port },
    {
      clientId: 'test',
      family: 4,
      timeoutMs: 20 * SECOND,
      maxResponseBytes: content.length,
      readCommitted: true,
      ...(isSecure && { tls: () => ({ ca: pem }) }),
    },
  );
  t.teardown(() => {
    connection.close();
    server.close();
  });
  return async (bytes: number) => {
    length = bytes;
    return (await connection.request(FETCH, Buffer.alloc(1), onHeap)).bytes;
  };
}

for (const [name, isSecure] of Object.entries({ plaintext: false, TLS: true })) {
  await t.test(`over ${name}, no reply waits for more bytes than it has`, async (t) => {
    const ask = await connect(t, isSecure);
    for (const length of [4 * MiB, 1, 128 * KiB + 1, 200 * KiB, MiB + 128 * KiB, 2 * MiB + 1, 9]) {
      t.ok((await ask(length)).equals(content.subarray(0, length)), `${length} bytes`);
    }
  });

  await t.test(`over ${name}, a long reply that is cut short fails at once`, async (t) => {
    const ask = await connect(t, isSecure, 300 * KiB);
    await t.rejects(ask(4 * MiB), { code: 'kafka.connection', message: /the broker closed it/ });
  });
}
