import { systemClock, unlessAborted } from '../../base/clock.js';
import type { TopicPartition } from '../../base/partition.js';
import { PartitionReader, type Range, type ReaderTools } from '../../ingest/partition-reader.js';
import type { Access } from '../../sink/commit/access.js';
import type { FileRecord } from '../../sink/commit/entry.js';
import { LOG_ID_DIGITS } from '../../sink/commit/succession.js';
import type { Delivery } from '../../sink/sink.js';
import { OpenFiles } from '../../sink/targets/files/open-files.js';
import { type Filler, Pressure } from '../../sink/targets/files/pressure.js';
import type { Block } from '../../worker/contract.js';
import { requireStore } from '../selection.js';
import type { SinkParts } from '../tables/writer.js';

/** Makes a range's files for the live tables. No log names them, and no reader sees them yet. */
export class Stager {
  private readonly stages: OpenFiles[] = [];
  private readonly pressure: Pressure;

  /** @param letters Where its dead letters go. */
  constructor(
    private readonly parts: SinkParts,
    private readonly letters: Access,
    private readonly signal: AbortSignal,
  ) {
    this.pressure = new Pressure(parts.context.runtime.budget.limits.filling);
    this.pressure.accounts.add(parts.account);
    parts.account.weight = 2;
  }

  /** Rejects with `schema.changed` if all has to be read again. */
  async stage(
    tools: ReaderTools,
    partition: TopicPartition,
    range: Range,
    /** If set, the other blocks are dropped, and the schemas learn nothing. */
    isWanted?: (block: Block) => boolean,
  ): Promise<FileRecord[]> {
    const { account, context } = this.parts;
    const claim = { logId: systemClock.token(LOG_ID_DIGITS), claim: 0 };
    const { roll } = requireStore(context.config);
    const factory = await this.parts.factoryOf(partition, claim, this.letters, roll.size);
    let fail!: (error: unknown) => void;
    const failed = new Promise<never>((_, reject) => (fail = reject));
    const closed: Promise<FileRecord[]>[] = [];
    const open = (): OpenFiles => this.stages[this.stages.push(new OpenFiles(factory, fail)) - 1]!;
    const filler = {
      filling: open(),
      stagedFiles: 0,
      checkpointer: {
        commitSoon() {
          closed.push(close(filler.filling));
          closed.at(-1)!.catch(fail);
          filler.filling = open();
        },
      },
    } satisfies Filler;

    const take = (delivery: Delivery): void => {
      const { blocks } = delivery;
      context.share.handToSink(blocks);
      if (isWanted) account.drop(blocks.filter((block) => !isWanted(block)));
      const own = isWanted && { blocks: blocks.filter(isWanted), tableShapes: new Map() };
      filler.filling.append({ ...delivery, ...own });
      this.pressure.relieve(account);
    };
    account.writers.add(filler);
    const reader = new PartitionReader(partition, range, tools, take);
    await unlessAborted(Promise.race([reader.done, failed]), this.signal).finally(() => {
      reader.stop();
      account.writers.delete(filler);
    });
    return (await Promise.all([...closed, close(filler.filling)])).flat();
  }

  /** Ends the uploads that have not been completed. */
  async discard(): Promise<void> {
    await Promise.all(this.stages.splice(0).map((stage) => stage.discard()));
  }
}

async function close(stage: OpenFiles): Promise<FileRecord[]> {
  await stage.publishSchemas();
  const files = await stage.close('close');
  await stage.confirmSchemas();
  return files;
}
