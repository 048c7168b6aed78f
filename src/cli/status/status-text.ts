import { sum } from '../../base/collections.js';
import { counted } from '../../base/terminal.js';
import { nameOf } from '../../base/partition.js';
import { printable } from '../../base/printable.js';
import { DAY, HOUR, MiB, MINUTE, SECOND } from '../../base/units.js';
import type { GroupView, PipelineView } from './group-view.js';
import { type Diagnosis, type PartitionStatus, STAGES } from '../../daemon/telemetry/status.js';

const HEALTH: Record<Diagnosis['health'], string> = {
  joining: 'joining the group',
  standby: 'standing by',
  idle: 'idle',
  'keeping-up': 'keeping up',
  'short-of-scratch': 'SHORT OF SCRATCH',
  unattended: 'UNATTENDED PARTITIONS',
  'catching-up': 'catching up',
  behind: 'BEHIND',
  stopped: 'STOPPED PARTITIONS',
};

const HEADINGS = ['PARTITION', 'OWNER', 'STATE', 'LANE', 'LAG', 'AGE', 'OFFSET', 'LAST COMMIT'];
const TABLE_HEADINGS = ['TABLE', 'SNAPSHOT', 'WAITING', 'FILES', 'SMALL', 'CONFLICTS'];
const NUMERIC = new Set(['LAG', 'AGE', 'OFFSET', ...TABLE_HEADINGS.slice(2)]);
const MAX_NAMED = 5;
const MAX_EXAMPLES = 3;

type Cells = (string | undefined)[];

interface TextOptions {
  /** For each pipeline. Of more partitions, the stopped and the most lagging are listed. */
  maxRows: number;
  now: number;
}

/** The lines that `status` and `top` show. */
export function statusLines(view: GroupView, options: TextOptions): string[] {
  const lines = [
    ...view.daemons.flatMap((daemon) => daemonLines(daemon, options.now)),
    ...view.pipelines.flatMap((pipeline) => ['', ...pipelineLines(pipeline, options)]),
  ];
  // Messages may quote a record or a server's reply.
  return lines.map((line) => printable(line.replace(/\s*\n\s*/g, ' ')));
}

function daemonLines(daemon: GroupView['daemons'][number], now: number): string[] {
  const { name, address, phase, startedAt, memory, busy, workers, lastReload } = daemon;
  const load = STAGES.map((stage) => `${stage} ${Math.round(100 * busy[stage])}%`).join(', ');
  const [used, limit] = [memory.usedBytes, memory.limitBytes].map((bytes) => whole(bytes / MiB));
  const lines = [
    `Daemon ${name} at ${address}: ${phase}, up ${since(startedAt, now)}`,
    `  Busy: ${load}. Workers: ${workers}. Memory: ${used} of ${limit} MiB.`,
  ];
  if (!lastReload || lastReload.ok) return lines;
  const when = `${since(lastReload.at, now)} ago`;
  return [...lines, `  A RELOAD FAILED ${when}: ${lastReload.reason ?? 'see the log'}`];
}

function pipelineLines(pipeline: PipelineView, options: TextOptions): string[] {
  const { name, daemons, partitions } = pipeline;
  const unasked = partitions.filter(({ state }) => state === 'elsewhere').length;
  const isShared = daemons.length > 1 || unasked > 0;
  const lines = daemons.flatMap((part) => {
    const { daemon, health, bottleneck, cause, advice, trouble, unseenFields = [] } = part;
    const age = part.lagRecords > 0 ? ` (${duration(part.lagSeconds * SECOND)})` : '';
    const stall = part.commitAgeSeconds
      ? `, nothing committed for ${duration(part.commitAgeSeconds * SECOND)}`
      : '';
    const figures = `lag ${whole(part.lagRecords)}${age}, ${whole(part.recordsPerSecond)} records/s${stall}`;
    // The others may be anything, for a checkpoint or so before it shows.
    const scope =
      unasked > 0 && (health === 'keeping-up' || health === 'idle') ? ' in its own partitions' : '';
    return [
      `Pipeline ${name}${isShared ? ` on ${daemon}` : ''}: ${HEALTH[health]}${scope}, ${figures}`,
      cause && `  ${bottleneck ? `Bottleneck: ${bottleneck}. ` : ''}${cause}`,
      advice && `  What to do: ${advice}`,
      trouble && `  Retried lately: ${trouble.code}: ${trouble.message}`,
      ...deadLetterLines(part, options.now),
      ...staleLines(part),
      ...unseenFields.map((sentence) => `  Check the spelling: ${sentence}`),
    ].filter((line) => line !== undefined);
  });
  return [
    ...lines,
    ...(isShared ? [`  Lag of the whole group: ${whole(pipeline.lagRecords)}`] : []),
    ...(unasked > 0 && daemons.every(({ health }) => health !== 'unattended')
      ? [
          `  ${unasked} of ${partitions.length} partitions are elsewhere: add their daemons to --http.`,
        ]
      : []),
    ...schemaLines(daemons),
    ...stopLines(partitions),
    ...tableGrid(pipeline, options),
    ...partitionGrid(partitions, options),
  ];
}

function deadLetterLines(part: PipelineView['daemons'][number], now: number): string[] {
  const { deadLetters = 0, deadLetterPlace, deadLetterExamples: examples = [] } = part;
  if (examples.length === 0) return [];
  return [
    `  Dead letters: ${whole(deadLetters)} committed since the start, in ${deadLetterPlace}`,
    ...examples.slice(0, MAX_EXAMPLES).map((example) => {
      const { offset, at, code, reason } = example;
      return `    ${nameOf(example)} offset ${offset}, ${since(at, now)} ago: ${code}: ${reason}`;
    }),
  ];
}

function staleLines({ deadLetters = 0, tables = [] }: PipelineView['daemons'][number]): string[] {
  const orphans = sum(tables, ({ keyed }) => keyed?.orphans ?? 0);
  const letters = `keyed tables may be stale for the keys of ${counted(deadLetters, 'dead letter')}; mend them with \`penstock replay --dead-letters\``;
  const nulls = `${counted(orphans, 'change')} left out values that their table did not have; have the source take a new snapshot`;
  return [
    ...(deadLetters > 0 && tables.some(({ keyed }) => keyed) ? [letters] : []),
    ...(orphans > 0 ? [nulls] : []),
  ].map((sentence) => `  Since the start: ${sentence}.`);
}

/** A daemon learns of another's version only once it needs it, so the newest counts. */
function schemaLines(daemons: PipelineView['daemons']): string[] {
  const known = daemons.flatMap(({ schemaVersions = {} }) => Object.entries(schemaVersions));
  const newest = new Map(known.sort(([, a], [, b]) => a - b));
  const versions = [...newest.keys()].sort().map((topic) => `${topic} v${newest.get(topic)}`);
  return versions.length > 0 ? [`  Schema: ${firstFew(versions)}`] : [];
}

function firstFew(names: string[]): string {
  const more = names.length - MAX_NAMED;
  return `${names.slice(0, MAX_NAMED).join(', ')}${more > 0 ? ` and ${more} more` : ''}`;
}

/** One cause often stops every partition, so each code is explained once. */
function stopLines(partitions: PartitionStatus[]): string[] {
  const codes = new Set(partitions.flatMap(({ stop }) => stop?.code ?? []));
  return [...codes].map((code) => {
    const stopped = partitions.filter(({ stop }) => stop?.code === code);
    return `  Stopped: ${firstFew(stopped.map(nameOf))}: ${code}: ${stopped[0]?.stop?.message}`;
  });
}

function tableGrid({ name, tables }: PipelineView, { maxRows, now }: TextOptions): string[] {
  if (tables.length === 0) return [];
  const rows = tables.map((table) => ({
    urgency: table.waitingSeconds,
    cells: [
      table.name || name,
      table.snapshotAt && `${since(table.snapshotAt, now)} ago`,
      duration(table.waitingSeconds * SECOND),
      ...[table.files, table.smallFiles, table.conflicts].map((count) =>
        count?.toLocaleString('en'),
      ),
    ],
  }));
  return grid(TABLE_HEADINGS, rows, maxRows);
}

function partitionGrid(partitions: PartitionStatus[], { maxRows, now }: TextOptions): string[] {
  const rows = partitions.map((partition) => ({
    urgency: partition.stop ? Number.MAX_SAFE_INTEGER : (partition.lagRecords ?? 0),
    cells: cellsOf(partition, now),
  }));
  return grid(HEADINGS, rows, maxRows);
}

function grid(
  headings: string[],
  rows: { urgency: number; cells: Cells }[],
  maxRows: number,
): string[] {
  const listed = new Set(rows.toSorted((a, b) => b.urgency - a.urgency).slice(0, maxRows));
  const shown = rows
    .filter((row) => listed.has(row))
    .map(({ cells }) => cells.map((cell) => cell ?? '-'));
  const table = [headings, ...shown];
  const widths = headings.map((_, column) =>
    table.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  const pad = (cell: string, column: number): string =>
    cell[NUMERIC.has(headings[column] ?? '') ? 'padStart' : 'padEnd'](widths[column] ?? 0);
  const lines = table.map((row) => `  ${row.map(pad).join('  ')}`.trimEnd());
  const hidden = rows.length - shown.length;
  return hidden > 0 ? [...lines, `  and ${hidden} more, which \`status --all\` lists`] : lines;
}

function cellsOf(partition: PartitionStatus, now: number): Cells {
  const { owner, state, lane, lagRecords, lagSeconds, committed, lastCommitAt, stop } = partition;
  return [
    nameOf(partition),
    owner,
    stop?.code ?? state,
    lane,
    lagRecords === undefined ? undefined : whole(lagRecords),
    lagSeconds === undefined ? undefined : duration(lagSeconds * SECOND),
    committed?.toString(),
    lastCommitAt && `${since(lastCommitAt, now)} ago`,
  ];
}

function whole(amount: number): string {
  return Math.round(amount).toLocaleString('en');
}

function since(time: string, now: number): string {
  return duration(Math.max(0, now - Date.parse(time)));
}

/** In the largest unit that it holds twice. */
function duration(ms: number): string {
  const units = Object.entries({ d: DAY, h: HOUR, m: MINUTE });
  const [unit, size] = units.find(([, length]) => ms >= 2 * length) ?? ['s', SECOND];
  return `${Math.round(ms / size)}${unit}`;
}
