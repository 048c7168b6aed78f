import { sleep } from '../../base/clock.js';
import { hasCode, messageOf } from '../../base/errors.js';
import type { TopicPartition } from '../../base/partition.js';
import { SECOND } from '../../base/units.js';
import { type Access, mapAhead } from '../../sink/commit/access.js';
import { checkClaimable } from '../../sink/commit/claim.js';
import { differenceFrom, type Entry, type FileRecord, urlOf } from '../../sink/commit/entry.js';
import type { FileName } from '../../sink/commit/file-name.js';
import { historyOf, type HistoryEntry } from '../../sink/commit/history.js';
import { PartitionLog } from '../../sink/commit/partition-log.js';
import type { ObjectInfo } from '../../stores/store.js';
import type { AcceptedChanges } from './accepted.js';
import { FileIndex } from './file-index.js';
import type { TableLedger } from './table-ledger.js';
import type { Source } from '../../ingest/source.js';
import { counted, offsetSpan } from '../../base/terminal.js';
import { contentsOf } from '../file-records.js';

const ENTRIES_AT_ONCE = 4;
const FILES_AT_ONCE = 8;
/** An upload that is being completed may for a moment be neither an upload nor a file. */
const COMPLETING_MS = SECOND;

/** Whether each kind of finding is a fault. The others are things that an operator should know. */
export const IS_FAULT = {
  gap: true,
  overlap: true,
  'missing-file': true,
  'altered-file': true,
  'unexplained-file': true,
  'damaged-log': true,
  'other-group': true,
  'group-ahead': true,
  'out-of-range': true,
  'lost-rows': true,
  'extra-rows': true,
  'repeated-keys': true,
  'rolled-back': true,
  'dropped-table': true,
  'unreadable-table': true,
  seek: false,
  repaired: false,
  accepted: false,
  'accepted-loss': false,
  unpublished: false,
  'void-entry': false,
  unchecked: false,
};

/** One about a table's own files has no partition. */
export interface Finding extends Partial<TopicPartition> {
  table?: string;
  kind: keyof typeof IS_FAULT;
  message: string;
  /** Of the file that it is about. */
  url?: string;
  /** The hash of the config that wrote that file. */
  config?: string;
  /** Set for a fault that an operator may accept. */
  changes?: AcceptedChanges;
}

export type Report = (finding: Finding) => Promise<void>;

/** Checks one partition's log. It only reads, and a daemon may write meanwhile. */
export class LogAudit {
  entries = 0;
  files = 0;
  private readonly index = new FileIndex();
  private readonly log: PartitionLog;
  private isDamaged = false;

  constructor(
    readonly partition: TopicPartition,
    readonly access: Access,
    readonly report: Report,
    readonly ledger: TableLedger,
  ) {
    this.log = new PartitionLog(partition, access);
  }

  /** Known after `checkEntries`, unless the log cannot be read. */
  get logId(): string | undefined {
    return this.isDamaged ? undefined : this.index.newest?.logId;
  }

  async checkEntries(): Promise<void> {
    const history = historyOf(this.access, this.partition);
    try {
      for await (const findings of mapAhead(history, ENTRIES_AT_ONCE, (at) => this.check(at))) {
        for (const finding of findings) await this.report(finding);
      }
    } catch (error) {
      if (!hasCode(error, 'log.damaged')) throw error;
      this.isDamaged = true;
      await this.report(this.finding('damaged-log', messageOf(error)));
    }
  }

  async checkSource(source: Source, exists: boolean, group: string): Promise<void> {
    const { partition } = this;
    if (this.isDamaged) return;
    if (!exists) {
      return this.report(this.finding('out-of-range', `${source.name} has no such partition`));
    }

    // What should be behind the log is read before it, and what should be ahead of it after.
    const groupOffset = await source.group?.offset(partition);
    const { first } = await source.extent(partition);
    const head = await this.log.newest();
    const { end } = await source.extent(partition);
    if (!head) return;
    if (head.to < first || head.to > end) {
      const message = `the log is at offset ${head.to}, but ${source.name} goes from ${first} to ${end}`;
      await this.report(this.finding('out-of-range', message));
    }
    try {
      checkClaimable(this.log, head, { groupOffset, start: undefined }, group);
    } catch (error) {
      const kind = hasCode(error, 'log.other-group') ? 'other-group' : 'group-ahead';
      await this.report(this.finding(kind, messageOf(error)));
    }
  }

  /** For a file that was seen in the store, and whose name has this log's id. */
  async checkExplained(key: string, name: FileName): Promise<void> {
    if (this.index.explains(key, name)) return;
    await this.catchUp();
    if (this.index.explains(key, name)) return;
    const finding = this.about({ key }, 'unexplained-file', 'is in no entry of the log');
    await this.report({ ...finding, changes: this.changeOf(key, 'unexplained') });
  }

  /** The faults of files that a table has yet to fold. `access` is the table's. */
  async checkWaiting(files: FileRecord[], access: Access): Promise<Finding[]> {
    const faults: Finding[] = [];
    const checks = mapAhead(files, FILES_AT_ONCE, (file) => this.checkStored(file, access, true));
    for await (const finding of checks) if (finding && IS_FAULT[finding.kind]) faults.push(finding);
    return faults;
  }

  async wasSoughtSince(): Promise<boolean> {
    return (await this.log.newest())?.sought !== this.ledger.head?.sought;
  }

  /** Takes in the entries that a daemon has written since they were last read. */
  private async catchUp(): Promise<void> {
    const known = this.index.newest?.seq ?? 0;
    while (((await this.log.newestSeq()) ?? 0) > known) {
      let oldest: Entry | undefined;
      for await (const { entry, standing } of historyOf(this.access, this.partition)) {
        if (standing === 'void') continue;
        if (entry.seq <= known) return;
        this.index.add((oldest = entry));
      }
      if (oldest) return this.index.prunedBefore(oldest);
    }
  }

  private async check(link: HistoryEntry): Promise<Finding[]> {
    const { entry, newer, standing } = link;
    if (standing === 'void') {
      const message = `entry ${entry.seq} was never in force: no later entry follows from it`;
      return [this.finding('void-entry', message)];
    }
    this.entries++;
    this.files += entry.files.length;
    this.index.add(entry);
    this.ledger.add(link);
    const findings = [newer && this.checkStep(entry, newer, standing)];
    const checks = mapAhead(entry.files, FILES_AT_ONCE, (file) => this.checkFile(file, link));
    for await (const finding of checks) findings.push(finding);
    return findings.filter((finding) => finding !== undefined);
  }

  private checkStep(
    entry: Entry,
    newer: Entry,
    standing: HistoryEntry['standing'],
  ): Finding | undefined {
    const between = `between entries ${entry.seq} and ${newer.seq}`;
    const isForward = newer.from > entry.to;
    const span = offsetSpan(Math.min(entry.to, newer.from), Math.max(entry.to, newer.from));
    if (standing === 'after-hole') {
      const missing = counted(newer.seq - entry.seq - 1, 'entry is', 'entries are');
      return this.finding('gap', `${missing} missing ${between}${isForward ? ` (${span})` : ''}`);
    }
    if (newer.kind === 'seek') {
      const effect =
        newer.from === entry.to ? '' : `, ${isForward ? 'skipping' : 'repeating'} ${span}`;
      const when = new Date(newer.at).toISOString();
      return this.finding('seek', `a seek at ${when} went to offset ${newer.from}${effect}`);
    }
    if (newer.from === entry.to) return undefined;
    return isForward
      ? this.finding('gap', `nothing covers ${span}, ${between}`)
      : this.finding('overlap', `entries ${entry.seq} and ${newer.seq} both cover ${span}`);
  }

  private async checkFile(
    file: FileRecord,
    { entry, newer }: HistoryEntry,
  ): Promise<Finding | undefined> {
    if (newer?.lost?.includes(file.key)) {
      if (newer.kind === 'seek') {
        return this.about(file, 'accepted-loss', `was given up by a seek (${contentsOf(file)})`);
      }
      // A table does not list it, whatever became of it.
      return !file.table && (await lookAt(this.access, file))
        ? this.about(file, 'overlap', `is back after a repair replaced it (${contentsOf(file)})`)
        : this.about(file, 'repaired', 'was lost, and a repair replaced it');
    }
    // Compaction removes a table's files, so its rows are counted instead.
    if (file.table) return undefined;
    // Only the newest entry can be decided and not yet published.
    const finding = await this.checkStored(file, this.access, !newer);
    return finding && { ...finding, config: entry.config };
  }

  private async checkStored(
    file: FileRecord,
    access: Access,
    mayWait: boolean,
  ): Promise<Finding | undefined> {
    let found = await lookAt(access, file);
    if (!found && mayWait) {
      if (await this.isStaged(file, access)) {
        return this.about(
          file,
          'unpublished',
          'is committed, and waits for a daemon to publish it',
        );
      }
      await sleep(access.clock, COMPLETING_MS);
      found = await lookAt(access, file);
    }
    const difference = found ? differenceFrom(file, found) : `is missing (${contentsOf(file)})`;
    if (difference === undefined) return undefined;
    const finding = this.about(file, found ? 'altered-file' : 'missing-file', difference);
    // A daemon may stop for a file of the newest entry, whatever was accepted.
    if (mayWait) return finding;
    const state = found ? `${found.size} ${found.crc64 ?? ''}`.trim() : 'missing';
    return { ...finding, changes: this.changeOf(file.key, state) };
  }

  private changeOf(key: string, state: string): AcceptedChanges {
    return { files: [{ ...this.partition, key, state }], rows: [] };
  }

  /** A table's store lists no uploads that lie in the sink's. */
  private async isStaged({ uploadId }: FileRecord, access: Access): Promise<boolean> {
    for (const { store, retry } of new Set([access, this.access])) {
      const isListed = await retry(async () => {
        for await (const upload of store.listUploads()) {
          if (upload.uploadId === uploadId) return true;
        }
        return false;
      }).catch((error: unknown) => {
        // A managed bucket of tables does not say.
        if (store !== this.access.store && hasCode(error, 'store.denied')) return true;
        throw error;
      });
      if (isListed) return true;
    }
    return false;
  }

  private about(
    file: Pick<FileRecord, 'key' | 'table'>,
    kind: Finding['kind'],
    predicate: string,
  ): Finding {
    const url = urlOf(file, this.access.store);
    return { ...this.finding(kind, `${url} ${predicate}`), url };
  }

  private finding(kind: Finding['kind'], message: string): Finding {
    return { ...this.partition, kind, message };
  }
}

function lookAt({ store, retry }: Access, { key }: FileRecord): Promise<ObjectInfo | undefined> {
  return retry(() => store.head(key));
}
