import { systemClock } from '../../base/clock.js';
import { PenstockError } from '../../base/errors.js';
import { nameOf, seekCommand, type TopicPartition } from '../../base/partition.js';
import { sum } from '../../base/collections.js';
import { MiB } from '../../base/units.js';
import { costOf } from '../../base/bytes/arena.js';
import { addCounts, type Block, type Counts, noCounts } from '../../worker/contract.js';
import {
  Checkpointer,
  type CheckpointPolicy,
  type Claim,
  type OpenTarget,
} from '../checkpointer.js';
import { checkResumable, type ClaimRequest } from '../commit/claim.js';
import type { Sink, Writer, WriterListener } from '../sink.js';
import type { OpenRequest } from '../target.js';
import type { Channel, DirectTarget, SourcePosition } from './contract.js';

/** More than this makes a commit no cheaper per byte. */
const FULL_COMMIT_BYTES = 4 * MiB;

/** What one commit will hold. */
interface Load {
  blocks: Block[];
  bytes: number;
  counts: Counts;
  position: SourcePosition;
}

/**
 * Stages a direct target's blocks in memory. They count against the budget until they are
 * committed, so a slow target slows the source.
 */
export class DirectSink implements Sink, OpenTarget {
  readonly clock = systemClock;
  private readonly checkpointers = new Set<Checkpointer>();
  private held = 0;
  private released = 0;

  constructor(
    private readonly target: Omit<DirectTarget, 'positionOf' | 'preview'>,
    readonly policy: Pick<OpenRequest, 'owner' | 'share' | keyof CheckpointPolicy>,
  ) {}

  writer(partition: TopicPartition, listener: WriterListener): Writer {
    return new Checkpointer(partition, this, listener);
  }

  pinStart(topic: string, offsets: number[]): Promise<number[]> {
    return this.target.pinStart(topic, offsets);
  }

  close(): Promise<void> {
    return this.target.close();
  }

  async claim(checkpointer: Checkpointer, request: ClaimRequest): Promise<Claim> {
    const { partition, signal } = checkpointer;
    const channel = await this.target.claim(partition, signal, request.groupOffset);
    let position = startOf(channel, partition, request, this.policy.owner);
    // Or a start that depends on the time would be chosen again after a crash.
    if (!channel.position && position.to > 0) await channel.commit([], position);
    signal.throwIfAborted();

    const loads: Load[] = [];
    this.checkpointers.add(checkpointer);
    signal.addEventListener('abort', () => {
      this.checkpointers.delete(checkpointer);
      this.release(loads.splice(0).flatMap(({ blocks }) => blocks));
    });
    return {
      // Claims leave no mark in the target, and only one after a seek needs telling apart.
      start: { claim: position.seeks ?? 0, to: position.to, last: position.last },
      stage: ({ blocks, counts, to, last }) => {
        this.hold(blocks);
        position = { ...position, to, last: last ?? position.last };
        let load = loads.at(-1);
        if (!load || load.bytes >= (this.target.commitBytes ?? Infinity)) {
          loads.push((load = { blocks: [], bytes: 0, counts: noCounts(), position }));
        }
        load.blocks.push(...blocks);
        load.bytes += sum(blocks, ({ rawBytes }) => rawBytes);
        load.position = position;
        addCounts(load.counts, counts);
      },
      commit: () => this.commit(channel, loads.shift()!),
    };
  }

  drop(blocks: Block[]): void {
    this.hold(blocks);
    this.release(blocks);
  }

  private async commit(channel: Channel, load: Load): ReturnType<Claim['commit']> {
    const { blocks, bytes, counts, position } = load;
    const { arena } = this.policy.share.budget;
    const parcels = blocks.map(({ kind, variant, lease }) => ({
      kind,
      variant,
      bytes: arena.view(lease),
    }));
    await channel.commit(parcels, position).finally(() => this.release(blocks));
    return { to: position.to, counts, files: [], bytes };
  }

  private hold(blocks: Block[]): void {
    const { share } = this.policy;
    share.handToSink(blocks);
    for (const { lease } of blocks) this.held += costOf(lease);
    // Waiting for the timers would leave the source idle.
    if (this.held < FULL_COMMIT_BYTES && share.budget.allows('moving', 2 * this.held)) return;
    for (const checkpointer of this.checkpointers) checkpointer.commitSoon('memory');
  }

  private release(blocks: Block[]): void {
    const { share } = this.policy;
    const cost = sum(blocks, ({ lease }) => costOf(lease));
    this.held -= cost;
    this.released += cost;
    share.discard(blocks);
    share.setSinkLoad({ absorbed: this.released, stalled: false });
  }
}

/** Where a new claim goes on. Throws if it may not. */
function startOf(
  { position, predecessor }: Channel,
  partition: TopicPartition,
  request: ClaimRequest,
  owner: string,
): SourcePosition {
  const name = nameOf(partition);
  if (predecessor) {
    const { to } = predecessor;
    throw new PenstockError(
      'log.other-group',
      `the pipeline "${predecessor.owner}" has written ${name} here up to offset ${to}, and ` +
        `"${owner}" would start again from the beginning. To go on from there, stop the daemon ` +
        `and run ${seekCommand(partition, to)}; to start again, seek to earliest`,
    );
  }
  const to = position?.to ?? request.groupOffset ?? request.start;
  if (to === undefined) {
    const message = `the group has no offset for ${name}, which \`start: committed\` requires`;
    throw new PenstockError('log.no-start', message);
  }
  const reached = { group: owner, claim: position?.seeks ?? 0, to };
  checkResumable(partition, reached, request, 'destination');
  return position ?? { to };
}
