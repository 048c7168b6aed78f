// Upkeep's merges in a keyed table. Rows are deleted all the time there, so deletes that come
// during a merge are carried over to the new file, where an ordinary merge would give up.
import { groupBy } from '../../../../base/collections.js';
import { MiB } from '../../../../base/units.js';
import type { DataFile } from '../../../../formats/iceberg/data-file.js';
import { partitionOf } from '../../../../formats/iceberg/manifest-partitions.js';
import type { LiveFile } from '../../../../formats/iceberg/manifest.js';
import { currentSchema, type TableMetadata } from '../../../../formats/iceberg/metadata.js';
import type { TableUpdate } from '../../../../formats/iceberg/updates.js';
import type { Rewrite } from '../rewriter.js';
import { snapshotChange } from '../snapshot.js';
import { type Merges, Refusals } from '../upkeep/merger.js';
import { isWritable, RoundLimit } from '../upkeep/round.js';
import { isSettled, quietSequence } from '../upkeep/shelves.js';
import { commitMerged } from '../upkeep/swap.js';
import { BUSY, dueMerge, nextMerge } from '../upkeep/tiers.js';
import { successorsOf } from '../upkeep/widened.js';
import { type Live, settledAll, type TableKeys } from './table-keys.js';

/** A file is written again once this share of its rows is deleted. */
const DELETED_SHARE = 0.25;
/** A smaller one waits for the next merge, or until it has lain a while. */
const WORN_BYTES = MiB;

type Input = LiveFile & { mask: Uint8Array };

interface Round {
  metadata: TableMetadata;
  merges: Input[][];
  smallFiles: number;
  isDue: boolean;
}

interface Merged {
  inputs: Input[];
  /** Undefined if no row was left. */
  output: DataFile | undefined;
}

export class Compactor implements Merges<Round> {
  private readonly refusals: Refusals;

  constructor(
    private readonly keys: TableKeys,
    private readonly targetBytes: number,
    private readonly rewrite: Rewrite,
  ) {
    this.refusals = new Refusals(keys.table.access.clock);
  }

  plan(): Promise<Round> {
    const { keys } = this;
    const { metadata } = keys.table;
    return keys.withLive(metadata, async ({ data, deletes, hasEqualityDeletes }) => {
      const lists = await keys.listsOf(metadata, deletes);
      const { counts, uses } = await keys.run('count', { files: data.map(targetOf), lists });
      const { chosen, smallFiles } = this.choose(metadata, hasEqualityDeletes ? [] : data, counts);
      const files = chosen.flat().map(targetOf);
      const masks = files.length > 0 ? await keys.run('masks', { files, lists }) : [];
      let next = 0;
      const merges = chosen.map((own) => own.map((file) => ({ ...file, mask: masks[next++]! })));
      const isDue = merges.length > 0 || this.deletesToJoin(metadata, deletes, uses).length > 0;
      return { metadata, merges, smallFiles, isDue };
    });
  }

  async run(round: Round, summary: Record<string, string>, signal: AbortSignal): Promise<void> {
    const { keys } = this;
    const { metadata } = round;
    const startedAt = keys.table.access.clock.now();
    const [schema, successors] = [currentSchema(metadata), successorsOf(metadata)];
    const merged: Merged[] = [];
    const failures: unknown[] = [];
    try {
      await settledAll(round.merges, async (inputs) => {
        if (signal.aborted) return;
        try {
          const masks = inputs.map(({ mask }) => mask);
          const output = await this.rewrite(keys.table, inputs, [], schema, successors, masks);
          merged.push({ inputs, output });
          // Otherwise the next commit would wait for it.
          if (output && keys.coming.add(output.path)) await keys.indexesOf(metadata, [output]);
        } catch (error) {
          this.refusals.add(inputs, error);
          failures.push(error);
        }
      });
      await commitMerged(keys.table, { round, merged, startedAt }, (now, usable) =>
        keys.withLive(now, (live) => this.changeFor(now, live, usable, summary)),
      );
    } finally {
      keys.coming.clear();
    }
    if (failures.length > 0 && !signal.aborted) throw failures[0];
  }

  private choose(
    metadata: TableMetadata,
    data: LiveFile[],
    deleted: number[],
  ): { chosen: LiveFile[][]; smallFiles: number } {
    const { targetBytes, keys } = this;
    const quiet = quietSequence(keys.table);
    const candidates = data
      .map((file, place) => {
        const share = file.records > 0 ? deleted[place]! / file.records : 1;
        const { sequence } = file;
        const isWorn = share >= DELETED_SHARE && (file.size >= WORN_BYTES || sequence <= quiet);
        return { file, sequence, size: file.size * (1 - share), isWorn };
      })
      .filter(({ file, isWorn }) => isWorn || !isSettled(keys.table, file, targetBytes))
      .filter(({ file }) => isWritable(metadata, file.specId) && !this.refusals.of(file.path));
    const chosen: LiveFile[][] = [];
    const limit = new RoundLimit(targetBytes);
    let smallFiles = 0;
    for (let left of groupBy(candidates, ({ file }) => partitionOf(file)).values()) {
      if (left.length > 1) smallFiles += left.length;
      while (!limit.isReached) {
        const worn = left.find(({ isWorn }) => isWorn);
        const merge = dueMerge(left, quiet, targetBytes) ?? (worn && [worn]);
        if (!merge) break;
        const files = merge.map(({ file }) => file).sort((a, b) => a.sequence - b.sequence);
        chosen.push(files);
        limit.add(files);
        left = left.filter((one) => !merge.includes(one));
      }
    }
    return { chosen, smallFiles };
  }

  /** Those that mostly name files which are gone, and by tiers those that are many. */
  private deletesToJoin(metadata: TableMetadata, deletes: LiveFile[], uses: number[]): number[] {
    const sized = deletes
      .map((file, place) => ({ file, place, size: file.size * (uses[place]! / file.records || 0) }))
      .filter(({ file }) => isWritable(metadata, file.specId));
    return [...groupBy(sized, ({ file }) => partitionOf(file)).values()].flatMap((own) => {
      const stale = own.filter(({ file, size }) => size < file.size / 2);
      const many = nextMerge(own, BUSY, this.targetBytes) ?? [];
      return [...new Set([...stale, ...many])].map(({ place }) => place);
    });
  }

  private async changeFor(
    metadata: TableMetadata,
    { data, deletes, hasEqualityDeletes }: Live,
    merged: Merged[],
    summary: Record<string, string>,
  ): Promise<TableUpdate | undefined> {
    const { keys } = this;
    // Found anew, since a promotion changes how partitions are spelt.
    const live = new Map(data.map((file) => [file.path, file]));
    const whole = merged.filter(
      ({ inputs }) => !hasEqualityDeletes && inputs.every(({ path }) => live.has(path)),
    );
    const lists = await keys.listsOf(metadata, deletes);
    const merges = whole.map(({ inputs }) => ({
      inputs: inputs.map((file) => ({ ...targetOf(file), mask: file.mask })),
    }));
    const carried = await keys.run('carry', { merges, lists });
    const valid = whole.flatMap((one, at) => (carried[at] ? { ...one, rows: carried[at] } : []));
    const removed = new Set(valid.flatMap(({ inputs }) => inputs.map(({ path }) => path)));
    const left = data.filter(({ path }) => !removed.has(path));
    const { uses } = await keys.run('count', { files: left.map(targetOf), lists });
    const joined = this.deletesToJoin(metadata, deletes, uses);
    for (const place of joined) removed.add(deletes[place]!.path);
    if (removed.size === 0) return undefined;

    const outputs = valid.flatMap(({ inputs, output, rows }) =>
      output ? { output, rows, beside: live.get(inputs[0]!.path)! } : [],
    );
    const leftIn = groupBy(left, partitionOf);
    const joinedIn = groupBy(joined, (place) => partitionOf(deletes[place]!));
    const carriedIn = groupBy(
      outputs.filter(({ rows }) => rows.length > 0),
      ({ beside }) => partitionOf(beside),
    );
    const partitions = [...new Set([...joinedIn.keys(), ...carriedIn.keys()])];
    const fresh = await settledAll(partitions, (partition) =>
      keys.making(async (name) => {
        const [files = [], own = []] = [leftIn.get(partition), carriedIn.get(partition)];
        const made = await keys.run('join', {
          files: files.map(targetOf),
          lists: (joinedIn.get(partition) ?? []).map((place) => lists[place]!),
          more: own.map(({ output, rows }) => ({ path: output.path, rows })),
          name,
        });
        return made ? [await keys.storeDeletes(made, files[0] ?? own[0]!.beside)] : [];
      }),
    );
    const added = [...outputs.map(({ output }) => output), ...fresh.flat()];
    const made = added.map(({ path }) => path);
    const plan = { operation: 'replace', summary, added, removed, made } as const;
    return (await snapshotChange(keys.table, metadata, plan)).change;
  }
}

function targetOf({ path, records }: DataFile): Pick<DataFile, 'path' | 'records'> {
  return { path, records };
}
