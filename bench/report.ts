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
  medianOf,
  nanosEach,
  outputSize,
  PEER,
  peakRss,
  peerOf,
  PENSTOCK,
  perCpuSecond,
  perSecond,
  ratioOf,
  rowsOf,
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

/** The median, and the range where there were several runs. */
function figure(of: Figure, show: (value: number) => string, { range = false } = {}) {
  return (row: Row) => {
    const values = valuesOf(row, of);
    if (values.some(Number.isNaN)) return '';
    const middle = show(medianOf(row, of));
    if (!range || values.length === 1) return middle;
    return `${middle} (${show(Math.min(...values))} to ${show(Math.max(...values))})`;
  };
}

const labelOf = (row: Row) => (row.workload ? WORKLOADS[row.workload].label : '');
/** Flink has one job for both forms of C. */
const WORKLOAD: Column = [
  'Workload',
  (row) => (row.contender === PENSTOCK ? labelOf(row) : labelOf(row)[0]!),
];
const PROGRAM: Column = ['Program', (row) => row.contender];
const RECORDS: Column = ['Records', (row) => whole(row.records)];
const RSS: Column = ['Peak RSS', figure(peakRss, mebibytes, { range: true })];
const OUTPUT: Column = ['Output', figure(outputSize, mebibytes)];
const WHOLE_RUN: Column = ['Whole run', figure((run) => run.wallMs, seconds, { range: true })];
const RATES: Column[] = [
  ['Records/s', (row) => (row.paced ? 'as fed' : figure(perSecond, rounded, { range: true })(row))],
  ['Records per CPU-second', figure(perCpuSecond, rounded, { range: true })],
];
const START_UP: Column[] = [
  ['First fetch', figure((run) => run.warm?.firstFetchMs, seconds)],
  ['CPU above the warm rate', figure((run) => run.warm && run.cpuMs - run.warm.cpuMs, seconds)],
  ['First committed file', figure((run) => run.firstFileMs, seconds, { range: true })],
];

function sectionsOf(results: Results): Section[] {
  const againstFlink: Column = [
    "Of Flink's per CPU-second",
    (row) => {
      const peer = row.contender !== PEER && peerOf(results, row);
      return peer ? times(ratioOf(row, peer, perCpuSecond)) : '';
    },
  ];
  const section = (title: string, suites: string[], columns: Column[]): Section => {
    const rows = suites.flatMap((suite) => rowsOf(results, suite));
    const counts = new Set(rows.map((row) => row.runs.length));
    const cells = rows.map((row) => columns.map(([, cell]) => cell(row)));
    const coldRows = rows.filter((row) => row.runs.some((run) => !run.warm)).length;
    const note = [
      counts.has(1) && counts.size === 1
        ? 'One run each.'
        : `Medians of up to ${Math.max(...counts)} runs, with the range.`,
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
  const usual = [...RATES, againstFlink, RSS, OUTPUT];
  const alone = [WORKLOAD, RECORDS, ...usual];
  return [
    section('Side by side', ['main', 'tutorial'], [WORKLOAD, PROGRAM, ...usual]),
    section('Both into MinIO', ['minio'], [WORKLOAD, PROGRAM, ...usual]),
    section('Start-up', ['main', 'tutorial'], [WORKLOAD, PROGRAM, RECORDS, ...START_UP, WHOLE_RUN]),
    section(
      'Variations',
      ['variations'],
      [['Variation', (row) => row.variation], WORKLOAD, PROGRAM, ...usual],
    ),
    section(
      "Decoders, steps and formats, on E's records",
      ['features'],
      [
        ['Pipeline', (row) => row.variation],
        ['ns of CPU a record', figure(nanosEach, rounded, { range: true })],
        ['Of copying', (row) => times(timesCopy(results, row))],
        RSS,
      ],
    ),
    section('Into the OSS emulator, over TLS with checksums', ['oss'], alone),
    section('With `fetch: librdkafka`', ['librdkafka'], alone),
    section('Without liblz4 and ISA-L', ['portable'], alone),
    section('Ten times the records', ['growth'], [WORKLOAD, RECORDS, WHOLE_RUN, RSS]),
    section(
      'Connectors',
      ['connectors'],
      [['Pipeline', (row) => row.variation], RECORDS, ...RATES, RSS],
    ),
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
