import {
  markdownTable,
  mebibytes,
  percent,
  rounded,
  seconds,
  table,
  times,
  whole,
} from './figures.js';
import {
  LONGEST_SCAN_MS,
  medianOf,
  nanosEach,
  outputSize,
  PEER,
  peakRss,
  peerOf,
  perCpuSecond,
  perSecond,
  ratioOf,
  rowsOf,
  scanTime,
  timesCopy,
  valuesOf,
  type Figure,
  type Results,
  type Row,
} from './results.js';
import { shareOf, threadRows, verdictsOf } from './targets.js';
import { WORKLOADS } from './workloads.js';

const PROJECTED_CORES = 16;
const STAND_IN =
  "Measured without Java, against librdkafka's mock broker and over whole runs. These figures compare with no others.";

type Column = [heading: string, cell: (row: Row) => string];

interface Section {
  title: string;
  note?: string;
  /** The first row is the headings. */
  cells: string[][];
}

function figure(of: Figure, show: (value: number) => string) {
  return (row: Row) => (valuesOf(row, of).some(Number.isNaN) ? '' : show(medianOf(row, of)));
}

const WORKLOAD: Column = ['Workload', (row) => WORKLOADS[row.workload!].label];
const PIPELINE: Column = ['Pipeline', (row) => row.variation];
const RECORDS: Column = ['Records', (row) => whole(row.records)];
const RSS: Column = ['Peak RSS', figure(peakRss, mebibytes)];
const PER_SECOND: Column = ['Records/s', figure(perSecond, rounded)];
const PER_CPU_SECOND: Column = ['Records per CPU-second', figure(perCpuSecond, rounded)];

/** What sets the rows of a suite apart, where they do not say so themselves. */
const VARIATIONS: Record<string, string | undefined> = {
  minio: 'Both into MinIO',
  variations: undefined,
  oss: 'Into the OSS emulator, with TLS',
  librdkafka: '`fetch: librdkafka`',
  portable: 'Without liblz4 and ISA-L',
  tutorial: "Flink, the tutorial's job",
};

function sectionsOf(results: Results): Section[] {
  const withPeer = (heading: string, cell: (row: Row, peer: Row) => string): Column => [
    heading,
    (row) => {
      const peer = peerOf(results, row);
      return peer ? cell(row, peer) : '';
    },
  ];
  const ofFlink = (of: Figure, heading = "Of Flink's") =>
    withPeer(heading, (row, peer) => times(ratioOf(row, peer, of)));
  const byRun = withPeer('Run by run', (row, peer) => {
    const theirs = valuesOf(peer, perCpuSecond);
    const ratios = valuesOf(row, perCpuSecond).map((value, run) => value / theirs[run]!);
    return ratios.map(times).join(', ');
  });
  const both = (heading: string, of: Figure, show = seconds): Column[] => {
    const cell = figure(of, show);
    return [[heading, cell], withPeer("Flink's", (_, peer) => cell(peer))];
  };
  const section = (title: string, suites: string[], columns: Column[]): Section => {
    const rows = suites.flatMap((one) =>
      rowsOf(results, one).filter((row) => row.contender !== PEER),
    );
    const runs = Math.max(...rows.map((row) => row.runs.length));
    const cells = rows.map((row) => columns.map(([, cell]) => cell(row)));
    const coldRows = rows.filter((row) => row.runs.some((run) => !run.warm)).length;
    const repeated = rows.filter((row) => row.runs.length > 1).length;
    const note = [
      repeated === rows.length ? `Medians of ${runs} runs.` : 'One run each.',
      repeated === 1 && rows.length > 1 ? `The first row is the median of ${runs}.` : [],
      coldRows === 0
        ? []
        : `Rates include start-up in ${coldRows === rows.length ? 'all' : coldRows} of these rows.`,
      rows.some((row) => row.reduced) ? 'Rows below full scale count for no target.' : [],
    ];
    return {
      title,
      note: note.flat().join(' '),
      cells: [columns.map(([heading]) => heading), ...cells],
    };
  };
  const costs = [PER_CPU_SECOND, ofFlink(perCpuSecond)];
  const memory = [RSS, ofFlink(peakRss)];
  return [
    section(
      'Side by side',
      ['main'],
      [WORKLOAD, PER_SECOND, ...costs, byRun, ...memory, ofFlink(outputSize, 'Output')],
    ),
    section(
      'Start-up, and reading a table',
      ['main'],
      [
        WORKLOAD,
        ...both('First fetch', (run) => run.warm?.firstFetchMs),
        ...both('CPU above the warm rate', (run) => run.warm && run.cpuMs - run.warm.cpuMs),
        ...both('First committed file', (run) => run.firstFileMs),
        ...both(
          "DuckDB's scan",
          scanTime,
          (ms) => (ms < LONGEST_SCAN_MS ? '' : 'over ') + seconds(ms),
        ),
      ],
    ),
    section('Variations', Object.keys(VARIATIONS), [
      ['Variation', (row) => VARIATIONS[row.suite] ?? row.variation],
      WORKLOAD,
      ...costs,
      ...memory,
    ]),
    section(
      "Decoders, steps and formats, on E's records",
      ['features'],
      [
        PIPELINE,
        ['ns of CPU a record', figure(nanosEach, rounded)],
        ['Of copying', (row) => times(timesCopy(results, row))],
      ],
    ),
    section(
      'Ten times the records',
      ['growth'],
      [WORKLOAD, RECORDS, ['Whole run', figure((run) => run.wallMs, seconds)], RSS],
    ),
    section('Connectors', ['connectors'], [PIPELINE, PER_SECOND, PER_CPU_SECOND, RSS]),
    ...threadRows(results).map(threadSection),
  ];
}

function threadSection(row: Row): Section {
  const rate = medianOf(row, perCpuSecond);
  const busiest = Math.max(shareOf(row, 'ingest'), shareOf(row, 'sink'));
  const ceiling = rate * Math.min(PROJECTED_CORES, 1 / busiest);
  const roles = ['ingest', 'sink', 'workers', 'other'] as const;
  return {
    title: 'Threads on workload C',
    note:
      `A projection, not a measurement: on ${PROJECTED_CORES} such cores, with \`workers: ${PROJECTED_CORES}\`, ` +
      `the ceiling is ${rounded(ceiling)} records/s. That is where the cores are spent or the busier ` +
      'of the ingest and sink threads fills one, if the broker and the store keep up.',
    cells: [
      ['Thread', 'Share of CPU'],
      ...roles.map((role) => [role, percent(shareOf(row, role))]),
    ],
  };
}

function targetSection(results: Results): Section {
  const verdicts = verdictsOf(results).map(({ subject, target, measured, met }) => [
    subject,
    target,
    measured,
    met ? 'met' : 'MISSED',
  ]);
  return { title: 'Targets', cells: [['What', 'Target', 'Measured', 'Result'], ...verdicts] };
}

function render(
  results: Results,
  heading: string,
  layOut: (cells: string[][]) => string,
  ...more: Section[]
) {
  const filled = [...sectionsOf(results), ...more].filter(({ cells }) => cells.length > 1);
  const sections = filled.flatMap(({ title, note, cells }) => [
    `${heading} ${title}`,
    ...(note ? [note] : []),
    layOut(cells),
  ]);
  const caveat = results.broker === 'stand-in' ? [STAND_IN] : [];
  return [`${results.machine}. ${results.software}.`, ...caveat, ...sections].join('\n\n');
}

/** Targets are for whoever runs the benchmark, so the manual leaves them out. */
export const textReport = (results: Results) =>
  render(results, '==', table, targetSection(results));
export const markdownReport = (results: Results) => render(results, '###', markdownTable);
