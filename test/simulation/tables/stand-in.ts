// A cheap worker. A file is a line of JSON for each row, and then a line with the columns' ids.
import type { StructType } from '../../../src/formats/columns/types.js';
import type { ChunkSchema } from '../../../src/formats/encoder.js';
import type { GroupJob } from '../../../src/formats/format.js';
import type { PartitionSpec } from '../../../src/formats/iceberg/metadata.js';
import { schemaChanged } from '../../../src/formats/schema/changed.js';
import { RowShape, Seen, type Shape } from '../../../src/formats/schema/shape.js';
import type { Delivery } from '../../../src/sink/sink.js';
import { type Block, noCounts } from '../../../src/worker/contract.js';
import type { ParquetWorker } from '../../support/parquet-worker.js';
import type { Contents, Encoders, Row } from './rows.js';

type Fields = StructType['fields'];

export function standIn({ layouts, schemaRules }: ParquetWorker): Encoders {
  return {
    worker: {
      layouts,
      schemaRules,
      process: async (rows, schema) => process(rows as [number, Row][], schema!),
      seal: async (job) => seal(job as GroupJob),
    },
    read,
    merge({ columns, files, successors }, source, write) {
      const fields = fieldsOf(columns);
      const latest = (id: number): number => (successors[id] ? latest(successors[id]) : id);
      let at = 0;
      const rows = files.flatMap(({ size }) => {
        const { rows, ids } = read(Buffer.from(source((at += size) - size, size)));
        const kept = fields.filter(({ name, type }) => latest(ids[name] ?? 0) === type.id);
        return rows.map((row) => Object.fromEntries(kept.map(({ name }) => [name, row[name]!])));
      });
      write([Buffer.from(rows.map(lineOf).join('') + footerOf(fields))]);
      return { records: rows.length, columns: metricsOf(fields, rows) };
    },
  };
}

function process(rows: [number, Row][], { tables, isFull }: ChunkSchema): Delivery {
  const counts = { ...noCounts(), read: rows.length };
  const blocks = new Map<string, Block>();
  const shapes = new Map<string, RowShape>();
  const add = (kind: Block['kind'], folder: string, variant: string, at: number, text: string) => {
    counts[kind === 'data' ? 'written' : 'deadLetters']++;
    const key = kind + folder + variant;
    const { lease, records = 0, firstOffset = at } = blocks.get(key) ?? {};
    const bytes = Buffer.from(`${lease && 'bytes' in lease ? lease.bytes : ''}${text}`);
    const sizes = { records: records + 1, firstOffset, lastOffset: at, rawBytes: bytes.length };
    blocks.set(key, { kind, folder, variant, lease: { bytes }, crc32: 0, ...sizes });
  };

  for (const [offset, { folder, ...row }] of rows) {
    if (folder === undefined) {
      counts.dropped++;
      continue;
    }
    const name = String(folder);
    const table = tables!.get(name);
    const fields = table ? fieldsOf(table.columns) : [];
    const misfits = misfitsOf(row, fields);
    const isRefused = misfits.some(({ type }) => type && !type.isTentative && !type.mayWiden);
    if (isRefused || (!table && isFull)) {
      add('dead-letter', '', '', offset, lineOf({ value: JSON.stringify(row) }));
      continue;
    }
    if (misfits.length > 0) shapes.set(name, survey(shapes.get(name), row, misfits));
    if (!table) continue;
    const spec = JSON.parse(table.spec!) as PartitionSpec;
    const partition = spec.fields.map(() => btoa(String(row.p)));
    add('data', name, JSON.stringify({ specId: spec['spec-id'], partition }), offset, lineOf(row));
  }

  const tableShapes = new Map([...shapes].map(([name, { root }]): [string, Shape] => [name, root]));
  const unknown = [...tableShapes].filter(([name]) => !tables!.has(name));
  const found =
    unknown.length > 0
      ? { unknownTables: new Map(unknown.map(([name, shape]) => [name, { shape }])) }
      : { tableShapes };
  const output = { blocks: [...blocks.values()], counts, reasons: {}, ...found };
  return { ...output, to: 0, now: 0, caughtUp: false };
}

/** The row's fields that have no column, or one that is too narrow. */
function misfitsOf(row: Row, fields: Fields) {
  return Object.entries(row).flatMap(([name, value]) => {
    const type = fields.find((field) => field.name === name)?.type;
    const fits = type && (type.kind !== 'long' || Number.isInteger(value));
    return fits ? [] : [{ name, type }];
  });
}

function survey(shape = new RowShape(), row: Row, misfits: ReturnType<typeof misfitsOf>) {
  for (const { name, type } of misfits) {
    const member = shape.member(shape.root, name)!;
    const kind = typeof row[name] === 'string' ? Seen.String : Seen.Number;
    member.untyped |= kind;
    member.seen |= kind;
    if (kind === Seen.Number && !Number.isInteger(row[name])) member.seen |= Seen.Fraction;
    if (type?.mayWiden) member.seen |= Seen.Unexpected;
  }
  return shape;
}

function seal({ columns, buffers, earlier }: GroupJob) {
  const fields = fieldsOf(columns);
  const text = Buffer.concat(buffers).toString();
  const rows = linesOf(text) as Row[];
  if (rows.some((row) => misfitsOf(row, fields).length > 0)) throw schemaChanged();
  if (!earlier) return { lease: { bytes: Buffer.from(text) }, note: rows };
  const note = { columns: metricsOf(fields, [...(earlier as Row[][]).flat(), ...rows]) };
  return { lease: { bytes: Buffer.from(text + footerOf(fields)) }, note };
}

function read(bytes: Buffer): Contents {
  const rows = linesOf(bytes.toString());
  return { ids: rows.pop() as Contents['ids'], rows: rows as Row[] };
}

function metricsOf(fields: Fields, rows: Row[]) {
  return fields
    .filter(({ name }) => name === 'a' || name === 'b')
    .map(({ name, type }) => {
      const nulls = rows.filter((row) => row[name] === undefined).length;
      return { id: type.id!, values: rows.length, nulls };
    });
}

const fieldsOf = (columns: string) => (JSON.parse(columns) as StructType).fields;
const lineOf = (value: object) => `${JSON.stringify(value)}\n`;
const linesOf = (text: string): unknown[] =>
  JSON.parse(`[${text.trimEnd().replaceAll('\n', ',')}]`);
const footerOf = (fields: Fields) =>
  lineOf(Object.fromEntries(fields.map(({ name, type }) => [name, type.id])));
