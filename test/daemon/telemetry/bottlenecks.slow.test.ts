// One stage at a time is made slow, and the first cause that the daemon names must be that one.
import t, { type Test } from 'tap';
import { startMockKafka } from '../../support/mock-kafka.js';
import { HOLD, metric, numbered, sideBySide, Site } from '../site.js';
import { type Cli, penstock } from '../../support/daemon.js';
import { startEmulator } from '../../support/stores.js';
import { addressOf, pipelineWhen, settled } from './ask.js';

const MODULES = {
  'awaits.ts': `export default async (record) => {
    await new Promise((resolve) => setTimeout(resolve, 50));
    return record;
  }`,
  'computes.ts': `export default (record) => {
    for (const end = Date.now() + 50; Date.now() < end; );
    return record;
  }`,
};

// On a busy machine a commit that is due at once is late, which would be blamed first.
const NO_COMMITS = { checkpoint: '1h' };

/** Runs `slow` beside a pipeline with light traffic and one with none. */
async function start(t: Test, slow: object, options: { settings?: object; broker?: object } = {}) {
  const site = await Site.start(t, undefined, { ...options.broker });
  const specs = { slow: { ...slow }, light: {}, idle: {} };
  await Promise.all(Object.keys(specs).map((name) => site.kafka.createTopic(name)));
  const daemon = site.run(specs, { files: MODULES, settings: { ...options.settings } });
  for (const name of Object.keys(specs)) await settled(daemon, name);
  return { site, daemon };
}

function blamed(daemon: Cli) {
  return pipelineWhen(daemon, 'slow', ({ bottleneck }) => bottleneck);
}

async function neighboursAreSpared(t: Test, site: Site, daemon: Cli) {
  await site.kafka.produce('light', numbered(10));
  const light = await pipelineWhen(daemon, 'light', ({ partitions }) => partitions[0]!.end);
  t.strictSame([light.health, light.bottleneck], ['keeping-up', undefined]);
  const idle = await pipelineWhen(daemon, 'idle', () => true);
  t.strictSame([idle.health, idle.bottleneck], ['idle', undefined]);
}

async function slowTransform(t: Test, module: string, wording: RegExp) {
  const { site, daemon } = await start(t, { ...NO_COMMITS, transforms: [{ module }] });
  await site.kafka.produce('slow', numbered(5000));
  const { bottleneck, cause } = await blamed(daemon);
  t.equal(bottleneck, 'transform');
  t.match(cause, wording);
  await neighboursAreSpared(t, site, daemon);
}

await sideBySide(t, {
  async 'a store that does not answer'(t) {
    const { site, daemon } = await start(t, {}, { settings: { memory: '16MiB' } });
    const held = site.oss.inject(HOLD, { key: /^slow\// });
    const large = (partition: number) =>
      numbered(400, 0, 'x'.repeat(10_000)).map((value) => ({ value, partition }));
    for (const partition of [0, 1, 2, 3]) await site.kafka.produce('slow', large(partition));
    t.equal((await blamed(daemon)).bottleneck, 'sink');
    t.equal(await metric(daemon, 'bottleneck', { pipeline: 'slow', stage: 'sink' }), 1);
    const { stdout } = await penstock(t, ['status', '--http', await addressOf(daemon)]);
    t.match(stdout, /slow: BEHIND.*\n +Bottleneck: sink\. The sink is slow.*\n +What to do: /);
    await neighboursAreSpared(t, site, daemon);

    const slow = (name: string) => metric(daemon, name, { pipeline: 'slow' });
    const [seconds, read] = [await slow('lag_seconds'), await slow('records_read_total')];
    await site.kafka.produce('slow', numbered(100));
    await daemon.until('lag to grow', async () => (await slow('lag_records')) === 1700);
    t.ok((await slow('lag_seconds')) > seconds, 'in seconds too');
    t.equal(await slow('records_read_total'), read, 'while nothing is read');

    held.clear();
    await settled(daemon, 'slow');
    t.strictSame([await slow('lag_seconds'), await slow('bottleneck')], [0, 0]);
  },

  'a module that awaits': (t) => slowTransform(t, './awaits.ts', /awaiting/),
  'a module that computes': (t) => slowTransform(t, './computes.ts', /keep the workers computing/),

  async 'a broker that is gone, also once the group has lapsed'(t) {
    const kafka = await startMockKafka(t);
    await kafka.createTopic('slow');
    const daemon = new Site(t, kafka, await startEmulator(t)).run({ slow: {} });
    await settled(daemon, 'slow').finally(() => kafka.stop());
    const { bottleneck, cause } = await pipelineWhen(
      daemon,
      'slow',
      ({ bottleneck, partitions }) => bottleneck && partitions[0]!.state === 'elsewhere',
    );
    t.equal(bottleneck, 'source');
    t.match(cause, /not answering/);
    t.equal(await metric(daemon, 'source_up', { pipeline: 'slow' }), 0);
  },

  async 'a slow broker'(t) {
    // The mock gives one batch for each fetch.
    const broker = { 'test.mock.broker.rtt': '150', 'batch.num.messages': '5' };
    const { site, daemon } = await start(t, NO_COMMITS, { broker });
    await site.kafka.produce('slow', numbered(5000));
    const { bottleneck, cause } = await blamed(daemon);
    t.equal(bottleneck, 'source');
    t.match(cause, /delivers records slowly/);
  },
});
