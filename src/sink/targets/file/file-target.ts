import { coalesce } from '../../../base/promises.js';
import { nameOf, type TopicPartition } from '../../../base/partition.js';
import { groupBy, sum } from '../../../base/collections.js';
import { diskError } from '../../../stores/file/disk.js';
import type {
  ConnectRequest,
  Channel,
  DirectTarget,
  Parcel,
  SourcePosition,
} from '../../direct/contract.js';
import { type Append, Journal, type State } from './journal.js';
import type { FolderLock } from './lock.js';
import { OutputFile } from './output-file.js';

/** One caller's part of a commit. Without `edit`, it only waits for those before it. */
interface Change {
  parcels: Parcel[];
  edit?: (state: State) => void;
  signal?: AbortSignal;
}

/** Appends to one file. Commits that come together share one journal entry and its syncs. */
export class FileTarget implements DirectTarget {
  private readonly journal: Journal;
  private readonly unsavedStarts: State['starts'] = {};
  private readonly lastAppends = new Map<Parcel['kind'], Append>();
  /** Undefined until the journal has been read and its appends made, and again after a failure. */
  private state: State | undefined;

  constructor(
    private readonly paths: Record<Parcel['kind'] | 'journal', string>,
    private readonly lock: FolderLock,
    private readonly request: Pick<ConnectRequest, 'owner' | 'log' | 'kafkaSource'>,
  ) {
    this.journal = new Journal(paths.journal);
  }

  async claim(partition: TopicPartition, signal: AbortSignal): Promise<Channel> {
    const key = this.keyOf(partition);
    const { positions } = await this.change({ parcels: [], signal });
    return {
      position: positions[key],
      predecessor: positions[key] ? undefined : this.predecessorIn(positions, partition),
      commit: async (parcels, position) => {
        await this.change({ parcels, signal, edit: (state) => (state.positions[key] = position) });
      },
    };
  }

  async positionOf(partition: TopicPartition): Promise<SourcePosition | undefined> {
    return (await this.journal.read()).state.positions[this.keyOf(partition)];
  }

  preview({ kind, bytes }: Parcel): { place: string; text: Buffer } {
    return { place: this.paths[kind], text: bytes };
  }

  async pinStart(topic: string, offsets: number[]): Promise<number[]> {
    const key = `${this.request.owner}/${topic}`;
    const pinned = (await this.journal.read()).state.starts[key];
    // The lock may be a predecessor's still, so the offsets are written with the first commit.
    if (!pinned) this.unsavedStarts[key] = offsets;
    return pinned ?? offsets;
  }

  async close(): Promise<void> {
    if (!this.lock.isHeld) return;
    await this.change({ parcels: [] }).catch(() => {});
    this.lock.release();
  }

  private keyOf(partition: TopicPartition): string {
    return `${this.request.owner}/${nameOf(partition)}`;
  }

  /** A Kafka source's new group is a choice to read again, where a pipeline's new name is not. */
  private predecessorIn(
    positions: State['positions'],
    partition: TopicPartition,
  ): Channel['predecessor'] {
    if (this.request.kafkaSource) return undefined;
    const ending = `/${nameOf(partition)}`;
    const found = Object.entries(positions).findLast(([key]) => key.endsWith(ending));
    return found && { owner: found[0].slice(0, -ending.length), to: found[1].to };
  }

  private readonly change = coalesce<Change, State>(async (changes) => {
    const live = changes.filter(({ signal }) => !signal?.aborted);
    if (live.length === 0) return changes.map(({ signal }) => signal!.reason as Error);
    try {
      await this.lock.hold();
      const state = (this.state ??= await this.recover());
      for (const { edit } of live) edit?.(state);
      state.starts = { ...this.unsavedStarts, ...state.starts };
      const parcels = live.flatMap((one) => one.parcels);
      if (live.some(({ edit }) => edit)) await this.commit(state, parcels);
      return changes.map((one) => (live.includes(one) ? state : (one.signal!.reason as Error)));
    } catch (error) {
      this.state = undefined;
      throw diskError(error, this.paths.data);
    }
  });

  private async commit(state: State, parcels: Parcel[]): Promise<void> {
    const files: OutputFile[] = [];
    try {
      const planned: { file: OutputFile; pieces: Buffer[]; append: Append }[] = [];
      for (const [kind, own] of groupBy(parcels, (parcel) => parcel.kind)) {
        const file = await OutputFile.open(this.paths[kind]);
        files.push(file);
        this.noticeChange(file, this.lastAppends.get(kind));
        await file.endLine();
        // A CSV row's variant is its file's header line.
        const pieces = [await file.lead(own[0]!.variant), ...own.map(({ bytes }) => bytes)];
        const length = sum(pieces, (piece) => piece.length);
        planned.push({ file, pieces, append: { kind, inode: file.inode, at: file.size, length } });
      }
      state.appends = planned.map(({ append }) => append);
      await this.journal.commit(
        state,
        planned.flatMap(({ pieces }) => pieces),
      );
      for (const { file, pieces } of planned) await file.append(pieces);
      await this.journal.settle(state);
      for (const append of state.appends) this.lastAppends.set(append.kind, append);
    } finally {
      await Promise.all(files.map((file) => file.close()));
    }
  }

  private async recover(): Promise<State> {
    const { state, pending } = await this.journal.read();
    let start = 0;
    for (const append of state.appends) {
      const file = await OutputFile.open(this.paths[append.kind]);
      const intended = pending.subarray(start, (start += append.length));
      try {
        if (pending.length === 0) this.noticeChange(file, append);
        else if (!(await file.resume(append, intended))) this.warnOfRepeat(file);
      } finally {
        await file.close();
      }
    }
    if (pending.length > 0) await this.journal.settle(state);
    return state;
  }

  private noticeChange({ path, inode, size }: OutputFile, last: Append | undefined): void {
    if (!last || (last.inode === inode && size >= last.at + last.length)) return;
    const reason =
      `${path} was rotated, truncated or removed. New records go on in it; to write the earlier ` +
      `ones again, stop and remove ${this.paths.journal}`;
    this.request.log.warn({ code: 'store.file-replaced', reason }, 'trouble');
  }

  private warnOfRepeat({ path }: OutputFile): void {
    const reason =
      `${path} was truncated or removed after an append to it was interrupted. That append was ` +
      'made again, so a reader of the old file may see its records twice';
    this.request.log.warn({ code: 'store.file-replaced', reason }, 'trouble');
  }
}
