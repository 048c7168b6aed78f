import { systemClock } from '../../base/clock.js';
import { hasCode } from '../../base/errors.js';
import { type Expiring, Renewing } from '../../base/renewing.js';
import { keepPassingSecret } from '../../base/secrets.js';
import { SECOND } from '../../base/units.js';
import { choose, type Properties, Unsupported, whole } from '../wire/property-values.js';
import { unsignedJwt } from './jwt.js';
import { type Login, loginFailed } from './login.js';
import { OIDC_PROPERTIES, oidcTokens } from './oidc.js';

export const METHOD = 'sasl.oauthbearer.method';
const EXTENSIONS = 'sasl.oauthbearer.extensions';
const UNSECURED = 'enable.sasl.oauthbearer.unsecure.jwt';
const CONFIG = 'sasl.oauthbearer.config';
export const OAUTH_PROPERTIES = [METHOD, EXTENSIONS, UNSECURED, CONFIG, ...OIDC_PROPERTIES];

const SEPARATOR = '\x01';
const EXTENSION = /^(?!auth=)[A-Za-z]+=[\t\n\r -~]*$/;
const UNSECURED_EXTENSION = 'extension_';
/** A session ends with its token, so one that is nearly spent is of no use. */
const USABLE_SHARE = 0.9;

interface Issuer {
  fetch: () => Promise<Expiring<string>>;
  /** Each is `name=value`. */
  extensions: string[];
}

/** RFC 7628. */
export function oauthLogin(properties: Properties): Login {
  const { fetch, extensions } = issuerOf(properties);
  if (!extensions.every((extension) => EXTENSION.test(extension))) {
    throw new Unsupported('SASL extensions other than name=value, with a name of letters');
  }
  const tokens = new Renewing(systemClock, async () => {
    const { value, lifeMs } = await fetch();
    return { value, lifeMs: lifeMs && USABLE_SHARE * lifeMs };
  });
  const refusal =
    "the broker did not accept the token; check its audience, issuer and scope, and the broker's log";
  let wasRefused = false;
  return {
    mechanism: 'OAUTHBEARER',
    refusal,
    async run(step) {
      const token = await tokens.get({ fresh: wasRefused });
      keepPassingSecret(token);
      try {
        const message = ['n,,', `auth=Bearer ${token}`, ...extensions, '', ''].join(SEPARATOR);
        const complaint = await step(message);
        if (complaint.length > 0) throw loginFailed(`${refusal} (${statusIn(complaint)})`);
        wasRefused = false;
      } catch (error) {
        wasRefused ||= hasCode(error, 'kafka.authentication');
        throw error;
      }
    },
  };
}

function statusIn(complaint: Buffer): string {
  return /"status"\s*:\s*"(\w{1,40})"/.exec(complaint.toString())?.[1] ?? 'no status';
}

function issuerOf(properties: Properties): Issuer {
  if (choose(properties, METHOD, ['default', 'oidc']) === 'oidc') {
    // A comma inside a value has a backslash before it.
    const listed = properties[EXTENSIONS]?.split(/(?<!\\),/) ?? [];
    const extensions = listed.map((one) => one.trim().replaceAll('\\,', ',')).filter(Boolean);
    return { fetch: oidcTokens(properties), extensions };
  }
  if (choose(properties, UNSECURED, ['false', 'true']) === 'true') return unsecured(properties);
  throw new Unsupported(`OAUTHBEARER without ${METHOD}=oidc`);
}

/** Tokens that nobody signs, which a broker that is set up for development takes. */
function unsecured(properties: Properties): Issuer {
  const words = properties[CONFIG]?.split(' ').filter(Boolean) ?? [];
  const config = Object.fromEntries(
    words.map((word) => word.split(/=(.*)/, 2) as [string, string]),
  );
  const { principal, principalClaimName = 'sub', scope, scopeClaimName = 'scope' } = config;
  if (!principal) throw new Unsupported(`${CONFIG} without principal=`);
  const lifeSeconds = whole(config, 'lifeSeconds', 3600);
  const claims = { [principalClaimName]: principal, [scopeClaimName]: scope?.split(',') };
  return {
    extensions: words
      .filter((word) => word.startsWith(UNSECURED_EXTENSION))
      .map((word) => word.slice(UNSECURED_EXTENSION.length)),
    fetch() {
      const iat = Date.now() / SECOND;
      const value = `${unsignedJwt({ alg: 'none' }, { ...claims, iat, exp: iat + lifeSeconds })}.`;
      return Promise.resolve({ value, lifeMs: lifeSeconds * SECOND });
    },
  };
}
