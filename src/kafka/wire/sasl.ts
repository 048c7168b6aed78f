import { createHash, createHmac, pbkdf2, randomBytes, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';
import { errorMaker } from '../../base/errors.js';
import type { Connection } from './connection.js';
import type { Credentials } from './properties.js';
import { meaningOf } from './refusals.js';
import { type Api, SASL_AUTHENTICATE, SASL_HANDSHAKE, type Supports } from './versions.js';
import { type WireReader, WireWriter } from './wire.js';

/** Since Kafka 2.2. Its reply ends with how long the session lasts. */
const AUTHENTICATE_FOR_A_TIME: Api = { ...SASL_AUTHENTICATE, version: 1 };

/** Fewer would make a proof cheap to crack, and more would tie up a thread. */
const MIN_ITERATIONS = 4096;
const MAX_ITERATIONS = 1_000_000;

const failed = errorMaker('kafka.authentication', 'SASL authentication failed: ');

/** Sends one SASL message and gives the broker's answer. */
type Step = (message: string) => Promise<string>;

/** Returns how many milliseconds the session lasts, which may be Infinity. */
export async function authenticate(
  connection: Connection,
  credentials: Credentials,
  supports: Supports,
): Promise<number> {
  const call = async (api: Api, request: WireWriter): Promise<WireReader> => {
    const reply = await connection.greet(api, request);
    const errorCode = reply.int16();
    if (errorCode !== 0) throw failed(`${meaningOf(errorCode)} (error ${errorCode})`);
    return reply;
  };
  const api = supports(AUTHENTICATE_FOR_A_TIME) ? AUTHENTICATE_FOR_A_TIME : SASL_AUTHENTICATE;
  let lifetimeMs = 0;
  const step: Step = async (message) => {
    const reply = await call(api, new WireWriter().bytes(Buffer.from(message)));
    reply.string(); // error message
    const answer = reply.bytes().toString();
    if (api === AUTHENTICATE_FOR_A_TIME) lifetimeMs = reply.int64();
    return answer;
  };

  const { mechanism, username, password } = credentials;
  await call(SASL_HANDSHAKE, new WireWriter().string(mechanism));
  if (mechanism === 'PLAIN') await step(`\0${username}\0${password}`);
  else await scram(credentials, step);
  return lifetimeMs > 0 ? lifetimeMs : Infinity;
}

/** RFC 5802 without channel binding, and like Kafka without normalising the password. */
export async function scram(
  { mechanism, username, password }: Credentials,
  step: Step,
  clientNonce = randomBytes(24).toString('hex'),
): Promise<void> {
  const [digest, keyBytes] = mechanism === 'SCRAM-SHA-512' ? ['sha512', 64] : ['sha256', 32];
  const hmac = (key: Buffer, text: string): Buffer => createHmac(digest, key).update(text).digest();

  const first = `n=${username.replaceAll('=', '=3D').replaceAll(',', '=2C')},r=${clientNonce}`;
  const challenge = await step(`n,,${first}`);
  const [, nonce = '', salt = '', count] =
    /^r=([^,]+),s=([^,]+),i=(\d+)(?:,|$)/.exec(challenge) ?? [];
  if (!nonce.startsWith(clientNonce)) throw failed('the broker did not repeat the nonce');
  const iterations = Number(count);
  if (iterations < MIN_ITERATIONS || iterations > MAX_ITERATIONS) {
    throw failed(`the broker asked for ${iterations} iterations`);
  }

  const salted = await promisify(pbkdf2)(
    password,
    Buffer.from(salt, 'base64'),
    iterations,
    keyBytes,
    digest,
  );
  const final = `c=biws,r=${nonce}`;
  const transcript = `${first},${challenge},${final}`;
  const clientKey = hmac(salted, 'Client Key');
  const signature = hmac(createHash(digest).update(clientKey).digest(), transcript);
  const proof = Buffer.from(clientKey.map((byte, i) => byte ^ signature[i]!));
  const verdict = await step(`${final},p=${proof.toString('base64')}`);

  const given = Buffer.from(/^v=([^,]+)/.exec(verdict)?.[1] ?? '', 'base64');
  const expected = hmac(hmac(salted, 'Server Key'), transcript);
  if (given.length !== expected.length || !timingSafeEqual(given, expected)) {
    throw failed('the broker did not prove that it knows the password');
  }
}
