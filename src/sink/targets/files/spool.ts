import { open, rm } from 'node:fs/promises';
import type { LimitFunction } from 'p-limit';
import {
  hasCode,
  messageOf,
  PenstockError,
  shortageOf,
  systemCodeOf,
} from '../../../base/errors.js';
import { givenUp } from '../../checkpointer.js';
import type { Scratch } from './scratch.js';

const OUT_OF_ROOM = new Set<string | undefined>(['ENOSPC', 'EDQUOT', 'EFBIG']);

/** Blocks in a scratch file, which is filled, used once and removed. */
export class Spool {
  readonly path: string;
  /** For what a worker makes of it. It is removed with the spool. */
  readonly outputPath: string;
  size = 0;
  /** The last step begun; each waits for the one before. */
  private step: Promise<unknown> = Promise.resolve();
  private account: 'openBytes' | 'closedBytes' | undefined = 'openBytes';
  private readonly limitAtOpen: number;
  private written = 0;
  private isDiscarded = false;

  constructor(private readonly scratch: Scratch) {
    this.limitAtOpen = scratch.limitBytes;
    const path = scratch.newPath();
    [this.path, this.outputPath] = [`${path}.spool`, `${path}.sealed`];
  }

  write(buffers: Uint8Array[], size: number): Promise<void> {
    this.size += size;
    this.scratch.openBytes += size;
    const turn = this.scratch.admit(this, size);
    return this.enqueue(turn, () =>
      this.inTurn(this.scratch.writing, () => this.append(buffers, size)),
    );
  }

  /** Runs `use` once all is written. */
  finish<T>(use: () => Promise<T>): Promise<T> {
    this.moveTo('closedBytes');
    return this.enqueue(this.scratch.leave(this), async () => {
      const result = await use();
      await this.remove();
      return result;
    });
  }

  async discard(): Promise<void> {
    this.isDiscarded = true;
    await Promise.allSettled([this.step]);
    if (this.account) await this.remove();
  }

  /** A file that was given up while it waited takes no turn from live ones. */
  inTurn<T>(limit: LimitFunction, step: () => Promise<T>): Promise<T> {
    return limit(() => {
      if (this.isDiscarded) throw givenUp();
      return step();
    });
  }

  private async append(buffers: Uint8Array[], size: number): Promise<void> {
    await using file = await open(this.path, 'a', 0o600);
    const { bytesWritten } = await file.writev(buffers);
    // A full disk writes short, and says why only when it is given the rest.
    if (bytesWritten < size) await file.appendFile(Buffer.concat(buffers).subarray(bytesWritten));
    this.written += size;
    // A cleaner of temporary files may have removed the start.
    const found = (await file.stat()).size;
    if (found !== this.written) throw new Error(`${found} of ${this.written} bytes are there`);
  }

  private async remove(): Promise<void> {
    this.moveTo(undefined);
    if (this.scratch.closedBytes === 0) this.scratch.sparePart = undefined;
    this.scratch.onChange();
    await Promise.allSettled([this.path, this.outputPath].map((path) => rm(path, { force: true })));
    this.scratch.removed(this, this.isDiscarded);
  }

  private moveTo(account: 'closedBytes' | undefined): void {
    if (this.account) this.scratch[this.account] -= this.size;
    if (account) this.scratch[account] += this.size;
    this.account = account;
  }

  private enqueue<T>(turn: Promise<void>, step: () => Promise<T>): Promise<T> {
    const before = this.step;
    const done = turn.then(() => before).then(() => step().catch(this.explain));
    return (this.step = done);
  }

  /** What the machine refuses now it may allow later, when the records are read again. */
  private readonly explain = async (cause: unknown): Promise<never> => {
    const { scratch } = this;
    const isPassing = hasCode(cause, 'format.seal-failed') && (cause as PenstockError).retryable;
    if (cause instanceof PenstockError && !isPassing) throw cause;
    const reason = shortageOf(cause) ?? messageOf(cause);
    if (OUT_OF_ROOM.has(systemCodeOf(cause))) await scratch.ranOut(this.limitAtOpen);
    const message = `cannot build a file in the scratch directory ${scratch.directory}: ${reason}`;
    throw new PenstockError('system.scratch', message, { cause, retryable: true });
  };
}
