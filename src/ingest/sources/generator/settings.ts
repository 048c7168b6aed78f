import { z } from 'zod';
import { parseInAnyCase, unknownKey } from '../../../base/setting-checks.js';
import { conduitDuration, conduitList, conduitNumber } from '../../../base/conduit-values.js';
import { sourceType } from '../../source.js';

const MAX_FIELDS = 10_000;
export const TOPIC = 'generator';

const operations = conduitList(z.enum(['create', 'update', 'delete', 'snapshot']));
const formatType = z.enum(['raw', 'structured', 'file']);
const fieldType = z.enum(['int', 'string', 'bool', 'time', 'duration']);

export type GeneratedOperation = z.output<typeof operations>[number];
export type FieldType = z.output<typeof fieldType>;

/** One kind of record. */
export interface Collection {
  /** Empty for the one that is described at the top level. */
  name: string;
  operations: GeneratedOperation[];
  format:
    | { type: 'raw' | 'structured'; fields: [name: string, type: FieldType][] }
    | { type: 'file'; path: string };
}

/** `<name>` and `<field>` stand for names of the user's choosing, which arrive as further keys. */
const described = z.object({
  recordCount: conduitNumber(z.int().min(0))
    .default(0)
    .describe('How many records there are, in all collections together. `0` has no end.'),
  rate: conduitNumber(z.number().min(0))
    .default(0)
    .describe('Records per second. `0` is as fast as the pipeline takes them.'),
  readTime: conduitDuration.optional().describe('The time between records, in place of `rate`.'),
  'burst.sleepTime': conduitDuration.prefault('0s').describe('The pause between bursts.'),
  'burst.generateTime': conduitDuration
    .refine((ms) => ms > 0, 'expected more than 0s')
    .prefault('1s')
    .describe('How long a burst lasts, if there is a pause. `rate` applies within it.'),
  operations: operations
    .optional()
    .describe('Each record has one of these: `create` (default), `update`, `delete`, `snapshot`.'),
  'format.type': formatType
    .optional()
    .describe('The payload: an object, the same as JSON bytes (`raw`), or the bytes of a file.'),
  'format.options.<field>': fieldType.optional().describe('A field of the payload, and its type.'),
  'format.options.path': z.string().optional().describe('The file for `format.type: file`.'),
  'format.options': conduitList(z.string())
    .optional()
    .describe('The fields in the spelling of older Conduits: `id:int,name:string`.'),
  'collections.<name>.operations': operations
    .optional()
    .describe('As `operations`, for one collection. Each record is drawn from one at random.'),
  'collections.<name>.format.type': formatType
    .optional()
    .describe('As `format.type`, for one collection.'),
  'collections.<name>.format.options.<field>': fieldType
    .optional()
    .describe('As `format.options.<field>` and `format.options.path`, for one collection.'),
});

/** What YAML invites one to nest under. */
const GROUPS = ['format', 'burst', 'collections'];
const COLLECTION_KEY =
  /^(?:collections\.(.+?)\.)?(operations|format\.type|format\.options\.(.+))$/s;

const generatorSettings = described.catchall(z.unknown()).transform((given, context) => {
  const {
    recordCount,
    rate,
    readTime = 0,
    'burst.sleepTime': sleepMs,
    'burst.generateTime': generateMs,
    'format.options': pairs = [],
    ...rest
  } = given;
  const reader = new CollectionReader(context);
  if (rate > 0 && readTime > 0) reader.refuse('readTime', 'cannot be used together with `rate`');
  for (const pair of pairs) {
    const [, field, type] = /^(.+?)\s*:\s*([^:]+)$/.exec(pair) ?? [];
    if (field) reader.add(`format.options.${field}`, type);
    else reader.refuse('format.options', 'expected fields such as id:int,name:string');
  }
  for (const [key, value] of Object.entries(rest)) if (value !== undefined) reader.add(key, value);
  return {
    recordCount: recordCount || Infinity,
    perSecond: readTime > 0 ? 1000 / readTime : rate || Infinity,
    burst: sleepMs > 0 ? { sleepMs, generateMs } : undefined,
    collections: reader.finish(),
  };
});

export const generatorSource = sourceType({
  settings: generatorSettings.describe('Random OpenCDC records.'),
  decode: 'opencdc',
  advice: 'Generate fewer or smaller fields.',
  describe: () => ({
    name: 'the generator',
    topics: { topics: [TOPIC] },
    isRandom: true,
    whyNoReplay: 'the generator cannot make the same records again',
  }),
});

export type GeneratorSettings = z.output<typeof generatorSettings>;

/** A collection's settings, before they are checked together. */
interface Draft {
  own: Map<string, unknown>;
  options: Map<string, unknown>;
}

/** Gathers Conduit's flat keys into collections. */
class CollectionReader {
  private readonly drafts = new Map<string, Draft>();

  constructor(readonly context: z.RefinementCtx) {}

  add(key: string, value: unknown): void {
    const [, name = '', setting, option] = COLLECTION_KEY.exec(key) ?? [];
    if (GROUPS.includes(key)) {
      return this.refuse(key, 'the settings are flat, as in Conduit: write `format.type: raw`');
    }
    if (!setting) return this.refuse(key, unknownKey(key, keysLike(key)));
    const draft = this.drafts.get(name) ?? { own: new Map(), options: new Map() };
    this.drafts.set(name, draft);
    if (option === undefined) draft.own.set(setting, value);
    else draft.options.set(option, value);
  }

  finish(): Collection[] {
    if (this.context.issues.length > 0) return [];
    if (this.drafts.size === 0) this.read(formatType, 'format.type', undefined);
    return [...this.drafts].flatMap(([name, draft]) => {
      const prefix = name && `collections.${name}.`;
      const listed = draft.own.get('operations') ?? 'create';
      const chosen = this.read(operations, `${prefix}operations`, listed);
      const format = this.formatOf(prefix, draft);
      return chosen && format ? [{ name, operations: chosen, format }] : [];
    });
  }

  refuse(key: string, message: string): undefined {
    this.context.addIssue({ code: 'custom', path: [key], message, input: '' });
  }

  private formatOf(prefix: string, { own, options }: Draft): Collection['format'] | undefined {
    const type = this.read(formatType, `${prefix}format.type`, own.get('format.type'));
    const keyOf = (option: string): string => `${prefix}format.options.${option}`;
    if (type === undefined) return undefined;
    if (type === 'file') {
      const other = [...options.keys()].find((option) => option !== 'path');
      if (other) return this.refuse(keyOf(other), 'has no effect with `format.type: file`');
      const path = this.read(z.string().min(1), keyOf('path'), options.get('path'));
      return path === undefined ? undefined : { type, path };
    }
    if (options.size > MAX_FIELDS) return this.refuse(keyOf('*'), `has over ${MAX_FIELDS} fields`);
    const fields: [string, FieldType][] = [];
    for (const [field, given] of options) {
      const typeOfField = this.read(fieldType, keyOf(field), given);
      if (typeOfField) fields.push([field, typeOfField]);
    }
    return { type, fields };
  }

  private read<T>(schema: z.ZodType<T>, key: string, value: unknown): T | undefined {
    if (value === undefined) return this.refuse(key, 'is required');
    const { data, error } = parseInAnyCase(schema, value);
    const issue = error?.issues[0];
    if (!issue) return data;
    const isChoice = issue.code === 'invalid_value';
    return this.refuse(
      key,
      isChoice ? `expected one of ${issue.values.join(', ')}` : 'expected text',
    );
  }
}

/** The known keys, with the collection and the field that a mistyped one seems to name. */
function keysLike(key: string): string[] {
  const names = key.split('.');
  const isOfCollection = names.length > 2 && key.startsWith('col');
  const hasField = names.length > (isOfCollection ? 4 : 2);
  return Object.keys(described.shape).map((known) =>
    known
      .replace('<name>', (placeholder) => (isOfCollection ? names[1]! : placeholder))
      .replace('<field>', (placeholder) => (hasField ? names.at(-1)! : placeholder)),
  );
}
