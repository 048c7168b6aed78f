import { createReadStream } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { hasCode, messageOf, PenstockError, shortageOf } from '../../../../base/errors.js';
import type { KeyTask } from '../../../../formats/iceberg/keys/tasks.js';
import type { Scratch } from '../../files/scratch.js';

/** Scratch files, and a worker for tasks on them. A fault of the disk is `system.scratch`. */
export interface Desk {
  newName(): string;
  put(name: string, bytes: AsyncIterable<Buffer>): Promise<void>;
  read(name: string, pieceBytes: number): AsyncIterable<Buffer>;
  /** Never rejects. */
  remove(names: Iterable<string>): Promise<void>;
  run(task: KeyTask): Promise<unknown>;
}

export function scratchDesk(scratch: Scratch): Desk {
  function explain(cause: unknown): never {
    const isPassing = hasCode(cause, 'format.seal-failed') && (cause as PenstockError).retryable;
    if (cause instanceof PenstockError && !isPassing) throw cause;
    const reason = shortageOf(cause) ?? messageOf(cause);
    const message = `cannot look up a table's keys in the scratch directory ${scratch.directory}: ${reason}`;
    throw new PenstockError('system.scratch', message, { cause, retryable: true });
  }

  return {
    newName: () => `${scratch.newPath()}.keys`,
    put: (name, bytes) => writeFile(name, bytes, { mode: 0o600 }).catch(explain),
    async *read(name, highWaterMark) {
      try {
        yield* createReadStream(name, { highWaterMark }) as AsyncIterable<Buffer>;
      } catch (error) {
        explain(error);
      }
    },
    async remove(names) {
      await Promise.allSettled([...names].map((name) => rm(name, { force: true })));
    },
    run: async (task) => (await scratch.sealing(() => scratch.seal({ task })).catch(explain))!.note,
  };
}
