import { LRUCache } from 'lru-cache';
import { sum } from '../../base/collections.js';
import { messageOf, PenstockError } from '../../base/errors.js';
import { MiB, SECOND } from '../../base/units.js';
import { SchemaRegistry, unusableSchema } from './registry.js';
import type { AvroSettings } from './settings.js';

/** A zero byte, then the schema's id in four. */
export const HEADER_BYTES = 5;

const MAX_CACHED_SCHEMAS = 1000;
const MAX_CACHED_TEXT = 8 * MiB;
/** Long enough to spare the registry a request for each bad record. */
const REFUSAL_LIFETIME = 5 * SECOND;

/** A registry's schemas, each as `compile` makes it of its texts. */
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
    settings: AvroSettings,
    private readonly compile: (texts: string[]) => Compiled,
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
      const texts = await this.registry.schemaTexts(id);
      const textLength = 1 + sum(texts, ({ length }) => length);
      this.schemas.set(id, this.compiled(id, texts), {
        size: Math.min(textLength, MAX_CACHED_TEXT),
      });
    } catch (error) {
      if (error instanceof PenstockError && !error.retryable) this.refusals.set(id, error);
      throw error;
    }
  }

  private compiled(id: number, texts: string[]): Compiled {
    try {
      return this.compile(texts);
    } catch (error) {
      throw unusableSchema(id, messageOf(error));
    }
  }
}
