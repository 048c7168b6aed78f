import { open, writeFile, type FileHandle } from 'node:fs/promises';
import zstd from 'zstd-napi/binding.js';
import { MiB } from '../base/units.js';
import type { SpoolJob } from './format.js';

/**
 * Compresses a file as one frame, since common readers stop after the first. It uses two fixed
 * buffers, where the library's stream would leave a new one behind for each piece.
 */
export async function sealZstd({ spoolPath, outputPath }: SpoolJob, level: number): Promise<void> {
  await using spool = await open(spoolPath);
  const compressor = new zstd.CCtx();
  compressor.setParameter(zstd.CParameter.compressionLevel, level);
  compressor.setParameter(zstd.CParameter.checksumFlag, 1);
  // With the size in its header, the frame also suits readers that decompress in one call.
  compressor.setPledgedSrcSize((await spool.stat()).size);
  await writeFile(outputPath, compressed(spool, compressor));
}

async function* compressed(spool: FileHandle, compressor: zstd.CCtx): AsyncGenerator<Buffer> {
  const input = Buffer.allocUnsafeSlow(MiB);
  const output = Buffer.allocUnsafeSlow(MiB);
  for (let isLast = false; !isLast;) {
    const { bytesRead } = await spool.read(input);
    isLast = bytesRead === 0;
    const directive = isLast ? zstd.EndDirective.end : zstd.EndDirective.continue;
    let rest = input.subarray(0, bytesRead);
    for (let isDone = false; !isDone;) {
      const [unflushed, produced, consumed] = compressor.compressStream2(output, rest, directive);
      rest = rest.subarray(consumed);
      isDone = isLast ? unflushed === 0 : rest.length === 0;
      yield output.subarray(0, produced);
    }
  }
}
