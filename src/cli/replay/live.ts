// Replays into a pipeline's own tables. Each gets one snapshot that takes out what it has of the
// records and adds them anew, so a second run leaves the same rows, and no log is needed.
import { systemClock } from '../../base/clock.js';
import { hasCode, PenstockError } from '../../base/errors.js';
import { nameOf, type TopicPartition } from '../../base/partition.js';
import { counted, offsetSpan, print } from '../../base/terminal.js';
import type { PipelineContext } from '../../daemon/lifecycle/context.js';
import { type ConnectedSource, connectSource } from '../../daemon/lifecycle/open-source.js';
import { isPassing } from '../../formats/iceberg/keyed.js';
import { partitionIn } from '../../formats/iceberg/partitioner.js';
import { schemaChanged } from '../../formats/schema/changed.js';
import { readingOf, writingOf } from '../../formats/settings.js';
import type { ReaderTools } from '../../ingest/partition-reader.js';
import type { Source } from '../../ingest/source.js';
import { type Access, openAccess } from '../../sink/commit/access.js';
import { finishEntry } from '../../sink/commit/claim.js';
import type { Entry, FileRecord } from '../../sink/commit/entry.js';
import { DEAD_LETTER_FOLDER } from '../../sink/commit/file-name.js';
import { PartitionLog } from '../../sink/commit/partition-log.js';
import { asDataFile } from '../../sink/targets/table/fold.js';
import { type Applied, applyChanges } from '../../sink/targets/table/keys/apply.js';
import { deleteAll } from '../../sink/targets/table/snapshot-store.js';
import { snapshotChange } from '../../sink/targets/table/snapshot.js';
import type { IcebergTable } from '../../sink/targets/table/table.js';
import { successorsOf } from '../../sink/targets/table/upkeep/widened.js';
import { checkOffsetsHaveOnePartition } from '../bound.js';
import { type JobFlags, requireStore, selectLogs, selectPipeline } from '../selection.js';
import { refuse } from '../usage.js';
import { withReplayed } from '../tables/replayed.js';
import { openAlone, openSinkParts, type SinkParts } from '../tables/writer.js';
import { openDeadLetters } from './dead-letters.js';
import { checkReplayable, refuseUnknownConfig, type ReplayRange, spanOf } from './range.js';
import { Stager } from './stager.js';
import { type Offsets, TakenRows } from './taken-rows.js';
import { countedIn, offsetsOf } from '../file-records.js';

/** A column's type may change while records are staged, each time to a wider one. */
const MAX_READINGS = 8;
/** Tells after a lost reply whether the commit was made. */
const RUN_PROPERTY = 'penstock.last-replay';

type Options = JobFlags & ReplayRange & { logLevel: string };

interface Part extends Offsets {
  head: Entry;
  /** Deletes and truncates below this offset are among the staged files. */
  checkedTo: number;
}

export async function replayLive(
  path: string | undefined,
  options: Options,
  shutdown: AbortSignal,
): Promise<void> {
  const { config, pipeline } = await selectPipeline(path, options);
  const sink = requireStore(pipeline);
  if (!writingOf(sink).tables) refuse('only a table takes rows again in place; give --into');
  checkReplayable(pipeline, options);
  const context = await openAlone(config, pipeline, options.logLevel);
  const parts = await openSinkParts(context, await openAccess(sink));
  const url = `${sink.url.replace(/\/+$/, '')}/_replay/${systemClock.token(8)}`;
  const letters = await openAccess({ ...sink, url });
  const replay = new LiveReplay(context, parts, letters, options, shutdown);
  await Promise.race([replay.run(), context.runtime.failure]).catch((error: unknown) => {
    if (!shutdown.aborted) throw error;
    throw new PenstockError('system.unfinished', 'interrupted; the same command starts over');
  });
}

class LiveReplay {
  private readonly stager: Stager;
  private live: Promise<ConnectedSource> | undefined;
  private parts: Part[] = [];
  private files: FileRecord[] = [];
  /** The keys of the staged files that have been made visible. */
  private readonly completed = new Set<string>();

  constructor(
    private readonly context: PipelineContext,
    private readonly sink: SinkParts,
    private readonly letters: Access,
    private readonly range: ReplayRange,
    private readonly shutdown: AbortSignal,
  ) {
    this.stager = new Stager(sink, letters, shutdown);
  }

  async run(): Promise<void> {
    const { context, range, stager } = this;
    const { source, tools } = await (range.deadLetters
      ? connectSource(context, openDeadLetters(context, range))
      : this.liveSource());
    this.parts = await this.findParts(source);
    if (this.parts.length === 0) {
      refuseUnknownConfig(range);
      return print('The sink has nothing of that range.');
    }
    for (let readings = 1; ; readings++) {
      try {
        return await this.write(tools);
      } catch (error) {
        if (!hasCode(error, 'schema.changed') || readings === MAX_READINGS) throw error;
      } finally {
        await stager.discard();
      }
    }
  }

  /** Only as far as the tables have been written, since a daemon will write the rest. */
  private async findParts(source: Source): Promise<Part[]> {
    const { context, range } = this;
    const { access } = this.sink;
    const partitions = await selectLogs(access, context.config, range);
    checkOffsetsHaveOnePartition([range.from, range.to], partitions);
    const parts: Part[] = [];
    for (const partition of partitions) {
      const log = new PartitionLog(partition, access);
      const head = await log.newest();
      if (!head) continue;
      await finishEntry(log, head).catch((error: unknown) => {
        // A daemon has gone on from it, so it is in its tables.
        if (!hasCode(error, 'log.fenced')) throw error;
      });
      await log.checkTables(head);
      const span = await spanOf(source, partition, range, undefined, () => Promise.resolve(access));
      const [from, until] = [span.first, Math.min(span.end, head.to)];
      if (from >= until) continue;
      await print(`Replaying ${offsetSpan(from, until)} of ${nameOf(partition)}.`);
      parts.push({ partition, from, until, head, checkedTo: until });
    }
    return parts;
  }

  private async write(tools: ReaderTools): Promise<void> {
    const { range, letters, parts } = this;
    this.files = [];
    for (const part of parts) {
      const { partition, from, until, head } = part;
      // Proves that this is still the topic that the rows came from.
      if (!range.deadLetters) await this.checkTopic(tools, partition, head);
      const files = await this.stager.stage(tools, partition, { from, until });
      this.files.push(...files);
      // Deletes may lie between dead letters.
      const mended = files.filter(({ table }) => table);
      part.checkedTo = range.deadLetters ? offsetsOf(mended).from : until;
    }
    const failed = this.files.filter(({ kind }) => kind === 'dead-letter');
    const count = countedIn(failed, 'record');
    // They are stored before their rows are taken out.
    if (!range.deadLetters) await this.complete(failed, letters);

    const known = range.deadLetters ? [] : parts.flatMap(({ head }) => head.tables ?? []);
    const names = [
      ...known.map(([name]) => name),
      ...this.files.flatMap((f) => f.table?.name ?? []),
    ];
    const byUuid = new Map<string, IcebergTable>();
    for (const name of new Set(names)) {
      const table = await this.sink.tables!.find(name);
      if (table) byUuid.set(table.uuid, table);
    }
    for (const table of byUuid.values()) await this.commit(table);
    if (failed.length === 0) return print('The replay is complete.');
    const place = `${letters.store.url}/${DEAD_LETTER_FOLDER}/`;
    await print(
      range.deadLetters
        ? `The replay is complete. ${count} failed again.`
        : `The replay is complete. ${count} failed; the dead letters are in ${place}.`,
    );
  }

  private async checkTopic(
    tools: ReaderTools,
    partition: TopicPartition,
    { to, last }: Entry,
  ): Promise<void> {
    if (last) await this.stager.stage(tools, partition, { from: to, until: to, last });
  }

  private async commit(table: IcebergTable): Promise<void> {
    const ownFiles = (): FileRecord[] => this.files.filter((one) => one.table?.uuid === table.uuid);
    const rows = ownFiles().filter((file) => !file.table!.role?.removes);
    const hasDeletes = readingOf(this.context.config).isEvent && rows[0]?.table!.role;
    await this.complete(ownFiles(), table.access);
    const taken = this.range.deadLetters
      ? await TakenRows.ofSameRecords(table, this.parts, rows.map(asDataFile))
      : new TakenRows(table, this.parts);
    const run = systemClock.token(12);
    let applied: Applied | undefined;
    let isDone = false;
    while (!(isDone ||= table.metadata.properties[RUN_PROPERTY] === run)) {
      this.shutdown.throwIfAborted();
      await table.refresh();
      const seen = table.metadata['current-snapshot-id'];
      // The snapshot has no change from beyond the ends that the source tells after it.
      if (hasDeletes) await this.stageLaterDeletes();
      await this.complete(ownFiles(), table.access);
      await table.change(async (metadata) => {
        if (metadata.properties[RUN_PROPERTY] === run) return undefined;
        if (hasDeletes && metadata['current-snapshot-id'] !== seen) return undefined;
        const widenings = Object.keys(successorsOf(metadata)).length;
        if (rows.some((file) => file.table!.widenings < widenings)) throw schemaChanged();
        const incoming = ownFiles().map((file) => {
          return { file: asDataFile(file), role: file.table!.role, rank: 1 };
        });
        const stored = await taken.find();
        // Another replay may have set the property since an earlier try was committed.
        const isThere = incoming.some(({ file }) => stored.has(file.path));
        if (isThere || incoming.length + stored.size === 0) return void (isDone = true);
        applied = await applyChanges(this.sink.tables!.keysOf(table), metadata, incoming, stored);
        const { change } = await snapshotChange(table, metadata, applied.plan);
        const replayed = withReplayed(metadata, taken.offsets);
        const updates = { ...applied.properties, ...replayed, [RUN_PROPERTY]: run };
        return {
          requirements: [...change.requirements, ...applied.requirements],
          updates: [...change.updates, { action: 'set-properties', updates }],
        };
      });
    }
    const passing = ownFiles().flatMap(({ key, table }) => (isPassing(table!.role) ? key : []));
    await deleteAll(table, passing);
    if (applied) await report(table, applied, rows);
  }

  /** A key that was deleted after the range must not come back. */
  private async stageLaterDeletes(): Promise<void> {
    const { source, tools } = await this.liveSource();
    for (const part of this.parts) {
      const { partition, checkedTo: from } = part;
      const { first, end: until } = await source.extent(partition);
      if (from >= until) continue;
      if (from < first) {
        const message = `${source.name} no longer has ${offsetSpan(from, first)} of ${nameOf(partition)}, which may have deleted keys since; start --from later`;
        throw new PenstockError('kafka.out-of-range', message);
      }
      const files = await this.stager.stage(
        tools,
        partition,
        { from, until },
        ({ kind, variant }) => kind === 'data' && partitionIn(variant).role?.removes !== undefined,
      );
      this.files.push(...files);
      part.checkedTo = until;
    }
  }

  private async complete(files: FileRecord[], { store, retry }: Access): Promise<void> {
    for (const file of files.filter(({ key }) => !this.completed.has(key))) {
      await retry(() => store.completeUpload(file, file.etags));
      // Its name is new, so an object that has it is this one.
      if (!(await retry(() => store.head(file.key)))) {
        const message = `the upload of ${file.key} was ended by someone else`;
        throw new PenstockError('store.upload-gone', message);
      }
      this.completed.add(file.key);
    }
  }

  private liveSource(): Promise<ConnectedSource> {
    return (this.live ??= connectSource(this.context));
  }
}

async function report(
  { title }: IcebergTable,
  { takenOut, orphans }: Applied,
  files: FileRecord[],
): Promise<void> {
  const rows = countedIn(files, 'row');
  const keyed = files[0]?.table!.role ? ', of which each key keeps the latest' : '';
  await print(`Took ${counted(takenOut, 'row')} out of ${title}, and gave it ${rows}${keyed}.`);
  if (orphans === 0) return;
  await print(`  ${counted(orphans, 'row')} left out unchanged values that it does not have.`);
}
