import { type Login, loginFailed, type SaslRoundTrip } from '../sasl/login.js';
import type { Connection } from './connection.js';
import { LOGIN_REFUSED, meaningOf } from './refusals.js';
import { type Api, SASL_AUTHENTICATE, SASL_HANDSHAKE, type Supports } from './versions.js';
import { type WireReader, WireWriter } from './wire.js';

/** Since Kafka 2.2. Its reply ends with how long the session lasts. */
const AUTHENTICATE_FOR_A_TIME: Api = { ...SASL_AUTHENTICATE, version: 1 };

/** Returns how many milliseconds the session lasts, which may be Infinity. */
export async function authenticate(
  connection: Connection,
  login: Login,
  supports: Supports,
): Promise<number> {
  const call = async (api: Api, request: WireWriter): Promise<WireReader> => {
    const reply = await connection.greet(api, request);
    const errorCode = reply.int16();
    if (errorCode === 0) return reply;
    const meaning = errorCode === LOGIN_REFUSED ? login.refusal : meaningOf(errorCode);
    throw loginFailed(`${meaning} (error ${errorCode})`);
  };
  const api = supports(AUTHENTICATE_FOR_A_TIME) ? AUTHENTICATE_FOR_A_TIME : SASL_AUTHENTICATE;
  let lifetimeMs = 0;
  const step: SaslRoundTrip = async (message) => {
    const reply = await call(api, new WireWriter().bytes(Buffer.from(message)));
    reply.string(); // error message
    const answer = reply.bytes();
    if (api === AUTHENTICATE_FOR_A_TIME) lifetimeMs = reply.int64();
    return answer;
  };

  await call(SASL_HANDSHAKE, new WireWriter().string(login.mechanism));
  await login.run(step, { host: connection.address.host, timeoutMs: connection.options.timeoutMs });
  return lifetimeMs > 0 ? lifetimeMs : Infinity;
}
