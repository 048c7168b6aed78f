import { z } from 'zod';
import { PenstockError } from '../../base/errors.js';
import { requestJson } from '../../base/json-request.js';
import { MiB } from '../../base/units.js';
import type { RegistrySettings } from './settings.js';

const MAX_REPLY_BYTES = 16 * MiB;
const MAX_REFERENCES = 500;

const schemaReply = z.object({
  schema: z.string(),
  schemaType: z.string().nullish(),
  references: z.array(z.object({ subject: z.string(), version: z.int() })).nullish(),
});

/** No such subject, version or schema. Any other 404 is a wrong URL or a proxy's. */
const notFoundReply = z.object({ error_code: z.literal([40401, 40402, 40403]) });

type Registered = z.output<typeof schemaReply>;

/**
 * A client of a Confluent-compatible Schema Registry. Only the registry's own word that a schema
 * is absent or is of another kind blames the record. Everything else is an outage, to be waited out.
 */
export class SchemaRegistry {
  constructor(private readonly settings: RegistrySettings) {}

  /** `texts` has the schema's own, after those of the schemas that it refers to. */
  async schema(id: number, kinds: string[]): Promise<{ kind: string; texts: string[] }> {
    const texts: string[] = [];
    const asked = new Set<string>();
    const collect = async ({ schema, references }: Registered): Promise<void> => {
      for (const { subject, version } of references ?? []) {
        const path = `subjects/${encodeURIComponent(subject)}/versions/${version}`;
        if (asked.has(path)) continue;
        if (asked.add(path).size > MAX_REFERENCES) {
          throw unusableSchema(id, `it refers to over ${MAX_REFERENCES} others`);
        }
        const what = `version ${version} of ${subject}, which schema ${id} refers to`;
        // Old records may refer to a version that has since been retired.
        await collect(await this.get(path, what, { deleted: 'true' }));
      }
      if (!texts.includes(schema)) texts.push(schema);
    };

    const registered = await this.get(`schemas/ids/${id}`, `schema ${id}`);
    const kind = registered.schemaType ?? 'AVRO';
    if (!kinds.includes(kind)) throw unusableSchema(id, `it is ${kind}, not ${kinds.join(' or ')}`);
    await collect(registered);
    return { kind, texts };
  }

  private async get(path: string, what: string, query = {}): Promise<Registered> {
    const url = new URL(this.settings.registry);
    url.pathname = `${url.pathname.replace(/\/$/, '')}/${path}`;
    for (const [name, value] of Object.entries<string>(query)) url.searchParams.set(name, value);

    const { status, body } = await this.request(url, what);
    if (status === 404 && notFoundReply.safeParse(body).success) {
      throw new PenstockError('record.unknown-schema', `the Schema Registry has no ${what}`);
    }
    const reply = schemaReply.safeParse(body);
    if (status === 200 && reply.success) return reply.data;
    throw this.outage(what, explain(status));
  }

  private async request(url: URL, what: string): Promise<{ status: number; body: unknown }> {
    const { timeout } = this.settings;
    const headers = headersFor(this.settings);
    const signal = AbortSignal.timeout(timeout);
    try {
      return await requestJson(url, { headers, signal, maxBytes: MAX_REPLY_BYTES });
    } catch (error) {
      // Only a code is passed on, since a message could quote the request.
      const { code = 'the request failed' } = error as { code?: string };
      throw this.outage(what, signal.aborted ? `no reply in ${timeout} ms` : code);
    }
  }

  private outage(what: string, reason: string): PenstockError {
    const { origin } = new URL(this.settings.registry);
    return new PenstockError(
      'transform.registry-unavailable',
      `cannot get ${what} from the Schema Registry at ${origin}: ${reason}`,
      { retryable: true },
    );
  }
}

export function unusableSchema(id: number, reason: string): PenstockError {
  return new PenstockError('record.unusable-schema', `schema ${id} cannot be used: ${reason}`);
}

function headersFor({ username, password = '', token }: RegistrySettings): Record<string, string> {
  const accept = 'application/vnd.schemaregistry.v1+json, application/json';
  if (token) return { accept, authorization: `Bearer ${token}` };
  const pair = Buffer.from(`${username}:${password}`).toString('base64');
  return username ? { accept, authorization: `Basic ${pair}` } : { accept };
}

function explain(status: number): string {
  if (status === 401 || status === 403) return `HTTP ${status}; check the credentials`;
  if (status >= 500 || status === 429) return `HTTP ${status}`;
  return `HTTP ${status} with a reply that is not a registry's; check the URL in \`registry\``;
}
