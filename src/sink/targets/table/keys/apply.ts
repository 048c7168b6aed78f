// Turns the files of changes into one snapshot of a keyed table.
import { groupBy, sum } from '../../../../base/collections.js';
import { PenstockError } from '../../../../base/errors.js';
import type { DataFile } from '../../../../formats/iceberg/data-file.js';
import { isPassing, isSourceColumn, keyOf, type Role } from '../../../../formats/iceberg/keyed.js';
import type { Needs } from '../../../../formats/iceberg/keys/donors.js';
import type { KeyIndex } from '../../../../formats/iceberg/keys/key-index.js';
import { partitionOf } from '../../../../formats/iceberg/manifest-partitions.js';
import { currentSchema, type TableMetadata } from '../../../../formats/iceberg/metadata.js';
import { isPositionColumn } from '../../../../formats/iceberg/positions.js';
import { columnsOf } from '../../../../formats/iceberg/types.js';
import type { TableUpdate } from '../../../../formats/iceberg/updates.js';
import type { SnapshotPlan } from '../snapshot.js';
import { mayShareKeys } from './key-range.js';
import { marksOf, withMarks } from './marks.js';
import { settledAll, type TableKeys } from './table-keys.js';

const NO_INDEX: KeyIndex = { name: '', segments: [], exact: 0 };

/** A file of the stream. */
export interface Incoming {
  file: DataFile;
  /** With the ids of the key's columns. */
  role: (Role & { key: number[] }) | undefined;
  /** From 1, by its entry. */
  rank: number;
}

export interface Applied {
  plan: SnapshotPlan;
  requirements: TableUpdate['requirements'];
  properties: Record<string, string>;
  late: number;
  orphans: number;
  /** Names a value that one of them lacks. */
  unknown: string | undefined;
  takenOut: number;
}

/**
 * For a plan of `IcebergTable.change`. It stores the files that the snapshot needs besides.
 * @param taken Set for a replay: by path, the stored rows that it takes out. The table may have no key.
 */
export function applyChanges(
  keys: TableKeys,
  metadata: TableMetadata,
  incoming: Incoming[],
  taken?: Map<string, Uint8Array>,
): Promise<Applied> {
  checkKey(keys, metadata, incoming);
  return keys.withLive(metadata, async ({ data, deletes }): Promise<Applied> => {
    const isKeyed = incoming.some(({ role }) => role);
    const changes = incoming.map(({ file }) => file);
    const mayShare = mayShareKeys(keyOf(currentSchema(metadata)), changes);
    const stored = data.filter((file) => taken?.has(file.path) || (isKeyed && mayShare(file)));
    const all = [...stored.map((file) => ({ file, role: undefined, rank: 0 })), ...incoming];
    const files = all.map(({ file }) => file);
    await keys.keepOnly([...data, ...changes, ...deletes]);
    const indexes = isKeyed ? await keys.indexesOf(metadata, files) : [];
    const lists = await keys.listsOf(metadata, deletes);
    const partitions = groupBy(files, partitionOf);
    const groups = new Map([...partitions.keys()].map((partition, group) => [partition, group]));
    const neighbours = [...partitions.values()].map(([first]) => first!);

    const now = keys.table.access.clock.now();
    const outcome = await keys.run('resolve', {
      files: all.map(({ file, role, rank }, place) => ({
        ...{ path: file.path, records: file.records, index: indexes[place] ?? NO_INDEX, rank },
        ...{ removes: role?.removes, isMove: role?.isMove, lacks: lacksOf(metadata, role) },
        group: groups.get(partitionOf(file))!,
      })),
      lists,
      marks: marksOf(metadata, now),
      taken: taken && byPlace(taken, files),
      prefix: keys.desk.newName(),
    });
    const fresh = await settledAll([...outcome.deletes], ([group, made]) =>
      keys.storeDeletes(made, neighbours[group]!),
    ).catch(async (error: unknown) => {
      await keys.desk.remove([...outcome.deletes.values()].map(({ name }) => name));
      throw error;
    });
    const filled = await fillIn(keys, metadata, files, outcome.needs);

    const removed = new Set(outcome.emptied.map((place) => files[place]!.path));
    if (removed.size > 0) {
      const left = new Set(data.map(({ path }) => path).filter((path) => !removed.has(path)));
      for (const [place, { parts }] of lists.entries()) {
        if (!parts.some(([path]) => left.has(path))) removed.add(deletes[place]!.path);
      }
    }
    const rows = [
      ...incoming.flatMap(({ file, role }) => (isPassing(role) ? [] : file)),
      ...filled,
    ];
    const removes = fresh.length + removed.size > 0;
    return {
      plan: {
        // Other engines look for conflicts only in snapshots of the last two kinds.
        operation: !removes ? 'append' : rows.length > 0 ? 'overwrite' : 'delete',
        added: [...rows, ...fresh],
        removed,
        made: [...filled, ...fresh].map(({ path }) => path),
      },
      // The files may have columns that came after `metadata`, and adding those moves no branch.
      requirements: [
        { type: 'assert-current-schema-id', 'current-schema-id': metadata['current-schema-id'] },
      ],
      properties: withMarks(metadata, outcome.marks, now),
      late: outcome.late,
      takenOut: outcome.takenOut,
      orphans: sum(outcome.needs, ({ orphans }) => orphans),
      unknown: firstUnknown(metadata, outcome.needs),
    };
  });
}

function byPlace<T>(byPath: Map<string, T>, files: DataFile[]): Map<number, T> {
  const places = [...files.entries()].filter(([, { path }]) => byPath.has(path));
  return new Map(places.map(([place, { path }]) => [place, byPath.get(path)!]));
}

function checkKey({ table }: TableKeys, metadata: TableMetadata, incoming: Incoming[]): void {
  const key = keyOf(currentSchema(metadata)).map(({ id }) => id);
  if (incoming.every(({ role }) => !role || role.key.join() === key.join())) return;
  const message = `the identifier fields of ${table.title} were changed while rows were on their way; set them back until those are in`;
  throw new PenstockError('table.bad-key', message);
}

function lacksOf(metadata: TableMetadata, role: Role | undefined): number[] | undefined {
  if (!role?.has) return undefined;
  const { fields, extra } = columnsOf(currentSchema(metadata));
  const own = new Set([...role.has, extra]);
  return fields.flatMap(({ name, type }) =>
    own.has(name) || isPositionColumn(name) || isSourceColumn(name) ? [] : type.id!,
  );
}

function firstUnknown(metadata: TableMetadata, needs: Needs[]): string | undefined {
  const first = needs.find(({ unknown }) => unknown)?.unknown;
  const field = currentSchema(metadata).fields.find(({ id }) => id === first?.column);
  return field && `"${field.name}" at offset ${first!.offset}`;
}

/** Writes the rows that stay again, with the values that they lack. Each donor is read once. */
async function fillIn(
  keys: TableKeys,
  metadata: TableMetadata,
  files: DataFile[],
  needs: Needs[],
): Promise<DataFile[]> {
  const { desk } = keys;
  const columns = columnsOf(currentSchema(metadata));
  const all = needs.map((own) => ({ ...own, values: { name: desk.newName(), bytes: 0 } }));
  try {
    for (const donor of new Set(needs.flatMap(({ byDonor }) => [...byDonor.keys()]))) {
      const takers = all.filter(({ byDonor }) => byDonor.has(donor));
      const requests = takers.map(({ values, byDonor }) => {
        return { name: values.name, wanted: byDonor.get(donor)! };
      });
      const gains = await keys.withCopy(metadata, files[donor]!, (copy) =>
        keys.run('gather', { copy, columns, requests }),
      );
      for (const [place, { values }] of takers.entries()) values.bytes += gains[place]!;
    }
    const filled = await settledAll(all, ({ file, mask, values }) =>
      keys.making(async (name) => {
        const written = await keys.withCopy(metadata, files[file]!, (copy) =>
          keys.run('fill', { copy, columns, mask, values, name }),
        );
        if (written.records > 0) return [await keys.store(name, written, files[file]!)];
        await desk.remove([name]);
        return [];
      }),
    );
    return filled.flat();
  } finally {
    await desk.remove(all.map(({ values }) => values.name));
  }
}
