import type { Entry } from '../../commit/entry.js';
import { fileKey } from '../../commit/file-name.js';
import type { FileLayout } from '../../../formats/layout-contract.js';
import type { Block } from '../../../worker/contract.js';
import type { SchemaKeeper } from '../../schema/keeper.js';
import { GroupedUpload } from './grouped-upload.js';
import { type FileUpload, MultipartUpload, type UploadAccess } from './multipart-upload.js';
import type { BlockLedger } from './part-buffer.js';
import type { Scratch } from './scratch.js';
import { SpooledUpload } from './spooled-upload.js';

export interface FileSetup {
  layouts: Record<Block['kind'], FileLayout>;
  account: BlockLedger & { scratch: Scratch };
}

/** Names the files of one claim, and gives each the upload that its format needs. */
export class FileFactory {
  /** How many files have been named. */
  count = 0;

  constructor(
    private readonly partition: number,
    private readonly claim: Pick<Entry, 'logId' | 'claim'>,
    readonly setup: FileSetup,
    private readonly access: UploadAccess,
    /** Set if data files have the sink's schema. */
    readonly schema?: SchemaKeeper,
  ) {}

  open(
    folder: string,
    { kind, firstOffset }: Block,
    onFailure: (error: unknown) => void,
  ): FileUpload {
    const { layouts, account } = this.setup;
    const { extension, isSpooled, groupBytes } = layouts[kind];
    const { logId, claim } = this.claim;
    const name = { partition: this.partition, firstOffset, logId, claim, counter: this.count++ };
    const upload = new MultipartUpload(fileKey(folder, name, extension), this.access);
    const target = isSpooled ? new SpooledUpload(upload, account.scratch) : upload;
    if (!groupBytes) return target;
    return new GroupedUpload(target, groupBytes, this.schema!, account, onFailure);
  }
}
