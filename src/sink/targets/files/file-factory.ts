import type { Entry } from '../../commit/entry.js';
import { fileKey } from '../../commit/file-name.js';
import type { FileLayout } from '../../../formats/layout-contract.js';
import type { Block } from '../../../worker/contract.js';
import type { Tables } from '../table/tables.js';
import type { Keepers } from '../../schema/keeper.js';
import { GroupedUpload } from './grouped-upload.js';
import { type FileUpload, MultipartUpload, type UploadAccess } from './multipart-upload.js';
import type { BlockLedger } from './part-buffer.js';
import type { Scratch } from './scratch.js';
import { SpooledUpload } from './spooled-upload.js';

export interface FileSetup {
  layouts: Record<Block['kind'], FileLayout>;
  account: BlockLedger & { scratch: Scratch; drop(blocks: Block[]): void };
  /** Set if data files go to tables. */
  tables?: Tables | undefined;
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
    readonly keepers?: Keepers,
  ) {}

  open(folder: string, block: Block, onFailure: (error: unknown) => void): FileUpload {
    const { kind, firstOffset } = block;
    const { layouts, account, tables } = this.setup;
    const { extension, isSpooled, groupBytes } = layouts[kind];
    const { logId, claim } = this.claim;
    const place = kind === 'data' ? tables?.placeOf(block) : undefined;
    const name = { partition: this.partition, firstOffset, logId, claim, counter: this.count++ };
    const access = place ? { ...this.access, store: place.store } : this.access;
    const upload = new MultipartUpload(fileKey(place?.folder ?? folder, name, extension), access);
    const target = isSpooled ? new SpooledUpload(upload, account.scratch) : upload;
    if (!groupBytes) return target;
    const keeper = this.keepers!.keeperOf(folder);
    return new GroupedUpload(target, groupBytes, keeper, account, onFailure, place);
  }
}
