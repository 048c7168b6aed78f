import { type FileHandle, readFile, rename, stat, truncate } from 'node:fs/promises';
import { dirname } from 'node:path';
import { z } from 'zod';
import { PenstockError } from '../../../base/errors.js';
import { sum } from '../../../base/collections.js';
import { extensible, inherited, openRecord, parseRecord } from '../../commit/open-record.js';
import { LF } from '../../../base/json/chars.js';
import { ifPresent, syncPath, withFile } from '../../../stores/file/disk.js';
import { positionSchema } from '../../direct/contract.js';

const appendSchema = z.object({
  kind: z.enum(['data', 'dead-letter']),
  inode: z.string(),
  /** The file's length before the append. */
  at: z.int(),
  length: z.int(),
});

const stateSchema = openRecord({
  version: z.literal(1),
  ...extensible,
  /** By `<owner>/<topic>/<partition>`. */
  positions: z.record(z.string(), positionSchema),
  /** What `start: latest` means, by `<owner>/<topic>`. */
  starts: z.record(z.string(), z.array(z.int())),
  /** Those of the last commit. */
  appends: z.array(appendSchema),
});

export type Append = z.output<typeof appendSchema>;
export type State = z.output<typeof stateSchema>;

/**
 * A line of state, followed by the bytes of the appends that it commits until they are made.
 * Replacing it is the commit point, so nothing that reaches the file is ever taken back.
 */
export class Journal {
  constructor(private readonly path: string) {}

  /**
   * `state` is what the next commit builds on. `pending` holds the bytes of `state.appends`, or
   * nothing if they are known to be made.
   */
  async read(): Promise<{ state: State; pending: Buffer }> {
    const bytes = await ifPresent(readFile(this.path));
    if (!bytes) {
      return {
        state: { version: 1, positions: {}, starts: {}, appends: [] },
        pending: Buffer.alloc(0),
      };
    }
    const message = `${this.path} is damaged, or from a newer Penstock. Remove it to start from the beginning`;
    const damaged = (): PenstockError => new PenstockError('log.unreadable', message);
    const end = bytes.indexOf(LF) + 1;
    const state = parseRecord(bytes.subarray(0, end), stateSchema, this.path, damaged);
    const pending = bytes.subarray(end);
    if (![0, sum(state.appends, ({ length }) => length)].includes(pending.length)) throw damaged();
    return { state: inherited(state, stateSchema), pending };
  }

  async commit(state: State, pending: Buffer[]): Promise<void> {
    const draft = `${this.path}.next`;
    const line = Buffer.from(`${JSON.stringify(state)}\n`);
    await withFile(draft, 'w', (file) => writeDurably(file, [line, ...pending]));
    await rename(draft, this.path);
    await syncPath(dirname(this.path));
  }

  /** Drops the bytes, so that the files may be moved away. Losing this to a power cut is harmless. */
  async settle({ appends }: State): Promise<void> {
    // The line may be a newer Penstock's, and so of another length than `state` would give.
    const { size } = await stat(this.path);
    await truncate(this.path, size - sum(appends, ({ length }) => length));
  }
}

/** Each piece is one call, so that another process's appends fall between lines. */
export async function writeDurably(file: FileHandle, pieces: Buffer[]): Promise<void> {
  for (const piece of pieces) {
    for (let at = 0; at < piece.length;) at += (await file.write(piece, at)).bytesWritten;
  }
  await file.datasync();
}
