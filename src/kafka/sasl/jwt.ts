import { unlessThrown } from '../../base/errors.js';
import { SECOND } from '../../base/units.js';

/** The two parts that a signature covers. */
export function unsignedJwt(header: object, claims: object): string {
  const encode = (part: object): string => Buffer.from(JSON.stringify(part)).toString('base64url');
  return `${encode(header)}.${encode(claims)}`;
}

/** In milliseconds since 1970. Undefined if the token is no JWT, or does not say. */
export function expiryOf(token: string): number | undefined {
  const claims = Buffer.from(token.split('.')[1] ?? '', 'base64url').toString();
  const exp = unlessThrown(() => (JSON.parse(claims) as { exp?: unknown }).exp);
  return typeof exp === 'number' ? exp * SECOND : undefined;
}
