import pLimit from 'p-limit';
import { PenstockError, toFailure } from '../../base/errors.js';
import { nameOf } from '../../base/partition.js';
import { listObjects, openAccess } from '../../sink/commit/access.js';
import { DEAD_LETTER_FOLDER } from '../../sink/commit/file-name.js';
import { catalogOf } from '../../ingest/sources/archive/catalog.js';
import { mergeFiles } from '../../ingest/sources/archive/merge.js';
import type { Runs } from '../../ingest/sources/archive/runs.js';
import { sendEnvelopes } from '../../ingest/sources/archive/send.js';
import { localReader, type Outlet } from '../../ingest/sources/local-reader.js';
import type { PipelineContext } from '../../daemon/lifecycle/context.js';
import type { Envelope } from '../../formats/envelope/parse.js';
import type { Source } from '../../ingest/source.js';
import { readOriginals } from './originals.js';
import { counted, print } from '../../base/terminal.js';
import { visibleEnd } from '../../sink/commit/find-logs.js';
import { PartitionLog } from '../../sink/commit/partition-log.js';
import { describeSource } from '../../ingest/sources/list.js';
import { type ConnectedSource, connectSource } from '../../daemon/lifecycle/open-source.js';
import { requireStore, selectLogs } from '../selection.js';
import { removed, type ReplayRange } from './range.js';
import { type FileProof, proofOf } from './same-file.js';
import { refuse } from '../usage.js';

/** The records of this many letters are looked for together. */
const LETTERS_AT_ONCE = 10_000;

/** The original records of a sink's dead letters, at their original offsets. */
export async function openDeadLetters(
  context: PipelineContext,
  range: ReplayRange,
): Promise<Source> {
  const { config } = context;
  const access = await openAccess(requireStore(config));
  const description = describeSource(config.source);
  const { name, isRandom, offsetsAreBytes } = description;
  const fromTime = range.from.kind === 'time' ? range.from.time : -Infinity;
  const untilTime = range.to.kind === 'time' ? range.to.time : Infinity;
  /** Opened only for a letter that does not hold its whole record. */
  let live: Promise<ConnectedSource> | undefined;

  async function send(outlet: Outlet): Promise<void> {
    const { reading: partition, signal, scratchDir } = outlet;
    const { from, until } = partition.range;
    const prefix = `${DEAD_LETTER_FOLDER}/part-${partition.partition}-`;
    const { partitions } = await catalogOf(access, listObjects(access, prefix));
    const files = partitions.get(nameOf(partition))?.files ?? [];
    const proof = offsetsAreBytes ? await proofOf(access, partition) : undefined;
    const onRead = proof?.note;
    const letters = mergeFiles({ access, partition, files, from, scratchDir, signal, onRead });
    await sendEnvelopes(recordsOf(letters, outlet, proof), outlet, until);
  }

  async function* recordsOf(
    letters: Runs<Envelope>,
    outlet: Outlet,
    proof?: FileProof,
  ): Runs<Envelope> {
    let incomplete: Envelope[] = [];
    reading: for await (const run of letters) {
      for (const letter of run) {
        if (letter.offset >= outlet.reading.range.until) break reading;
        if (letter.timestamp < fromTime || letter.timestamp >= untilTime) continue;
        if (letter.holds) incomplete.push({ ...letter, key: null, headers: [], value: null });
        if (letter.holds && incomplete.length < LETTERS_AT_ONCE) continue;
        if (incomplete.length > 0) yield* fromSource(incomplete, outlet, proof);
        incomplete = [];
        if (!letter.holds) yield [letter].values();
      }
    }
    if (incomplete.length > 0) yield* fromSource(incomplete, outlet, proof);
  }

  async function* fromSource(
    letters: Envelope[],
    { reading, signal }: Outlet,
    proof: FileProof | undefined,
  ): Runs<Envelope> {
    if (isRandom)
      refuse(`these dead letters do not hold their records, which ${name} cannot make again`);
    const { source, tools } = await (live ??= connectSource(context));
    const { first, end } = await source.extent(reading);
    const covered = proof?.covered(letters) ?? letters;
    let left = covered.filter(({ offset }) => offset >= first && offset < end);
    const kept = new Set(left);
    await noteGone(letters.filter((letter) => !kept.has(letter)));
    while (left.length > 0) {
      const offsets = left.map(({ offset }) => offset);
      const { found, to } = await readOriginals(tools, reading, offsets, proof?.last, signal);
      const read = left.filter(({ offset }) => offset < to);
      left = left.slice(read.length);
      // A topic that was made again has other records there.
      const isThere = ({ offset, timestamp }: Envelope): boolean =>
        proof ? found.has(offset) : found.get(offset)?.timestamp === timestamp;
      await noteGone(read.filter((letter) => !isThere(letter)));
      yield read
        .filter(isThere)
        .map((letter) => ({
          ...letter,
          ...found.get(letter.offset),
          timestamp: letter.timestamp,
          holds: undefined,
        }))
        .values();
    }
  }

  async function noteGone(letters: Envelope[]): Promise<void> {
    const [first] = letters;
    if (!first) return;
    const what =
      `${counted(letters.length, 'dead letter')} of ${nameOf(first)}, from offset ${first.offset}, ` +
      `without the whole record, which ${name} no longer has`;
    if (range.from.kind === 'earliest') return print(`Leaving out ${what}.`);
    throw removed(`cannot replay ${what}`);
  }

  // One partition at a time, since the records that wait for a chunk are outside the budget.
  const limit = pLimit(1);
  const fill = (outlet: Outlet): Promise<void> =>
    limit(send, outlet).catch((error: unknown) => {
      // A person is waiting, so an outage ends the command.
      throw PenstockError.from({ ...toFailure(error), retryable: false });
    });
  return {
    ...description,
    hasEnd: true,
    hasLag: false,
    partitions: () => selectLogs(access, config, range),
    async extent(partition) {
      const head = await new PartitionLog(partition, access).newest();
      return { first: 0, end: head ? await visibleEnd(access, head, 'dead-letter') : 0 };
    },
    reader: localReader('dead-letters', fill),
    close: () => access.store.close(),
  };
}
