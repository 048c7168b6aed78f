import { randomUUID, sign } from 'node:crypto';
import { SECOND } from '../../base/units.js';
import {
  choose,
  fileSource,
  pemSource,
  type Properties,
  Unsupported,
  whole,
} from '../wire/property-values.js';
import { unsignedJwt } from './jwt.js';

const PREFIX = 'sasl.oauthbearer.assertion';
const KEY = `${PREFIX}.private.key`;
const CLAIM = `${PREFIX}.claim`;
const NAMING_CLAIMS = ['sub', 'iss', 'aud'];
export const ASSERTION_PROPERTIES = [
  ...['file', 'algorithm', 'jwt.template.file'].map((name) => `${PREFIX}.${name}`),
  ...['file', 'pem', 'passphrase'].map((name) => `${KEY}.${name}`),
  ...[...NAMING_CLAIMS, 'exp.seconds', 'nbf.seconds', 'jti.include'].map(
    (name) => `${CLAIM}.${name}`,
  ),
];

/** The JWT that RFC 7523 trades for a token: one that a file holds just now, or a new one. */
export function assertions(properties: Properties): () => string {
  const file = fileSource(properties, `${PREFIX}.file`);
  if (file) return () => file().toString().trim();

  const key = pemSource(properties, KEY, `${KEY}.file`);
  if (!key) throw new Unsupported(`this grant without ${PREFIX}.file or ${KEY}.file`);
  const passphrase = properties[`${KEY}.passphrase`];
  const template = fileSource(properties, `${PREFIX}.jwt.template.file`);
  const alg = choose(properties, `${PREFIX}.algorithm`, ['RS256', 'ES256']);
  const lifeSeconds = whole(properties, `${CLAIM}.exp.seconds`, 300);
  const leewaySeconds = whole(properties, `${CLAIM}.nbf.seconds`, 60, 0);
  const hasId = choose(properties, `${CLAIM}.jti.include`, ['false', 'true']) === 'true';
  const given = NAMING_CLAIMS.map((name) => [name, properties[`${CLAIM}.${name}`]] as const);
  const names = Object.fromEntries(given.filter(([, value]) => value !== undefined));
  return () => {
    const { header, payload } = JSON.parse(template?.().toString() ?? '{}') as Record<
      string,
      object
    >;
    const iat = Math.floor(Date.now() / SECOND);
    const times = { iat, exp: iat + lifeSeconds, nbf: iat - leewaySeconds };
    const claims = { ...payload, ...names, ...times, ...(hasId && { jti: randomUUID() }) };
    const text = unsignedJwt({ ...header, alg, typ: 'JWT' }, claims);
    const signer = { key: key(), passphrase, dsaEncoding: 'ieee-p1363' } as const;
    return `${text}.${sign('sha256', Buffer.from(text), signer).toString('base64url')}`;
  };
}
