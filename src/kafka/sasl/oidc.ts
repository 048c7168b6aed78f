import { unescape } from 'node:querystring';
import { z } from 'zod';
import { errnoOf, messageOf, shortageOf } from '../../base/errors.js';
import type { Expiring } from '../../base/renewing.js';
import { keepPassingSecret } from '../../base/secrets.js';
import { MiB, SECOND } from '../../base/units.js';
import {
  choose,
  pemSource,
  type Properties,
  systemAuthorities,
  Unsupported,
} from '../wire/property-values.js';
import { ASSERTION_PROPERTIES, assertions } from './assertion.js';
import { expiryOf } from './jwt.js';
import { AUTHORITY_TIMEOUT_MS, loginDelayed, loginFailed } from './login.js';

const PREFIX = 'sasl.oauthbearer';
const ENDPOINT = `${PREFIX}.token.endpoint.url`;
const GRANT_TYPE = `${PREFIX}.grant.type`;
const SCOPE = `${PREFIX}.scope`;
/** Each has two names. */
const CLIENT = ['id', 'secret'].map((part) => [
  `${PREFIX}.client.${part}`,
  `${PREFIX}.client.credentials.client.${part}`,
]);
export const OIDC_PROPERTIES = [
  ...[ENDPOINT, GRANT_TYPE, SCOPE, 'https.ca.location', 'https.ca.pem'],
  ...CLIENT.flat(),
  ...ASSERTION_PROPERTIES,
];

const GRANT_TYPES = ['client_credentials', 'urn:ietf:params:oauth:grant-type:jwt-bearer'] as const;

const token = z
  .string()
  .regex(/^[!-~]+$/)
  .optional()
  .catch(undefined);
const tokenReply = z
  .object({
    access_token: token,
    id_token: token,
    expires_in: z.coerce.number().positive().optional().catch(undefined),
    error: z
      .string()
      .regex(/^\w{1,40}$/)
      .optional()
      .catch(undefined),
  })
  .catch({});

/** What proves who asks for a token. */
type Grant = () => { headers?: Record<string, string>; form: Record<string, string> };

/** Returns a function that asks the issuer for a token, once. */
export function oidcTokens(properties: Properties): () => Promise<Expiring<string>> {
  const url = URL.parse(properties[ENDPOINT] ?? '');
  if (!url || !/^https?:$/.test(url.protocol)) {
    throw new Unsupported(`OIDC without an HTTP or HTTPS address in ${ENDPOINT}`);
  }
  const ca =
    url.protocol === 'https:'
      ? (pemSource(properties, 'https.ca') ?? systemAuthorities('https.ca'))
      : undefined;
  const grantType = choose(properties, GRANT_TYPE, GRANT_TYPES);
  const isClient = grantType === 'client_credentials';
  const grant = isClient ? clientGrant(properties) : assertionGrant(properties);
  // librdkafka does not escape this grant's scope, so some users have done it themselves.
  const scope = isClient
    ? unescape(properties[SCOPE]?.replaceAll('+', ' ') ?? '')
    : properties[SCOPE];
  const lead = `cannot get an OAuth token from ${url.origin}`;

  return async () => {
    const { requestJson } = await import('../../base/json-request.js');
    const { headers, form } = grant();
    const signal = AbortSignal.timeout(AUTHORITY_TIMEOUT_MS);
    const { status, body } = await requestJson(url, {
      method: 'POST',
      headers: {
        ...headers,
        accept: 'application/json',
        'content-type': 'application/x-www-form-urlencoded',
      },
      content: new URLSearchParams({
        grant_type: grantType,
        ...form,
        ...(scope && { scope }),
      }).toString(),
      ca: ca?.(),
      rejectUnauthorized: true,
      agent: false,
      maxBytes: MiB,
      signal,
    }).catch((error: unknown) => {
      const why = signal.aborted
        ? `no reply in ${AUTHORITY_TIMEOUT_MS} ms`
        : (shortageOf(error) ?? errnoOf(error));
      throw loginDelayed(`${lead}: ${why ?? 'the request failed'}`);
    });
    if (status >= 500 || status === 429 || status === 408)
      throw loginDelayed(`${lead}: HTTP ${status}`);

    const reply = tokenReply.parse(body);
    const value = reply.access_token ?? (isClient ? undefined : reply.id_token);
    if (status !== 200 || !value) {
      const cure = `check the client's credentials, ${SCOPE} and ${ENDPOINT}`;
      throw loginFailed(`${lead}: HTTP ${status}, ${reply.error ?? 'with no token'}; ${cure}`);
    }
    // The broker goes by what the token itself says.
    const expiry = expiryOf(value);
    if (expiry === undefined)
      return { value, lifeMs: reply.expires_in && reply.expires_in * SECOND };
    const lifeMs = expiry - Date.now();
    if (lifeMs <= 0) throw loginFailed(`${lead}: it gave one that has expired; check the clocks`);
    return { value, lifeMs };
  };
}

function clientGrant(properties: Properties): Grant {
  const pair = CLIENT.map(([name, alias]) => {
    const value = properties[name!] ?? properties[alias!];
    if (!value) throw new Unsupported(`OIDC without ${name}`);
    return value;
  });
  // As librdkafka sends them: not escaped, and not in the form.
  const basic = Buffer.from(pair.join(':')).toString('base64');
  return () => ({ headers: { authorization: `Basic ${basic}` }, form: {} });
}

function assertionGrant(properties: Properties): Grant {
  const next = assertions(properties);
  return () => {
    try {
      const assertion = next();
      keepPassingSecret(assertion);
      return { form: { assertion } };
    } catch (error) {
      throw loginFailed(`cannot make the assertion for an OAuth token: ${messageOf(error)}`);
    }
  };
}
