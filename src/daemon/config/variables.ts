import { resolve } from 'node:path';
import { PenstockError } from '../../base/errors.js';
import { keepPasswordSecret, keepSecret, SECRET_NAME } from '../../base/secrets.js';
import { readSecretFile } from '../../base/text-file.js';

export type Environment = Readonly<Record<string, string | undefined>>;

/** Text in which braces go one level deep. */
const ARGUMENT = String.raw`((?:[^{}]|\{[^{}]*\})*)`;
// `$${`, a file, a variable with or without a default, or else a stray `${`.
const REFERENCE = new RegExp(
  String.raw`\$\$\{|\$\{file:(?!-)${ARGUMENT}\}|\$\{([A-Za-z_]\w*)(?::-${ARGUMENT})?\}|\$\{`,
  'g',
);

/** Expands `${NAME}`, `${NAME:-default}` and `${file:path}` in `folder`, but not what they give. */
export function expandVariables(text: string, env: Environment, folder: string): string {
  return text.replace(REFERENCE, (match, path?: string, name?: string, fallback?: string) => {
    if (match === '$${') return '${';
    if (path !== undefined) {
      const secret = readSecretFile(resolve(folder, expandVariables(path, env, folder)));
      keepSecret(secret, match);
      return secret;
    }
    if (name === undefined) {
      const message =
        'expected ${NAME}, ${NAME:-default} or ${file:path}; write $${ for a literal ${';
      throw new PenstockError('config.variable', message);
    }
    const value = Object.hasOwn(env, name) ? env[name] : undefined;
    if (value && SECRET_NAME.test(name)) keepSecret(value, `\${${name}}`);
    else if (value) keepPasswordSecret(value);
    if (fallback !== undefined) return value || expandVariables(fallback, env, folder);
    if (value !== undefined) return value;
    const message = `the variable ${name} is not set; set it, or write \${${name}:-default}`;
    throw new PenstockError('config.variable', message);
  });
}
