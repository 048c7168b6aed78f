import type { Test } from 'tap';
import { Engine, type Scanned } from '../support/iceberg/engines.js';
import { JavaCatalog } from '../support/iceberg/java-catalog.js';
import { differences, rowsOf } from './database.js';

/** A REST catalog, and the engines that read and compact its tables. */
export class Lake {
  compactions = 0;

  private constructor(
    private readonly t: Test,
    readonly catalog: JavaCatalog,
    private readonly spark: Engine,
    private readonly readers: Engine,
  ) {}

  static async start(t: Test, directory: string) {
    const catalog = await JavaCatalog.start(directory);
    const spark = await Engine.spark(directory, catalog.uri);
    const readers = await Engine.readers(directory, catalog.uri);
    t.teardown(() => Promise.all([spark.end(), readers.end(), catalog.end()]));
    return new Lake(t, catalog, spark, readers);
  }

  /** Spark loses to a commit that deletes rows of the same files, and a table may not exist yet. */
  async compact(tables: string[]) {
    for (const table of tables) {
      const options = "options => map('rewrite-all', 'true')";
      await this.spark
        .sql(`CALL lake.system.rewrite_data_files(table => '${table}', ${options})`)
        .then(
          ([result]) => (this.compactions += Number(result!.rewritten_data_files_count !== '0')),
          (error: Error) => this.t.comment(`${table}: ${error.message.slice(0, 120)}`),
        );
    }
  }

  /** `sources` has the database's table for each of the catalog's. */
  async compare(postgres: Parameters<typeof rowsOf>[0], sources: Record<string, string>) {
    const { t, spark, readers } = this;
    t.ok(this.compactions > 0, 'Spark compacted');
    for (const [table, source] of Object.entries(sources)) {
      const { columns, rows } = rowsOf(postgres, source);
      t.equal(differences(columns, rows, rows.slice(1)).length, 1, 'a lost row would show');
      for (const engine of ['pyiceberg', 'duckdb', 'spark']) {
        const found = await (engine === 'spark'
          ? spark.ask<Scanned>('scan', { table })
          : readers.ask<Scanned>(engine, { table }));
        const wrong = differences(columns, rows, found.rows);
        const title = `${engine} reads the ${rows.length} rows of ${table}`;
        t.same({ count: wrong.length, first: wrong.slice(0, 4) }, { count: 0, first: [] }, title);
      }
    }
  }
}
