import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import properties from 'dot-properties';
import { messageOf } from '../../base/errors.js';
import { invalidConfig } from './problem.js';
import { readTextFile } from '../../base/text-file.js';
import { expandVariables, type Environment } from './variables.js';

const PROPERTY_NAME = /^[a-z][a-z\d._]*$/;
const PACKAGED = fileURLToPath(new URL('../../../native-config/profiles', import.meta.url));

/** A file of the user's, or else the packaged profile with that short name. */
export function findProfile(name: string, baseDir: string): string {
  const own = resolve(baseDir, name);
  const packaged = resolve(PACKAGED, `${name.toLowerCase()}.properties`);
  return /^[\w-]+$/.test(name) && !existsSync(own) && existsSync(packaged) ? packaged : own;
}

/** Reads a Java-style file of librdkafka properties, with variables expanded in its values. */
export async function readProfile(file: string, env: Environment): Promise<Record<string, string>> {
  const text = await readTextFile(file);
  const result = new Map<string, string>();
  for (const line of properties.parseLines(text, true)) {
    if (!(line instanceof properties.Pair)) continue;
    const refuse = (message: string): Error => {
      const number = text.slice(0, line.range?.[0]).split('\n').length;
      return invalidConfig([`${file}:${number}: ${message}`]);
    };
    if (!PROPERTY_NAME.test(line.key) || !line.separator(text)) {
      throw refuse('expected a librdkafka property, as name=value');
    }
    if (result.has(line.key)) throw refuse(`${line.key} is set twice`);
    try {
      result.set(line.key, expandVariables(line.value.trimEnd(), env, dirname(file)));
    } catch (error) {
      throw refuse(`${line.key}: ${messageOf(error)}`);
    }
  }
  return Object.fromEntries(result);
}
