// A table remembers its last truncates and changed keys in its properties. Their records lie in one
// Kafka partition, and must also remove the earlier rows that other partitions have yet to bring.
import { z } from 'zod';
import { unlessThrown } from '../../../../base/errors.js';
import { DAY, KiB } from '../../../../base/units.js';
import type { Marks } from '../../../../formats/iceberg/keys/resolve.js';
import type { TableMetadata } from '../../../../formats/iceberg/metadata.js';

const KINDS = ['truncated', 'moved'] as const;
/** Partitions that lag get so long to pass a mark. A source's positions may start over later. */
const LASTS_MS = 7 * DAY;
/** Of a property, which is in every version of the metadata. The oldest marks make room. */
const MAX_TEXT = 16 * KiB;

/** A name, a position, an origin and when it was made; the newest first. */
const storedSchema = z.array(z.tuple([z.string(), z.number(), z.int(), z.number()]));

type Kind = (typeof KINDS)[number];
type Stored = z.output<typeof storedSchema>;

export function marksOf(metadata: TableMetadata, now: number): Marks {
  const read = (kind: Kind): Marks[Kind] =>
    new Map(
      storedIn(metadata, kind, now).map(([name, position, origin]) => [name, { position, origin }]),
    );
  return { truncated: read('truncated'), moved: read('moved') };
}

/** The properties that `fresh` changes. */
export function withMarks(
  metadata: TableMetadata,
  fresh: Marks,
  now: number,
): Record<string, string> {
  const properties: Record<string, string> = {};
  for (const kind of KINDS.filter((one) => fresh[one].size > 0)) {
    const own: Stored = [...fresh[kind]].map(([name, at]) => [name, at.position, at.origin, now]);
    const older = storedIn(metadata, kind, now).filter(([name]) => !fresh[kind].has(name));
    let length = 1;
    const kept = [...own.reverse(), ...older].filter(
      (mark) => (length += JSON.stringify(mark).length + 1) <= MAX_TEXT,
    );
    properties[`penstock.${kind}`] = JSON.stringify(kept);
  }
  return properties;
}

function storedIn({ properties }: TableMetadata, kind: Kind, now: number): Stored {
  const json = unlessThrown((): unknown => JSON.parse(properties[`penstock.${kind}`] ?? '[]'));
  return (storedSchema.safeParse(json).data ?? []).filter(([, , , at]) => now - at <= LASTS_MS);
}
