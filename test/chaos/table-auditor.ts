import { createReadStream } from 'node:fs';
import { join } from 'node:path';
import { whole } from '../../bench/figures.js';
import type { Kafka, Loaded } from '../support/kafka.js';
import { LineChecker } from '../support/line-checker.js';
import type { Findings } from './targets/target.js';

/** The fields of a load's line. */
export const COLUMNS = {
  part: 'string',
  name: 'string',
  action: 'int',
  sequence: 'long',
  noise: 'string',
};

interface Subject {
  kafka: Pick<Kafka, 'committed'>;
  /** DuckDB's. */
  sql(text: string): Promise<Record<string, unknown>[]>;
  table: string;
  topic: string;
  group: string;
  seed: number;
  directory: string;
}

/** Watches a table and the group through DuckDB. Files come and go, so it judges only rows. */
export class TableAuditor {
  /** Past the greatest sequence that a sample has seen. */
  end = 0;
  private samples = 0;
  private readonly earlyCommits = new Set<string>();
  private readonly badSnapshots = new Set<string>();

  constructor(private readonly subject: Subject) {}

  /** Offsets are read first, so whatever they cover must be in the snapshot that follows. */
  async sample() {
    const { kafka, sql, table, topic, group } = this.subject;
    const offsets = (await kafka.committed(group))[topic] ?? {};
    const found = await sql(
      `SELECT part::int AS part, count(*) AS count, count(DISTINCT sequence) AS distinct,
        max(sequence) + 1 AS end FROM ${table} GROUP BY ALL`,
    );
    this.samples++;
    for (const { part, count, distinct, end } of found) {
      this.end = Math.max(this.end, Number(end));
      if (count === distinct && count === end) continue;
      this.badSnapshots.add(
        `a snapshot had ${count} rows for ${distinct} of partition ${part}'s first ${end} records`,
      );
    }
    for (const [partition, offset] of Object.entries(offsets)) {
      const visible = Number(found.find(({ part }) => String(part) === partition)?.distinct ?? 0);
      if (offset <= visible) continue;
      this.earlyCommits.add(
        `partition ${partition} was committed to ${offset}, visible to ${visible}`,
      );
    }
  }

  /** Call once nothing writes the table. */
  async finish(loaded: Loaded): Promise<Findings> {
    const { sql, table, seed, directory } = this.subject;
    await this.sample();
    const path = join(directory, 'table.csv');
    await sql(
      `COPY (SELECT part, name, action, printf('%08d', sequence), noise FROM ${table}
        ORDER BY _topic_partition, _offset) TO '${path}' (HEADER false)`,
    );
    const checker = new LineChecker(seed);
    await checker.read('the table', createReadStream(path));
    const verdict = checker.verdict(loaded);
    const { records, lost, repeated, reordered, foreign } = verdict;
    const { earlyCommits, badSnapshots, samples } = this;
    const passing = [earlyCommits, badSnapshots].flatMap((faults) => [...faults].slice(0, 5));
    const summary = [
      `${whole(records)} records read by DuckDB`,
      `${lost} lost, ${repeated} repeated, ${reordered} out of order, ${foreign} altered`,
      `${badSnapshots.size} gaps or repeats and ${earlyCommits.size} offsets ahead of the table, in ${whole(samples)} samples`,
    ];
    return { ...verdict, faults: [...verdict.faults, ...passing], summary: summary.join('\n') };
  }
}
