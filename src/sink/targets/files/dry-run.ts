import { costOf } from '../../../base/bytes/arena.js';
import { nameOf, type TopicPartition } from '../../../base/partition.js';
import { printableBytes, printableLines } from '../../../base/printable.js';
import { clearProgress } from '../../../base/progress.js';
import { writingOf } from '../../../formats/settings.js';
import { openStore } from '../../../stores/open.js';
import { withoutRetry } from '../../commit/access.js';
import { checkClaimable, startWithoutLog } from '../../commit/claim.js';
import { PartitionLog } from '../../commit/partition-log.js';
import { TopicKeeper } from '../../schema/topic-keeper.js';
import type { Delivery, Sink } from '../../sink.js';
import type { OpenRequest } from '../../target.js';
import { folderOf } from './open-files.js';
import type { SinkSettings } from './settings.js';

/** Reads the log to find where a real run would start, and prints in place of writing. */
export async function openDryRun(
  settings: SinkSettings,
  { owner, share, onSchema }: OpenRequest,
): Promise<Sink> {
  const store = await openStore(settings);
  const access = withoutRetry(store);
  // Fails here, in one line, if the store cannot be read.
  await new PartitionLog({ topic: '_', partition: 0 }, access).newestSeq();
  const writing = writingOf(settings);
  let printed = 0;

  /** With it, the workers find the dead letters that a real run would. */
  async function showSchema(topic: string): Promise<void> {
    if (!writing.grouping) return;
    await new TopicKeeper(access, topic, writing.grouping, (news) =>
      onSchema(topic, { ...news, schema: { ...news.schema, isShown: true } }),
    ).load();
  }

  function print(partition: TopicPartition, { blocks }: Delivery): void {
    share.handToSink(blocks);
    if (blocks.length > 0) clearProgress();
    for (const block of blocks) {
      const place = [store.url, folderOf(block)].filter(Boolean).join('/');
      const offsets = `offsets ${block.firstOffset} to ${block.lastOffset}`;
      const { previewNote, hasHeader }: Partial<typeof writing> =
        block.kind === 'data' ? writing : {};
      const note = previewNote ? `, ${previewNote}` : '';
      process.stdout.write(`==> ${place}/ (${nameOf(partition)}, ${offsets}${note}) <==\n`);
      if (hasHeader) process.stdout.write(printableLines(block.variant));
      // A slow reader of the output holds the memory, and so slows the pipeline.
      process.stdout.write(printableBytes(share.budget.arena.view(block.lease)), () => {
        share.discard([block]);
        share.setSinkLoad({ absorbed: (printed += costOf(block.lease)), stalled: false });
      });
    }
  }

  return {
    writer: (partition) => ({
      async claim(request) {
        const log = new PartitionLog(partition, access);
        const [head] = await Promise.all([log.newest(), showSchema(partition.topic)]);
        if (head) checkClaimable(log, head, request, owner);
        return head ?? { claim: 0, to: startWithoutLog(log, request) };
      },
      append: (delivery) => print(partition, delivery),
      finish: () => new Promise((resolve) => process.stdout.write('', () => resolve())),
      abandon: () => {},
    }),
    pinStart: (_, offsets) => Promise.resolve(offsets),
    close: () => Promise.resolve(store.close()),
  };
}
