import { PAGE_BYTES } from '../../src/base/bytes/arena.js';
import { type Entry, LOG_ROOT } from '../../src/sink/commit/entry.js';
import { SCHEMA_ROOT } from '../../src/sink/schema/versions.js';
import type { StoredObject, Upload } from '../../src/stores/store.js';
import { compareKeys } from '../../src/stores/keys.js';
import { MemoryStore } from '../support/memory-store.js';
import { SchemaChecker } from '../support/schema-checker.js';
import type { Checker } from './checker.js';
import { linesIn } from './parquet.js';
import { RETENTION_MS, type Scenario } from './scenario.js';

/** The store itself. It shows the checker each file at the moment when a reader could see it. */
export class Bucket extends MemoryStore {
  /** By partition: every entry that was the newest when it was written, pruned or not. */
  readonly history: Entry[][];
  /** What each key of a log held before each change, oldest first. */
  private readonly changes: { at: number; key: string; before?: StoredObject }[] = [];
  private readonly schemas = new SchemaChecker((fault) => this.scenario.violated(fault));
  private newestSchema: Buffer | undefined;

  constructor(
    readonly scenario: Scenario,
    readonly checker: Checker,
  ) {
    super({ ...scenario.settings, now: () => scenario.pacedNow() });
    this.history = checker.topic.map(() => []);
  }

  override async create(key: string, bytes: Buffer) {
    const outcome = await super.create(key, bytes);
    const isSchema = key.startsWith(SCHEMA_ROOT);
    if (isSchema) this.schemaOffered(bytes, this.objects.get(key)!.bytes, outcome);
    if (outcome === 'exists') return outcome;
    this.changes.push({ at: this.scenario.timeline.now(), key });
    if (!key.startsWith(LOG_ROOT)) return outcome;
    const entry = JSON.parse(bytes.toString()) as Entry;
    const history = this.history[Number(key.split('/').at(-2))]!;
    if (entry.seq >= history.length) history.push(entry);
    else if (entry.nonce === history[entry.seq]?.nonce) this.scenario.saw('pruned entry repeated');
    else this.scenario.saw(`stale ${entry.kind} entry at a pruned key`);
    return outcome;
  }

  override async completeUpload(upload: Upload, etags: readonly string[]) {
    const { key, uploadId } = upload;
    // A versioned bucket overwrites, so only the protocol keeps a file from changing.
    if (this.uploads.has(uploadId)) this.objects.delete(key);
    const outcome = await super.completeUpload(upload, etags);
    if (outcome === 'gone') return outcome;
    const { bytes } = this.objects.get(key)!;
    await this.fileAppeared(key, bytes);
    if (bytes.length > PAGE_BYTES) this.scenario.saw('file from shared memory');
    if (etags.length > 1) this.scenario.saw('file of several parts');
    if (key.startsWith('_dead-letter/')) this.scenario.saw('dead-letter file');
    return outcome;
  }

  override async head(key: string) {
    const found = await super.head(key);
    if (key.startsWith(LOG_ROOT) || key.endsWith('.json')) return found;
    if (found) this.scenario.saw('publish settled by HEAD');
    else if (this.checker.files.has(key)) this.scenario.saw('publish of a moved file');
    return found;
  }

  override async delete(key: string) {
    if (this.checker.files.has(key)) this.scenario.violated(`changed: ${key} was deleted`);
    const found = this.objects.get(key);
    const before = found && { key, size: found.bytes.length, modifiedAt: found.modifiedAt };
    if (before) this.changes.push({ at: this.scenario.timeline.now(), key, before });
    await super.delete(key);
  }

  /** A stale listing shows the bucket as it was, up to a retention ago. */
  override async *list(prefix: string) {
    const { scenario } = this;
    if (!scenario.strikes('staleListing')) return yield* super.list(prefix);
    const asOf = scenario.timeline.now() - scenario.dice.between(1, RETENTION_MS - 1);
    const listed = new Map<string, StoredObject>();
    for await (const object of super.list(prefix)) listed.set(object.key, object);
    for (const { at, key, before } of this.changes.toReversed()) {
      if (at <= asOf || !key.startsWith(prefix)) continue;
      if (!before && this.mayLagBehind?.(key) === false) break;
      scenario.saw('stale listing');
      if (before) listed.set(key, before);
      else listed.delete(key);
    }
    yield* [...listed.values()].sort((a, b) => compareKeys(a.key, b.key));
  }

  override async abortUpload(upload: Upload) {
    if (this.uploads.has(upload.uploadId)) this.scenario.saw('upload aborted');
    await super.abortUpload(upload);
  }

  protected async fileAppeared(key: string, bytes: Buffer) {
    if (this.scenario.settings.groupBytes) await this.rowsAppeared(key, bytes);
    else this.checker.fileAppeared(key, bytes.toString());
  }

  /** Whether a listing may date from before the key was created. By default it may. */
  protected mayLagBehind?(key: string): boolean;

  private schemaOffered(offered: Buffer, stored: Buffer, outcome: 'created' | 'exists') {
    if (outcome === 'created') this.newestSchema = stored;
    else this.scenario.saw(offered.equals(stored) ? 'own schema found' : "rival's schema found");
  }

  private async rowsAppeared(key: string, bytes: Buffer) {
    try {
      if (key.endsWith('.parquet')) this.schemas.check(key, bytes, this.newestSchema);
      this.scenario.saw(key.endsWith('.parquet') ? 'Parquet file' : 'dead letters for a type');
      this.checker.linesAppeared(key, await linesIn(key, bytes));
    } catch (error) {
      this.scenario.violated(`torn: ${key}: ${String(error)}`);
    }
  }

  /** What a reader does that takes away the files that the group's offset covers. */
  moveFilesBelow(partition: number, groupOffset: number) {
    for (const [key, file] of this.checker.files) {
      if (file.partition === partition && file.lastOffset < groupOffset) this.objects.delete(key);
    }
  }
}
