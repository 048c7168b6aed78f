import { unescape } from 'node:querystring';

/** Anything shorter would match inside ordinary words and numbers. */
const MIN_LENGTH = 4;
const MAX_PASSING = 4096;
const URL_PASSWORD = /^[\w+.-]+:\/\/[^/:@]*:(.+)@|\bpassword=([^\s&;]+)/i;

/** The name of a variable, a setting or a property whose value no message should show. */
export const SECRET_NAME =
  /passw|passphrase|secret|token(?![\w.]*(url|file))|jaas|oauthbearer\.config|key\.pem|(pass|pwd|key|salt|auth|credentials?)$/i;
/** These name a table's column. */
const COLUMN_SETTING = /^key$|(primary|partition|sort).?key$/i;
/** Set by shells, and words that any code may hold. */
const AMBIENT_NAME = /^(HOME|HOSTNAME|LANG|OLDPWD|PATH|PWD|SHELL|TERM|TMPDIR|USER)$/;
/** Such as `orders`, `true` or `9092`. */
const ORDINARY_VALUE = /^([a-z][a-z_-]{0,15}|\d{1,5})$/;

/** Each spelling of each secret that this thread knows, with what is shown in its place. */
const labels = new Map<string, string>();
let pattern: RegExp | undefined;
/** Temporary keys and tokens, the last used last. */
const passing = new Set<string>();

/** From now on, `conceal` hides this value, and a password inside it. */
export function keepSecret(value: string, label = '***'): void {
  keepPasswordSecret(value);
  if (value.length < MIN_LENGTH || labels.has(value)) return;
  const spellings = [value, JSON.stringify(value).slice(1, -1), ...escapesOf(value)];
  for (const spelling of spellings) labels.set(spelling, label);
  const longestFirst = [...labels.keys()].sort((a, b) => b.length - a.length);
  pattern = new RegExp(longestFirst.map(escapeRegExp).join('|'), 'g');
}

/** For a secret that others will replace. Call it at each use: the least recent are forgotten. */
export function keepPassingSecret(value: string | undefined): void {
  if (value === undefined || value.length < MIN_LENGTH) return;
  for (const spelling of new Set([value, ...escapesOf(value)])) {
    passing.delete(spelling);
    passing.add(spelling);
    if (passing.size > MAX_PASSING) passing.delete(passing.values().next().value!);
  }
}

/** Keeps what this environment variable holds, and shows its name instead. */
export function keepVariableSecret(name: string): void {
  keepSecret(process.env[name] ?? '', `\${${name}}`);
}

/** For a variable that code merely names. Hiding an ordinary word would garble every message. */
export function keepVariableUnlessOrdinary(name: string): void {
  const isOrdinary = !SECRET_NAME.test(name) && ORDINARY_VALUE.test(process.env[name] ?? '');
  if (!isOrdinary && !AMBIENT_NAME.test(name)) keepVariableSecret(name);
}

/** Keeps only the password of a URL or a connection string, if it has one. */
export function keepPasswordSecret(text: string): void {
  const [, inUrl, named] = URL_PASSWORD.exec(text) ?? [];
  const password = inUrl ?? named;
  if (password === undefined) return;
  keepSecret(password);
  keepSecret(unescape(password));
}

/** Keeps the settings whose names say that they are secret, and any password in the others. */
export function keepSettingsSecret(settings: object): void {
  for (const [name, value] of Object.entries(settings) as [string, unknown][]) {
    if (typeof value !== 'string') continue;
    if (SECRET_NAME.test(name) && !COLUMN_SETTING.test(name)) keepSecret(value);
    else keepPasswordSecret(value);
    // librdkafka logs this command when it fails, and a password may be piped into it.
    if (name.endsWith('kinit.cmd')) keepSecret(/^([^|]+)\|(?!\|)/.exec(value)?.[1] ?? '');
  }
}

/** For `keepSecret` in another thread. */
export function knownSecrets(): [value: string, label: string][] {
  return [...labels];
}

export function conceal(text: string): string {
  for (const secret of passing) text = text.replaceAll(secret, '***');
  return pattern ? text.replace(pattern, (secret) => labels.get(secret)!) : text;
}

export function escapeRegExp(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

/** As a URL has it, and as a form does, which escapes more and has `+` for a space. */
function escapesOf(text: string): string[] {
  // Passing through bytes replaces lone surrogates, which cannot be escaped.
  const inUrl = encodeURIComponent(Buffer.from(text).toString());
  return [inUrl, new URLSearchParams({ '': text }).toString().slice(1)];
}
