import { createHash, createHmac, pbkdf2, randomBytes, timingSafeEqual } from 'node:crypto';
import { promisify } from 'node:util';
import { type Login, loginFailed } from './login.js';

export const PASSWORD_MECHANISMS = ['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512'] as const;

interface PasswordCredentials {
  mechanism: (typeof PASSWORD_MECHANISMS)[number];
  username: string;
  password: string;
}

/** Fewer would make a proof cheap to crack, and more would tie up a thread. */
const MIN_ITERATIONS = 4096;
const MAX_ITERATIONS = 1_000_000;

export function passwordLogin(credentials: PasswordCredentials): Login {
  const { mechanism, username, password } = credentials;
  return {
    mechanism,
    refusal: 'the user name or the password is wrong',
    async run(step) {
      if (mechanism === 'PLAIN') await step(`\0${username}\0${password}`);
      else await scram(credentials, async (message) => (await step(message)).toString());
    },
  };
}

/** RFC 5802 without channel binding, and like Kafka without normalising the password. */
export async function scram(
  { mechanism, username, password }: PasswordCredentials,
  step: (message: string) => Promise<string>,
  clientNonce = randomBytes(24).toString('hex'),
): Promise<void> {
  const [digest, keyBytes] = mechanism === 'SCRAM-SHA-512' ? ['sha512', 64] : ['sha256', 32];
  const hmac = (key: Buffer, text: string): Buffer => createHmac(digest, key).update(text).digest();

  const first = `n=${username.replaceAll('=', '=3D').replaceAll(',', '=2C')},r=${clientNonce}`;
  const challenge = await step(`n,,${first}`);
  const [, nonce = '', salt = '', count] =
    /^r=([^,]+),s=([^,]+),i=(\d+)(?:,|$)/.exec(challenge) ?? [];
  if (!nonce.startsWith(clientNonce)) throw loginFailed('the broker did not repeat the nonce');
  const iterations = Number(count);
  if (iterations < MIN_ITERATIONS || iterations > MAX_ITERATIONS) {
    throw loginFailed(`the broker asked for ${iterations} iterations`);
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
    throw loginFailed('the broker did not prove that it knows the password');
  }
}
