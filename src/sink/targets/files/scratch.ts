import { statfs } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { GiB, HOUR, KiB, SECOND } from '../../../base/units.js';
import type { Seal } from '../../../worker/contract.js';

/** A first guess at the size of sealed bytes over their blocks'; each seal corrects it. */
const FIRST_RATIO = 0.4;
const MIN_LIMIT_BYTES = 256 * KiB;
const MAX_LIMIT_BYTES = 2 * GiB;

/** One pipeline's scratch files, for formats whose blocks cannot simply be joined. */
export class Scratch {
  ratio = FIRST_RATIO;
  /** For open files, and as much again for closed ones. */
  limitBytes = MAX_LIMIT_BYTES;
  /** Bytes of files that are still filling, and of those that wait to be sealed and sent. */
  openBytes = 0;
  closedBytes = 0;
  readonly writing = pLimit(8);
  /** The pool runs seals before chunks and cannot take one back, so it gets few at a time. */
  readonly sealing = pLimit(availableParallelism());
  /** Each upload holds a part in memory. */
  readonly sending = pLimit(4);
  /** The last upload's part buffer, for as long as other closed files wait. */
  sparePart: Buffer | undefined;

  private readonly admitting = pLimit(1);
  /** By file, the bytes that have been let onto the disk. */
  private readonly admitted = new Map<object, number>();
  private admittedBytes = 0;
  /** Files that need no more room, and so will give theirs back. */
  private readonly leaving = new Set<object>();
  private onRoom = (): void => {};
  private measuredAt = -Infinity;
  /** Set when the disk refused bytes that it seemed to have room for. */
  private refused = { limit: Infinity, at: 0 };
  private files = 0;

  constructor(
    readonly directory: string,
    readonly seal: Seal,
    readonly onChange: () => void,
  ) {}

  /** Leaves room for closed files, for what sealing makes of them, and for other pipelines. */
  async fitToDisk(): Promise<void> {
    this.measuredAt = performance.now();
    const room = (await this.freeBytes()) + this.admittedBytes;
    // Only trying can tell whether a quota was raised.
    const tried =
      this.refused.limit * 2 ** Math.floor((performance.now() - this.refused.at) / HOUR);
    this.limitBytes = Math.max(MIN_LIMIT_BYTES, Math.min(MAX_LIMIT_BYTES, room / 8, tried));
    this.onChange();
  }

  /**
   * For a file that began under `limitBytes` and found no room. A quota or a limit on file size
   * does not show in the free space, so it is learned here.
   */
  async ranOut(limitBytes: number): Promise<void> {
    const held = this.admittedBytes;
    const [free] = await Promise.all([this.freeBytes(), this.fitToDisk()]);
    if (free <= 2 * held || this.limitBytes <= limitBytes / 2) return;
    this.limitBytes = Math.max(MIN_LIMIT_BYTES, Math.min(held, limitBytes) / 4);
    this.refused = { limit: this.limitBytes, at: performance.now() };
  }

  /**
   * Resolves when `file` may write `size` more bytes. A checkpoint ends many files at once, so
   * they take turns. Turns are in order, and wait only for files that have had all of theirs.
   */
  admit(file: object, size: number): Promise<void> {
    return this.admitting(async () => {
      for (;;) {
        if (performance.now() - this.measuredAt > SECOND) await this.fitToDisk();
        if (this.leaving.size === 0 || this.admittedBytes + size <= 2 * this.limitBytes) break;
        await new Promise<void>((resolve) => (this.onRoom = resolve));
      }
      this.admitted.set(file, (this.admitted.get(file) ?? 0) + size);
      this.admittedBytes += size;
    });
  }

  /** `file` will write no more. */
  leave(file: object): Promise<void> {
    return this.admitting(() => void this.leaving.add(file));
  }

  /** `file` is off the disk. If it was given up, the disk may be the reason. */
  removed(file: object, wasDiscarded: boolean): void {
    this.admittedBytes -= this.admitted.get(file) ?? 0;
    this.admitted.delete(file);
    this.leaving.delete(file);
    if (wasDiscarded) this.measuredAt = -Infinity;
    this.onRoom();
  }

  /** Small outputs are mostly header and footer, and say little about those of the `usual` size. */
  noteRatio(before: number, after: number, usual: number): void {
    if (before === 0) return;
    this.ratio += Math.min(1, before / usual) * (Math.min(1, after / before) - this.ratio);
  }

  takePart(size: number): Buffer {
    const spare = this.sparePart;
    this.sparePart = undefined;
    return spare && spare.length >= size ? spare : Buffer.allocUnsafeSlow(size);
  }

  newPath(): string {
    return join(this.directory, String(this.files++));
  }

  /** If the disk does not say, a write will. */
  private freeBytes(): Promise<number> {
    return statfs(this.directory).then(
      ({ bavail, bsize }) => bavail * bsize,
      () => Infinity,
    );
  }
}
