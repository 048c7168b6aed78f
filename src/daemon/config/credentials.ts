import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { hasCode } from '../../base/errors.js';
import { keepSecret } from '../../base/secrets.js';
import { readSecretFile, unreadable } from '../../base/text-file.js';

/** Others, such as `ca.pem` or Kubernetes' `..data`, are for settings that take a path. */
const VARIABLE_NAME = /^[A-Z_][A-Z\d_]*$/;

/**
 * Makes each file in systemd's credentials directory the variable of the same name, for the config,
 * the stores and modules alike. `/proc/<pid>/environ` does not show variables that are set this way.
 */
export function adoptCredentials(env = process.env): void {
  const directory = env.CREDENTIALS_DIRECTORY;
  if (!directory) return;
  for (const name of namesIn(directory).filter((name) => VARIABLE_NAME.test(name))) {
    try {
      const value = readSecretFile(join(directory, name));
      keepSecret(value, `\${${name}}`);
      // Other threads may be reading the environment, so it is left alone where it can be.
      if (env[name] !== value) env[name] = value;
    } catch (error) {
      // A keytab or a key store is no text, and is used by its path.
      if (!hasCode(error, 'config.encoding')) throw error;
    }
  }
}

function namesIn(directory: string): string[] {
  try {
    return readdirSync(directory);
  } catch (error) {
    throw unreadable(directory, error);
  }
}
