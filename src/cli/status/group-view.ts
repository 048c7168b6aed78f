import { type Address, formatAddress } from '../../base/address.js';
import { messageOf, PenstockError } from '../../base/errors.js';
import { comparePartitions, nameOf } from '../../base/partition.js';
import { groupBy, sum } from '../../base/collections.js';
import { fetchStatus } from './client.js';
import type {
  DaemonStatus,
  PartitionStatus,
  PipelineStatus,
  TableStatus,
} from '../../daemon/telemetry/status.js';

const CALM: PipelineStatus['health'][] = ['standby', 'idle', 'keeping-up'];

/** What `status --json` prints. */
export interface GroupView {
  daemons: (Omit<DaemonStatus, 'pipelines'> & { address: string })[];
  pipelines: PipelineView[];
  unanswered: { address: string; reason: string }[];
}

export interface PipelineView {
  name: string;
  /** Of every partition, whoever has it. */
  lagRecords: number;
  /** What each daemon says of its own part. */
  daemons: (Omit<PipelineStatus, 'name' | 'partitions'> & { daemon: string })[];
  /** By all their daemons together. */
  tables: TableStatus[];
  partitions: PartitionStatus[];
}

/** Asks the daemons together. One that does not answer leaves the others' answers standing. */
export async function viewGroup(addresses: Address[]): Promise<GroupView> {
  const answers = await Promise.allSettled(addresses.map(fetchStatus));
  const unanswered: GroupView['unanswered'] = [];
  const distinct = new Map<string, DaemonStatus & { address: string }>();
  for (const [index, answer] of answers.entries()) {
    const address = formatAddress(addresses[index]!);
    if (answer.status === 'rejected')
      unanswered.push({ address, reason: messageOf(answer.reason) });
    // Two addresses may lead to one daemon.
    else distinct.set(answer.value.name + answer.value.startedAt, { ...answer.value, address });
  }

  const daemons: GroupView['daemons'] = [];
  const views = new Map<string, PipelineView>();
  for (const { pipelines, ...daemon } of distinct.values()) {
    daemons.push(daemon);
    for (const { name, partitions, ...part } of pipelines) {
      const view = views.get(name) ?? {
        name,
        daemons: [],
        tables: [],
        partitions: [],
        lagRecords: 0,
      };
      views.set(name, view);
      view.daemons.push({ daemon: daemon.name, ...part });
      view.tables = together([...view.tables, ...(part.tables ?? [])]);
      view.partitions = bestInformed([...view.partitions, ...partitions]);
      view.lagRecords = sum(view.partitions, ({ lagRecords }) => lagRecords ?? 0);
    }
  }
  for (const view of views.values()) noteUnattended(view, unanswered.length > 0);
  return { daemons, pipelines: [...views.values()], unanswered };
}

/** A daemon that does well with its own partitions says nothing of a dead daemon's. */
function noteUnattended({ daemons, partitions }: PipelineView, isOneSilent: boolean): void {
  const elsewhere = partitions.filter(({ state }) => state === 'elsewhere');
  const late = elsewhere.flatMap(({ commitAgeSeconds }) => commitAgeSeconds ?? []);
  const count = isOneSilent ? elsewhere.length : late.length;
  if (count === 0) return;
  const what = isOneSilent
    ? 'are with no daemon that answered'
    : `are elsewhere, with records waiting and no commit for ${Math.round(Math.min(...late))}s`;
  for (const part of daemons.filter(({ health }) => CALM.includes(health))) {
    part.health = 'unattended';
    part.cause = `${count} of ${partitions.length} partitions ${what}.`;
    part.advice =
      "Check their owner. A dead daemon's partitions move once its `session.timeout.ms` is over.";
  }
}

export function requireAllAnswered({ unanswered }: GroupView): void {
  if (unanswered.length === 0) return;
  throw new PenstockError('system.no-daemon', unanswered.map(({ reason }) => reason).join('\n'));
}

/** One row for each partition, in order: its owner's, if that was asked. */
function bestInformed(rows: PartitionStatus[]): PartitionStatus[] {
  const best = new Map<string, PartitionStatus>();
  for (const row of rows) {
    if (row.state !== 'elsewhere' || !best.has(nameOf(row))) best.set(nameOf(row), row);
  }
  return [...best.values()].sort(comparePartitions);
}

/** One row for each table, in order. Its files are as the daemon with the newest snapshot has them. */
function together(rows: TableStatus[]): TableStatus[] {
  const newestFirst = rows.toSorted((a, b) =>
    (b.snapshotAt ?? '').localeCompare(a.snapshotAt ?? ''),
  );
  return [...groupBy(newestFirst, ({ name }) => name).values()]
    .map((views) => ({
      ...views[0]!,
      waitingSeconds: Math.max(...views.map(({ waitingSeconds }) => waitingSeconds)),
      conflicts: sum(views, ({ conflicts }) => conflicts),
    }))
    .sort((a, b) => a.name.localeCompare(b.name, 'en'));
}
