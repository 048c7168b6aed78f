import { percent, rounded, times, whole } from './figures.js';
import {
  GENERATOR_TO_FILE,
  medianOf,
  outputSize,
  pairsOf,
  peakRss,
  perCpuSecond,
  perSecond,
  ratioOf,
  rowsOf,
  scanTime,
  timesCopy,
  type Results,
  type Row,
} from './results.js';
import { WORKLOADS } from './workloads.js';

/** What "the same memory" allows. */
const SAME_MEMORY = 1.1;
const INTO_MINIO = { label: 'B into MinIO', target: 4 };
const TIMES_COPY = 6;
const GENERATED_PER_CPU_SECOND = 400_000;

export interface Verdict {
  subject: string;
  target: string;
  measured: string;
  met: boolean;
}

const atLeast = (subject: string, value: number, limit: number): Verdict => ({
  subject,
  target: `at least ${limit}x`,
  measured: times(value),
  met: value >= limit,
});

const atMost = (subject: string, value: number, limit: number): Verdict => ({
  subject,
  target: `at most ${limit}x`,
  measured: times(value),
  met: value <= limit,
});

const under = (subject: string, share: number, limit: number): Verdict => ({
  subject,
  target: `under ${limit * 100}%`,
  measured: percent(share),
  met: share < limit,
});

/** A verdict on each target whose rows have run at full scale. */
export function verdictsOf(all: Results): Verdict[] {
  const results = { ...all, rows: all.rows.filter((row) => !row.reduced) };
  return [
    ...[...pairsOf(results, 'main'), ...pairsOf(results, 'minio')].flatMap(({ ours, theirs }) => {
      const { label, target } = ours.suite === 'minio' ? INTO_MINIO : WORKLOADS[ours.workload!];
      return [
        atLeast(
          `${label}: records per CPU-second against Flink`,
          ratioOf(ours, theirs, perCpuSecond),
          target,
        ),
        atMost(`${label}: peak RSS against Flink`, ratioOf(ours, theirs, peakRss), 0.5),
        atMost(`${label}: output size against Flink`, ratioOf(ours, theirs, outputSize), 1.1),
        ...(ours.workload === 'H'
          ? [atMost(`${label}: DuckDB's scan against Flink`, ratioOf(ours, theirs, scanTime), 1)]
          : []),
      ];
    }),
    ...pairsOf(results, 'variations').map(({ ours, theirs }) => {
      const rates = ours.paced ? [perCpuSecond] : [perCpuSecond, perSecond];
      const worst = Math.min(...rates.map((rate) => ratioOf(ours, theirs, rate)));
      return atLeast(`${ours.variation}: the worse rate against Flink`, worst, 1);
    }),
    ...featureVerdicts(results),
    ...threadRows(results).map((row) =>
      under(
        "C in YAML: the ingest and sink threads' share of CPU",
        shareOf(row, 'ingest') + shareOf(row, 'sink'),
        0.2,
      ),
    ),
    ...growthVerdicts(rowsOf(results, 'growth')),
    ...rowsOf(results, 'idle').map((row) =>
      under(
        `Idle with ${row.variation}: share of a core`,
        medianOf(row, (run) => run.cpuMs / run.wallMs),
        0.02,
      ),
    ),
    ...rowsOf(results, 'connectors')
      .filter((row) => row.variation === GENERATOR_TO_FILE)
      .map((row) => ({
        subject: 'Generator to file: records per CPU-second',
        target: `at least ${whole(GENERATED_PER_CPU_SECOND)}`,
        measured: rounded(medianOf(row, perCpuSecond)),
        met: medianOf(row, perCpuSecond) >= GENERATED_PER_CPU_SECOND,
      })),
  ];
}

/** Workload C's row, if it tells where the CPU went. */
export const threadRows = (results: Results) =>
  rowsOf(results, 'main').filter(
    ({ workload, runs }) => workload === 'C' && runs.every((run) => run.warm?.threadShares),
  );

export const shareOf = (row: Row, role: 'ingest' | 'sink' | 'workers' | 'other') =>
  medianOf(row, (run) => run.warm?.threadShares?.[role]);

/** One for each feature that misses, or else one for the dearest. */
function featureVerdicts(results: Results) {
  const verdicts = rowsOf(results, 'features')
    .toSorted((a, b) => timesCopy(results, b) - timesCopy(results, a))
    .map((row) =>
      atMost(`${row.variation}: CPU against copying`, timesCopy(results, row), TIMES_COPY),
    );
  return verdicts.filter(({ met }, index) => !met || index === 0);
}

function growthVerdicts(rows: Row[]) {
  return rows.flatMap((large) => {
    const small = rows.find(
      (row) => row.workload === large.workload && row.records * 10 === large.records,
    );
    if (!small) return [];
    const subject = `${WORKLOADS[large.workload!].label}, ten times the records`;
    return [
      atMost(
        `${subject}: time`,
        ratioOf(large, small, (run) => run.wallMs),
        11,
      ),
      atMost(`${subject}: peak RSS`, ratioOf(large, small, peakRss), SAME_MEMORY),
    ];
  });
}
