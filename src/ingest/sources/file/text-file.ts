import type { BigIntStats } from 'node:fs';
import { type FileHandle, open, stat } from 'node:fs/promises';
import { errnoOf, messageOf, PenstockError } from '../../../base/errors.js';
import { MiB } from '../../../base/units.js';
import { Encoding } from './encoding.js';

/** Makes a chunk, which has a cost for each folder. Even, so that it starts with a whole UTF-16 unit. */
export const BLOCK_BYTES = MiB;
const LONGEST_MARK = 3;

/** An open file, which stays the same one whatever happens to its name. */
export class TextFile {
  private constructor(
    readonly path: string,
    readonly handle: FileHandle,
  ) {}

  /** Undefined if there is no such file. */
  static async open(path: string): Promise<TextFile | undefined> {
    try {
      // Opening a pipe would wait for its writer.
      if (!(await stat(path)).isFile()) throw new Error('it is not a regular file');
      return new TextFile(path, await open(path));
    } catch (cause) {
      if (errnoOf(cause) === 'ENOENT') return undefined;
      const message = `source.file.path: cannot read ${path}: ${messageOf(cause)}`;
      throw new PenstockError('config.unreadable', message, { cause });
    }
  }

  stat(): Promise<BigIntStats> {
    return this.handle.stat({ bigint: true });
  }

  /** Whether its path now leads to another file. */
  async isSuperseded(): Promise<boolean> {
    const own = await this.stat();
    const named = await stat(this.path, { bigint: true }).catch(() => own);
    return named.ino !== own.ino || named.dev !== own.dev;
  }

  /** Fewer bytes than `into` holds only at the end of the file. */
  async read(position: number, into: Buffer): Promise<Buffer> {
    let length = 0;
    while (length < into.length) {
      const rest = into.subarray(length);
      const { bytesRead } = await this.handle.read(rest, 0, rest.length, position + length);
      if (bytesRead === 0) break;
      length += bytesRead;
    }
    return into.subarray(0, length);
  }

  async encoding(): Promise<Encoding> {
    return Encoding.of(await this.read(0, Buffer.alloc(LONGEST_MARK)));
  }

  /** The bytes of `[from, until)` that exist. Each block is valid until the next. */
  async *blocks(from: number, until: number): AsyncGenerator<{ at: number; bytes: Buffer }> {
    const buffer = Buffer.allocUnsafe(BLOCK_BYTES);
    for (let at = from; at < until; at += BLOCK_BYTES) {
      const bytes = await this.read(at, buffer.subarray(0, Math.min(BLOCK_BYTES, until - at)));
      yield { at, bytes };
      if (bytes.length < BLOCK_BYTES) return;
    }
  }

  /** Where the last complete line of the first `size` bytes ends. */
  async lastLineEnd(size: number): Promise<number> {
    const encoding = await this.encoding();
    for (let at = size - (size % BLOCK_BYTES); at >= 0; at -= BLOCK_BYTES) {
      const block = await this.read(at, Buffer.allocUnsafe(Math.min(BLOCK_BYTES, size - at)));
      let last = 0;
      for (let end; (end = encoding.nextLine(block, last)) >= 0;) last = end;
      if (last > 0) return at + last;
    }
    return 0;
  }

  /** Where the line that goes on at `from` ends; undefined if it is not complete. */
  async nextLineEnd(from: number): Promise<number | undefined> {
    const encoding = await this.encoding();
    for await (const { at, bytes } of this.blocks(from, Infinity)) {
      const end = encoding.nextLine(bytes, 0);
      if (end >= 0) return at + end;
    }
    return undefined;
  }

  close(): Promise<void> {
    return this.handle.close();
  }
}
