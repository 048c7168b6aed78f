import { posix } from 'node:path';
import { PenstockError } from '../../base/errors.js';
import type { TopicPartition } from '../../base/partition.js';
import { sum } from '../../base/collections.js';
import type { Entry, FileRecord } from '../../sink/commit/entry.js';
import type { PartitionLog } from '../../sink/commit/partition-log.js';
import { PartitionReader, type ReaderTools } from '../../ingest/partition-reader.js';
import { FileFactory } from '../../sink/targets/files/file-factory.js';
import { folderOf, OpenFiles, variantId } from '../../sink/targets/files/open-files.js';
import type { Block } from '../../worker/contract.js';
import type { SinkParts } from '../tables/writer.js';
import { type Stretch, stretchesOf } from './stretches.js';
import { counted, offsetSpan } from '../../base/terminal.js';
import { offsetsOf } from '../file-records.js';

/** The files of a log's newest entry that never became visible. */
export interface Loss {
  log: PartitionLog;
  head: Entry;
  lost: FileRecord[];
}

/** Files that were made again, and that no reader can see yet. */
interface Rebuilt {
  files: FileRecord[];
  discard(): Promise<unknown>;
}

/** Makes lost files again from the source, one at a time, with the sink's parts on this thread. */
export class Rebuilder {
  constructor(
    private readonly parts: SinkParts,
    private readonly tools: ReaderTools,
  ) {}

  /** Files of 0.2.0 may have columns that the schema lacks, and all of them choose those types. */
  async survey({ log: { partition }, lost }: Loss): Promise<void> {
    const schema = await this.parts.loadSchema(partition.topic);
    if (!schema || this.parts.tables) return;
    await new PartitionReader(partition, offsetsOf(lost), this.tools, ({ blocks, shape }) => {
      if (shape) schema.keeperOf('').learn(shape);
      this.tools.share.handToSink(blocks);
      this.parts.account.drop(blocks);
    }).done;
  }

  /** Stages `lost` under the claim after `head`'s. Rejects, leaving nothing, if one differs. */
  async rebuild(loss: Loss): Promise<Rebuilt> {
    const { partition } = loss.log;
    const { logId, claim, to, last } = loss.head;
    // An empty range only proves that this is still the topic that the files came from.
    const empty = { from: to, until: to, last };
    if (last) await new PartitionReader(partition, empty, this.tools, () => {}).done;

    const next = { logId, claim: claim + 1 };
    const factory = await this.parts.factoryOf(partition, next, this.parts.access, Infinity);
    const stages: OpenFiles[] = [];
    const discard = (): Promise<unknown> => Promise.all(stages.map((stage) => stage.discard()));
    const files: FileRecord[] = [];
    try {
      for (const { file, ranges, others } of stretchesOf(loss.lost, loss.head.files)) {
        const staged: FileRecord[] = [];
        for (const range of ranges) {
          staged.push(...(await this.stage(partition, file, range, factory, stages)));
        }
        checkAlike({ file, others }, staged);
        files.push(...staged);
      }
      for (const stage of stages) await stage.confirmSchemas();
    } catch (error) {
      await discard();
      throw error;
    }
    return { files, discard };
  }

  private async stage(
    partition: TopicPartition,
    file: FileRecord,
    range: Stretch['ranges'][number],
    factory: FileFactory,
    stages: OpenFiles[],
  ): Promise<FileRecord[]> {
    let fail!: (error: unknown) => void;
    const failed = new Promise<never>((_, reject) => (fail = reject));
    const stage = new OpenFiles(factory, fail);
    stages.push(stage);

    const isWanted = (block: Block): boolean =>
      block.kind === file.kind &&
      (file.table
        ? block.folder === file.table.name && variantId(block.variant) === file.variant
        : (folderOf(block) || '.') === posix.dirname(file.key));
    const reader = new PartitionReader(
      partition,
      { ...range, now: file.openedAt },
      this.tools,
      (delivery) => {
        const { blocks } = delivery;
        this.tools.share.handToSink(blocks);
        this.parts.account.drop(blocks.filter((block) => !isWanted(block)));
        stage.append({ ...delivery, blocks: blocks.filter(isWanted) });
      },
    );
    await Promise.race([reader.done, failed]).finally(() => reader.stop());
    return stage.close(file.rolled);
  }
}

function checkAlike({ file, others }: Omit<Stretch, 'ranges'>, staged: FileRecord[]): void {
  const { key, records, firstOffset, lastOffset } = file;
  const found = sum(staged, (one) => one.records);
  const sameEnds =
    staged[0]?.firstOffset === firstOffset && staged.some((one) => one.lastOffset === lastOffset);
  if (found === records && sameEnds) return;
  if (others.length > 0) {
    throw new PenstockError(
      'log.cannot-repair',
      `${key} took turns with ${others.map((other) => other.key).join(' and ')}, and their entry ` +
        'does not say which has which rows. Remove those too, and all will be written again',
    );
  }
  throw new PenstockError(
    'log.cannot-repair',
    `${key} held ${counted(records, 'record')}, but ${offsetSpan(firstOffset, lastOffset + 1)} now ` +
      `give ${found === records ? 'other ones' : found} for it: the topic was compacted, a ` +
      `transform does not give the same result twice, or ${file.table ? "the table's columns or partitioning have changed" : 'a column has another type by now'}`,
  );
}
