import { hash } from 'node:crypto';
import { resolve } from 'node:path';
import { readTextFile, type TextOptions } from '../base/text-file.js';

/**
 * Reads the files that a pipeline's settings name, as it is planned. Their text counts in the
 * config's hash, which is also how a reload knows that the pipeline has changed.
 */
export class PipelineFiles {
  /** Of each text, in the order of the calls. */
  readonly hashes: string[] = [];

  constructor(private readonly baseDir: string) {}

  /** `path` is relative to the config file. Throws `config.*` errors that name it. */
  async read(path: string, options?: TextOptions): Promise<string> {
    const index = this.hashes.push('') - 1;
    const text = await readTextFile(resolve(this.baseDir, path), options);
    this.hashes[index] = hash('sha256', text);
    return text;
  }
}
