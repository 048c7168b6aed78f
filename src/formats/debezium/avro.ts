// Avro as Kafka Connect's converters write it, read as the JSON that their JSON converter would.
import { AvroToJson } from '../avro/json.js';
import { parseAvroSchemas } from '../avro/schema.js';
import type { ConnectSchema } from './connect-schema.js';

/** Named types can make a short schema stand for a huge one. */
const MAX_TYPES = 50_000;
const MAX_DEPTH = 64;

const CONNECT_TYPES = new Map([
  ['int', 'int32'],
  ['long', 'int64'],
  ['enum', 'string'],
  ['fixed', 'bytes'],
  ['record', 'struct'],
]);

interface Written {
  type: unknown;
  name?: string;
  namespace?: string;
  fields?: { name: string; type: unknown }[];
  items?: unknown;
  values?: unknown;
  'connect.name'?: string;
  'connect.parameters'?: ConnectSchema['parameters'];
}

export function readAvroSchemas(texts: string[]): { schema: ConnectSchema; toJson: AvroToJson } {
  // Avro's own logical types would lose what Connect's say, such as that a time has no zone.
  const plain = texts.map((text) =>
    JSON.stringify(JSON.parse(text), (name, value: unknown) =>
      name === 'logicalType' ? undefined : value,
    ),
  );
  const toJson = new AvroToJson(parseAvroSchemas(plain));
  const named = new Map<string, { written: Written; namespace: string }>();
  let left = MAX_TYPES;

  function convert(schema: unknown, namespace: string, depth: number): ConnectSchema {
    if (--left < 0 || depth > MAX_DEPTH) throw new Error('it is too large, or refers to itself');
    if (Array.isArray(schema)) {
      const [only, ...others] = schema.filter((branch) => branch !== 'null') as unknown[];
      return only && others.length === 0 ? convert(only, namespace, depth) : { type: 'union' };
    }
    if (typeof schema === 'string') {
      const known = named.get(`${namespace}.${schema}`) ?? named.get(schema);
      if (known) return convert(known.written, known.namespace, depth);
    }
    const written = (typeof schema === 'string' ? { type: schema } : schema) as Written;
    const { type, name, fields, items, values } = written;
    if (typeof type !== 'string') return convert(type, namespace, depth);
    const outer = written.namespace ?? namespace;
    const full = name?.includes('.') || !outer ? name : name && `${outer}.${name}`;
    if (full) named.set(full, { written, namespace });
    const inside = full ? full.slice(0, Math.max(0, full.lastIndexOf('.'))) : namespace;
    const inner = (one: unknown): ConnectSchema => convert(one, inside, depth + 1);
    return {
      type: CONNECT_TYPES.get(type) ?? type,
      name: written['connect.name'] ?? full,
      parameters: written['connect.parameters'],
      fields: fields?.map((one) => ({ ...inner(one.type), field: one.name })),
      ...(type === 'array' && { items: inner(items) }),
      ...(type === 'map' && { keys: { type: 'string' }, values: inner(values) }),
    };
  }

  return { schema: texts.map((text) => convert(JSON.parse(text), '', 0)).at(-1)!, toJson };
}
