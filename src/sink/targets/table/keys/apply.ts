// Turns the files of changes into one snapshot of a keyed table.
import { z } from 'zod';
import { groupBy, sum } from '../../../../base/collections.js';
import { PenstockError, unlessThrown } from '../../../../base/errors.js';
import { DAY } from '../../../../base/units.js';
import type { DataFile } from '../../../../formats/iceberg/data-file.js';
import { isPassing, keyOf, type Role, SOURCE_POSITION } from '../../../../formats/iceberg/keyed.js';
import type { Needs } from '../../../../formats/iceberg/keys/donors.js';
import type { KeyIndex } from '../../../../formats/iceberg/keys/key-index.js';
import type { Floor } from '../../../../formats/iceberg/keys/resolve.js';
import { partitionOf } from '../../../../formats/iceberg/manifest-partitions.js';
import { currentSchema, type TableMetadata } from '../../../../formats/iceberg/metadata.js';
import { isPositionColumn } from '../../../../formats/iceberg/positions.js';
import { columnsOf } from '../../../../formats/iceberg/types.js';
import type { Change } from '../../../../formats/iceberg/updates.js';
import type { SnapshotPlan } from '../snapshot.js';
import { mayShareKeys } from './key-range.js';
import { settledAll, type TableKeys } from './table-keys.js';

const TRUNCATE_PROPERTY = 'penstock.truncated';
/** Partitions that lag get so long to pass a truncate. A source's positions may start over later. */
const TRUNCATE_LASTS_MS = 7 * DAY;

const NO_INDEX: KeyIndex = { name: '', segments: [], exact: 0 };

const truncateSchema = z.object({ position: z.number(), origin: z.int(), at: z.number() });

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
  requirements: Change['requirements'];
  properties: Record<string, string>;
  late: number;
  orphans: number;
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
    const floor = floorOf(metadata, now);
    const outcome = await keys.run('resolve', {
      files: all.map(({ file, role, rank }, place) => ({
        ...{ path: file.path, records: file.records, index: indexes[place] ?? NO_INDEX, rank },
        ...{ removes: role?.removes, isMove: role?.isMove, lacks: lacksOf(metadata, role) },
        group: groups.get(partitionOf(file))!,
      })),
      lists,
      floor,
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
    const isTruncated = outcome.floor && outcome.floor.position !== floor?.position;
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
      properties: isTruncated
        ? { [TRUNCATE_PROPERTY]: JSON.stringify({ ...outcome.floor, at: now }) }
        : {},
      late: outcome.late,
      takenOut: outcome.takenOut,
      orphans: sum(outcome.needs, ({ orphans }) => orphans),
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

function floorOf({ properties }: TableMetadata, now: number): Floor | undefined {
  const json = unlessThrown((): unknown => JSON.parse(properties[TRUNCATE_PROPERTY]!));
  const stored = truncateSchema.safeParse(json).data;
  if (!stored || now - stored.at > TRUNCATE_LASTS_MS) return undefined;
  return { position: stored.position, origin: stored.origin };
}

function lacksOf(metadata: TableMetadata, role: Role | undefined): number[] | undefined {
  if (!role?.has) return undefined;
  const { fields, extra } = columnsOf(currentSchema(metadata));
  const own = new Set([...role.has, extra, SOURCE_POSITION.name]);
  return fields.flatMap(({ name, type }) =>
    own.has(name) || isPositionColumn(name) ? [] : type.id!,
  );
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
