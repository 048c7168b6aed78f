import { z } from 'zod';
import type { Clock } from '../../../../../base/clock.js';
import { keepPassingSecret } from '../../../../../base/secrets.js';
import { SECOND } from '../../../../../base/units.js';
import type { CatalogSettings } from '../../../../../formats/iceberg/catalog-settings.js';
import { type Expiring, Renewing } from '../../../../../base/renewing.js';
import type { CatalogRequest, Transport } from './transport.js';

/** Says who sends a request. */
export interface Auth {
  /** What to do when the catalog does not accept it. */
  cure: string;
  /** `fresh`: the catalog has refused the last. */
  headersFor(
    request: CatalogRequest,
    options: { fresh: boolean },
  ): Promise<CatalogRequest['headers']>;
}

const grant = z.object({
  access_token: z.string().regex(/^[!-~]+$/),
  expires_in: z.coerce.number().positive().optional().catch(undefined),
});

export const anonymous: Auth = {
  cure: 'give `token`, `clientSecret` or `sigv4`',
  headersFor: ({ headers }) => Promise.resolve(headers),
};

export function bearer(token: string): Auth {
  return {
    cure: 'check `token`',
    headersFor: ({ headers }) => Promise.resolve({ ...headers, authorization: `Bearer ${token}` }),
  };
}

export function oauth(settings: CatalogSettings, transport: Transport, clock: Clock): Auth {
  const tokens = new Renewing(clock, () => fetchToken(settings, transport));
  return {
    cure: 'check `clientId`, `scope` and `tokenUrl`',
    async headersFor({ headers }, options) {
      const token = await tokens.get(options);
      keepPassingSecret(token);
      return { ...headers, authorization: `Bearer ${token}` };
    },
  };
}

async function fetchToken(
  settings: CatalogSettings,
  transport: Transport,
): Promise<Expiring<string>> {
  const { uri, tokenUrl, clientId, clientSecret = '', scope = 'catalog' } = settings;
  const form = new URLSearchParams({
    grant_type: 'client_credentials',
    ...(clientId && { client_id: clientId }),
    client_secret: clientSecret,
    ...(scope && { scope }),
  });
  const answer = await transport.send('get a token for the catalog', {
    method: 'POST',
    url: new URL(tokenUrl ?? `${uri}/v1/oauth/tokens`),
    headers: { accept: 'application/json', 'content-type': 'application/x-www-form-urlencoded' },
    body: form.toString(),
  });
  if ([400, 401, 403].includes(answer.status)) {
    throw answer.failure('catalog.bad-key', 'check `clientId`, `clientSecret` and `scope`');
  }
  const { data } = grant.safeParse(answer.json);
  if (answer.isOk && data) {
    return { value: data.access_token, lifeMs: data.expires_in && data.expires_in * SECOND };
  }
  throw answer.failure('catalog.bad-address', 'the reply has no token; check `uri` and `tokenUrl`');
}
