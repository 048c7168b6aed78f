import { nameOf, type TopicPartition } from '../../base/partition.js';
import { offsetSpan, warn } from '../../base/terminal.js';
import type { Extent } from '../../ingest/source.js';
import type { Access } from '../../sink/commit/access.js';
import type { Entry } from '../../sink/commit/entry.js';
import { historyOf } from '../../sink/commit/history.js';
import { refuse } from '../usage.js';

/** The offsets within `limits` that the live log has from one config. Undefined if there are none. */
export async function storedBy(
  hash: string,
  access: Access,
  partition: TopicPartition,
  limits: Extent,
): Promise<Extent | undefined> {
  const name = nameOf(partition);
  const stretches: Extent[] = [];
  let oldest: Entry | undefined;
  for await (const { entry, standing } of historyOf(access, partition)) {
    if (standing === 'void') continue;
    oldest = entry;
    const [first, end] = [Math.max(entry.from, limits.first), Math.min(entry.to, limits.end)];
    if (entry.kind !== 'data' || !entry.config.startsWith(hash) || first >= end) continue;
    stretches.push({ first, end });
  }
  if (oldest && oldest.seq > 0 && oldest.config.startsWith(hash) && oldest.from > limits.first) {
    warn(
      `the log of ${name} goes back only to offset ${oldest.from}, and config ${hash} may have stored earlier ones`,
    );
  }
  const apart = joined(stretches);
  if (apart.length <= 1) return apart[0];
  const list = apart.map(({ first, end }) => offsetSpan(first, end)).join(' and ');
  refuse(
    `config ${hash} stored ${list} of ${name}, and not those between. Replay them one at a time: ` +
      'add --from or --to, with a time between them',
  );
}

/** Most follow each other, and after a seek backwards they may overlap. */
function joined(stretches: Extent[]): Extent[] {
  const result: Extent[] = [];
  for (const stretch of stretches.sort((a, b) => a.first - b.first)) {
    const last = result.at(-1);
    if (last && stretch.first <= last.end) last.end = Math.max(last.end, stretch.end);
    else result.push(stretch);
  }
  return result;
}
