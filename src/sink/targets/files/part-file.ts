import type { FileRecord, RollReason } from '../../commit/entry.js';
import type { FileFrame } from '../../../formats/layout-contract.js';
import type { Block } from '../../../worker/contract.js';
import type { FileUpload } from './multipart-upload.js';
import { type BlockLedger, PartBuffer } from './part-buffer.js';

type FileSummary = Pick<
  FileRecord,
  'kind' | 'firstOffset' | 'lastOffset' | 'records' | 'variant' | 'openedAt'
>;

/** One file that is being filled. */
export class PartFile {
  private readonly buffer: PartBuffer;

  constructor(
    readonly summary: FileSummary,
    readonly target: FileUpload,
    private readonly frame: FileFrame,
    ledger: BlockLedger,
    onFailure: (error: unknown) => void,
  ) {
    this.buffer = new PartBuffer(target, ledger, onFailure);
    this.buffer.addFrame(frame.head);
  }

  get isFull(): boolean {
    return this.target.isFull(this.buffer.size);
  }

  /** False also if most of its memory would stay. */
  get canShip(): boolean {
    return this.buffer.canShip && this.buffer.cost >= (this.target.heldCost ?? 0);
  }

  /** The memory that shipping the next part, or else ending the file, would free. */
  get pendingCost(): number {
    return this.canShip ? this.buffer.cost : this.buffer.cost + (this.target.heldCost ?? 0);
  }

  append(block: Block): void {
    this.summary.lastOffset = block.lastOffset;
    this.summary.records += block.records;
    this.frame.add(block);
    this.buffer.add(block.lease);
  }

  ship(): void {
    this.buffer.ship();
  }

  async close(rolled: RollReason): Promise<FileRecord> {
    this.buffer.addFrame(this.frame.tail());
    this.buffer.ship(true);
    return { ...(await this.target.finish()), ...this.summary, rolled };
  }

  discard(): Promise<void> {
    this.buffer.discard();
    return this.target.discard();
  }
}
