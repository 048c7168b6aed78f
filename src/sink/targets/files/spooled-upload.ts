import { open, rm } from 'node:fs/promises';
import { GiB, MiB } from '../../../base/units.js';
import type { FileUpload, MultipartUpload, StagedUpload } from './multipart-upload.js';
import type { Scratch } from './scratch.js';
import { Spool } from './spool.js';

const MAX_SPOOL_BYTES = GiB;

/** Spools a file to disk, has a worker compress it, and uploads the result. */
export class SpooledUpload implements FileUpload {
  readonly parts = { partBytes: MiB, minPartBytes: 0 };
  private readonly spool: Spool;

  constructor(
    private readonly upload: MultipartUpload,
    private readonly scratch: Scratch,
  ) {
    this.spool = new Spool(scratch);
  }

  get spooledBytes(): number {
    return this.spool.size;
  }

  isFull(pendingBytes: number): boolean {
    const size = this.spool.size + pendingBytes;
    return size * this.scratch.ratio >= this.upload.access.rollBytes || size >= MAX_SPOOL_BYTES;
  }

  write(buffers: Uint8Array[], size: number): Promise<void> {
    return this.spool.write(buffers, size);
  }

  finish(): Promise<StagedUpload> {
    const { spool, scratch, upload } = this;
    return spool.finish(async () => {
      const job = { spoolPath: spool.path, outputPath: spool.outputPath };
      await spool.inTurn(scratch.sealing, () => scratch.seal(job));
      await rm(spool.path);
      await spool.inTurn(scratch.sending, () => this.send());
      const staged = await upload.finish();
      scratch.noteRatio(spool.size, staged.size, upload.access.rollBytes);
      return staged;
    });
  }

  async discard(): Promise<void> {
    await this.spool.discard();
    await this.upload.discard();
  }

  private async send(): Promise<void> {
    await using file = await open(this.spool.outputPath);
    const { size } = await file.stat();
    const partBytes = Math.min(size, this.upload.parts.partBytes);
    const part = this.scratch.takePart(partBytes);
    for (let position = 0; position < size; position += partBytes) {
      const wanted = Math.min(partBytes, size - position);
      const { bytesRead } = await file.read(part, 0, wanted, position);
      if (bytesRead !== wanted) throw new Error('the sealed file was cut short');
      await this.upload.write([part.subarray(0, wanted)], wanted);
    }
    this.scratch.sparePart = part;
  }
}
