import { z } from 'zod';

type Json = z.core.JSONSchema.JSONSchema;

type Kind = 'string' | 'number' | 'boolean' | 'null' | 'array' | 'object';

const BIGINT = { type: 'integer', format: 'bigint' };

/** What a schema accepts at one place, with its unions and references laid flat. */
export class SettingShape {
  readonly branches: Json[];

  private constructor(
    private readonly root: Json,
    private readonly written: Json[],
    /** Of the mapping or list that this is in. */
    readonly parent?: SettingShape,
  ) {
    this.branches = written.flatMap((schema) => this.flatten(schema));
  }

  static of(schema: z.ZodType): SettingShape {
    const root = z.toJSONSchema(schema, {
      io: 'input',
      unrepresentable: 'any',
      override: ({ zodSchema, jsonSchema }) => {
        if (zodSchema instanceof z.ZodBigInt) Object.assign(jsonSchema, BIGINT);
        // zod leaves out the default of a setting whose input is converted.
        if (zodSchema instanceof z.ZodDefault) jsonSchema.default = zodSchema.def.defaultValue;
      },
    });
    return new SettingShape(root, [root]);
  }

  get description(): string | undefined {
    return [...this.written, ...this.branches].find((schema) => schema.description)?.description;
  }

  get default(): unknown {
    return this.written[0]?.default;
  }

  /** Whether this is a place for the user's own data, where a number of any size is a number. */
  get holdsConstants(): boolean {
    return this.acceptsAnything || this.branches.some(({ format }) => format === BIGINT.format);
  }

  /** The names that a mapping may use here, apart from those of the user's choosing. */
  get keys(): string[] {
    return [...new Set(this.branches.flatMap((branch) => Object.keys(branch.properties ?? {})))];
  }

  accepts(kind: Kind): boolean {
    const types = this.branches.flatMap((branch) => branch.type ?? kind);
    return types.includes(kind) || (kind === 'number' && types.includes('integer'));
  }

  requires(key: string): boolean {
    const mappings = this.branches.filter((branch) => branch.type === 'object');
    return mappings.every((branch) => branch.required?.includes(key));
  }

  /** The shape under a key. It has no branches if the key is unknown. */
  child(key: string): SettingShape {
    return this.inside('object', ({ properties = {}, additionalProperties }) =>
      Object.hasOwn(properties, key) ? properties[key] : additionalProperties,
    );
  }

  /** The shape under a name of the user's choosing. */
  get entry(): SettingShape {
    return this.inside('object', (branch) => branch.additionalProperties);
  }

  get item(): SettingShape {
    return this.inside('array', (branch) => branch.items);
  }

  private get acceptsAnything(): boolean {
    return this.branches.some((branch) => branch.type === undefined);
  }

  private inside(type: Kind, pick: (branch: Json) => unknown): SettingShape {
    const schemas = this.branches.flatMap((branch) => {
      const schema = branch.type === type ? pick(branch) : undefined;
      return typeof schema === 'object' ? [schema as Json] : [];
    });
    const written = schemas.length === 0 && this.acceptsAnything ? [{}] : schemas;
    return new SettingShape(this.root, written, this);
  }

  private flatten(schema: Json): Json[] {
    const target = schema.$ref && this.root.$defs?.[schema.$ref.replace('#/$defs/', '')];
    const parts = target ? [target] : (schema.anyOf ?? schema.oneOf ?? schema.allOf);
    return parts ? parts.flatMap((part) => this.flatten(part)) : [schema];
  }
}
