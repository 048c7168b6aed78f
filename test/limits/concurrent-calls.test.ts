import t from 'tap';
import { mapValues, numbered, Site } from '../daemon/site.js';

const records = numbered(20);
const CULPRIT = 7;

const MISDEEDS = {
  exits: { does: 'process.exit(1)', code: 'transform.crashed' },
  blocks: {
    does: 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)',
    code: 'transform.timeout',
  },
  'never-resolves': { does: 'await new Promise(() => {})', code: 'transform.timeout' },
};

/** The culprit acts while the worker waits for an earlier record. */
const moduleThat = (does: string) => `export default async (record) => {
  await new Promise((resolve) => setTimeout(resolve, record.offset === ${CULPRIT} ? 1 : 20));
  if (record.offset === ${CULPRIT}) ${does};
  return record;
};`;

t.test('of many calls under way, only the one that costs its worker is blamed', async (t) => {
  const site = await Site.start(t);
  const misdeeds = Object.entries(MISDEEDS);
  await Promise.all(misdeeds.map(([name]) => site.kafka.produce(name, records)));
  const specs = mapValues(MISDEEDS, (_, name) => ({
    transforms: [{ module: `./${name}.js`, concurrency: 10 }],
    errors: { timeout: '2s' },
  }));
  const files = Object.fromEntries(
    misdeeds.map(([name, { does }]) => [`${name}.js`, moduleThat(does)]),
  );
  const daemon = site.run(specs, { files, settings: { workers: 2 } });

  for (const [name, { code }] of misdeeds) {
    await site.stored(daemon, name, records.length);
    t.same(site.lines(name), records.toSpliced(CULPRIT, 1), name);
    t.same(
      site.deadLetters(name).map(({ offset, code }) => ({ offset, code })),
      [{ offset: CULPRIT, code }],
    );
  }
  t.equal(await daemon.end(), 0);
});
