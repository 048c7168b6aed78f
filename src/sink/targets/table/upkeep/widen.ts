// Gives columns a type that Iceberg cannot promote them to. The wider column has a new id and the
// old name, and one commit swaps in copies of all files that hold the old id.
import { groupBy, sum } from '../../../../base/collections.js';
import { hasCode } from '../../../../base/errors.js';
import { MiB } from '../../../../base/units.js';
import { PlainValues } from '../../../../formats/columns/plain.js';
import { type DataFile, MEASURED_COLUMNS } from '../../../../formats/iceberg/data-file.js';
import { partitionOf } from '../../../../formats/iceberg/manifest-partitions.js';
import {
  currentSchema,
  currentSnapshot,
  type IcebergType,
  type Schema,
  type Snapshot,
  type TableMetadata,
} from '../../../../formats/iceberg/metadata.js';
import { scalarOf } from '../../../../formats/iceberg/types.js';
import type { TableUpdate } from '../../../../formats/iceberg/updates.js';
import { deserialize } from '../../../../formats/iceberg/values.js';
import { countingOfType, countWriter } from '../../../../formats/parquet/read/casts.js';
import { parseFileKey } from '../../../commit/file-name.js';
import { cannotRewrite, type Rewrite } from '../rewriter.js';
import { isBeaten } from '../snapshot-attempts.js';
import { DeleteIndex, type LiveFile, liveFiles, referencedBy } from '../snapshot-files.js';
import { mergedAt } from '../snapshot-names.js';
import { deleteAll } from '../snapshot-store.js';
import { MAX_UNCOMMITTED_MS, snapshotChange } from '../snapshot.js';
import type { IcebergTable } from '../table.js';
import { canWiden, successorsOf, WIDENED_PROPERTY } from './widened.js';

/** Small files are merged on the way. A rival that replaces one wastes the work on its whole pack. */
const PACK_BYTES = 64 * MiB;
const PACK_FILES = 500;

/** `outdated`: a rival changed the schema first. */
export type WideningOutcome = 'done' | 'outdated' | Refusal;

/** Nothing was widened, because of the columns with these old ids. That is all of them, unless it is known. */
interface Refusal {
  refused: number[];
}

interface Holder {
  file: LiveFile;
  deletes: LiveFile[];
  /** The same for as long as the file has the same rows. */
  key: string;
}

interface Pack {
  holders: Holder[];
  copy: DataFile | undefined;
  madeAt: number;
}

/**
 * @param schema The table's current one, as this daemon last saw it, with the wider columns.
 * @param successors The new id of each old one.
 * @param maxBytes The most that it may rewrite.
 */
export async function widen(
  table: IcebergTable,
  schema: Schema,
  lastId: number,
  successors: Record<number, number>,
  rewrite: Rewrite,
  maxBytes: number,
): Promise<WideningOutcome> {
  const widening = new Widening(table, schema, lastId, successors, rewrite, maxBytes);
  try {
    return await widening.run();
  } finally {
    // What stays is swept with other leftovers.
    await deleteAll(table, widening.unused()).catch(() => {});
  }
}

class Widening {
  private readonly base: TableMetadata;
  /** With those of earlier widenings. */
  private readonly chain: Record<number, number>;
  private packs: Pack[] = [];
  private added: DataFile[] = [];
  private readonly copies: string[] = [];
  /** Commits that were sent, with the files that each adds. */
  private readonly attempts: { snapshot: Snapshot; added: DataFile[] }[] = [];

  constructor(
    private readonly table: IcebergTable,
    private readonly schema: Schema,
    private readonly lastId: number,
    private readonly successors: Record<number, number>,
    private readonly rewrite: Rewrite,
    private readonly maxBytes: number,
  ) {
    this.base = table.metadata;
    this.chain = { ...successorsOf(this.base), ...successors };
  }

  async run(): Promise<WideningOutcome> {
    const { table } = this;
    await table.refresh();
    // Most of the work is done before the table's turn is taken.
    let outcome = await this.catchUp(table.metadata).catch((error: unknown) => {
      if (!hasCode(error, 'table.file-missing')) throw error;
    });
    if (outcome) return outcome;
    await table.change(async (metadata) => {
      outcome = await this.catchUp(metadata);
      return outcome ? undefined : this.changeOf(metadata);
    });
    return outcome ?? 'done';
  }

  /** The copies that no commit has added, or still can. */
  unused(): string[] {
    const open = this.attempts.filter(({ snapshot }) => !this.hasFailed(snapshot));
    const kept = new Set(open.flatMap(({ added }) => added.map(({ path }) => path)));
    return this.copies.filter((path) => !kept.has(path));
  }

  /** Makes the packs cover a version of the table, unless there is an outcome already. */
  private async catchUp(metadata: TableMetadata): Promise<WideningOutcome | undefined> {
    if (this.hasOtherSchema(metadata)) {
      const isOwn = this.attempts.some(({ snapshot }) => !this.hasFailed(snapshot));
      return isOwn ? 'done' : 'outdated';
    }
    const holders = await this.holdersIn(metadata);
    if ('refused' in holders) return holders;
    const left = new Map(holders.map((holder) => [holder.key, holder]));
    const oldest = this.table.access.clock.now() - MAX_UNCOMMITTED_MS;
    this.packs = this.packs.filter(
      (pack) => pack.madeAt > oldest && pack.holders.every(({ key }) => left.has(key)),
    );
    for (const { key } of this.packs.flatMap((pack) => pack.holders)) left.delete(key);
    try {
      for (const pack of packsOf([...left.values()])) await this.copy(pack);
    } catch (error) {
      if (cannotRewrite(error)) return this.refusal();
      throw error;
    }
    return undefined;
  }

  private refusal(): Refusal {
    return { refused: Object.keys(this.successors).map(Number) };
  }

  /** A refusal if their metadata shows that they cannot be rewritten. */
  private async holdersIn(metadata: TableMetadata): Promise<Holder[] | Refusal> {
    const { successors } = this;
    const [before, after] = [primitivesOf(currentSchema(metadata)), primitivesOf(this.schema)];
    const olds = Object.entries(successors).map(([old, next]) => ({
      id: Number(old),
      isTop: currentSchema(metadata).fields.some(({ id }) => id === Number(old)),
      survives: survivalOf(before.get(Number(old))!, after.get(next)!),
    }));
    const used = olds.filter(({ id }) => !canWiden(metadata, id));
    if (used.length > 0) return { refused: used.map(({ id }) => id) };
    const deleteFiles = new DeleteIndex();
    const holders: Holder[] = [];
    let bytes = 0;
    for await (const file of liveFiles(this.table, currentSnapshot(metadata))) {
      // They may name the old column, which would then match nothing.
      if (file.content === 'equality-deletes') return this.refusal();
      if (file.content !== 'data') deleteFiles.add(file);
      else if (olds.some(({ id, isTop }) => mayHold(this.table, file, id, isTop))) {
        const deletes = deleteFiles.of([file]);
        const lossy = olds.filter(({ id, survives }) => {
          const { lower, upper } = file.columns.find((column) => column.id === id) ?? {};
          return [lower, upper].some((bound) => bound && !survives(bound));
        });
        if (lossy.length > 0 && deletes.length === 0) return { refused: lossy.map(({ id }) => id) };
        if ((bytes += file.size) > this.maxBytes) return this.refusal();
        const paths = [file, ...deletes].map(({ path }) => path);
        holders.push({ file, deletes, key: JSON.stringify(paths.sort()) });
      }
    }
    return holders;
  }

  private async copy(holders: Holder[]): Promise<void> {
    const files = holders.map(({ file }) => file);
    const deletes = [...new Set(holders.flatMap((holder) => holder.deletes))];
    const copy = await this.rewrite(this.table, files, deletes, this.schema, this.chain);
    if (copy) this.copies.push(copy.path);
    this.packs.push({ holders, copy, madeAt: this.table.access.clock.now() });
  }

  /** It moves `main` even with no file to swap, so that a rival's fold of an old file conflicts. */
  private async changeOf(metadata: TableMetadata): Promise<TableUpdate> {
    const { table, schema, base, packs } = this;
    const copies = packs.flatMap(({ copy }) => copy ?? []);
    const isSame =
      copies.length === this.added.length && copies.every((one, at) => one === this.added[at]);
    const added = isSame ? this.added : (this.added = copies);
    const removed = new Set<string>();
    for (const { file, deletes } of packs.flatMap(({ holders }) => holders)) {
      const own = deletes.filter((one) => referencedBy(one) === file.path);
      for (const { path } of [file, ...own]) removed.add(path);
    }
    const plan = { operation: 'replace', added, removed, schema } as const;
    const { change, snapshot } = await snapshotChange(table, metadata, plan);
    this.attempts.push({ snapshot, added });
    return {
      requirements: [
        { type: 'assert-current-schema-id', 'current-schema-id': base['current-schema-id'] },
        { type: 'assert-last-assigned-field-id', 'last-assigned-field-id': base['last-column-id'] },
        ...change.requirements,
      ],
      updates: [
        { action: 'add-schema', schema, 'last-column-id': this.lastId },
        { action: 'set-current-schema', 'schema-id': -1 },
        ...change.updates,
        { action: 'set-properties', updates: { [WIDENED_PROPERTY]: JSON.stringify(this.chain) } },
      ],
    };
  }

  private hasOtherSchema(metadata: TableMetadata): boolean {
    const names = ['current-schema-id', 'last-column-id'] as const;
    return names.some((name) => metadata[name] !== this.base[name]);
  }

  /** Whether the table proves that the commit is not in force, and never will be. */
  private hasFailed(attempt: Snapshot): boolean {
    const { metadata } = this.table;
    if (isBeaten(attempt, metadata)) return true;
    if (metadata['last-sequence-number'] < attempt['sequence-number']) {
      return this.hasOtherSchema(metadata);
    }
    // It is there, or may have expired, if the same columns were widened.
    const known = successorsOf(metadata);
    return Object.entries(this.successors).some(([old, next]) => known[Number(old)] !== next);
  }
}

/** Only Penstock's own files are sure to measure all their first columns. */
function mayHold(
  table: IcebergTable,
  { path, columns }: DataFile,
  id: number,
  isTop: boolean,
): boolean {
  const own = columns.find((column) => column.id === id);
  const isForeign = !parseFileKey(path) && mergedAt(table, path) === undefined;
  if (!own) return isForeign || columns.length === 0 || columns.length >= MEASURED_COLUMNS;
  // Within a struct even nulls matter, as they tell whether the struct is null.
  return !isTop || own.nulls === undefined || own.nulls !== own.values;
}

function survivalOf(from: string, to: string): (bound: string) => boolean {
  const counting = countingOfType(scalarOf(from));
  const write = counting && countWriter(counting, scalarOf(to));
  const out = new PlainValues();
  return (bound) => {
    out.reset();
    return write?.(BigInt(deserialize(from, bound) as bigint | number), out) ?? false;
  };
}

function primitivesOf(
  type: IcebergType,
  id = 0,
  found = new Map<number, string>(),
): Map<number, string> {
  if (typeof type === 'string') return found.set(id, type);
  if (type.type === 'list') return primitivesOf(type.element, type['element-id'], found);
  if (type.type === 'map') return primitivesOf(type.value, type['value-id'], found);
  for (const field of type.fields) primitivesOf(field.type, field.id, found);
  return found;
}

function* packsOf(holders: Holder[]): Generator<Holder[]> {
  for (const partition of groupBy(holders, ({ file }) => partitionOf(file)).values()) {
    let pack: Holder[] = [];
    for (const holder of partition) {
      const bytes = holder.file.size + sum(pack, ({ file }) => file.size);
      if (pack.length === PACK_FILES || (pack.length > 0 && bytes > PACK_BYTES)) {
        yield pack;
        pack = [];
      }
      pack.push(holder);
    }
    yield pack;
  }
}
