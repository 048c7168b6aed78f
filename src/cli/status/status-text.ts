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
  'catching-up': 'catching up',
  behind: 'BEHIND',
  stopped: 'STOPPED PARTITIONS',
};

const HEADINGS = ['PARTITION', 'OWNER', 'STATE', 'LANE', 'LAG', 'AGE', 'OFFSET', 'LAST COMMIT'];
const NUMERIC = new Set(['LAG', 'AGE', 'OFFSET']);
const MAX_NAMED = 5;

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
  const isShared = daemons.length > 1 || partitions.some(({ state }) => state === 'elsewhere');
  const lines = daemons.flatMap((part) => {
    const { daemon, health, bottleneck, cause, advice, trouble, unseenFields = [] } = part;
    const age = part.lagRecords > 0 ? ` (${duration(part.lagSeconds * SECOND)})` : '';
    const stall = part.commitAgeSeconds
      ? `, nothing committed for ${duration(part.commitAgeSeconds * SECOND)}`
      : '';
    const figures = `lag ${whole(part.lagRecords)}${age}, ${whole(part.recordsPerSecond)} records/s${stall}`;
    return [
      `Pipeline ${name}${isShared ? ` on ${daemon}` : ''}: ${HEALTH[health]}, ${figures}`,
      cause && `  ${bottleneck ? `Bottleneck: ${bottleneck}. ` : ''}${cause}`,
      advice && `  What to do: ${advice}`,
      trouble && `  Retried lately: ${trouble.code}: ${trouble.message}`,
      ...unseenFields.map((sentence) => `  Check the spelling: ${sentence}`),
    ].filter((line) => line !== undefined);
  });
  const unasked = partitions.filter(({ state }) => state === 'elsewhere').length;
  return [
    ...lines,
    ...(isShared ? [`  Lag of the whole group: ${whole(pipeline.lagRecords)}`] : []),
    ...(unasked > 0
      ? [
          `  ${unasked} of ${partitions.length} partitions are elsewhere: add their daemons to --http.`,
        ]
      : []),
    ...schemaLines(daemons),
    ...stopLines(partitions),
    ...partitionTable(partitions, options),
  ];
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

function partitionTable(partitions: PartitionStatus[], { maxRows, now }: TextOptions): string[] {
  const urgency = ({ stop, lagRecords = 0 }: PartitionStatus): number =>
    stop ? Number.MAX_SAFE_INTEGER : lagRecords;
  const listed = new Set([...partitions].sort((a, b) => urgency(b) - urgency(a)).slice(0, maxRows));
  const rows = partitions.filter((one) => listed.has(one)).map((one) => cellsOf(one, now));
  const table = [HEADINGS, ...rows];
  const widths = HEADINGS.map((_, column) =>
    table.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0),
  );
  const pad = (cell: string, column: number): string =>
    cell[NUMERIC.has(HEADINGS[column] ?? '') ? 'padStart' : 'padEnd'](widths[column] ?? 0);
  const lines = table.map((row) => `  ${row.map(pad).join('  ')}`.trimEnd());
  const hidden = partitions.length - rows.length;
  return hidden > 0 ? [...lines, `  and ${hidden} more, which \`status --all\` lists`] : lines;
}

function cellsOf(partition: PartitionStatus, now: number): string[] {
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
  ].map((cell) => cell ?? '-');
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
