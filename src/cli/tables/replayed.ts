// The offsets whose rows a replay has written. A table property keeps them for `verify`.
import { z } from 'zod';
import { unlessThrown } from '../../base/errors.js';
import { nameOf, type TopicPartition } from '../../base/partition.js';
import type { TableMetadata } from '../../formats/iceberg/metadata.js';

const PROPERTY = 'penstock.replayed';
/** For each partition. The lowest are joined. */
const MAX_SPANS = 4;

type Span = [from: number, until: number];

const storedSchema = z.record(z.string(), z.array(z.tuple([z.number(), z.number()])));

function storedIn({ properties }: TableMetadata): Record<string, Span[]> {
  const json = unlessThrown((): unknown => JSON.parse(properties[PROPERTY]!));
  return storedSchema.safeParse(json).data ?? {};
}

export function replayedOf(metadata: TableMetadata, partition: TopicPartition): Span[] {
  return storedIn(metadata)[nameOf(partition)] ?? [];
}

/** The properties to set for a snapshot that replays these. */
export function withReplayed(
  metadata: TableMetadata,
  more: { partition: TopicPartition; from: number; until: number }[],
): Record<string, string> {
  const stored = storedIn(metadata);
  for (const { partition, from, until } of more) {
    const spans: Span[] = [...(stored[nameOf(partition)] ?? []), [from, until]];
    const [first, second] = spans.sort(([a], [b]) => a - b) as [Span, Span];
    if (spans.length > MAX_SPANS) spans.splice(0, 2, [first[0], Math.max(first[1], second[1])]);
    stored[nameOf(partition)] = spans;
  }
  return { [PROPERTY]: JSON.stringify(stored) };
}
