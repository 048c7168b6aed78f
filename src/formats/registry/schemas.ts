import { LRUCache } from 'lru-cache';
import { sum } from '../../base/collections.js';
import { messageOf, PenstockError } from '../../base/errors.js';
import { MiB, SECOND } from '../../base/units.js';
import { SchemaRegistry, unusableSchema } from './client.js';
import type { RegistrySettings } from './settings.js';

/** A zero byte, then the schema's id in four. */
export const HEADER_BYTES = 5;

const MAX_CACHED_SCHEMAS = 1000;
const MAX_CACHED_TEXT = 8 * MiB;
/** Long enough to spare the registry a request for each bad record. */
const REFUSAL_LIFETIME = 5 * SECOND;

/** By the registry's name for a kind of schema. Each gets a schema's text, after its references'. */
export type Compilers<Compiled> = Record<string, (texts: string[]) => Compiled | Promise<Compiled>>;

export function isFramed(bytes: Buffer, start: number, end: number): boolean {
  return end - start >= HEADER_BYTES && bytes[start] === 0;
}

/** A registry's schemas, each as its compiler makes it. */
export class RegisteredSchemas<Compiled extends object> {
  private readonly registry: SchemaRegistry;
  private readonly schemas = new LRUCache<number, Compiled>({
    max: MAX_CACHED_SCHEMAS,
    maxSize: MAX_CACHED_TEXT,
  });
  private readonly refusals = new LRUCache<number, PenstockError>({
    max: MAX_CACHED_SCHEMAS,
    ttl: REFUSAL_LIFETIME,
  });
  private last: { id: number; schema: Compiled } | undefined;

  constructor(
    settings: RegistrySettings,
    private readonly compilers: Compilers<Compiled>,
  ) {
    this.registry = new SchemaRegistry(settings);
  }

  /** Undefined until it has been loaded. */
  get(id: number): Compiled | undefined {
    if (id === this.last?.id) return this.last.schema;
    const schema = this.schemas.get(id);
    if (schema) this.last = { id, schema };
    return schema;
  }

  async load(id: number): Promise<void> {
    const refusal = this.refusals.get(id);
    if (refusal) throw refusal;
    try {
      const { kind, texts } = await this.registry.schema(id, Object.keys(this.compilers));
      const textLength = 1 + sum(texts, ({ length }) => length);
      this.schemas.set(id, await this.compiled(id, kind, texts), {
        size: Math.min(textLength, MAX_CACHED_TEXT),
      });
    } catch (error) {
      if (error instanceof PenstockError && !error.retryable) this.refusals.set(id, error);
      throw error;
    }
  }

  private async compiled(id: number, kind: string, texts: string[]): Promise<Compiled> {
    try {
      return await this.compilers[kind]!(texts);
    } catch (error) {
      throw unusableSchema(id, messageOf(error));
    }
  }
}
