import { costOf, lengthOf } from '../../../base/bytes/arena.js';
import type { StructType } from '../../../formats/columns/types.js';
import type { GroupJob } from '../../../formats/format.js';
import type { SealedGroup } from '../../../worker/contract.js';
import { givenUp } from '../../checkpointer.js';
import type { SchemaKeeper } from '../../schema/keeper.js';
import { type FileUpload, MultipartUpload, type StagedUpload } from './multipart-upload.js';
import { type BlockLedger, PartBuffer } from './part-buffer.js';
import type { Scratch } from './scratch.js';
import { Spool } from './spool.js';

/** Blocks that have to leave memory make a group if they are this share of one, and else spill. */
const SMALLEST_SHARE = 1 / 6;

/** What a table asks of one of its files. */
export interface TableTerms {
  /** What the file's entry says of it, given its last group's note. */
  describe: (note: unknown) => object;
  /** Makes the file's columns of the schema's. */
  adapt?: (columns: StructType) => StructType;
}

/** Has workers encode a file a group of rows at a time, and uploads each as it comes. */
export class GroupedUpload implements FileUpload {
  /** The file's schema, from its first group on. */
  columns: string | undefined;
  private revision = 0;
  private readonly encoded: PartBuffer;
  /** Unset if the groups go to a spool, to be compressed together. */
  private readonly direct: MultipartUpload | undefined;
  private spool: Spool | undefined;
  private readonly spools = new Set<Spool>();
  private readonly notes: unknown[] = [];
  /** Settles once every group so far is in `encoded`, or given up. */
  private groups: Promise<void> = Promise.resolve();
  /** Of the blocks that have been written, and are not encoded yet. */
  private waitingBytes = 0;
  private state: 'open' | 'ended' | 'discarded' = 'open';

  constructor(
    private readonly upload: FileUpload,
    private readonly groupBytes: number,
    readonly schema: SchemaKeeper,
    private readonly account: BlockLedger & { scratch: Scratch },
    onFailure: (error: unknown) => void,
    private readonly terms?: TableTerms,
  ) {
    this.encoded = new PartBuffer(upload, account, onFailure);
    this.direct = upload instanceof MultipartUpload ? upload : undefined;
  }

  get parts(): FileUpload['parts'] {
    return { partBytes: this.groupBytes - (this.spool?.size ?? 0), minPartBytes: 0 };
  }

  get spooledBytes(): number {
    return (this.spool?.size ?? 0) + (this.upload.spooledBytes ?? 0);
  }

  get heldCost(): number {
    // What waits only to align the next part is too little to end a file for.
    return this.encoded.canShip ? 0 : this.encoded.cost;
  }

  get isOutgrown(): boolean {
    return this.columns !== undefined && this.revision !== this.schema.revision;
  }

  isFull(pendingBytes: number): boolean {
    const ratio = this.direct ? this.account.scratch.ratio : 1;
    const expected = (this.waitingBytes + pendingBytes) * ratio;
    return this.upload.isFull(this.encoded.size + expected);
  }

  write(buffers: Uint8Array[], size: number, isLast: boolean): Promise<void> {
    const enough = this.spool ? this.parts.partBytes : this.groupBytes * SMALLEST_SHARE;
    this.waitingBytes += size;
    if (isLast || size >= enough) return this.encode(buffers, size, isLast);
    this.spools.add((this.spool ??= new Spool(this.account.scratch)));
    return this.spool.write(buffers, size);
  }

  async finish(): Promise<StagedUpload> {
    if (this.state === 'open') await this.encode([], 0, true);
    await this.groups;
    return { ...(await this.upload.finish()), ...this.terms?.describe(this.notes.pop()) };
  }

  async discard(): Promise<void> {
    this.state = 'discarded';
    await Promise.allSettled([this.groups, ...[...this.spools].map((spool) => spool.discard())]);
    this.encoded.discard();
    await this.upload.discard();
  }

  private encode(buffers: Uint8Array[], inMemory: number, isLast: boolean): Promise<void> {
    const { spool, schema, groups: before } = this;
    const isFirst = this.columns === undefined;
    if (isFirst) this.revision = schema.settle();
    if (isLast) this.state = 'ended';
    // Only the footer has field ids, so they may follow a rival's until then.
    this.columns = this.columns === undefined ? schema.columns : schema.renumbered(this.columns);
    const size = inMemory + (spool?.size ?? 0);
    const earlier = isLast ? this.notes : undefined;
    const adapted = this.terms?.adapt?.(JSON.parse(this.columns) as StructType);
    const columns = adapted ? JSON.stringify(adapted) : this.columns;
    const job = { columns, spoolPath: spool?.path, buffers, size, isFirst, earlier };
    this.spool = undefined;
    if (spool) return (this.groups = this.encodeSpool(spool, job, before));

    // Groups are encoded side by side, but for the last, which needs the others' notes.
    const sealed = isLast ? before.then(() => this.seal(job)) : this.seal(job);
    this.groups = Promise.allSettled([before, sealed]).then(([previous, own]) => {
      if (own.status === 'rejected') throw own.reason;
      this.take(own.value, job, previous.status === 'fulfilled');
      if (previous.status === 'rejected') throw previous.reason;
    });
    // The writer hears of a failure from the job that had it.
    this.groups.catch(() => {});
    return sealed.then(() => {});
  }

  /** The budget does not count what is on disk, so it comes back only as fast as the store takes it. */
  private async encodeSpool(spool: Spool, job: GroupJob, before: Promise<void>): Promise<void> {
    const send = async (): Promise<void> => {
      this.take(await this.seal(job), job, true);
      await this.direct?.sent();
    };
    await spool
      .finish(() => before.then(() => spool.inTurn(this.account.scratch.sending, send)))
      .finally(() => before.catch(() => {}));
    this.spools.delete(spool);
  }

  private seal(job: GroupJob): Promise<SealedGroup> {
    const { scratch } = this.account;
    return scratch.sealing(async () => {
      if (this.state === 'discarded') throw givenUp();
      const group = (await scratch.seal(job))!;
      this.account.adopt(costOf(group.lease));
      return group;
    });
  }

  private take(
    { lease, note }: SealedGroup,
    { size, earlier }: GroupJob,
    isInOrder: boolean,
  ): void {
    const { account, encoded } = this;
    if (!isInOrder || this.state === 'discarded') {
      account.arena.free(lease);
      return account.release(costOf(lease));
    }
    this.waitingBytes -= size;
    const usual = this.direct && Math.min(this.groupBytes, this.direct.access.rollBytes);
    if (usual) account.scratch.noteRatio(size, lengthOf(lease), usual);
    encoded.add(lease, earlier ? Infinity : 0);
    if (earlier) this.notes.length = 0;
    this.notes.push(note);
    if (earlier) encoded.ship();
  }
}
