// Each pipeline of one daemon is held at a different step, so one kill meets them all.
import t from 'tap';
import type { Fault, FaultMatch } from '../support/oss-emulator/index.js';
import { stage, openEmulated } from '../support/stores.js';
import { SHORT_SESSION } from '../support/mock-kafka.js';
import { mapValues, numbered, type PipelineSpec, Site } from './site.js';

const site = await Site.start(t);
const { kafka, oss } = site;
const HOUR_10 = Date.UTC(2024, 0, 15, 10);
const HOUR_11 = Date.UTC(2024, 0, 15, 11);

/** One checkpoint has a file in each of two hours. */
const values = numbered(200, 0, ' some more text');
const records = values.map((value, i) => ({ value, timestamp: i % 2 ? HOUR_11 : HOUR_10 }));

interface Step {
  fault: Fault;
  match: (name: string) => FaultMatch;
}

/** A request that is held and never applied, or one that is applied and never answered. */
function steps(prefix: string, match: Step['match']): Record<string, Step> {
  return {
    [`before-${prefix}`]: { fault: { type: 'drop-request' }, match },
    [`after-${prefix}`]: { fault: { type: 'stall', when: 'after' }, match },
  };
}

const logOf = (name: string) => `${name}/_penstock/log/${name}/0/`;
const entries = (name: string) => oss.objects(logOf(name)).length;
const onFiles = (operation) => (name) => ({ operation, key: `${name}/2024-01-15--11/` });
const onEntry = (seq: number) => (name) => ({
  operation: 'PutObject' as const,
  key: `${logOf(name)}${999_999_999_999 - seq}`,
});
const onListing = (after: number) => (name) => ({
  operation: 'ListObjectsV2' as const,
  where: ({ query }) => query.get('prefix') === logOf(name) && entries(name) >= after,
});

const COMMIT_STEPS: Record<string, Step> = {
  ...steps('claim', onEntry(0)),
  ...steps('begin', onFiles('InitiateMultipartUpload')),
  ...steps('part', onFiles('UploadPart')),
  ...steps('decide', onEntry(1)),
  'before-confirm': { fault: { type: 'drop-request' }, match: onListing(2) },
  ...steps('publish', onFiles('CompleteMultipartUpload')),
};

/** These follow a kill that left one of two decided files visible. */
const RECOVERY_STEPS: Record<string, Step> = {
  'before-read': {
    fault: { type: 'drop-request' },
    match: (name) => ({ operation: 'GetObject', key: logOf(name) }),
  },
  'before-head': {
    fault: { type: 'drop-request' },
    match: (name) => ({ operation: 'HeadObject', key: `${name}/2024-01-15--10/` }),
  },
  ...steps('republish', onFiles('CompleteMultipartUpload')),
  ...steps('reclaim', onEntry(2)),
  'before-reconfirm': { fault: { type: 'drop-request' }, match: onListing(3) },
};

/** These follow a kill that left undecided uploads. */
const SWEEP_STEPS = steps('abort', onFiles('AbortMultipartUpload'));

const firstKill = {
  ...COMMIT_STEPS,
  ...mapValues(RECOVERY_STEPS, () => COMMIT_STEPS['before-publish']!),
  ...mapValues(SWEEP_STEPS, () => COMMIT_STEPS['before-decide']!),
};
const names = Object.keys(firstKill);
const everyPipeline = (spec: PipelineSpec) =>
  mapValues(firstKill, () => ({ kafka: { properties: SHORT_SESSION }, ...spec }));

async function killAt(held: Record<string, Step>, spec: PipelineSpec, isReady = () => true) {
  const faults = Object.entries(held).map(([name, { fault, match }]) => {
    const { key = '', ...rest } = match(name);
    return [name, oss.inject(fault, { ...rest, key: RegExp(`^${key}`) })] as const;
  });
  const daemon = site.run(
    mapValues(held, () => ({ kafka: { properties: SHORT_SESSION }, ...spec })),
  );
  for (const [name, fault] of faults) await daemon.until(name, () => fault.hits);
  await daemon.until('the other requests', isReady);
  await daemon.end('SIGKILL');
  oss.clearFaults();
}

await Promise.all(names.map((name) => kafka.produce(name, records)));
const neighbour = await openEmulated(t, oss, { settings: oss.settings('after-part') });
const foreignKeys = [
  '2024-01-15--10/part-0-0',
  '2024-01-15--10/part-0-0000000000000000-abcdef12-1-0',
];
for (const key of foreignKeys) await stage(neighbour, key, 'not ours');

await t.test('kill -9 at each step of a commit moves no offset past a hidden record', async (t) => {
  const isHalfVisible = (name: string) => site.files(name).size === 1;
  await killAt(firstKill, { checkpoint: '1s' }, () =>
    Object.keys(RECOVERY_STEPS).every(isHalfVisible),
  );
  for (const name of names) t.equal(await site.groupOffset(name), 0, name);
  t.same(site.lines('after-decide'), [], 'nothing is visible before it is published');
  t.ok(oss.uploads('after-part/').length > foreignKeys.length, 'uploads are left behind');
});

await t.test('nor does kill -9 at each step of a recovery', async (t) => {
  const held = { ...RECOVERY_STEPS, ...SWEEP_STEPS };
  await killAt(held, {});
  for (const name of Object.keys(held)) {
    const visible = site.lines(name);
    t.ok((await site.groupOffset(name)) <= visible.length, name);
    t.equal(new Set(visible).size, visible.length, `${name} repeats nothing`);
  }
});

await t.test('a restart that cuts files elsewhere stores each record once', async (t) => {
  const daemon = await site.drain(everyPipeline({ sink: { roll: { size: '1KiB' } } }));
  t.equal(daemon.exit, 0, daemon.stderr.split('\n').at(-2));
  for (const name of names) {
    t.same(site.lines(name), values, name);
    t.equal(await site.groupOffset(name), values.length);
  }
  t.equal(oss.overwrites, 0);
  t.same(
    oss.uploads().map(({ key }) => key),
    foreignKeys.map((key) => `after-part/${key}`),
    "its own stale uploads are aborted, and others' are not",
  );
});
