// A database's table as a plain map, and the messages that Debezium would send for its changes.
import type { Random } from '../chaos/random.js';

const PLACEHOLDER = '__debezium_unavailable_value';

export interface SourceRow {
  id: number;
  /** What tables are partitioned by. */
  p: string;
  v: number;
  /** An update may leave it out. */
  big: string | null;
}

export class Message {
  readonly key: string | null;
  readonly value: string;
  readonly headers: [string, string][];

  /** @param row Has `id` at least, but for a truncate. */
  constructor(
    readonly op: 'c' | 'u' | 'd' | 'r' | 't',
    readonly lsn: number,
    readonly row?: { id: number; [column: string]: unknown },
    oldId?: number,
  ) {
    const source = { connector: 'postgresql', db: 'shop', schema: 'public', table: 'orders', lsn };
    this.key = row ? JSON.stringify({ id: row.id }) : null;
    this.value = JSON.stringify({ op, source, [op === 'd' ? 'before' : 'after']: row });
    this.headers = oldId === undefined ? [] : [['__debezium.oldkey', `{"id":${oldId}}`]];
  }

  get isPartial() {
    return this.row?.big === PLACEHOLDER;
  }
}

export const withoutBig = (row: { id: number; [column: string]: unknown }) => ({
  ...row,
  big: PLACEHOLDER,
});

export const lineOf = ({ id, p, v, big }: Record<string, unknown> | SourceRow) =>
  `${id} ${p} ${v} ${big ?? null}`;

export class ChangingTable {
  readonly rows = new Map<number, SourceRow>();
  /** By partition. */
  readonly topic: Message[][];
  private readonly log: Message[] = [];
  private lsn = 100;

  constructor(
    private readonly dice: Random,
    partitions: number,
    private readonly keys: number,
  ) {
    this.topic = Array.from({ length: partitions }, () => []);
  }

  get lines() {
    return [...this.rows.values()].map(lineOf).sort();
  }

  /** One statement. Returns what kind it was. */
  change(truncateChance = 0.04) {
    const { dice, rows } = this;
    const lsn = (this.lsn += dice.between(1, 9));
    const [id, otherId] = [dice.between(0, this.keys), dice.between(0, this.keys)];
    const old = rows.get(id);
    const row = { id, p: dice.pick(['x', 'y']), v: lsn, big: dice.pick([`b${lsn}`, null]) };
    const chance = dice.next();
    if (!old) {
      rows.set(id, { ...row, big: `b${lsn}` });
      return this.send('insert', new Message('c', lsn, { ...rows.get(id)! }));
    }
    if (chance < truncateChance) {
      rows.clear();
      return this.send('truncate', new Message('t', lsn));
    }
    const deleted = new Message('d', lsn, { id });
    if (chance < 0.25) return rows.delete(id) && this.send('delete', deleted);
    if (chance < 0.45 && !rows.has(otherId)) {
      rows.delete(id);
      rows.set(otherId, { ...row, id: otherId, big: old.big });
      return this.send('new key', deleted, new Message('c', lsn, { ...rows.get(otherId)! }));
    }
    const isPartial = chance > 0.7;
    rows.set(id, isPartial ? { ...row, big: old.big } : row);
    const update = new Message('u', lsn, isPartial ? withoutBig(row) : row);
    return this.send(isPartial ? 'partial update' : 'update', update);
  }

  /** As a connector does after a crash. */
  repeat(count: number) {
    this.send('', ...this.log.splice(-count));
  }

  private send(kind: string, ...messages: Message[]) {
    for (const message of messages) {
      this.log.push(message);
      this.topic[(message.row?.id ?? 0) % this.topic.length]!.push(message);
    }
    return kind;
  }
}
