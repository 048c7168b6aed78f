import { nameOf, type TopicPartition } from '../../base/partition.js';
import { type Bound, offsetOf } from '../bound.js';
import { counted, offsetSpan } from '../../base/terminal.js';
import type { Source } from '../../ingest/source.js';
import { refuse } from '../usage.js';

/** Rejects if the source does not have the place. */
export async function seekOffset(
  source: Source,
  partition: TopicPartition,
  bound: Bound,
): Promise<number> {
  const offset = await offsetOf(source, partition, bound);
  const { first, end } = await source.extent(partition);
  if (offset >= first && offset <= end) return offset;
  refuse(`${nameOf(partition)} has no offset ${offset}; choose one from ${first} to ${end}`);
}

/** Offsets bound the records, since compaction and transactions leave some unused. */
export function effectOf(source: Source, storedTo: number | undefined, offset: number): string {
  if (storedTo === undefined)
    return 'it has no log yet, and nothing before that offset will be stored';
  if (offset === storedTo) return 'no record will be skipped or stored twice';
  const [from, until] = [Math.min(offset, storedTo), Math.max(offset, storedTo)];
  const fate = offset > storedTo ? 'skipped' : 'stored twice';
  if (!source.offsetsAreBytes) {
    return `up to ${counted(until - from, 'record')} (${offsetSpan(from, until)}) will be ${fate}`;
  }
  const lines = `the lines in ${counted(until - from, 'byte')} (${offsetSpan(from, until)})`;
  return `${lines} will be ${fate}${offset < storedTo ? ', unless the file is a new one' : ''}`;
}
