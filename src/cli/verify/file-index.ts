import { posix } from 'node:path';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { crc64 } from '../../base/bytes/checksums.js';
import type { Entry } from '../../sink/commit/entry.js';
import type { FileName } from '../../sink/commit/file-name.js';

/** Which files a log's retained entries account for. A busy log names millions. */
export class FileIndex {
  newest: Entry | undefined;
  private oldest: Entry | undefined;
  private readonly keys = new KeySet();

  add(entry: Entry): void {
    if (entry.seq > (this.newest?.seq ?? -1)) this.newest = { ...entry, files: [] };
    if (entry.seq < (this.oldest?.seq ?? Infinity)) this.prunedBefore(entry);
    for (const { key, table } of entry.files) this.keys.add(table ? inTable(key) : key);
  }

  /** Files of earlier entries can no longer be judged. */
  prunedBefore(oldest: Entry): void {
    this.oldest = { ...oldest, files: [] };
  }

  explains(key: string, name: FileName): boolean {
    return this.keys.has(key) || this.keys.has(inTable(key)) || this.wasPruned(name);
  }

  private wasPruned({ claim, firstOffset }: FileName): boolean {
    const oldest = this.oldest;
    if (!oldest || oldest.seq === 0) return false;
    if (claim !== oldest.claim) return claim < oldest.claim;
    return (oldest.kind === 'data' || oldest.kind === 'idle') && firstOffset < oldest.from;
  }
}

/** A table's file has a URI for its key, which a listing does not give. */
function inTable(key: string): string {
  return `//${posix.basename(key)}`;
}

/** Keeps only a checksum of each key, in eight bytes. */
class KeySet {
  private readonly bytes = new ByteWriter(512);
  private isSorted = true;

  add(key: string): void {
    const { bytes } = this;
    bytes.length = bytes.reserve(8).writeBigUInt64LE(crc64(Buffer.from(key)), bytes.length);
    this.isSorted = false;
  }

  has(key: string): boolean {
    const checksums = new BigUint64Array(this.bytes.views.memory, 0, this.bytes.length / 8);
    if (!this.isSorted) checksums.sort();
    this.isSorted = true;
    const wanted = crc64(Buffer.from(key));
    let low = 0;
    for (let high = checksums.length; low < high;) {
      const middle = (low + high) >>> 1;
      if (checksums[middle]! < wanted) low = middle + 1;
      else high = middle;
    }
    return checksums[low] === wanted;
  }
}
