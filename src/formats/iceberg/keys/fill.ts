// Writes rows again with the values that they lacked. Those first go to a scratch file, each after
// its row, its column's id and its length.
import { ByteWriter } from '../../../base/bytes/byte-writer.js';
import { MiB } from '../../../base/units.js';
import { PlainValues } from '../../columns/plain.js';
import { Table } from '../../columns/table.js';
import type { StructType } from '../../columns/types.js';
import type { RowReader } from '../../parquet/read/rows.js';
import { withoutRequired } from '../types.js';
import { type FileEncoding, FileWriter, type Written } from '../file-writer.js';
import { bitsFor, hasBit } from '../row-bits.js';
import type { Drawer } from './drawer.js';
import { ValueMover } from './values.js';

const HEAD_BYTES = 12;

/** Reads a file into a table, without the rows of a mask. */
export type OpenRows = (table: Table, mask?: Uint8Array) => RowReader;

export interface Values {
  name: string;
  bytes: number;
}

export interface FillRequest {
  /** Of the scratch file that takes the values. */
  name: string;
  /** By the column's id: a row and its donor's, again and again. */
  wanted: Map<number, Uint32Array>;
}

/** Takes values from one donor file. Returns how many bytes each request's file has gained. */
export function gather(
  drawer: Drawer,
  open: OpenRows,
  records: number,
  columns: StructType,
  requests: FillRequest[],
): number[] {
  return requests.map(({ name, wanted }) => {
    const [out, value] = [new PlainValues(), new ByteWriter()];
    let bytes = 0;
    const flush = (): void => {
      drawer.append(name, out.view());
      bytes += out.length;
      out.reset();
    };
    for (const field of columns.fields) {
      const { id } = field.type;
      const pairs = wanted.get(id!);
      if (!pairs) continue;
      // The donor's row is the high half.
      new BigUint64Array(pairs.buffer, pairs.byteOffset, pairs.length / 2).sort();
      const mask = bitsFor(records).fill(0xff);
      for (let at = 1; at < pairs.length; at += 2)
        mask[pairs[at]! >>> 3]! &= ~(1 << (pairs[at]! & 7));
      const table = new Table(withoutRequired({ kind: 'struct', fields: [field] }), false);
      const mover = new ValueMover(table.root.children[0]!);
      let next = 0;
      for (const { rows } of open(table, mask).readAll()) {
        mover.rewind();
        for (let slot = 0; slot < rows; slot++) {
          value.reset();
          mover.take(slot, value);
          for (const from = pairs[next + 1]; pairs[next + 1] === from; next += 2) {
            out.int32(pairs[next]!);
            out.int32(id!);
            out.bytes(value.views, 0, value.length);
          }
          if (out.length >= MiB) flush();
        }
        table.clear();
      }
    }
    flush();
    return bytes;
  });
}

/** Writes the rows that stay to the file `name`, but for those that lack a required value. */
export function fill(
  drawer: Drawer,
  encoding: FileEncoding,
  open: OpenRows,
  task: { columns: StructType; mask: Uint8Array; values: Values; name: string },
): Written {
  const { columns, mask, values, name } = task;
  const places = placesIn(drawer, values, 8 * mask.length);
  const source = new Table(withoutRequired(columns), false);
  const writer = new FileWriter(JSON.stringify(columns), encoding, (pieces) => {
    drawer.append(name, Buffer.concat(pieces));
  });
  const { table } = writer;
  const fields = table.root.children.map((vector, place) => ({
    vector,
    from: new ValueMover(source.root.children[place]!),
    to: new ValueMover(vector),
  }));
  const value = new ByteWriter();
  let row = 0;
  for (const { rows } of open(source, mask).readAll()) {
    for (const { from } of fields) from.rewind();
    for (let slot = 0; slot < rows; slot++, row++) {
      while (hasBit(mask, row)) row++;
      const own = table.addRow();
      let isWhole = true;
      for (const { vector, from, to } of fields) {
        value.reset();
        from.take(slot, value);
        const spans = places.get(vector.type.id!);
        const length = spans?.[2 * row + 1];
        if (length)
          drawer.read(values.name, spans[2 * row]!, value.reserve(length).subarray(0, length));
        to.put(own, value.views, 0);
        if (vector.type.isRequired && vector.count <= own) isWhole = false;
      }
      if (!isWhole) table.cutAt(own);
      writer.relieve();
    }
    source.clear();
  }
  return writer.finish();
}

/** By column, for each row: where its value lies, and its length. */
function placesIn(
  drawer: Drawer,
  { name, bytes }: Values,
  rows: number,
): Map<number, Float64Array> {
  const places = new Map<number, Float64Array>();
  const head = Buffer.alloc(HEAD_BYTES);
  for (let at = 0; at < bytes;) {
    drawer.read(name, at, head);
    const [row, column, length] = [head.readUInt32LE(0), head.readInt32LE(4), head.readInt32LE(8)];
    if (!places.has(column)) places.set(column, new Float64Array(2 * rows));
    places.get(column)!.set([(at += HEAD_BYTES), length], 2 * row);
    at += length;
  }
  return places;
}
