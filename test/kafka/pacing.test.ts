import { once } from 'node:events';
import net, { type AddressInfo } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import t from 'tap';
import { allowance } from '../../src/sink/targets/kafka/allowance.js';
import { Brokers } from '../../src/kafka/wire/brokers.js';
import { FETCH } from '../../src/kafka/wire/versions.js';
import { connectionOptions } from '../../src/kafka/wire/properties.js';

t.test('transactions start in order as they fit, and a large one runs alone', async (t) => {
  const whenItFits = allowance(10);
  const running = new Map<number, () => void>();
  for (const bytes of [4, 5, 30, 1, 0]) {
    void whenItFits(bytes, () => new Promise<void>((end) => running.set(bytes, end)));
  }
  for (const expected of [[4, 5], [30], [1, 0]]) {
    await nextTurn();
    t.strictSame([...running.keys()], expected);
    for (const end of running.values()) end();
    running.clear();
  }
});

t.test('requests that wait for a frozen broker fail with the first timeout', async (t) => {
  let connections = 0;
  const frozen = net.createServer((socket) => {
    connections++;
    socket.resume();
  });
  await once(frozen.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => frozen.close());
  const servers = `127.0.0.1:${(frozen.address() as AddressInfo).port}`;
  const brokers = new Brokers(servers, connectionOptions({ 'socket.timeout.ms': '100' }), 0);
  const ask = () => brokers.ask(brokers.bootstrap[0]!, FETCH, Buffer.alloc(0));
  const results = await Promise.allSettled(Array.from({ length: 100 }, ask));
  t.ok(results.every(({ status }) => status === 'rejected'));
  t.ok(connections <= 8, `${connections} connections were tried`);
});
