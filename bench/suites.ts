import { KiB } from '../src/base/units.js';
import { CODECS } from '../test/support/kafka.js';
import { connectors } from './connectors.js';
import { penstock, type Contender } from './contenders.js';
import { COPY, featuresLike, feedOfFeature } from './features.js';
import type { Feed } from './feeds.js';
import { whole } from './figures.js';
import { FLINK, TUTORIAL_FLINK } from './flink.js';
import { idle } from './idle.js';
import { PENSTOCK } from './results.js';
import type { Entrant, Measured, Stage } from './trial.js';
import { feedOf, LESSER_SHARE, scaled, type WorkloadName } from './workloads.js';

export interface Plan {
  workloads: WorkloadName[];
  /** The workload that variations start from. */
  vary: WorkloadName;
  /** Only the variations and features whose name matches this pattern. */
  only?: string;
  /** Multiplies record counts. */
  scale: number;
  /** Of the main rows. The others run once. */
  runs: number;
}

type Suite = (stage: Stage, plan: Plan) => AsyncIterable<Measured>;

const OURS = penstock(PENSTOCK);
/** Spares the loader's time. A reader's cost hardly depends on the level. */
const QUICK_GZIP = { 'compression.gzip.level': 1 };
const LIVE_PER_SECOND = 50_000;
const LIVE_SECONDS = 30;
/** Of workload A's records, for contenders that take ten times as long over each. */
const SLOW_SHARE = 0.1;

const main: Suite = async function* (stage, { workloads, scale, runs }) {
  for (const letter of new Set(workloads.map((name) => name[0] as WorkloadName))) {
    const forms = workloads.filter((name) => name[0] === letter);
    const entrants: Entrant[] = forms.map((workload) => ({ contender: OURS, workload }));
    if (stage.broker.kind === 'kafka') entrants.push({ contender: FLINK, workload: letter });
    yield* stage.run({ feed: feedOf(letter, scale), entrants, runs });
  }
};

const minio: Suite = (stage, { scale, runs }) =>
  stage.run({
    variation: 'Into MinIO',
    feed: feedOf('B', scale),
    entrants: [OURS, FLINK].map((contender) => ({ contender, workload: 'B', store: 'minio' })),
    runs,
  });

/** Lines, JSON with steps and Parquet stand for the rest. */
const ALONE: WorkloadName[] = ['A', 'C', 'D'];

/** One contender on some workloads. */
function alone(
  contender: Contender,
  { store = 'file', slow }: Pick<Entrant, 'store'> & { slow?: true } = {},
): Suite {
  return async function* (stage, { workloads, scale }) {
    for (const workload of workloads.filter((name) => ALONE.includes(name))) {
      const slowShare = workload === 'A' ? SLOW_SHARE : LESSER_SHARE;
      const feed = feedOf(workload, slow ? scale * slowShare : scale);
      yield* stage.run({ feed, entrants: [{ contender, workload, store }] });
    }
  };
}

const tutorial: Suite = (stage, { scale }) =>
  stage.run({
    feed: feedOf('A', scale * 2 * SLOW_SHARE),
    entrants: [{ contender: TUTORIAL_FLINK, workload: 'A' }],
  });

const variations: Suite = async function* (stage, { vary, only = '', scale }) {
  const varied = (change: Partial<Feed>, workload = vary) => ({
    workload,
    feed: { ...feedOf(workload, scale * LESSER_SHARE), ...change },
  });
  const codecs = CODECS.filter((codec) => codec !== 'lz4');
  const cases = {
    '1 partition': varied({ partitions: 1 }),
    '600 partitions': varied({ partitions: 600 }),
    'One hot partition of 12': varied({ hot: true }),
    '2 KiB producer batches': varied({ properties: { 'batch.size': 2 * KiB } }),
    ...Object.fromEntries(
      codecs.map((codec) => [`Codec ${codec}`, varied({ codec, properties: QUICK_GZIP })]),
    ),
    '1 MB records': varied({ size: 1_000_000, records: scaled(3000, scale) }, 'B'),
    [`Live, ${whole(LIVE_PER_SECOND)} records/s`]: varied({
      perSecond: LIVE_PER_SECOND,
      records: scaled(LIVE_PER_SECOND * LIVE_SECONDS, scale),
      properties: { 'linger.ms': 5 },
    }),
  };
  const failures: Error[] = [];
  for (const [variation, { workload, feed }] of Object.entries(cases)) {
    if (!new RegExp(only, 'i').test(variation)) continue;
    const entrants = [OURS, FLINK].map((contender) => ({ contender, workload }));
    try {
      yield* stage.run({ variation, feed, entrants });
    } catch (cause) {
      failures.push(new Error(variation, { cause }));
    }
    await stage.broker.forget(feed);
  }
  if (failures.length > 0) throw new AggregateError(failures, 'some variations failed');
};

/** Enough for the second half of a run to be warm. */
const FEATURE_SHARE = 0.6;

/** Every row is a multiple of the first, so that one runs several times. */
const features: Suite = async function* (stage, { only = '', scale, runs }) {
  for (const feature of featuresLike(only)) {
    yield* stage.run({
      variation: feature,
      feed: feedOfFeature(feature, scale * FEATURE_SHARE),
      entrants: [{ contender: OURS, workload: 'E', feature }],
      runs: feature === COPY ? runs : 1,
    });
  }
};

/** The smaller run of each pair is already large enough to fill the memory budget. */
const GROWTH_FROM = {
  A: 6_000_000,
  B: 500_000,
  C: 900_000,
  D: 3_000_000,
  E: 500_000,
  F: 900_000,
};

const growth: Suite = async function* (stage, { workloads, scale }) {
  for (const [workload, from] of Object.entries(GROWTH_FROM) as [WorkloadName, number][]) {
    if (!workloads.includes(workload)) continue;
    for (const times of [1, 10]) {
      const feed = { ...feedOf(workload, scale), records: scaled(from, scale) * times };
      yield* stage.run({ variation: `${times}x`, feed, entrants: [{ contender: OURS, workload }] });
    }
  }
};

/** In the order in which they run: those that have targets come first. */
export const SUITES = {
  main,
  minio,
  variations,
  features,
  growth,
  idle,
  connectors,
  tutorial,
  oss: alone(OURS, { store: 'oss' }),
  librdkafka: alone(penstock(PENSTOCK, { fetch: 'librdkafka' }), { slow: true }),
  portable: alone(penstock(PENSTOCK, { env: { PENSTOCK_KERNELS: 'portable' } })),
} satisfies Record<string, Suite>;

export type SuiteName = keyof typeof SUITES;

/** These are about Flink, or need a broker that can shape a topic. */
export const NEED_JAVA: SuiteName[] = ['minio', 'tutorial', 'variations', 'features', 'idle'];
