import { sum } from '../../../base/collections.js';
import { PenstockError } from '../../../base/errors.js';
import { KiB, MiB } from '../../../base/units.js';
import { PlainValues } from '../../columns/plain.js';
import type { Table, Vector } from '../../columns/table.js';
import { isScalar, typeName } from '../../columns/types.js';
import { type Cast, castOf } from './casts.js';
import type { Decompressors } from './codecs.js';
import { ColumnReader, type Ancestor } from './column.js';
import type { StoredField } from './fields.js';
import type { ParquetFile } from './file.js';
import { type Leaf, scalarOf } from './leaf.js';
import { PageReader } from './pages.js';

/** A batch is about this much of the file, and at most the second once dictionaries are undone. */
const BATCH_BYTES = 128 * KiB;
const MAX_BATCH_BYTES = 16 * MiB;
const MAX_BATCH_ROWS = 2048;

export interface ColumnChoice {
  /** The file's fields. A table's are found among them by id. */
  root: StoredField;
  /** The id of each widened column's next one. */
  successors?: Record<number, number>;
  /** By id, the one value of columns that the file may lack, as a table holds it. */
  constants?: Map<number, Uint8Array>;
  /** A bit for each row of the file, which is set if it is to be left out. */
  deleted?: Uint8Array | undefined;
  /** The table's reader knows of `isAlike`. */
  keepsAlike?: boolean;
}

/** A column of the file that is read. With no `cast`, only for the levels of its parents. */
interface Wanted {
  leaf: Leaf;
  steps: Ancestor[];
  cast?: Cast | 'same';
}

const uncast = new PlainValues();

/** Reads a file's rows into a table whose columns may have other names, types and places. */
export class RowReader {
  private readonly wanted: Wanted[] = [];
  private readonly required: Vector[] = [];
  private readonly constants: [Vector, Uint8Array][] = [];
  /** The first row of each group, and the row after the last. */
  private readonly starts = [0];

  constructor(
    private readonly file: ParquetFile,
    private readonly table: Table,
    private readonly projection: ColumnChoice,
    private readonly decompressors: Decompressors,
  ) {
    this.matchFields(table.root, projection.root, []);
    for (const { num_rows } of file.metadata.row_groups) {
      this.starts.push(this.starts.at(-1)! + Number(num_rows));
    }
  }

  hasDeletes(group: number): boolean {
    const runs = this.runsOf(this.starts[group]!, this.starts[group + 1]!);
    return runs.length > 1;
  }

  *readAll(): Generator<Table> {
    for (const group of this.file.metadata.row_groups.keys()) yield* this.read(group);
  }

  /** Appends a group's rows to the table, and gives it out after each batch. It may then be cleared. */
  *read(group: number): Generator<Table> {
    const { file } = this;
    const opened: PageReader[] = [];
    try {
      const [start, end] = this.starts.slice(group) as [number, number];
      if (!this.keepsAny(start, end)) return;
      const { columns } = file.metadata.row_groups[group]!;
      let bytes = 1;
      const readers = this.wanted.map(({ leaf, steps }) => {
        const meta = columns[leaf.index]!.meta_data;
        if (!meta) throw file.unreadable('it is encrypted');
        bytes += Number(meta.total_uncompressed_size);
        const pages = new PageReader(file, leaf, meta, this.decompressors);
        opened.push(pages);
        return new ColumnReader(pages, leaf, steps, Number(meta.num_values));
      });
      const usual = (BATCH_BYTES * (end - start)) / bytes;
      const safe = MAX_BATCH_BYTES / sum(readers, (reader) => reader.longestValue);
      const rows = Math.max(1, Math.ceil(Math.min(MAX_BATCH_ROWS, usual, safe)));
      for (let row = start; row < end; row += rows) {
        this.readBatch(readers, this.runsOf(row, Math.min(end, row + rows)));
        yield this.table;
      }
    } catch (cause) {
      throw file.explain(cause);
    } finally {
      for (const pages of opened) pages.close();
    }
  }

  private readBatch(readers: ColumnReader[], runs: number[]): void {
    const { file, table } = this;
    for (const reader of readers) reader.begin(table.rows);
    for (let run = 0; run < runs.length; run += 2) {
      for (let row = 0; row < runs[run]!; row++) table.addRow();
    }
    for (const [index, reader] of readers.entries()) {
      const { steps, cast, leaf } = this.wanted[index]!;
      const { vector } = steps.at(-1)!;
      // A vector gets its buffer when it is first used, which must be after its parents.
      for (const step of steps) step.vector.reserve(0);
      const out = cast === 'same' ? vector.values : cast && uncast;
      uncast.reset(MAX_BATCH_BYTES);
      for (let run = 0; run < runs.length; run++) reader.take(runs[run]!, run % 2 === 0, out);
      if (typeof cast !== 'function' || uncast.length === 0 || cast(uncast, vector.values))
        continue;
      const types = `from ${typeName(scalarOf(leaf))} to ${typeName(vector.type)}`;
      const message = `in ${file.name}, a value of ${vector.path} would change ${types}`;
      throw new PenstockError('table.lossy-cast', message);
    }
    if (!readers.every((reader) => reader.agrees)) throw new Error('its columns disagree');
    for (const [vector, value] of this.constants) vector.fillWith(value);
    if (!this.projection.keepsAlike) for (const vector of table.used) vector.spellOut();
    const missing = this.required.find(({ count, parent }) => count < parent!.count);
    if (missing) throw file.unreadable(`a row lacks ${missing.path}, which is required`);
  }

  private keepsAny(start: number, end: number): boolean {
    const { deleted } = this.projection;
    while (deleted && start < end && (deleted[Math.floor(start / 8)]! >> (start % 8)) & 1) start++;
    return start < end;
  }

  /** The lengths of stretches of rows, which are kept and left out by turns. */
  private runsOf(start: number, end: number): number[] {
    const { deleted } = this.projection;
    if (!deleted) return [end - start];
    const runs = [0];
    for (let row = start; row < end; row++) {
      if (((deleted[Math.floor(row / 8)]! >> (row % 8)) & 1) === runs.length % 2) runs.push(0);
      runs[runs.length - 1]!++;
    }
    return runs;
  }

  private matchFields(struct: Vector, stored: StoredField, steps: Ancestor[]): void {
    const { successors = {}, constants } = this.projection;
    const byId = new Map<number | undefined, StoredField>();
    for (const field of stored.children) if (field.id !== undefined) byId.set(field.id, field);
    for (const [id, field] of [...byId]) {
      for (let next = successors[id!]; next !== undefined && !byId.has(next);) {
        byId.set(next, field);
        next = successors[next];
      }
    }
    for (const vector of struct.children) {
      const field = byId.get(vector.type.id);
      const constant = constants?.get(vector.type.id!);
      if (field) this.match(vector, field, steps);
      else if (constant) this.constants.push([vector, constant]);
      else if (vector.type.isRequired) this.required.push(vector);
    }
  }

  private match(vector: Vector, field: StoredField, above: Ancestor[]): void {
    const { type } = vector;
    const { kind, leaf, definition, repetition } = field;
    const steps = [...above, { vector, definition, repetition }];
    const mismatch = (): Error => {
      const stored = leaf ? typeName(scalarOf(leaf)) : kind;
      return this.file.unreadable(`it has ${vector.path} as ${stored}, not ${typeName(type)}`);
    };
    if (type.isRequired) this.required.push(vector);
    if (isScalar(type) && leaf) {
      // Some writers give a column of nulls any type.
      const refuse = (): never => {
        throw mismatch();
      };
      this.wanted.push({ leaf, steps, cast: castOf(leaf, type) ?? refuse });
    } else if (type.kind !== kind) {
      throw mismatch();
    } else if (vector.entry) {
      const inside = [...steps, { vector: vector.entry, ...field.entry! }];
      vector.entry.children.forEach((child, at) => this.match(child, field.children[at]!, inside));
    } else {
      const known = this.wanted.length;
      this.matchFields(vector, field, steps);
      // Even if all its fields are new, a struct is not null where it was not.
      const any = this.wanted.length === known ? firstLeafOf(field) : undefined;
      if (any) this.wanted.push({ leaf: any, steps });
    }
  }
}

function firstLeafOf({ leaf, children }: StoredField): Leaf | undefined {
  return leaf ?? children.map(firstLeafOf).find(Boolean);
}
