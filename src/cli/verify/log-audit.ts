import { sleep } from '../../base/clock.js';
import { hasCode, messageOf } from '../../base/errors.js';
import type { TopicPartition } from '../../base/partition.js';
import { SECOND } from '../../base/units.js';
import { type Access, mapAhead } from '../../sink/commit/access.js';
import { checkClaimable } from '../../sink/commit/claim.js';
import { differenceFrom, type Entry, type FileRecord } from '../../sink/commit/entry.js';
import type { FileName } from '../../sink/commit/file-name.js';
import { historyOf, type Link } from '../../sink/commit/history.js';
import { PartitionLog } from '../../sink/commit/partition-log.js';
import type { ObjectInfo } from '../../stores/store.js';
import { FileIndex } from './file-index.js';
import type { Source } from '../../ingest/source.js';
import { counted, offsetSpan } from '../../base/terminal.js';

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
  seek: false,
  repaired: false,
  'accepted-loss': false,
  unpublished: false,
  'void-entry': false,
};

export interface Finding extends TopicPartition {
  kind: keyof typeof IS_FAULT;
  message: string;
  /** Of the file that it is about. */
  url?: string;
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
    await this.report(this.about(key, 'unexplained-file', 'is in no entry of the log'));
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

  private async check(link: Link): Promise<Finding[]> {
    const { entry, newer, standing } = link;
    if (standing === 'void') {
      const message = `entry ${entry.seq} was never in force: no later entry follows from it`;
      return [this.finding('void-entry', message)];
    }
    this.entries++;
    this.files += entry.files.length;
    this.index.add(entry);
    const findings = [newer && this.checkStep(entry, newer, standing)];
    const checks = mapAhead(entry.files, FILES_AT_ONCE, (file) => this.checkFile(file, link));
    for await (const finding of checks) findings.push(finding);
    return findings.filter((finding) => finding !== undefined);
  }

  private checkStep(entry: Entry, newer: Entry, standing: Link['standing']): Finding | undefined {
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

  private async checkFile(file: FileRecord, { newer }: Link): Promise<Finding | undefined> {
    const { key, records, firstOffset, lastOffset } = file;
    const contents = `${counted(records, 'record')}, ${offsetSpan(firstOffset, lastOffset + 1)}`;
    let found = await this.head(key);
    if (newer?.lost?.includes(key)) {
      if (newer.kind === 'seek') {
        return this.about(key, 'accepted-loss', `was given up by a seek (${contents})`);
      }
      return found
        ? this.about(key, 'overlap', `is back after a repair replaced it (${contents})`)
        : this.about(key, 'repaired', 'was lost, and a repair replaced it');
    }
    // Only the newest entry can be decided and not yet published.
    if (!found && !newer) {
      if (await this.isStaged(file)) {
        return this.about(key, 'unpublished', 'is committed, and waits for a daemon to publish it');
      }
      await sleep(this.access.clock, COMPLETING_MS);
      found = await this.head(key);
    }
    if (!found) return this.about(key, 'missing-file', `is missing (${contents})`);
    const difference = differenceFrom(file, found);
    return difference === undefined ? undefined : this.about(key, 'altered-file', difference);
  }

  private head(key: string): Promise<ObjectInfo | undefined> {
    return this.access.retry(() => this.access.store.head(key));
  }

  private isStaged({ uploadId }: FileRecord): Promise<boolean> {
    return this.access.retry(async () => {
      for await (const upload of this.access.store.listUploads()) {
        if (upload.uploadId === uploadId) return true;
      }
      return false;
    });
  }

  private about(key: string, kind: Finding['kind'], predicate: string): Finding {
    const url = `${this.access.store.url}/${key}`;
    return { ...this.finding(kind, `${url} ${predicate}`), url };
  }

  private finding(kind: Finding['kind'], message: string): Finding {
    return { ...this.partition, kind, message };
  }
}
