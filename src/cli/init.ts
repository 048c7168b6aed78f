import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { messageOf, PenstockError } from '../base/errors.js';
import { print } from '../base/terminal.js';
import { DEFAULT_CONFIG, refuse } from './usage.js';

const TEMPLATE = new URL('../../native-config/pipelines.yaml', import.meta.url);

export async function init(file: string): Promise<void> {
  if (!/\.ya?ml$/i.test(file)) refuse(`${file}: expected a name that ends in .yaml`);
  const text = await readFile(TEMPLATE);
  try {
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, text, { flag: 'wx' });
  } catch (cause) {
    const { code, syscall } = cause as NodeJS.ErrnoException;
    const isThere = code === 'EEXIST' && syscall === 'open';
    const why = isThere
      ? 'is already there; name another file'
      : `cannot be written: ${messageOf(cause)}`;
    throw new PenstockError('usage.invalid', `${file} ${why}`, { cause });
  }
  const argument = file === DEFAULT_CONFIG ? '' : ` ${file}`;
  await print(`Wrote ${file}. Edit it, then run: penstock validate --connect${argument}`);
}
