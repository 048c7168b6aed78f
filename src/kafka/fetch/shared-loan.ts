import type { Chunk, Loan } from '../batches/chunk.js';
import type { BatchSpan } from './spans.js';

/** A response's memory, which goes back when its reader and every chunk cut from it are done. */
export class SharedLoan {
  readonly bytes: Buffer;
  private holders = 1;

  constructor(private readonly loan: Loan) {
    this.bytes = loan.bytes;
  }

  /** `records` is a view of this loan's bytes. */
  cut(records: Buffer, { start, end, to, aborted }: BatchSpan): Chunk {
    const whole = this.loan.lease;
    const skipped = records.byteOffset - this.bytes.byteOffset;
    const lease =
      'start' in whole
        ? { start: whole.start + skipped + start, length: end - start }
        : { bytes: sendable(records.subarray(start, end)) };
    this.holders++;
    return { lease, to, aborted, release: () => this.release() };
  }

  release(): void {
    if (--this.holders === 0) this.loan.release();
  }
}

/** A view of unshared memory would take the whole response with it to a worker. */
function sendable(view: Buffer): Uint8Array {
  return view.buffer instanceof SharedArrayBuffer ? view : new Uint8Array(view);
}
