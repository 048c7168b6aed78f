import { hasCode, messageOf } from '../../base/errors.js';
import { type Properties, Unsupported } from '../wire/property-values.js';
import { KERBEROS_PROPERTIES, kerberosLogin } from './kerberos.js';
import { type Login, loginDelayed } from './login.js';
import { OAUTH_PROPERTIES, oauthLogin } from './oauth.js';
import { PASSWORD_MECHANISMS, passwordLogin } from './password.js';

export const SASL_PROPERTIES = [
  ...['sasl.mechanism', 'sasl.mechanisms', 'sasl.username', 'sasl.password'],
  ...KERBEROS_PROPERTIES,
  ...OAUTH_PROPERTIES,
];

/** Undefined without SASL. The default is librdkafka's. */
export function mechanismOf(properties: Properties): string | undefined {
  if (!properties['security.protocol']?.toLowerCase().startsWith('sasl')) return undefined;
  return properties['sasl.mechanisms'] ?? properties['sasl.mechanism'] ?? 'GSSAPI';
}

export function loginOf(properties: Properties): Login | undefined {
  const name = mechanismOf(properties);
  if (name === undefined) return undefined;
  if (name !== (properties['sasl.mechanism'] ?? name)) throw new Unsupported('two SASL mechanisms');
  if (name === 'GSSAPI') return hopeful(kerberosLogin(properties));
  if (name === 'OAUTHBEARER') return hopeful(oauthLogin(properties));
  const mechanism = PASSWORD_MECHANISMS.find((known) => known === name);
  if (!mechanism) throw new Unsupported(`the SASL mechanism ${name}`);
  const { 'sasl.username': username, 'sasl.password': password } = properties;
  if (!username || !password) throw new Unsupported('SASL without sasl.username and sasl.password');
  return passwordLogin({ mechanism, username, password });
}

/**
 * Tickets, tokens and the keys behind them are replaced while a daemon runs, and not everywhere at
 * once. So a login that has worked is worth another attempt, whatever stopped it.
 */
function hopeful(login: Login): Login {
  let hasWorked = false;
  return {
    ...login,
    async run(step, broker) {
      try {
        await login.run(step, broker);
        hasWorked = true;
      } catch (error) {
        const mayPass = hasWorked && hasCode(error, 'kafka.authentication');
        throw mayPass ? loginDelayed(messageOf(error)) : error;
      }
    },
  };
}
