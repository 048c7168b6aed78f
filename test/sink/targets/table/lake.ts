// The real worker, sink and committer in this thread, on a directory.
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { Arena } from '../../../../src/base/bytes/arena.js';
import { systemClock } from '../../../../src/base/clock.js';
import { type Failure, hasCode, PenstockError } from '../../../../src/base/errors.js';
import { HOUR, MiB } from '../../../../src/base/units.js';
import type { ChunkSchema } from '../../../../src/formats/encoder.js';
import { parseEnvelope } from '../../../../src/formats/envelope/parse.js';
import type { SealJob } from '../../../../src/formats/format.js';
import { currentSchema, currentSnapshot } from '../../../../src/formats/iceberg/metadata.js';
import type { Schema } from '../../../../src/formats/iceberg/metadata.js';
import { fileLayout } from '../../../../src/formats/layout.js';
import { writingOf } from '../../../../src/formats/settings.js';
import { withoutRetry } from '../../../../src/sink/commit/access.js';
import { PartitionLog } from '../../../../src/sink/commit/partition-log.js';
import { nextEntry } from '../../../../src/sink/commit/succession.js';
import type { Writer } from '../../../../src/sink/sink.js';
import { Scratch } from '../../../../src/sink/targets/files/scratch.js';
import { FolderCatalog } from '../../../../src/sink/targets/table/catalog/folder.js';
import { prepareTables } from '../../../../src/sink/targets/table/prepare.js';
import { liveFiles } from '../../../../src/sink/targets/table/snapshot-files.js';
import { IcebergTable } from '../../../../src/sink/targets/table/table.js';
import { FileStore } from '../../../../src/stores/file/file-store.js';
import { openSealerOf } from '../../../../src/worker/open-formats.js';
import { createProcessor } from '../../../../src/worker/processor.js';
import { processWhole } from '../../../../src/worker/whole-chunk.js';
import { buildBatch } from '../../../support/batches.js';
import { Message } from '../../../support/changing-table.js';
import { collect } from '../../../support/collect.js';
import { type Ending, pathsUnder, temporaryDirectory } from '../../../support/daemon.js';
import { queryParquet, TABLE } from '../../../support/parquet.js';
import { liveRows, readRows } from '../../../support/live-rows.js';
import { NOW, planOf, type Settings } from '../../../support/process.js';
import { testSink } from '../../../support/store-sink.js';

const MAX_REREADS = 8;
const oneAtATime = pLimit(1);

type Records = (object | string | Message)[];
type Sent = string | Buffer | Message;

export class Lake {
  readonly directory: string;
  readonly store: FileStore;
  readonly catalog: FolderCatalog;
  readonly troubles: Failure[] = [];
  /** By partition, all that has been sent. */
  readonly topic: Sent[][] = [];

  constructor(
    private readonly t: Ending,
    private readonly rollBytes = 128 * MiB,
  ) {
    this.directory = join(temporaryDirectory(t), 'lake');
    this.store = new FileStore(`file://${this.directory}`, this.directory);
    this.catalog = new FolderCatalog(this.store, systemClock);
  }

  async daemon({ sink: output, ...records }: Settings = {}, checkpointMs = 0) {
    const { store } = this;
    const plan = await planOf({
      decode: 'json',
      ...records,
      sink: { format: 'iceberg', ...output },
    });
    const [processor, sealer] = [await createProcessor(plan), (await openSealerOf(plan))!];
    const seal = (job: SealJob) =>
      oneAtATime(async () => {
        const group = await sealer(job);
        return group && { lease: { bytes: Buffer.concat(group.pieces) }, note: group.note };
      });
    mkdirSync(plan.scratchDir, { recursive: true });
    const scratch = new Scratch(plan.scratchDir, seal, () => {});
    const settings = { ...plan.output, url: store.url, roll: { size: this.rollBytes } } as never;
    await store.prepare();
    const openTables = await prepareTables({ settings, plan, store, scratch, checkpointMs });
    let schema: ChunkSchema | undefined;
    const { sink } = testSink({
      store,
      clock: systemClock,
      arena: Arena.create(MiB),
      policy: { checkpointMs: HOUR, retentionMs: HOUR, maxErrorRatio: 1 },
      onTrouble: (failure) => void this.troubles.push(failure),
      parquet: {
        scratch,
        openTables,
        layouts: { data: fileLayout(plan, 'data'), 'dead-letter': fileLayout(plan, 'dead-letter') },
        schemaRules: writingOf(plan.output).grouping,
        onSchema(_, news) {
          if (news.table === undefined) schema = news.schema;
          else schema!.tables!.set(news.table, news.schema);
        },
      },
    });
    this.t.teardown(() => sink.close(false));

    const feed = async (writer: Writer, partition: number, values: Sent[], from: number) => {
      const bytes = values.length > 0 ? buildBatch(values, { baseOffset: from }) : Buffer.alloc(0);
      for (let tries = 0; ; tries++) {
        if (tries > MAX_REREADS) throw new Error('The chunk keeps coming again');
        const chunk = { topic: 'events', partition, now: NOW, bytes, from, schema };
        const outputs = await processWhole(processor, chunk);
        const unknown = outputs.find(({ unknownTables }) => unknownTables)?.unknownTables;
        if (unknown) await sink.tables!.admit('events', unknown);
        else for (const output of outputs) writer.append({ ...output, now: NOW, caughtUp: true });
        if (!unknown) break;
      }
    };

    /** Claims a partition and stages all that it has. */
    const stage = async (partition = 0) => {
      let failure: Failure | undefined;
      const listener = { committed() {}, failed: (one: Failure) => void (failure = one) };
      const writer = sink.writer({ topic: 'events', partition }, listener);
      this.t.teardown(() => writer.abandon());
      const { to: from } = await writer.claim({ groupOffset: undefined, start: 0 });
      await feed(writer, partition, this.topic[partition]?.slice(from) ?? [], from);
      return async () => {
        await writer.finish();
        if (failure) throw PenstockError.from(failure);
      };
    };

    /** Sends records, and stores the partition up to its end. */
    const write = async (more: Records = [], partition = 0) => {
      this.send(more, partition);
      for (let rereads = 0; ; rereads++) {
        try {
          await (
            await stage(partition)
          )();
          return await sink.tables!.upkeep.finished;
        } catch (error) {
          if (!hasCode(error, 'schema.changed') || rereads >= MAX_REREADS) throw error;
        }
      }
    };
    return { sink, feed, stage, write, scratchDir: plan.scratchDir };
  }

  send(records: Records, partition = 0) {
    const values = records.map((one) =>
      typeof one === 'string' || Buffer.isBuffer(one) || one instanceof Message
        ? one
        : JSON.stringify(one),
    );
    (this.topic[partition] ??= []).push(...values);
  }

  async seek(to: number, partition = 0) {
    const log = new PartitionLog({ topic: 'events', partition }, withoutRetry(this.store));
    const author = { group: 'group', config: '', clock: systemClock };
    await log.decide(nextEntry((await log.newest())!, 'seek', author, { from: to, to }));
  }

  /** As another engine would. */
  async create(schema: Schema, fields: [source: number, transform: string][] = [], name = '') {
    const named = fields.map(([id, transform], place) => {
      return { 'source-id': id, 'field-id': 1000 + place, name: `p${place}`, transform };
    });
    await this.store.prepare();
    await this.catalog.create(name, {
      schema,
      spec: { 'spec-id': 0, fields: named },
      properties: {},
    });
  }

  async table(name = '') {
    return (await IcebergTable.load(name, this.catalog, withoutRetry(this.store)))!;
  }

  /** Each column as `name: type`. */
  async columns(name = '') {
    const { fields } = currentSchema((await this.table(name)).metadata);
    return fields.map(
      ({ name, type }) => `${name}: ${typeof type === 'string' ? type : type.type}`,
    );
  }

  async files(name = '') {
    const table = await this.table(name);
    return collect(liveFiles(table, currentSnapshot(table.metadata)));
  }

  /** DuckDB's answer over the table's live files. */
  async query(select: string, name = '') {
    const files = (await this.files(name)).map(({ path }) => readFileSync(path.slice(7)));
    // DuckDB 2.0 fails on a cast that it pushes into files of several schemas.
    const sql = `WITH rows AS MATERIALIZED (FROM ${TABLE}) FROM rows SELECT ${select} ${select.includes('(*)') ? '' : 'ORDER BY _topic_partition, _offset'}`;
    return (await queryParquet(files, sql)).getRowsJson();
  }

  /** The rows that no position delete names, as hyparquet reads them. */
  async rows(name = '') {
    return liveRows(await this.files(name), (path) => readRows(readFileSync(path.slice(7))));
  }

  deadLetters() {
    return pathsUnder(this.directory)
      .filter((path) => path.includes('_dead-letter/part-'))
      .flatMap((path) => readFileSync(join(this.directory, path), 'utf8').trim().split('\n'))
      .map(parseEnvelope);
  }
}
