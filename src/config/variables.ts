import { PenstockError } from '../base/errors.js';

export type Environment = Readonly<Record<string, string | undefined>>;

// `$${`, a reference whose default may hold one level of braces, or else a stray `${`.
const REFERENCE = /\$\$\{|\$\{([A-Za-z_]\w*)(?::-((?:[^{}]|\{[^{}]*\})*))?\}|\$\{/g;

/** Expands `${NAME}` and `${NAME:-default}`. What a variable holds is not expanded again. */
export function expandVariables(text: string, env: Environment): string {
  return text.replace(REFERENCE, (match, name?: string, fallback?: string) => {
    if (match === '$${') return '${';
    if (name === undefined) {
      const message = 'expected ${NAME} or ${NAME:-default}; write $${ for a literal ${';
      throw new PenstockError('config.variable', message);
    }
    const value = Object.hasOwn(env, name) ? env[name] : undefined;
    if (fallback !== undefined) return value || expandVariables(fallback, env);
    if (value !== undefined) return value;
    const message = `the variable ${name} is not set; set it, or write \${${name}:-default}`;
    throw new PenstockError('config.variable', message);
  });
}
