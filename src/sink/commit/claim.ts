import { PenstockError } from '../../base/errors.js';
import { nameOf, seekCommand, type TopicPartition } from '../../base/partition.js';
import type { Entry, FileRecord } from './entry.js';
import type { PartitionLog } from './partition-log.js';
import { type Author, firstEntry, nextEntry } from './succession.js';

export interface ClaimRequest {
  /** Read before the log is, or a live owner could make it look ahead of the log. */
  groupOffset: number | undefined;
  /** Where to start with no log and no group offset; undefined if that is not allowed. */
  start: number | undefined;
  /** A claim that stopped: going on is of use only once an operator has made a newer one. */
  stoppedClaim?: number;
}

/**
 * Takes over a partition's log: finishes what the last owner decided, then takes the one key that
 * it could write next. Rejects with `log.fenced` if a rival was quicker.
 */
export async function claimLog(
  log: PartitionLog,
  request: ClaimRequest,
  author: Author,
): Promise<Entry> {
  const head = await log.newest();
  if (head) {
    checkClaimable(log, head, request, author.group);
    await finishEntry(log, head, request.groupOffset);
    if (head.tables) await log.checkTables(head);
  }
  const claim = head
    ? nextEntry(head, 'claim', author)
    : firstEntry(startWithoutLog(log, request), author);
  await log.decide(claim);
  return claim;
}

export function startWithoutLog(log: PartitionLog, { groupOffset, start }: ClaimRequest): number {
  const offset = groupOffset ?? start;
  if (offset !== undefined) return offset;
  throw new PenstockError(
    'log.no-start',
    `${nameOf(log.partition)} has no log and the group has no offset for it, which ` +
      '`start: committed` requires; commit one, or choose one with ' +
      seekCommand(log.partition, '<offset|earliest|latest>'),
  );
}

export function checkClaimable(
  log: PartitionLog,
  head: Entry,
  request: ClaimRequest,
  group: string,
): void {
  if (head.group === group) return checkResumable(log.partition, head, request, 'sink');
  throw new PenstockError(
    'log.other-group',
    `the log of ${nameOf(log.partition)} belongs to group "${head.group}", not "${group}"; choose ` +
      'another sink URL, or stop that group and run `penstock seek --take-over`',
  );
}

/** Whether any target may go on from what it holds. `noun` is what its users call it. */
export function checkResumable(
  partition: TopicPartition,
  { group, claim, to, ceiling = 0 }: Pick<Entry, 'group' | 'claim' | 'to' | 'ceiling'>,
  { groupOffset, stoppedClaim }: ClaimRequest,
  noun: 'sink' | 'destination',
): void {
  const name = nameOf(partition);
  if (claim === stoppedClaim) {
    throw new PenstockError('log.still-stopped', `${name} has had no seek or repair`);
  }
  if (groupOffset === undefined || groupOffset <= Math.max(to, ceiling)) return;
  throw new PenstockError(
    'log.group-ahead',
    `group "${group}" is at offset ${groupOffset} of ${name}, but the ${noun} holds only offsets ` +
      `below ${to}: the group was reset, or it also feeds another sink. Run ` +
      `${seekCommand(partition, to)} to ${noun === 'sink' ? 'store' : 'write'} those records, or ` +
      `seek to ${groupOffset} to skip them`,
  );
}

/** Publishes the newest entry, and returns the files that may never have been visible. */
export async function unpublishedFiles(
  log: PartitionLog,
  head: Entry,
  groupOffset: number | undefined,
): Promise<FileRecord[]> {
  const missing = await log.publish(head);
  // The group reaches `to` only after the files were visible, so readers may have moved them since.
  // Up to the ceiling, though, its offset may date from before a seek.
  const wasVisible =
    head.kind === 'data' && groupOffset === head.to && head.to > (head.ceiling ?? -1);
  return missing.filter(({ table }) => table ?? !wasVisible);
}

/** Publishes an entry whole, or rejects: with `log.files-lost` if no one else has done so. */
export async function finishEntry(
  log: PartitionLog,
  head: Entry,
  groupOffset?: number,
): Promise<void> {
  const missing = await unpublishedFiles(log, head, groupOffset);
  if (missing.length === 0) return;
  await log.confirmNewest(head);
  throw log.lostFiles(head, missing);
}
