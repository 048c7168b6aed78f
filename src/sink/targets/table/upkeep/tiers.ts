// Which files to merge. A file is written again only with about as many bytes of others, so a row
// is written a few times in all, and late rows go with each other rather than into a large file.
import { KiB } from '../../../../base/units.js';

interface Sized {
  size: number;
}

export interface Tier {
  /** Fewer files wait for more. */
  minFiles: number;
  /** How many times the size of all the others the largest may have. */
  ratio: number;
}

/** While a partition is being written. */
export const BUSY: Tier = { minFiles: 4, ratio: 1 };
/** Among files that have lain a while, so that a finished partition is left with few. */
const QUIET: Tier = { minFiles: 2, ratio: 8 };

/** Writing a file this small again costs less than the requests for it. */
const TINY_BYTES = 128 * KiB;
const MAX_FILES = 500;
const MAX_OVERSHOOT = 1.25;

/** Among one partition's files. @param quiet The last sequence number of those that have lain a while. */
export function dueMerge<File extends Sized & { sequence: number }>(
  files: readonly File[],
  quiet: number,
  targetBytes: number,
): File[] | undefined {
  const lying = files.filter(({ sequence }) => sequence <= quiet);
  return nextMerge(files, BUSY, targetBytes) ?? nextMerge(lying, QUIET, targetBytes);
}

/** The files of the next merge, if one is due. */
export function nextMerge<File extends Sized>(
  files: readonly File[],
  { minFiles, ratio }: Tier,
  targetBytes: number,
): File[] | undefined {
  const ascending = files.toSorted((a, b) => a.size - b.size);
  const tiny = Math.min(TINY_BYTES, targetBytes / 256);
  let [count, smaller] = [0, 0];
  for (const [index, { size }] of ascending.entries()) {
    if (size <= Math.max(tiny, ratio * smaller)) count = index + 1;
    smaller += size;
  }
  if (count < minFiles) return undefined;
  // From the largest down, so that one file reaches the target and the rest stay small.
  for (let largest = count - 1; largest > 0; largest--) {
    const merge: File[] = [];
    let bytes = 0;
    for (let at = largest; at >= 0 && bytes < targetBytes && merge.length < MAX_FILES; at--) {
      const file = ascending[at]!;
      if (bytes + file.size > MAX_OVERSHOOT * targetBytes) continue;
      merge.push(file);
      bytes += file.size;
    }
    const first = merge[0]?.size ?? 0;
    const isWorthIt =
      merge.length === MAX_FILES ||
      bytes >= targetBytes ||
      first <= Math.max(tiny, ratio * (bytes - first));
    if (merge.length > 1 && isWorthIt) return merge;
  }
  return undefined;
}
