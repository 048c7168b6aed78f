import { sum } from '../base/collections.js';
import { KEPT_BUFFER_BYTES } from '../base/record-limits.js';
import { KiB } from '../base/units.js';
import { ByteWriter } from '../base/bytes/byte-writer.js';
import { crc32 } from '../base/bytes/checksums.js';
import { deflateBlock } from '../base/bytes/deflate.js';
import type { HeldRows, Part } from '../formats/encoder.js';
import type { Block, Keep } from './contract.js';
import type { Folder } from './route/router.js';

const BLOCK_COST = 4 * KiB;

/** The rows of one folder and variant. */
interface BlockRows extends Pick<Block, 'variant' | 'records' | 'firstOffset' | 'lastOffset'> {
  folder: Folder;
  /** Where each stretch of its rows starts and ends among all rows. */
  ranges: number[];
}

/**
 * Gathers a chunk's output. Rows of every folder go into one buffer as they come and are sorted
 * out at the end, so a folder costs no buffer, and rows are taken back by shortening the one.
 */
export class BlockCollector {
  readonly rows = new ByteWriter();
  /** Rows up to here have a target. */
  private filed = 0;
  /** Where the latest rows of the current target start. */
  private rangeStart = 0;
  private blockCount = 0;
  private current: BlockRows | undefined;
  private readonly targets = new Map<string, Map<string, BlockRows>>();
  private readonly joined = new ByteWriter();

  /** `gzipLevel` is undefined for blocks that stay as they are. */
  constructor(
    private readonly kind: Block['kind'],
    private readonly gzipLevel?: number,
    private readonly held?: HeldRows,
  ) {}

  /** With what each block will take of the sink, which for a small one is far more than its rows. */
  get cost(): number {
    return this.rows.length + this.blockCount * BLOCK_COST;
  }

  /** Files the next row, which ends at `end` in `rows`. */
  file(folder: Folder, variant: string, offset: number, end: number): void {
    let target = this.current;
    if (target?.folder !== folder || target.variant !== variant) {
      target = this.switchTo(folder, variant, offset);
    }
    target.records++;
    target.lastOffset = offset;
    this.filed = end;
  }

  /** Files all the rows that have no target yet. */
  fileAll(folder: Folder, records: number, firstOffset: number, lastOffset: number): void {
    this.file(folder, '', firstOffset, this.rows.length);
    this.current!.records += records - 1;
    this.current!.lastOffset = lastOffset;
  }

  /** Takes back what was written but not filed. */
  rollBack(): void {
    this.rows.length = this.filed;
    this.held?.rollBack();
  }

  finish(keep: Keep): Block[] {
    this.endRange();
    const targets = [...this.targets.values()].flatMap((byFolder) => [...byFolder.values()]);
    const { kind, held, gzipLevel } = this;
    return targets.flatMap(({ folder, ranges, ...target }) => {
      const raw = this.join(ranges);
      const parts: Iterable<Part> = held?.partsOf(folder.path, raw) ?? [{ pieces: [raw] }];
      return Array.from(parts, ({ pieces, ...part }) => ({
        kind,
        folder: folder.path,
        ...(folder.end !== undefined && { folderEnd: folder.end }),
        ...target,
        ...part,
        rawBytes: sum(pieces, ({ length }) => length),
        crc32: gzipLevel === undefined ? 0 : crc32(raw),
        lease: keep(gzipLevel === undefined ? pieces : [deflateBlock(raw, gzipLevel)]),
      }));
    });
  }

  reset(): void {
    this.rows.reset(KEPT_BUFFER_BYTES);
    this.joined.reset(KEPT_BUFFER_BYTES);
    this.filed = this.rangeStart = this.blockCount = 0;
    this.current = undefined;
    this.targets.clear();
  }

  private switchTo(folder: Folder, variant: string, offset: number): BlockRows {
    let byFolder = this.targets.get(variant);
    if (!byFolder) this.targets.set(variant, (byFolder = new Map<string, BlockRows>()));
    let target = byFolder.get(folder.path);
    if (!target) {
      target = { folder, variant, records: 0, firstOffset: offset, lastOffset: offset, ranges: [] };
      byFolder.set(folder.path, target);
      this.blockCount++;
    }
    target.folder = folder;
    if (target !== this.current) this.endRange();
    return (this.current = target);
  }

  private endRange(): void {
    if (this.filed > this.rangeStart) this.current!.ranges.push(this.rangeStart, this.filed);
    this.rangeStart = this.filed;
  }

  private join(ranges: readonly number[]): Buffer {
    const { rows, joined } = this;
    if (ranges.length === 2) return rows.buffer.subarray(ranges[0], ranges[1]);
    joined.reset();
    for (let i = 0; i < ranges.length; i += 2) joined.copy(rows.buffer, ranges[i], ranges[i + 1]);
    return joined.view();
  }
}
