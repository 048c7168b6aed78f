import { sleep } from '../../base/clock.js';
import { hasCode, PenstockError } from '../../base/errors.js';
import { nameOf, seekCommand, type TopicPartition } from '../../base/partition.js';
import { DAY, SECOND } from '../../base/units.js';
import { type Access, type Complete, readObject } from './access.js';
import {
  decodeEntry,
  differenceFrom,
  encodeEntry,
  type Entry,
  entryKey,
  type FileRecord,
  logFolder,
  seqOfKey,
  urlOf,
} from './entry.js';
import { NewestFinder } from './newest-finder.js';

/** OSS goes on with a Complete whose caller is gone, so its file may take a moment to appear. */
const ABSENT_PAUSES_MS = [0.2 * SECOND, SECOND, 3 * SECOND];

/** One partition's log in the store: the only record of what has been committed. */
export class PartitionLog {
  private readonly finder: NewestFinder;
  /** A retention policy counts in days, so an entry that it protects is not tried again sooner. */
  private pruneFrom = -Infinity;

  constructor(
    readonly partition: TopicPartition,
    private readonly access: Access,
  ) {
    this.finder = new NewestFinder(partition, access);
  }

  newestSeq(): Promise<number | undefined> {
    return this.access.retry(() => this.finder.newestSeq());
  }

  async newest(): Promise<Entry | undefined> {
    const pauses = [...ABSENT_PAUSES_MS];
    let seq = await this.newestSeq();
    while (seq !== undefined) {
      const entry = await this.read(seq);
      // The key may have been pruned since the listing, and even refilled by a stale writer.
      const again = await this.newestSeq();
      if (again === seq) {
        if (entry) return entry;
        if (pauses.length === 0) throw this.missing(seq);
        await sleep(this.access.clock, pauses.shift()!);
      }
      seq = again;
    }
    return undefined;
  }

  async read(seq: number): Promise<Entry | undefined> {
    const key = entryKey(this.partition, seq);
    const bytes = await this.access.retry(() => readObject(this.access.store, key));
    if (!bytes) return undefined;
    const url = `${this.access.store.url}/${key}`;
    const entry = decodeEntry(bytes, url);
    if (entry.seq === seq) return entry;
    throw new PenstockError('log.damaged', `${url} should hold entry ${seq}, not ${entry.seq}`);
  }

  /**
   * The commit point. Rejects with `log.fenced` only once it has seen a rival's entry or a newer
   * one. After any other rejection, the entry may be in force.
   */
  async decide(entry: Entry): Promise<void> {
    if (!(await this.takeKey(entry))) throw this.fenced();
    // A writer that slept past the retention finds its key free again, behind newer entries.
    await this.confirmNewest(entry);
  }

  /** False if a rival has the entry's key. */
  async takeKey(entry: Entry): Promise<boolean> {
    const key = entryKey(this.partition, entry.seq);
    const bytes = encodeEntry(entry);
    const { store, retry } = this.access;
    this.finder.known = entry.seq;
    try {
      if ((await retry(() => store.create(key, bytes))) === 'created') return true;
    } catch (error) {
      // A versioned bucket does not give a pruned key out again.
      const pruned = hasCode(error, 'store.deleted-key');
      if (pruned && ((await this.newestSeq()) ?? 0) > entry.seq) return false;
      throw error;
    }
    // The refusal may be of a repeat, after a reply that was lost.
    const found = await this.read(entry.seq);
    if (found) return found.nonce === entry.nonce;
    if (((await this.newestSeq()) ?? -1) > entry.seq) return false;
    throw this.missing(entry.seq);
  }

  /**
   * Decides an operator's entry, and returns false if it is not in force. Unlike an owner, an
   * operator is not fenced by a daemon that has already built on the entry: that is the aim.
   */
  async decideOnce(entry: Entry): Promise<boolean> {
    if (!(await this.takeKey(entry))) return false;
    if ((await this.newestSeq()) === entry.seq) return true;
    return (await this.read(entry.seq + 1))?.previous === entry.nonce;
  }

  async confirmNewest({ seq }: Entry): Promise<void> {
    const newest = (await this.newestSeq()) ?? -1;
    if (newest > seq) throw this.fenced();
    if (newest < seq) throw this.missing(seq);
  }

  /** Makes a decided entry's files visible, and returns those that are gone. Safe to repeat. */
  async publish(entry: Entry): Promise<FileRecord[]> {
    const { store, tables } = this.access;
    const plain = entry.files.filter(({ table }) => !table);
    if (!tables && plain.length < entry.files.length) {
      const message = `the log of ${nameOf(this.partition)} ends with a table's files, and only \`format: iceberg\` can finish them; run the pipeline with its earlier \`sink\` once more and stop it, or choose a new \`sink.url\``;
      throw new PenstockError('log.unknown-feature', message);
    }
    const [visible, inTables = []] = await Promise.all([
      Promise.all(plain.map((file) => this.complete(file, store))),
      tables?.publish(entry, this.complete),
    ]);
    return [...plain.filter((_, index) => !visible[index]), ...inTables];
  }

  async checkTables(head: Entry): Promise<void> {
    await this.access.tables?.check(head);
  }

  /**
   * Deletes entries that were written before `cutoff`, except the newest. None goes while an
   * earlier one stays, whatever the clock did between them: `NewestFinder` relies on that.
   */
  async prune(cutoff: number): Promise<void> {
    const { store, clock, retry } = this.access;
    if (clock.now() < this.pruneFrom) return;
    const expired = await retry(async () => {
      const keys: string[] = [];
      let newest = true;
      for await (const { key, modifiedAt } of store.list(logFolder(this.partition))) {
        if (seqOfKey(key) === undefined) continue;
        if (keys.length > 0 || (!newest && modifiedAt < cutoff)) keys.push(key);
        newest = false;
      }
      return keys;
    }, 'chore');
    try {
      for (const key of expired.reverse()) await retry(() => store.delete(key), 'chore');
    } catch (error) {
      if (!hasCode(error, 'store.immutable')) throw error;
      this.pruneFrom = clock.now() + DAY;
    }
  }

  fenced(): PenstockError {
    const message = `another writer has taken over the log of ${nameOf(this.partition)}`;
    return new PenstockError('log.fenced', message, { retryable: true });
  }

  /** The error for an entry whose `missing` files can no longer be published. */
  lostFiles(entry: Entry, missing: FileRecord[]): PenstockError {
    const others = missing.length > 1 ? ` and ${missing.length - 1} more` : '';
    const cure = missing.some(({ table }) => table)
      ? 'Run `penstock repair`'
      : `If it is lost, run \`penstock repair\`; if a reader moved it, run ${seekCommand(this.partition, entry.to)}`;
    return new PenstockError(
      'log.files-lost',
      `${urlOf(missing[0]!, this.access.store)}${others} of offsets ${entry.from} to ${entry.to - 1} ` +
        `of ${nameOf(this.partition)} was committed, but its upload is gone and the file is absent ` +
        `or differs. ${cure}`,
    );
  }

  private missing(seq: number): PenstockError {
    const url = `${this.access.store.url}/${entryKey(this.partition, seq)}`;
    const message = `${url} was written but is not found: it was deleted, or the store's answers lag`;
    return new PenstockError('log.entry-missing', message, { retryable: true });
  }

  private readonly complete: Complete = async (file, store) => {
    const { clock, retry } = this.access;
    const pauses = [...ABSENT_PAUSES_MS];
    for (;;) {
      if ((await retry(() => store.completeUpload(file, file.etags))) === 'completed') return true;
      const found = await retry(() => store.head(file.key));
      if (found) return differenceFrom(file, found) === undefined;
      if (pauses.length === 0) return false;
      await sleep(clock, pauses.shift()!);
    }
  };
}
