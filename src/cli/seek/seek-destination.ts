import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { PenstockError } from '../../base/errors.js';
import { nameOf, type TopicPartition } from '../../base/partition.js';
import { withTemporaryFolder } from '../../base/temporary-folder.js';
import { movePositions, readPositions } from '../../sink/direct/positions.js';
import { targetOf } from '../../sink/targets/list.js';
import { connectRequestOf } from '../../daemon/lifecycle/open-sink.js';
import { groupOf, type PipelineConfig } from '../../daemon/settings.js';
import { createLogger } from '../../base/log.js';
import { effectOf, seekOffset } from './seek-effect.js';
import { confirm, print } from '../../base/terminal.js';
import type { Source } from '../../ingest/source.js';
import type { Bound } from '../bound.js';
import { planPipeline } from '../../daemon/lifecycle/plan-pipeline.js';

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
    throw new PenstockError('usage.invalid', fact);
  }

  const prefix = join(tmpdir(), 'penstock-seek-');
  const plan = await withTemporaryFolder(prefix, (folder) => planPipeline(config, folder));
  const request = connectRequestOf(config, plan, createLogger('warn'), source.partitions);
  const positions = await readPositions(await connect!({ ...request, dryRun: true }), partitions);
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
  await movePositions(await connect!(request), moves);
  for (const move of moves) await print(`${nameOf(move)} is now at offset ${move.offset}.`);
}
