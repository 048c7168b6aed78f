import { PenstockError } from '../../base/errors.js';
import { nameOf, type TopicPartition } from '../../base/partition.js';
import { withTemporaryFolder } from '../../base/temporary-folder.js';
import { targetOf } from '../../sink/targets/list.js';
import { connectRequestOf } from '../../daemon/lifecycle/open-sink.js';
import { groupOf, type PipelineConfig } from '../../daemon/settings.js';
import { createLogger } from '../../base/log.js';
import { effectOf, seekOffset } from './seek-effect.js';
import { confirm, print } from '../../base/terminal.js';
import type { Source } from '../../ingest/source.js';
import type { Bound } from '../bound.js';
import { planPipeline } from '../../daemon/lifecycle/plan-pipeline.js';
import { refuse } from '../usage.js';

/** Moves the positions that a destination keeps. */
export async function seekInDestination(
  config: PipelineConfig,
  source: Source,
  partitions: TopicPartition[],
  to: Bound,
  yes: boolean | undefined,
): Promise<void> {
  const offsets = await Promise.all(partitions.map((one) => seekOffset(source, one, to)));
  const { forgets, connect } = targetOf(config.sink);
  if (forgets && !source.group) {
    const fact = `${forgets}, so every run reads ${source.name} from its start`;
    if (offsets.every((offset) => offset === 0)) return print(`Nothing to do: ${fact}.`);
    refuse(fact);
  }

  const plan = await withTemporaryFolder('seek', (folder) => planPipeline(config, folder));
  const request = connectRequestOf(config, plan, createLogger('warn'), source.partitions);
  const asked = await connect!({ ...request, dryRun: true });
  const reading = partitions.map((partition) => asked.positionOf(partition));
  const positions = await Promise.all(reading).finally(() => asked.close());
  const moves = partitions.map((partition, index) => ({ ...partition, offset: offsets[index]! }));
  for (const [index, move] of moves.entries()) {
    const storedTo = positions[index]?.to ?? (await source.group?.offset(move));
    const effect = effectOf(source, storedTo, move.offset);
    await print(`${nameOf(move)} will go on at offset ${move.offset}: ${effect}.`);
  }
  await confirm(yes);

  // The group goes first, since one that is left ahead of the position would stop the partition.
  if (source.group?.setOffsets(moves) === false) {
    const message = `group "${groupOf(config)}" has members; stop its daemons, and seek again`;
    throw new PenstockError('kafka.group-in-use', message);
  }
  const target = await connect!(request);
  const moving = moves.map(async ({ offset, ...partition }) => {
    const channel = await target.claim(partition, new AbortController().signal);
    const seeks = (channel.position?.seeks ?? 0) + 1;
    await channel.commit([], { ...channel.position, to: offset, last: undefined, seeks });
  });
  await Promise.all(moving).finally(() => target.close());
  for (const move of moves) await print(`${nameOf(move)} is now at offset ${move.offset}.`);
}
