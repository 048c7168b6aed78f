import { randomUUID } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { groupBy } from '../../../base/collections.js';
import { PenstockError } from '../../../base/errors.js';
import { nameOf, type TopicPartition } from '../../../base/partition.js';
import { MAX_OUTPUTS_PER_RECORD } from '../../../base/record-limits.js';
import { type Access, mapAhead } from '../../../sink/commit/access.js';
import { type Envelope, parseEnvelope } from '../../../formats/envelope/parse.js';
import type { ArchiveFile } from './catalog.js';
import { damaged, type EnvelopeLine, linesIn, storedEnvelopes } from './envelope-file.js';
import { nextRun, type ReadyItems, type Runs } from './runs.js';

/** Each open file holds a connection and a decompressor. More than this are merged on disk first. */
const MAX_OPEN_FILES = 32;
const FILES_AHEAD = 4;

interface Line extends Pick<EnvelopeLine, 'envelope' | 'text'> {
  /** Its file's place among those of the request. */
  file: number;
}

type Lines = Runs<Line>;

interface MergeRequest {
  access: Access;
  partition: TopicPartition;
  /** In the order of their first offsets. */
  files: ArchiveFile[];
  from: number;
  scratchDir: string;
  signal: AbortSignal;
  /** Sees each line before it is merged, repeats too. */
  onRead?: (envelope: Envelope, file: ArchiveFile) => void;
}

/** A file that is being read, and its next line. */
interface FileCursor {
  item: Line;
  run: ReadyItems<Line>;
  rest: Lines;
  /** How often its lines have been merged on disk. */
  level: number;
}

/**
 * One partition's records in offset order, each once. Its files overlap, since a checkpoint makes
 * one for each folder, and after a seek backwards they repeat each other. Records that a transform
 * made of one share its offset.
 */
export async function* mergeFiles(request: MergeRequest): Runs<Envelope> {
  const merge = new Merge(request);
  let alike: Line[] = [];
  function* settled(): ReadyItems<Envelope> {
    for (const { envelope } of withoutRepeats(alike, request)) yield envelope;
  }
  function* distinct(run: ReadyItems<Line>): ReadyItems<Envelope> {
    for (const line of run) {
      if (line.envelope.offset === alike[0]?.envelope.offset) {
        alike.push(line);
        continue;
      }
      if (alike.length === 1) yield alike[0]!.envelope;
      else yield* settled();
      alike = [line];
    }
  }
  try {
    for await (const run of merge.lines()) yield distinct(run);
    yield settled();
  } finally {
    await Promise.allSettled([...merge.open].map((lines) => lines.return()));
  }
}

class Merge {
  /** Those that were opened ahead too. */
  readonly open = new Set<Lines>();
  private readonly cursors = new Set<FileCursor>();

  constructor(readonly request: MergeRequest) {}

  async *lines(): Lines {
    const ahead = mapAhead(this.request.files.entries(), FILES_AHEAD, async ([index, file]) => ({
      file,
      cursor: await this.cursorOver(this.wantedIn(index), 0),
    }));
    for await (const { file, cursor } of ahead) {
      yield* this.takeBelow(this.cursors, file.firstOffset);
      if (cursor) await this.add(cursor);
    }
    yield* this.takeBelow(this.cursors, Infinity);
  }

  private async *wantedIn(file: number): Lines {
    const { access, partition, files, from, signal, onRead } = this.request;
    const { key, firstOffset } = files[file]!;
    let least = firstOffset;
    let alike = 0;
    function* wanted(run: ReadyItems<EnvelopeLine>): ReadyItems<Line> {
      for (const line of run) {
        const { envelope, text } = line;
        if (envelope.topic !== partition.topic || envelope.partition !== partition.partition) {
          throw damaged(line, `it is of ${nameOf(envelope)}, in a file of ${nameOf(partition)}`);
        }
        if (envelope.offset < least) {
          throw damaged(line, `offset ${envelope.offset} follows offset ${least}: it was altered`);
        }
        alike = envelope.offset === least ? alike + 1 : 1;
        if (alike > MAX_OUTPUTS_PER_RECORD)
          throw damaged(line, `over ${MAX_OUTPUTS_PER_RECORD} records have its offset`);
        least = envelope.offset;
        if (envelope.offset < from) continue;
        onRead?.(envelope, files[file]!);
        yield { envelope, text, file };
      }
    }
    for await (const run of storedEnvelopes(access, key)) {
      signal.throwIfAborted();
      yield wanted(run);
    }
  }

  private async cursorOver(rest: Lines, level: number): Promise<FileCursor | undefined> {
    this.open.add(rest);
    const next = await nextRun(rest);
    if (!next) this.open.delete(rest);
    return next && { ...next, rest, level };
  }

  /** Only files of one level are merged together, so a line is rewritten only a few times. */
  private async add(cursor: FileCursor): Promise<void> {
    this.cursors.add(cursor);
    const peers = [...this.cursors].filter(({ level }) => level === cursor.level);
    if (peers.length < MAX_OPEN_FILES) return;
    for (const peer of peers) this.cursors.delete(peer);
    const lines = this.takeBelow(new Set(peers), Infinity);
    const merged = await this.cursorOver(viaDisk(lines, this.request.scratchDir), cursor.level + 1);
    if (merged) await this.add(merged);
  }

  /** The lines below `limit`, least first. A run ends when that of some cursor is spent. */
  private async *takeBelow(cursors: Set<FileCursor>, limit: number): Lines {
    let least: FileCursor | undefined;
    function* atHand(): ReadyItems<Line> {
      for (;;) {
        least = undefined;
        for (const cursor of cursors) {
          if (cursor.item.envelope.offset < (least?.item.envelope.offset ?? limit)) least = cursor;
        }
        if (!least) return;
        yield least.item;
        const { value } = least.run.next();
        if (!value) return;
        least.item = value;
      }
    }
    for (;;) {
      yield atHand();
      if (!least) return;
      const moved = await this.cursorOver(least.rest, least.level);
      if (moved) Object.assign(least, moved);
      else cursors.delete(least);
    }
  }
}

/** Each line is kept after the number of its file. */
async function* viaDisk(lines: Lines, directory: string): Lines {
  const path = join(directory, `merged-${randomUUID()}`);
  async function* texts(): AsyncGenerator<string> {
    for await (const run of lines) for (const { file, text } of run) yield `${file} ${text}\n`;
  }
  try {
    await pipeline(texts, createWriteStream(path));
    yield* linesIn(createReadStream(path), path, (bytes) => {
      const line = bytes.toString();
      const text = line.slice(line.indexOf(' ') + 1);
      return { envelope: parseEnvelope(text), text, file: parseInt(line, 10) };
    });
  } finally {
    await rm(path, { force: true });
  }
}

/** Of the lines with one offset, those that one claim wrote. Other claims must have the same. */
function withoutRepeats(lines: Line[], { access, files }: MergeRequest): Line[] {
  if (lines.length <= 1) return lines;
  const byClaim = groupBy(lines, ({ file }) => `${files[file]!.logId}-${files[file]!.claim}`);
  const [kept = [], ...repeats] = byClaim.values();
  // Such a dead letter stands for the record that its source has.
  if (lines.some(({ envelope }) => envelope.holds)) return kept;
  const other = repeats.find((repeat) => contentsOf(repeat) !== contentsOf(kept));
  if (!other) return kept;
  const urls = [kept, other].map(([line]) => `${access.store.url}/${files[line!.file]!.key}`);
  const { envelope } = kept[0]!;
  throw new PenstockError(
    'format.records-differ',
    `${urls.join(' and ')} hold different records for offset ${envelope.offset} of ` +
      `${nameOf(envelope)}: the topic was created anew, or stored again through other ` +
      'transforms. Move the files of one of the two away',
  );
}

/** The same in any order, since records that went to several folders have none. */
function contentsOf(lines: Line[]): string {
  const spelled = lines.map(({ envelope: { timestamp, key, value } }) =>
    [timestamp, key?.toString('base64') ?? '-', value?.toString('base64') ?? '-'].join(),
  );
  return spelled.sort().join(' ');
}
