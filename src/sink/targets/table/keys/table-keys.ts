// What this daemon has worked out of a keyed table's files. They never change, so all of it is
// cached by path, and can be made again.
import pLimit from 'p-limit';
import { hasCode, PenstockError } from '../../../../base/errors.js';
import { counted } from '../../../../base/terminal.js';
import { MiB } from '../../../../base/units.js';
import type { Column, StructType } from '../../../../formats/columns/types.js';
import type { DataFile } from '../../../../formats/iceberg/data-file.js';
import { requireParquet, termsOf } from '../../../../formats/iceberg/file-terms.js';
import type { Written } from '../../../../formats/iceberg/file-writer.js';
import { keyOf, SOURCE_POSITION, SOURCE_TABLE } from '../../../../formats/iceberg/keyed.js';
import type { DeleteList, NewDeletes } from '../../../../formats/iceberg/keys/delete-lists.js';
import type { KeyIndex } from '../../../../formats/iceberg/keys/key-index.js';
import type { Copy, KeyTask, KeyTasks } from '../../../../formats/iceberg/keys/tasks.js';
import { mayHaveLiveFiles } from '../../../../formats/iceberg/manifest-list.js';
import { fileOf, type LiveFile } from '../../../../formats/iceberg/manifest.js';
import {
  currentSchema,
  currentSnapshot,
  type TableMetadata,
} from '../../../../formats/iceberg/metadata.js';
import { POSITION_COLUMNS } from '../../../../formats/iceberg/positions.js';
import { columnsOf, withoutRequired } from '../../../../formats/iceberg/types.js';
import { readFiles } from '../read-files.js';
import { storeBeside } from '../rewriter.js';
import { paced, readList, readLive, WIDTH } from '../snapshot-store.js';
import type { IcebergTable } from '../table.js';
import { successorsOf } from '../upkeep/widened.js';
import type { Desk } from './desk.js';

/** Larger files are fetched two at a time, which bounds the scratch space of their copies. */
const SMALL_FILE_BYTES = 8 * MiB;

/** A snapshot's files, with the metrics of only the key's columns. */
export interface Live {
  data: LiveFile[];
  deletes: LiveFile[];
  hasEqualityDeletes: boolean;
}

export class TableKeys {
  /** Changes that came after a later one of their key, and were passed over. */
  late = 0;
  /** Changes that left out a value which no earlier row had. */
  orphans = 0;
  /** Files that are about to be added, and whose indexes must stay meanwhile. */
  readonly coming = new Set<string>();
  private readonly indexes = new Map<string, { stamp: string; index: KeyIndex }>();
  private readonly lists = new Map<string, DeleteList>();
  private manifests = new Map<string, LiveFile[]>();
  private readonly inTurn = pLimit(1);
  private readonly copying = { small: pLimit(WIDTH), large: pLimit(2) };
  private readonly seed: number;
  private isClosed = false;

  constructor(
    readonly table: IcebergTable,
    readonly desk: Desk,
  ) {
    this.seed = parseInt(table.access.clock.token(8), 16) | 0;
  }

  /** Counts what a commit could not apply, and returns a warning for each kind. */
  note({
    late,
    orphans,
    unknown,
  }: {
    late: number;
    orphans: number;
    unknown?: string;
  }): PenstockError[] {
    const { title } = this.table;
    this.late += late;
    this.orphans += orphans;
    const older = `${title} passed over ${counted(late, 'change')} older than what it holds. That is right if the source repeated them; if its positions have started over, have it take a new snapshot`;
    const lacking = `${title} had no earlier row for ${counted(orphans, 'change')} that left out unchanged values, such as ${unknown}. Until the source sends them they are null, or the row is missing if its column is required`;
    return [
      ...(late > 0 ? [new PenstockError('table.late-change', older)] : []),
      ...(orphans > 0 ? [new PenstockError('table.value-unknown', lacking)] : []),
    ];
  }

  run<Kind extends keyof KeyTasks>(
    kind: Kind,
    input: Parameters<KeyTasks[Kind]>[0],
  ): Promise<ReturnType<KeyTasks[Kind]>> {
    return this.desk.run([kind, input] as KeyTask) as Promise<ReturnType<KeyTasks[Kind]>>;
  }

  /** Nothing leaves the cache during `work`. Afterwards all does, if scratch has failed it. */
  withLive<T>(metadata: TableMetadata, work: (live: Live) => Promise<T>): Promise<T> {
    return this.inTurn(async () => {
      try {
        return await work(await this.liveIn(metadata));
      } catch (error) {
        if (hasCode(error, 'system.scratch')) await this.keepOnly([]);
        throw error;
      } finally {
        if (this.isClosed) await this.keepOnly([]);
      }
    });
  }

  /** To be called within `withLive`. */
  async keepOnly(files: readonly DataFile[]): Promise<void> {
    const kept = new Set(files.map(({ path }) => path));
    if (files.length > 0) for (const path of this.coming) kept.add(path);
    const names: string[] = [];
    for (const [path, { index }] of this.indexes) {
      if (!kept.has(path) && this.indexes.delete(path)) names.push(index.name);
    }
    for (const [path, { name }] of this.lists) {
      if (!kept.has(path) && this.lists.delete(path)) names.push(name);
    }
    await this.desk.remove(names);
  }

  close(): Promise<void> {
    this.isClosed = true;
    return this.inTurn(() => this.keepOnly([]));
  }

  indexesOf(metadata: TableMetadata, files: readonly DataFile[]): Promise<KeyIndex[]> {
    const columns = indexedColumns(metadata);
    const stamp = JSON.stringify(columns.fields.map(({ type }) => type));
    return settledAll(files, async (file) => {
      const known = this.indexes.get(file.path);
      if (known?.stamp === stamp) return known.index;
      const index = await this.making((name) =>
        this.withCopy(metadata, file, (copy) =>
          this.run('index', { copy, columns, name, seed: this.seed }),
        ),
      );
      const other = this.indexes.get(file.path);
      this.indexes.set(file.path, { stamp, index });
      if (other) await this.desk.remove([other.index.name]);
      return index;
    });
  }

  listsOf(metadata: TableMetadata, files: readonly DataFile[]): Promise<DeleteList[]> {
    return settledAll(files, async (file) => {
      const list =
        this.lists.get(file.path) ??
        (await this.making((name) =>
          this.withCopy(metadata, file, (copy) => this.run('list', { copy, name })),
        ));
      this.lists.set(file.path, list);
      return list;
    });
  }

  withCopy<T>(
    metadata: TableMetadata,
    file: DataFile,
    use: (copy: Copy) => Promise<T>,
  ): Promise<T> {
    const { table, desk, copying } = this;
    const { path, size, records } = file;
    return copying[size > SMALL_FILE_BYTES ? 'large' : 'small'](async () => {
      requireParquet(file);
      const terms = termsOf(metadata, currentSchema(metadata), file, successorsOf(metadata));
      const name = desk.newName();
      try {
        for await (const { bytes } of readFiles(table, [file])) await desk.put(name, bytes);
        return await use({ name, path, size, records, terms });
      } finally {
        await desk.remove([name]);
      }
    });
  }

  /** Moves a scratch file into the partition of `beside`. It is then in no snapshot. */
  async store(name: string, written: Written, beside: DataFile): Promise<DataFile> {
    const stored = await storeBeside(this.table, beside, async (upload) => {
      for await (const part of this.desk.read(name, upload.parts.partBytes)) {
        await upload.write([part], part.length);
      }
      return written;
    }).finally(() => this.desk.remove([name]));
    return stored!;
  }

  async storeDeletes({ name, written, list }: NewDeletes, beside: DataFile): Promise<DataFile> {
    try {
      const file = await this.store(name, written, beside);
      this.lists.set(file.path, list);
      return { ...file, content: 'position-deletes' };
    } catch (error) {
      await this.desk.remove([list.name]);
      throw error;
    }
  }

  /** Gives `make` the name of a scratch file, which is removed if it fails. */
  async making<T>(make: (name: string) => Promise<T>): Promise<T> {
    const name = this.desk.newName();
    try {
      return await make(name);
    } catch (error) {
      await this.desk.remove([name, `${name}.list`]);
      throw error;
    }
  }

  private async liveIn(metadata: TableMetadata): Promise<Live> {
    const list = (await readList(this.table, currentSnapshot(metadata))).filter(mayHaveLiveFiles);
    // A promotion changes how partitions are spelt.
    const nameOf = ({ path }: { path: string }): string =>
      `${metadata['current-schema-id']} ${path}`;
    const key = new Set(currentSchema(metadata)['identifier-field-ids']);
    const unread = list.filter((one) => !this.manifests.has(nameOf(one)));
    for await (const [manifest, entries] of readLive(this.table, unread)) {
      const files: LiveFile[] = [];
      for await (const entry of paced(this.table, entries)) {
        const { columns, ...file } = fileOf(entry);
        files.push({
          ...file,
          splits: undefined,
          columns: columns.filter(({ id }) => key.has(id)),
        });
      }
      this.manifests.set(nameOf(manifest), files);
    }
    this.manifests = new Map(list.map(nameOf).map((name) => [name, this.manifests.get(name)!]));
    const files = [...this.manifests.values()].flat();
    return {
      data: files.filter(({ content }) => content === 'data'),
      deletes: files.filter(({ content }) => content === 'position-deletes'),
      hasEqualityDeletes: files.some(({ content }) => content === 'equality-deletes'),
    };
  }
}

/** As an index needs them. One that the table lacks has no id, and so is null. */
function indexedColumns(metadata: TableMetadata): StructType {
  const schema = currentSchema(metadata);
  const { fields } = columnsOf(schema);
  const own = (column: Column): Column => fields.find(({ name }) => name === column.name) ?? column;
  const key = columnsOf({ type: 'struct', fields: keyOf(schema) }).fields;
  const positions = [...POSITION_COLUMNS, SOURCE_POSITION, SOURCE_TABLE].map(own);
  return withoutRequired({ kind: 'struct', fields: [...positions, ...key] });
}

/** Starts no more after a failure, and rejects only once the others have ended. */
export async function settledAll<In, Out>(
  inputs: readonly In[],
  work: (input: In) => Promise<Out>,
): Promise<Out[]> {
  const outputs: Out[] = [];
  const failures: unknown[] = [];
  const queue = inputs.entries();
  const workOn = async (): Promise<void> => {
    for (const [place, input] of queue) {
      if (failures.length > 0) return;
      try {
        outputs[place] = await work(input);
      } catch (error) {
        failures.push(error);
      }
    }
  };
  await Promise.all(Array.from({ length: WIDTH }, workOn));
  if (failures.length > 0) throw failures[0];
  return outputs;
}
