import { PenstockError } from '../base/errors.js';
import type { TopicPartition } from '../base/partition.js';
import { duration } from '../base/quantities.js';
import { retryBriefly } from '../base/retry-briefly.js';
import type { Cluster } from '../ingest/kafka/cluster.js';
import { instant } from '../ingest/settings.js';

/** A place in a partition, as a person names it. */
export type Bound =
  | { kind: 'earliest' | 'latest' }
  | { kind: 'offset'; offset: number }
  | { kind: 'time'; time: number };

const TIME_HINT = 'a time with its zone, such as 2026-01-31T08:00:00+08:00';

/** Digits are always an offset, never milliseconds. */
export function parseBound(flag: string, text: string): Bound {
  if (text === 'earliest' || text === 'latest') return { kind: text };
  if (/^\d{1,15}$/.test(text)) return { kind: 'offset', offset: Number(text) };
  const { data: time } = instant.safeParse(text);
  if (time !== undefined) return { kind: 'time', time };
  const message = `${flag}: expected earliest, latest, an offset or ${TIME_HINT}`;
  throw new PenstockError('usage.invalid', message);
}

/** A time, or a duration that is counted back from now. */
export function parseMoment(flag: string, text: string): number {
  const ago = duration.safeParse(text).data;
  const time = ago === undefined ? instant.safeParse(text).data : Date.now() - ago;
  if (time !== undefined) return time;
  const message = `${flag}: expected a duration such as 2h, or ${TIME_HINT}`;
  throw new PenstockError('usage.invalid', message);
}

export function formatBound(bound: Bound): string {
  if (bound.kind === 'offset') return String(bound.offset);
  return bound.kind === 'time' ? new Date(bound.time).toISOString() : bound.kind;
}

export function checkOffsetsHaveOnePartition(bounds: Bound[], partitions: TopicPartition[]): void {
  if (partitions.length === 1 || bounds.every(({ kind }) => kind !== 'offset')) return;
  throw new PenstockError(
    'usage.invalid',
    `an offset belongs to one partition, and there are ${partitions.length}; ` +
      'name it with --topic and --partition',
  );
}

/** An offset is returned as given, whether or not Kafka has it. */
export function offsetOf(
  cluster: Cluster,
  partition: TopicPartition,
  bound: Bound,
): Promise<number> {
  return retryBriefly(async () => {
    if (bound.kind === 'offset') return bound.offset;
    if (bound.kind === 'time') return cluster.offsetAtTime(partition, bound.time);
    return bound.kind === 'latest' ? cluster.endOffset(partition) : cluster.firstOffset(partition);
  });
}

/** What Kafka has of a partition: the offsets `[first, end)`. */
export async function extentOf(
  cluster: Cluster,
  partition: TopicPartition,
): Promise<{ first: number; end: number }> {
  const [first, end] = await Promise.all([
    offsetOf(cluster, partition, { kind: 'earliest' }),
    offsetOf(cluster, partition, { kind: 'latest' }),
  ]);
  return { first, end };
}
