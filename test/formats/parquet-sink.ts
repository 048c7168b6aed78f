import { parquetMetadata } from 'hyparquet';
import { columnsOf } from '../support/parquet.js';
import { openPipeline, schemaStore, type Settings } from '../support/process.js';

type Value = string | Buffer;

/** A Parquet sink, whose files and dead letters gather over its checkpoints. */
export async function openSink(first: Settings = {}) {
  const store = schemaStore();
  const open = (settings: Settings) =>
    openPipeline(
      { decode: 'json', ...settings, sink: { format: 'parquet', ...settings.sink } },
      store,
    );
  let pipeline = await open(first);
  const files: Buffer[] = [];
  const reasons: string[] = [];
  return {
    files,
    reasons,
    /** Each argument is a chunk. */
    async checkpoint(...chunks: Value[][]) {
      const result = await pipeline.runChunks(chunks);
      files.push(...result.files.map(({ bytes }) => bytes));
      reasons.push(...result.deadLetters.map(({ reason }) => reason!));
      return result;
    },
    restart: async (settings: Settings) => void (pipeline = await open(settings)),
    columns: () => columnsOf(files),
  };
}

/** A file's fields by their paths. */
export function fieldsOf(file: Buffer) {
  const { schema } = parquetMetadata(new Uint8Array(file).buffer);
  const fields = new Map<string, (typeof schema)[number]>();
  let next = 1;
  function walk(count: number, prefix: string) {
    for (let i = 0; i < count; i++) {
      const field = schema[next++]!;
      fields.set(prefix + field.name, field);
      walk(field.num_children ?? 0, `${prefix}${field.name}.`);
    }
  }
  walk(schema[0]!.num_children!, '');
  return fields;
}

/** The paths whose type or id differs between files, and the ids that two paths share. */
export function disagreements(files: Buffer[]) {
  const seen = new Map<string | number, string>();
  const found = new Set<string | number>();
  const note = (key: string | number, value: string) => {
    if ((seen.get(key) ?? value) !== value) found.add(key);
    seen.set(key, value);
  };
  for (const [path, field] of files.flatMap((file) => [...fieldsOf(file)])) {
    note(path, JSON.stringify({ ...field, num_children: undefined }));
    if (field.field_id !== undefined) note(field.field_id, path);
  }
  return [...found];
}
