// Files of position deletes, and their lists: the same rows as bare numbers in a scratch file.
import { ByteWriter } from '../../../base/bytes/byte-writer.js';
import { KiB } from '../../../base/units.js';
import { PlainValues } from '../../columns/plain.js';
import type { Vector } from '../../columns/table.js';
import type { Decompressors } from '../../parquet/read/codecs.js';
import type { ParquetFile } from '../../parquet/read/file.js';
import type { DataFile } from '../data-file.js';
import { POSITION_DELETES, readDeletes } from '../file-rows.js';
import { type FileEncoding, FileWriter, type Written } from '../file-writer.js';
import { bitsFor, hasBit, setBit } from '../row-bits.js';
import type { Drawer } from './drawer.js';

const WORD = 4;
const ROWS_AT_ONCE = 2 * KiB;
const COLUMNS = JSON.stringify(POSITION_DELETES);

export interface DeleteList {
  name: string;
  /** Each data file's path, and how many of the rows that follow are its own. */
  parts: [path: string, count: number][];
}

/** A new file of position deletes, in scratch. */
export interface NewDeletes {
  name: string;
  written: Written;
  list: DeleteList;
}

export type DeleteTarget = Pick<DataFile, 'path' | 'records'>;

export function listDeletes(
  drawer: Drawer,
  name: string,
  file: ParquetFile,
  decompressors: Decompressors,
): DeleteList {
  const parts: DeleteList['parts'] = [];
  const out = new PlainValues();
  readDeletes(file, decompressors, (path, position) => {
    if (position !== position >>> 0) return;
    if (parts.at(-1)?.[0] !== path) parts.push([path, 0]);
    parts.at(-1)![1]++;
    out.int32(position);
    if (out.length < 256 * KiB) return;
    drawer.append(name, out.view());
    out.reset();
  });
  drawer.append(name, out.view());
  return { name, parts };
}

/** The rows that some lists delete of some data files. */
export class Masks {
  /** By the file's place. */
  readonly bits: Uint8Array[];
  readonly counts: number[];
  /** For each list, how many of its rows are of these files. */
  readonly uses: number[];

  constructor(drawer: Drawer, files: DeleteTarget[], lists: DeleteList[]) {
    const places = new Map(files.map(({ path }, place) => [path, place]));
    const bytes = new ByteWriter();
    this.bits = files.map(({ records }) => bitsFor(records));
    this.counts = files.map(() => 0);
    this.uses = lists.map(({ name, parts }) => {
      let [at, uses] = [0, 0];
      for (const [path, count] of parts) {
        const place = places.get(path);
        if (place !== undefined) {
          drawer.read(name, at, bytes.reserve(WORD * count).subarray(0, WORD * count));
          this.take(place, files[place]!.records, bytes.words, count);
          uses += count;
        }
        at += WORD * count;
      }
      return uses;
    });
  }

  /** Returns false if the row was deleted before. */
  delete(place: number, row: number): boolean {
    const bits = this.bits[place]!;
    if (hasBit(bits, row)) return false;
    setBit(bits, row);
    this.counts[place]!++;
    return true;
  }

  private take(place: number, records: number, words: DataView, count: number): void {
    for (let at = 0; at < WORD * count; at += WORD) {
      const row = words.getUint32(at, true);
      if (row < records) this.delete(place, row);
    }
  }
}

/** Undefined if there are no rows. The files are of one partition, and their rows ascend. */
export function writeDeletes(
  drawer: Drawer,
  encoding: FileEncoding,
  name: string,
  files: { path: string; rows: Uint32Array }[],
): NewDeletes | undefined {
  const sorted = files
    .filter(({ rows }) => rows.length > 0)
    .map((file) => ({ ...file, bytes: Buffer.from(file.path) }))
    .sort((a, b) => Buffer.compare(a.bytes, b.bytes));
  if (sorted.length === 0) return undefined;
  const list: DeleteList = { name: `${name}.list`, parts: [] };
  const writer = new FileWriter(COLUMNS, encoding, (pieces) => {
    drawer.append(name, Buffer.concat(pieces));
  });
  const [paths, positions] = writer.table.root.children;
  for (const { bytes, rows } of sorted) {
    const value = Buffer.concat([new Uint8Array(WORD), bytes]);
    value.writeInt32LE(bytes.length);
    for (let first = 0; first < rows.length; first += ROWS_AT_ONCE) {
      addPositions(positions!, rows.subarray(first, first + ROWS_AT_ONCE));
      paths!.fillWith(value);
      writer.relieve();
    }
  }
  const written = writer.finish();
  // Readers choose delete files by these bounds, which must therefore be whole.
  const [lower, upper] = [sorted[0]!, sorted.at(-1)!].map(({ bytes }) => bytes.toString('base64'));
  Object.assign(written.columns[0]!, { lower, upper });
  for (const { path, rows } of sorted) {
    drawer.append(list.name, new Uint8Array(rows.buffer, rows.byteOffset, rows.byteLength));
    list.parts.push([path, rows.length]);
  }
  return { name, written, list };
}

/** Apart from its caller, which V8 would otherwise compile whole, and often. */
function addPositions(positions: Vector, rows: Uint32Array): void {
  for (let at = 0; at < rows.length; at++) {
    positions.add(positions.table.addRow());
    positions.values.long(rows[at]!);
  }
}
