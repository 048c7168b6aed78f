// SigV4 from AWS's description, so that it shares nothing with the signer under test.
import { createHash, createHmac } from 'node:crypto';
import type { IncomingMessage } from 'node:http';

export interface SigningKey {
  service: string;
  region: string;
  id: string;
  secret: string;
  token?: string;
}

const sha256 = (data: string) => createHash('sha256').update(data).digest();
const hmac = (key: string | Buffer, data: string) =>
  createHmac('sha256', key).update(data).digest();
const escape = (text: string) =>
  text.replace(/[^\w.~-]/gu, (one) =>
    Buffer.from(one).toString('hex').toUpperCase().replace(/../g, '%$&'),
  );

/** What is wrong with a request's signature, in words like AWS's. */
export function signatureFault(
  { method, url = '', headers }: Pick<IncomingMessage, 'method' | 'url' | 'headers'>,
  body: string,
  key: SigningKey,
) {
  const parts = /^AWS4-HMAC-SHA256 Credential=(.+?)\/(.+), SignedHeaders=(.+), Signature=(.+)$/;
  const [, id, scope, signed = '', signature] = parts.exec(headers.authorization ?? '') ?? [];
  if (!id) return 'Missing Authentication Token';
  if (id !== key.id || headers['x-amz-security-token'] !== key.token) {
    return 'The security token included in the request is invalid';
  }
  const names = signed.split(';');
  const unsigned = Object.keys(headers).find((n) => /^(host|x-amz-)/.test(n) && !names.includes(n));
  if (unsigned) return `The signature must cover ${unsigned}`;

  const [path = '', query] = url.split('?');
  const pairs = [...new URLSearchParams(query)].map((pair) => pair.map(escape).join('='));
  const canonical = [
    method,
    path.split('/').map(escape).join('/'),
    pairs.sort().join('&'),
    ...names.map((name) => `${name}:${String(headers[name])}`),
    '',
    signed,
    sha256(body).toString('hex'),
  ].join('\n');
  const time = String(headers['x-amz-date']);
  const steps = [time.slice(0, 8), key.region, key.service, 'aws4_request'];
  const text = ['AWS4-HMAC-SHA256', time, steps.join('/'), sha256(canonical).toString('hex')];
  const expected = hmac(steps.reduce(hmac, `AWS4${key.secret}`), text.join('\n')).toString('hex');
  if (scope === steps.join('/') && signature === expected) return undefined;
  return `The signature does not match. The request had the token ${key.token}`;
}
