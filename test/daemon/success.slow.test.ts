import t from 'tap';
import { HOUR, MINUTE } from '../../src/base/units.js';
import type { Cli } from '../support/daemon.js';
import { SHORT_SESSION } from '../support/mock-kafka.js';
import { HOLD, sideBySide, Site, UNAVAILABLE } from './site.js';

const PARTITIONS = [0, 1, 2, 3];
const NEVER_IDLE = { success: { lateness: '10m', idle: '1h' } };

const folder = (hour: number) => `2024-01-15--${hour}`;
const at = (hour: number, minute = 30) => Date.UTC(2024, 0, 15) + hour * HOUR + minute * MINUTE;

/** Sends one record for each time to each of the partitions. */
function send(site: Site, topic: string, partitions: number[], ...times: number[]) {
  const records = partitions.flatMap((partition) =>
    times.map((timestamp) => ({ partition, timestamp, value: `${partition} ${timestamp}` })),
  );
  return site.kafka.produce(topic, records);
}

async function allStored(site: Site, daemon: Cli, name: string, offset: number) {
  for (const partition of PARTITIONS) await site.stored(daemon, name, offset, partition);
}

function marks(site: Site, daemon: Cli, name: string, folder: string) {
  return daemon.until(`${folder} is marked`, () => site.marked(name).includes(folder));
}

/** Markers are looked for once a checkpoint, so a few commits elsewhere give them every chance. */
async function passCheckpoints(site: Site, daemon: Cli, name: string, partition: number) {
  for (let round = 0; round < 3; round++) {
    const offset = await site.groupOffset(name, partition);
    await send(site, name, [partition], at(10));
    await site.stored(daemon, name, offset + 1, partition);
  }
}

const site = await Site.start(t);
const specs = {
  passing: { sink: NEVER_IDLE },
  future: { sink: NEVER_IDLE },
  idle: { sink: { success: { idle: '1s' } } },
  off: { sink: { success: { idle: '1s', enabled: false } } },
};
await Promise.all(Object.keys(specs).map((name) => send(site, name, [0], at(10))));
const daemon = site.run(specs);

await sideBySide(t, {
  async 'a folder is marked once every partition is past it by the lateness'(t) {
    await send(site, 'passing', [0, 1, 2], at(12, 20));
    await send(site, 'passing', [3], at(11, 9));
    await allStored(site, daemon, 'passing', 1);
    await passCheckpoints(site, daemon, 'passing', 3);
    t.same(site.marked('passing'), []);

    await send(site, 'passing', [3], at(11, 10));
    await marks(site, daemon, 'passing', folder(10));
    t.same(site.marked('passing'), [folder(10)]);

    const offset = await site.groupOffset('passing', 1);
    await send(site, 'passing', [1], at(10, 1));
    await site.stored(daemon, 'passing', offset + 1, 1);
    const [late] = [...site.files('passing')].filter(([, bytes]) => bytes.includes(`${at(10, 1)}`));
    t.match(late![0], RegExp(`^${folder(10)}/part-1-`), 'late data lands in its own folder');
  },

  async 'a record from the far future finishes no folder'(t) {
    await send(site, 'future', [1, 2, 3], at(13));
    await send(site, 'future', [0], Date.UTC(2150, 0));
    await allStored(site, daemon, 'future', 1);
    await site.stored(daemon, 'future', 2);
    await passCheckpoints(site, daemon, 'future', 0);
    t.same(site.marked('future'), []);
    await send(site, 'future', [0], at(11));
    await marks(site, daemon, 'future', folder(10));
    t.same(site.marked('future'), [folder(10)]);
  },

  async 'idle partitions hold no folder open, but the clock does'(t) {
    await send(site, 'idle', [0], Date.now() + HOUR);
    await site.stored(daemon, 'idle', 2);
    await marks(site, daemon, 'idle', folder(10));
    await site.stored(daemon, 'off', 1);
    await passCheckpoints(site, daemon, 'idle', 0);
    t.same(site.marked('idle'), [folder(10)]);
    t.same(site.marked('off'), []);
  },

  async 'a drain marks the time folder of a deeper path, and those an earlier run left'(t) {
    const site = await Site.start(t);
    const sink = { ...NEVER_IDLE, path: 'dt={time:yyyy-MM-dd}/country={value.country}' };
    const specs = { orders: { kafka: { properties: SHORT_SESSION }, decode: 'json', sink } };
    const order = (country: string, timestamp: number) => ({
      value: JSON.stringify({ country }),
      timestamp,
    });
    await site.kafka.produce('orders', [order('CN', at(10)), order('SG', at(11))]);
    const first = site.run(specs);
    await site.stored(first, 'orders', 2);
    await first.end();
    t.same(site.marked('orders'), []);

    await site.kafka.produce('orders', [order('CN', at(34)), order('CN', Date.now() + HOUR)]);
    // Another partition keeps the drain going for some checkpoints after this one is done.
    await site.kafka.produce('orders', [{ ...order('SG', at(34)), partition: 1 }]);
    site.oss.inject({ ...HOLD, ms: 2000 }, { operation: 'UploadPart', key: '/part-1-' });
    t.equal((await site.drain(specs)).exit, 0);
    t.same(site.marked('orders'), ['dt=2024-01-15', 'dt=2024-01-16']);
  },

  async "another daemon's partition holds a folder open while it lags or its daemon is dead"(t) {
    const site = await Site.start(t);
    const specs = {
      events: { kafka: { properties: SHORT_SESSION }, sink: { success: { idle: '1s' } } },
    };
    await site.kafka.createTopic('events');
    const [a, b] = [site.run(specs), site.run(specs)];
    const ownedBy = (daemon: Cli) =>
      PARTITIONS.filter((partition) => {
        const count = (msg) =>
          daemon.logs(msg).filter((event) => event.partitions.includes(`events/${partition}`))
            .length;
        return count('assigned') > count('revoked');
      });
    await a.until('an even split', () => ownedBy(a).length === 2 && ownedBy(b).length === 2);
    const [mine, theirs] = [ownedBy(a)[0]!, ownedBy(b)[0]!];

    // Its entry is decided, with a watermark past the folder, but its file is not visible.
    const held = { operation: 'CompleteMultipartUpload', key: `/part-${theirs}-` } as const;
    const lag = site.oss.inject(UNAVAILABLE, held);
    await send(site, 'events', [theirs], at(10), at(12));
    await b.until('a refusal', () => lag.hits);
    await send(site, 'events', [mine], at(10), at(12));
    await site.stored(a, 'events', 2, mine);
    await passCheckpoints(site, a, 'events', mine);
    t.same(site.marked('events'), []);
    lag.clear();
    await marks(site, a, 'events', folder(10));

    const takeover = site.oss.inject(HOLD, { operation: 'InitiateMultipartUpload', key: held.key });
    await b.end('SIGKILL');
    await send(site, 'events', [theirs], at(14));
    const offset = await site.groupOffset('events', mine);
    await send(site, 'events', [mine], at(14), at(16));
    await site.stored(a, 'events', offset + 2, mine);
    await a.until('the takeover', () => takeover.hits);
    await passCheckpoints(site, a, 'events', mine);
    t.notOk(site.marked('events').includes(folder(14)));
    takeover.clear();
    await marks(site, a, 'events', folder(14));
    t.ok(site.lines('events').includes(`${theirs} ${at(14)}`));
  },
});

await t.test('a shutdown is not a drain, and marks nothing more', async (t) => {
  t.equal(await daemon.end(), 0);
  t.same(site.marked('passing'), [folder(10)]);
});
