// Other people's engines, each kept running between questions.
import { spawn } from 'node:child_process';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { jarsOf } from '../kafka/java.js';
import { pythonWith, SPARK_PACKAGES } from '../python.js';

/** DuckDB's extensions are on PyPI only up to this version. */
const DUCKDB = ['', '-extension-iceberg', '-extension-avro', '-extension-httpfs'].map(
  (part) => `duckdb${part}==1.5.5`,
);
export const READER_PACKAGES = ['pyiceberg[pyiceberg-core]==0.12.0', 'pyarrow==27.0.0', ...DUCKDB];

/** A float is a number, and any other scalar but a boolean is text: see python/serve.py. */
export type Value = null | boolean | number | string | Value[] | { [name: string]: Value };
export type Row = Record<string, Value>;

export type Filter = { column: string } & (
  { is: 'null' | 'nan' } | { is: 'in' | '=' | '<=' | '>='; values: string[]; isBinary: boolean }
);

export interface Scan {
  /** A name in the catalog, or the path of a table that has none. */
  table: string;
  columns?: string[] | undefined;
  where?: Filter | undefined;
}

export interface Scanned {
  rows: Row[];
  /** How many data files the engine did not prune. */
  files: string;
}

/** A script of python/. It ends when its input closes, so it dies with us. */
export class Engine {
  private readonly child;
  private readonly exited: Promise<unknown>;
  private readonly answers: AsyncIterator<string>;
  private readonly logPath: string;

  private constructor(python: string, script: string, args: string[], directory: string) {
    this.logPath = join(directory, `${script}.log`);
    const log = openSync(this.logPath, 'a');
    const path = fileURLToPath(new URL(`python/${script}.py`, import.meta.url));
    this.child = spawn(python, ['-B', path, ...args], {
      cwd: directory,
      env: { ...process.env, SPARK_LOCAL_IP: '127.0.0.1', PYSPARK_PYTHON: python },
      stdio: ['pipe', 'pipe', log],
    });
    closeSync(log);
    // A broken pipe means that it ended, which `ask` reports.
    this.child.stdin!.on('error', () => {});
    this.answers = createInterface({ input: this.child.stdout! })[Symbol.asyncIterator]();
    this.exited = new Promise((resolve) => this.child.once('close', resolve));
  }

  /** Its calls are `scan` and `sql`. */
  static async spark(directory: string, catalogUri: string) {
    const [python, jars] = await Promise.all([
      pythonWith(SPARK_PACKAGES),
      jarsOf('spark-iceberg', new URL('spark/', import.meta.url)),
    ]);
    return new Engine(python, 'spark', [jars, catalogUri], directory);
  }

  /** `pyiceberg` and `duckdb` scan. `sql` is DuckDB's; `create` and `snapshots` are PyIceberg's. */
  static async readers(directory: string, ...catalogUri: [] | [string]) {
    return new Engine(await pythonWith(READER_PACKAGES), 'readers', catalogUri, directory);
  }

  async ask<Result>(call: string, args: object): Promise<Result> {
    this.child.stdin!.write(`${JSON.stringify({ call, ...args })}\n`);
    // Answers come in the order of the questions.
    const line = await this.answers.next();
    if (line.done) throw new Error(`It ended:\n${readFileSync(this.logPath, 'utf8').slice(-4000)}`);
    const { result, error } = JSON.parse(line.value, (_, value: { $float?: string } | null) =>
      value?.$float ? Number(value.$float) : value,
    ) as { result: Result; error?: string };
    if (error) throw new Error(error);
    return result;
  }

  sql<Found = Row>(text: string) {
    return this.ask<Found[]>('sql', { text });
  }

  async end() {
    this.child.kill('SIGKILL');
    await this.exited;
  }
}
