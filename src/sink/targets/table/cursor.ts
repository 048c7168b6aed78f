// What a table holds of each log. It is a table property, written in the same commit as the files,
// since a snapshot's summary goes when another engine expires it.
import { hash } from 'node:crypto';
import { z } from 'zod';
import { PenstockError, unlessThrown } from '../../../base/errors.js';
import {
  ancestryOf,
  type Snapshot,
  type TableMetadata,
} from '../../../formats/iceberg/metadata.js';
import type { Entry } from '../../commit/entry.js';

const PREFIX = 'penstock.cursor.';

const storedSchema = z.object({
  version: z.literal(1),
  /** The snapshot that was committed with it. */
  snapshot: z.string().regex(/^-?\d+$/),
  sequence: z.int(),
  /** By log id, the last entry that was folded. */
  logs: z.record(z.string(), z.int()),
  /** Logs that a rollback has taken rows of, and that have folded nothing since. */
  rolledBack: z.array(z.string()).optional(),
});

type Stored = z.output<typeof storedSchema>;

export type Folded = Pick<Entry, 'logId' | 'seq' | 'repairs' | 'sought'>;

interface LogPosition {
  seq: number;
  isRolledBack: boolean;
}

const cursors = new WeakMap<TableMetadata, Cursor>();

export function cursorProperty(sinkUrl: string): string {
  return PREFIX + hash('sha256', sinkUrl).slice(0, 12);
}

/** The positions of every sink's logs, so that a sink whose URL is spelt anew still finds its own. */
export class Cursor {
  /** A rollback shows only in the table's history, since its sink has folded nothing after it. */
  readonly isDetached: boolean = false;
  private readonly byProperty = new Map<string, Map<string, LogPosition>>();

  private constructor(metadata: TableMetadata) {
    for (const [property, text] of Object.entries(metadata.properties)) {
      if (!property.startsWith(PREFIX)) continue;
      const stored = storedSchema.safeParse(unlessThrown((): unknown => JSON.parse(text))).data;
      if (!stored) {
        const message = `the property ${property} of the table at ${metadata.location} is damaged, or from a newer Penstock`;
        throw new PenstockError('table.bad-cursor', message);
      }
      const isDetached = !isAncestor(metadata, stored);
      this.isDetached ||= isDetached;
      const marked = new Set(stored.rolledBack);
      const positions = Object.entries(stored.logs).map(([log, seq]): [string, LogPosition] => [
        log,
        { seq, isRolledBack: isDetached || marked.has(log) },
      ]);
      this.byProperty.set(property, new Map(positions));
    }
  }

  static of(metadata: TableMetadata): Cursor {
    const cursor = cursors.get(metadata) ?? new Cursor(metadata);
    cursors.set(metadata, cursor);
    return cursor;
  }

  /** The guard that makes a fold happen once. */
  has({ logId, seq, repairs = seq }: Folded): boolean {
    return (this.positionOf(logId)?.seq ?? -1) >= repairs;
  }

  /** Whether the table has lost rows of the log, and no operator has chosen where to go on. */
  isRolledBack({ logId, sought = -1 }: Folded): boolean {
    const position = this.positionOf(logId);
    return position !== undefined && position.isRolledBack && sought < position.seq;
  }

  /** The property's value for a snapshot that folds these entries. */
  after(property: string, entries: Folded[], snapshot: Snapshot): string {
    const positions = new Map(this.byProperty.get(property));
    for (const { logId, seq } of entries) positions.set(logId, { seq, isRolledBack: false });
    const rolledBack = [...positions].flatMap(([log, one]) => (one.isRolledBack ? [log] : []));
    return JSON.stringify({
      version: 1,
      snapshot: String(snapshot['snapshot-id']),
      sequence: snapshot['sequence-number'],
      logs: Object.fromEntries([...positions].map(([log, { seq }]) => [log, seq])),
      ...(rolledBack.length > 0 && { rolledBack }),
    } satisfies Stored);
  }

  private positionOf(logId: string): LogPosition | undefined {
    const positions = [...this.byProperty.values()].flatMap((logs) => logs.get(logId) ?? []);
    return positions.sort((a, b) => b.seq - a.seq)[0];
  }
}

function isAncestor(metadata: TableMetadata, { snapshot, sequence }: Stored): boolean {
  const isOwn = (one: Snapshot): boolean => one['snapshot-id'] === BigInt(snapshot);
  const line = ancestryOf(metadata);
  const oldest = line.at(-1);
  if (line.some(isOwn)) return true;
  if (!oldest || oldest['sequence-number'] < sequence) return false;
  // It may have expired. If it has not, a line with no parent is that of a table that was replaced.
  return oldest['parent-snapshot-id'] !== undefined || !metadata.snapshots.some(isOwn);
}
