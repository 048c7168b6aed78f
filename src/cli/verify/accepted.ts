// What operators changed on purpose. Each change is kept as it was found, so a further one is a fault.
import { z } from 'zod';
import { PenstockError } from '../../base/errors.js';
import { nameOf, type TopicPartition } from '../../base/partition.js';
import {
  type Access,
  createOrRead,
  listObjects,
  mapAhead,
  readObject,
} from '../../sink/commit/access.js';
import { extensible, openRecord, parseRecord } from '../../sink/commit/open-record.js';

const ROOT = '_penstock/accepted/';
const NUMBER_DIGITS = 6;
const READS_AHEAD = 8;

const whole = z.int().nonnegative();
const place = { topic: z.string(), partition: whole };

const fileChange = openRecord({
  ...place,
  key: z.string(),
  /** `missing`, `unexplained`, or the size and the CRC-64 that the file has now. */
  state: z.string(),
});

/** The offsets `[from, until)` have so many rows fewer, and more, than the log gave the table. */
const rowChange = openRecord({
  ...place,
  uuid: z.string(),
  from: whole,
  until: whole,
  lost: whole,
  extra: whole,
});

const acceptanceSchema = openRecord({
  version: z.literal(1),
  ...extensible,
  name: z.string(),
  at: z.number(),
  files: z.array(fileChange),
  rows: z.array(rowChange),
});

export type FileChange = z.output<typeof fileChange>;
export type RowChange = z.output<typeof rowChange>;
export type AcceptedChanges = Pick<z.output<typeof acceptanceSchema>, 'files' | 'rows'>;

interface Acceptance extends z.output<typeof acceptanceSchema> {
  key: string;
  /** What it has explained in this run. */
  used: { files: number; rows: number };
}

export class Accepted {
  private readonly byFile = new Map<string, Acceptance>();

  private constructor(
    private readonly access: Access,
    /** Oldest first. */
    readonly all: Acceptance[],
  ) {
    for (const one of all) for (const file of one.files) this.byFile.set(idOf(file), one);
  }

  static async read(access: Access): Promise<Accepted> {
    const { store, retry } = access;
    const stored = mapAhead(listObjects(access, ROOT), READS_AHEAD, async ({ key }) => ({
      key,
      bytes: numberOf(key) > 0 ? await retry(() => readObject(store, key)) : undefined,
    }));
    const all: Acceptance[] = [];
    for await (const { key, bytes } of stored) {
      if (!bytes) continue;
      const url = `${store.url}/${key}`;
      const damaged = (why: string): PenstockError =>
        new PenstockError(
          'log.bad-acceptance',
          `${url} cannot be read: ${why}. Delete it, and accept its changes again`,
        );
      all.push({
        ...parseRecord(bytes, acceptanceSchema, url, damaged),
        key,
        used: { files: 0, rows: 0 },
      });
    }
    return new Accepted(access, all);
  }

  explains(file: FileChange): boolean {
    const acceptance = this.byFile.get(idOf(file));
    if (acceptance) acceptance.used.files++;
    return acceptance !== undefined;
  }

  /** Those that reach past the offset `from`. */
  rowsOf(partition: TopicPartition, uuid: string, from: number): RowChange[] {
    return this.all.flatMap(({ rows, used }) => {
      const own = rows.filter(
        (one) => one.uuid === uuid && one.until > from && nameOf(one) === nameOf(partition),
      );
      for (const { lost, extra } of own) used.rows += lost + extra;
      return own;
    });
  }

  /** Returns the new object's URL. Its number keeps two operators from accepting one loss twice. */
  async add(name: string, changes: AcceptedChanges): Promise<string> {
    const { store, retry, clock } = this.access;
    const number = numberOf(this.all.at(-1)?.key ?? '') + 1;
    const key = `${ROOT}${String(number).padStart(NUMBER_DIGITS, '0')}.json`;
    const bytes = Buffer.from(
      `${JSON.stringify({ version: 1, name, at: clock.now(), ...changes })}\n`,
    );
    await retry(() => store.prepare());
    const stored = await retry(() => createOrRead(store, key, bytes));
    if (stored?.equals(bytes)) return `${store.url}/${key}`;
    throw new PenstockError(
      'log.moved',
      'someone else has accepted changes meanwhile; run this again',
    );
  }

  /** Deletes those from before `time` that explained nothing, if all their logs were checked. */
  async prune(checked: TopicPartition[], time: number): Promise<void> {
    const { store, retry } = this.access;
    const names = new Set(checked.map(nameOf));
    for (const { key, at, used, files, rows } of this.all) {
      if (at >= time || used.files + used.rows > 0) continue;
      if (![...files, ...rows].every((change) => names.has(nameOf(change)))) continue;
      // One that a retention policy keeps does no harm.
      await retry(() => store.delete(key)).catch(() => {});
    }
  }
}

function idOf({ key, state }: FileChange): string {
  return `${state} ${key}`;
}

/** 0 for any other object. */
function numberOf(key: string): number {
  return Number(/^(\d+)\.json$/.exec(key.slice(ROOT.length))?.[1] ?? 0);
}
