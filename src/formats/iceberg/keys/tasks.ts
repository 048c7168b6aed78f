// All the work on a keyed table that goes row by row. A worker does it, on scratch files.
import { Table } from '../../columns/table.js';
import type { StructType } from '../../columns/types.js';
import type { BuildingContext, Grouping } from '../../format.js';
import { openDecompressors } from '../../parquet/read/codecs.js';
import { openCodec } from '../../parquet/write/codecs.js';
import { type Input, openFile, openRows } from '../file-rows.js';
import type { FileTerms } from '../file-terms.js';
import type { Written } from '../file-writer.js';
import { rowsOf } from '../row-bits.js';
import { carry, type Merging } from './carry.js';
import {
  type DeleteList,
  listDeletes,
  Masks,
  type NewDeletes,
  type DeleteTarget,
  writeDeletes,
} from './delete-lists.js';
import { type Drawer, sourceIn } from './drawer.js';
import { fill, gather, type OpenRows, type FillRequest, type Values } from './fill.js';
import { type KeyIndex, writeIndex } from './key-index.js';
import { type ResolvedKeys, resolve, type ResolveTask } from './resolve.js';

/** A scratch copy of a table's file. */
export interface Copy extends Input {
  name: string;
  terms: FileTerms;
}

interface Reading {
  copy: Copy;
  columns: StructType;
}

interface Deleted {
  files: DeleteTarget[];
  lists: DeleteList[];
}

/** Each takes and returns plain data. A `name` is that of a scratch file to make. */
export interface KeyTasks {
  index(task: Reading & { name: string; seed: number }): KeyIndex;
  list(task: { copy: Copy; name: string }): DeleteList;
  resolve(task: ResolveTask): ResolvedKeys;
  gather(task: Reading & { requests: FillRequest[] }): number[];
  fill(task: Reading & { mask: Uint8Array; values: Values; name: string }): Written;
  count(task: Deleted): Pick<Masks, 'counts' | 'uses'>;
  masks(task: Deleted): Uint8Array[];
  carry(task: { merges: Merging[]; lists: DeleteList[] }): (Uint32Array | undefined)[];
  /** Joins what the lists delete of the files, and more rows of other files. */
  join(
    task: Deleted & { more: { path: string; rows: Uint32Array }[]; name: string },
  ): NewDeletes | undefined;
}

export type KeyTask = {
  [Kind in keyof KeyTasks]: [Kind, Parameters<KeyTasks[Kind]>[0]];
}[keyof KeyTasks];

export type RunKeyTask = (drawer: Drawer, task: KeyTask) => unknown;

export async function openKeyTasks(
  { groupBytes }: Pick<Grouping, 'groupBytes'>,
  { compression, level }: Pick<BuildingContext, 'compression' | 'level'>,
): Promise<RunKeyTask> {
  const encoding = { codec: await openCodec(compression, level), groupBytes };
  const decompressors = await openDecompressors();

  return (drawer, [kind, input]) => {
    function rowsIn(copy: Copy, keepsAlike = false): OpenRows {
      const file = openFile(copy, sourceIn(drawer, copy.name));
      return (table, mask) =>
        openRows(file, table, { ...copy.terms, keepsAlike }, mask, decompressors);
    }

    const tasks: KeyTasks = {
      index: ({ copy, columns, name, seed }) =>
        writeIndex(drawer, name, seed, rowsIn(copy, true)(new Table(columns, false)).readAll()),
      list: ({ copy, name }) =>
        listDeletes(drawer, name, openFile(copy, sourceIn(drawer, copy.name)), decompressors),
      resolve: (task) => resolve(drawer, encoding, task),
      gather: ({ copy, columns, requests }) =>
        gather(drawer, rowsIn(copy), copy.records, columns, requests),
      fill: (task) => fill(drawer, encoding, rowsIn(task.copy), task),
      count({ files, lists }) {
        const { counts, uses } = new Masks(drawer, files, lists);
        return { counts, uses };
      },
      masks: ({ files, lists }) => new Masks(drawer, files, lists).bits,
      carry: ({ merges, lists }) => merges.map((merge) => carry(drawer, lists, merge)),
      join({ files, lists, more, name }) {
        const { bits } = new Masks(drawer, files, lists);
        const rows = files.map(({ path }, place) => ({ path, rows: rowsOf(bits[place]!) }));
        return writeDeletes(drawer, encoding, name, [...rows, ...more]);
      },
    };
    return tasks[kind](input as never);
  };
}
