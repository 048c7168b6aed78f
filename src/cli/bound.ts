import type { TopicPartition } from '../base/partition.js';
import { duration } from '../base/quantities.js';
import { instant } from '../kafka/settings.js';
import type { Source } from '../ingest/source.js';
import { refuse } from './usage.js';

/** A place in a partition, as a person names it. */
export type Bound =
  | { kind: 'earliest' | 'latest' }
  | { kind: 'offset'; offset: number }
  | { kind: 'time'; time: number };

const TIME_HINT = 'a time with its zone, such as 2026-01-31T08:00:00+08:00';

/** Digits are always an offset, never milliseconds. */
export function parseBound(flag: string, text: string, otherWords: string[] = []): Bound {
  const word = text.toLowerCase();
  if (word === 'earliest' || word === 'latest') return { kind: word };
  if (/^\d{1,15}$/.test(text)) return { kind: 'offset', offset: Number(text) };
  const { data: time } = instant.safeParse(text);
  if (time !== undefined) return { kind: 'time', time };
  const words = ['earliest', 'latest', ...otherWords].join(', ');
  refuse(`${flag}: expected ${words}, an offset or ${TIME_HINT}`);
}

/** A time, or a duration that is counted back from now. */
export function parseMoment(flag: string, text: string): number {
  const ago = duration.safeParse(text).data;
  const time = ago === undefined ? instant.safeParse(text).data : Date.now() - ago;
  if (time !== undefined) return time;
  refuse(`${flag}: expected a duration such as 2h, or ${TIME_HINT}`);
}

export function formatBound(bound: Bound): string {
  if (bound.kind === 'offset') return String(bound.offset);
  return bound.kind === 'time' ? new Date(bound.time).toISOString() : bound.kind;
}

export function checkOffsetsHaveOnePartition(bounds: Bound[], partitions: TopicPartition[]): void {
  if (partitions.length === 1 || bounds.every(({ kind }) => kind !== 'offset')) return;
  refuse(
    `an offset belongs to one partition, and there are ${partitions.length}; ` +
      'name it with --topic and --partition',
  );
}

/** An offset is returned as given, whether or not the source has it. */
export async function offsetOf(
  { name, extent, offsetAtTime }: Source,
  partition: TopicPartition,
  bound: Bound,
): Promise<number> {
  if (bound.kind === 'offset') return bound.offset;
  if (bound.kind === 'time') {
    if (offsetAtTime) return offsetAtTime(partition, bound.time);
    refuse(`${name} cannot be searched by time; give an offset`);
  }
  const { first, end } = await extent(partition);
  if (bound.kind === 'earliest') return first;
  if (end < Infinity) return end;
  refuse(`${name} has no known end; give an offset`);
}
