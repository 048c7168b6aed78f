import { parquetMetadata, parquetSchema, type SchemaTree } from 'hyparquet';

/** A column in a stored schema, as its JSON has it. */
interface Stored {
  id?: number;
  keyId?: number;
  kind: string;
  fields?: { name: string; type: Stored }[];
  element?: Stored;
}

const KINDS = { INT64: 'long', BYTE_ARRAY: 'binary', INT32: 'int' };

export const bufferOf = (bytes: Uint8Array) => new Uint8Array(bytes).buffer;

/** Holds a sink's Parquet files to one schema, by their footers. It shares no code with Penstock. */
export class SchemaChecker {
  /** By path, its type and id; and by id, its path. */
  private readonly known = new Map<string, { value: string; key: string }>();

  constructor(private readonly onFault: (fault: string) => void) {}

  get fields() {
    return this.known.size / 2;
  }

  /** `schema` is the newest stored one, read no earlier than the file became visible. */
  check(key: string, bytes: Uint8Array, schema: Buffer | undefined) {
    const stored = new Map(schema && storedFields(JSON.parse(schema.toString()).columns, []));
    for (const [path, kind, id] of fieldsOf(parquetSchema(parquetMetadata(bufferOf(bytes))))) {
      const value = `${kind} #${id}`;
      this.agree(path, value, key);
      this.agree(`#${id}`, path, key);
      if (stored.get(path) === value) continue;
      this.onFault(`uncovered: ${key} has ${path} as ${value}, the schema as ${stored.get(path)}`);
    }
  }

  private agree(subject: string, value: string, key: string) {
    const first = this.known.get(subject) ?? { value, key };
    this.known.set(subject, first);
    if (first.value === value) return;
    this.onFault(`disagree: ${subject} is ${value} in ${key}, ${first.value} in ${first.key}`);
  }
}

function* fieldsOf({ children }: SchemaTree): Generator<[string, string, number | undefined]> {
  for (const child of children) {
    const { logical_type, type, field_id, repetition_type } = child.element;
    const kind = logical_type?.type ?? KINDS[type as keyof typeof KINDS] ?? type ?? 'struct';
    if (repetition_type !== 'REPEATED')
      yield [JSON.stringify(child.path), kind.toLowerCase(), field_id];
    yield* fieldsOf(child);
  }
}

function* storedFields(type: Stored, path: string[]): Generator<[string, string]> {
  yield [JSON.stringify(path), `${type.kind} #${type.id}`];
  for (const field of type.fields ?? []) yield* storedFields(field.type, [...path, field.name]);
  if (type.kind === 'list') yield* storedFields(type.element!, [...path, 'list', 'element']);
  if (type.kind !== 'map') return;
  yield* storedFields({ kind: 'string', id: type.keyId }, [...path, 'key_value', 'key']);
  yield* storedFields(type.element!, [...path, 'key_value', 'value']);
}
