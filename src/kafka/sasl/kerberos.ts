import { exec } from 'node:child_process';
import { promisify } from 'node:util';
import { loadAddon } from '../../base/addons.js';
import { within } from '../../base/clock.js';
import { hasCode, messageOf } from '../../base/errors.js';
import { MINUTE } from '../../base/units.js';
import { type Properties, Unsupported, whole } from '../wire/property-values.js';
import type { Keytab } from './gssapi.js';
import { AUTHORITY_TIMEOUT_MS, type Login, loginDelayed, loginFailed } from './login.js';

const SERVICE = 'sasl.kerberos.service.name';
const PRINCIPAL = 'sasl.kerberos.principal';
export const KEYTAB = 'sasl.kerberos.keytab';
const COMMAND = 'sasl.kerberos.kinit.cmd';
export const RELOGIN_MS = 'sasl.kerberos.min.time.before.relogin';
export const KERBEROS_PROPERTIES = [SERVICE, PRINCIPAL, KEYTAB, COMMAND, RELOGIN_MS];

const DEFAULTS: Properties = { [SERVICE]: 'kafka', [PRINCIPAL]: 'kafkaclient' };
/** The first byte of the last exchange is a set of layers, and the other three their buffer size. */
const NO_SECURITY_LAYER = 1;

/** With `cache`, something else keeps a ticket in the default cache. A `command` puts one there. */
export function ticketSourceOf(properties: Properties): 'keytab' | 'command' | 'cache' {
  if (Number(properties[RELOGIN_MS]) === 0) return 'cache';
  if (properties[COMMAND] !== undefined) return 'command';
  return properties[KEYTAB] === undefined ? 'cache' : 'keytab';
}

export function principalOf(properties: Properties): string {
  return properties[PRINCIPAL] ?? DEFAULTS[PRINCIPAL]!;
}

/** RFC 4752, with no security layer, since Kafka offers none. */
export function kerberosLogin(given: Properties): Login {
  const properties = { ...DEFAULTS, ...given };
  const source = ticketSourceOf(properties);
  const keytab: Keytab | undefined =
    source === 'keytab'
      ? { path: properties[KEYTAB]!, principal: principalOf(properties) }
      : undefined;
  const runCommand = source === 'command' ? ticketCommand(properties) : undefined;
  return {
    mechanism: 'GSSAPI',
    refusal: `the broker did not accept the Kerberos ticket; check ${SERVICE}, the clocks and the broker's log`,
    async run(step, { host, timeoutMs }) {
      const { SecurityContext } = await loadAddon(() => import('./gssapi.js'));
      const commandFailure = await runCommand?.(timeoutMs);
      const context = new SecurityContext(properties[SERVICE]!, host, keytab);
      const waitMs = Math.min(timeoutMs, AUTHORITY_TIMEOUT_MS);
      const late = (): Error => loginDelayed(`no Kerberos KDC answered within ${waitMs} ms`);
      try {
        let answer: Buffer = Buffer.alloc(0);
        do answer = await step(await within(waitMs, context.advance(answer), late));
        while (!context.isComplete);
        const offer = context.unwrap(answer);
        if (offer.length !== 4 || !(offer[0]! & NO_SECURITY_LAYER)) {
          throw loginFailed('the broker asks for a Kerberos security layer; use sasl_ssl instead');
        }
        await step(context.wrap(Buffer.of(NO_SECURITY_LAYER, 0, 0, 0)));
      } catch (error) {
        if (!commandFailure || !hasCode(error, 'kafka.authentication')) throw error;
        throw loginFailed(`${commandFailure}. Then: ${messageOf(error)}`);
      } finally {
        context.close();
      }
    },
  };
}

/** Runs the user's command if it is due, and says why it failed. The cache may hold a ticket even so. */
function ticketCommand(properties: Properties): (timeout: number) => Promise<string | undefined> {
  const everyMs = whole(properties, RELOGIN_MS, MINUTE);
  const command = properties[COMMAND]!.replace(/%\{([^}]*)\}/g, (_, name: string) => {
    if (Object.hasOwn(properties, name)) return properties[name]!;
    throw new Unsupported(`${COMMAND} with a property that is not set`);
  });
  let last: { at: number; failure: Promise<string | undefined> } | undefined;
  return (timeout) => {
    if (last && performance.now() - last.at < everyMs) return last.failure;
    const running = promisify(exec)(command, { timeout, killSignal: 'SIGKILL' });
    // Or a prompt for a password would wait.
    running.child.stdin?.end();
    const failure = running.then(
      () => undefined,
      // The error's own message quotes the command, which may hold a password.
      ({ code, stderr }: { code: unknown; stderr: string }) =>
        `${COMMAND} failed (${stderr.trim().split('\n').at(-1) || `status ${String(code)}`})`,
    );
    last = { at: performance.now(), failure };
    return failure;
  };
}
