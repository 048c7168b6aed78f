// One table in Iceberg's own REST catalog, which Spark and the daemons both keep up.
import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { whole } from '../../../bench/figures.js';
import { messageOf } from '../../../src/base/errors.js';
import { MINUTE, SECOND } from '../../../src/base/units.js';
import { FaultProxy } from '../../support/fault-proxy.js';
import { Engine } from '../../support/iceberg/engines.js';
import { JavaCatalog } from '../../support/iceberg/java-catalog.js';
import { CHECKPOINT_MS, type Fault, freeze, replace } from '../faults.js';
import { GROUP, TOPIC } from '../stage.js';
import { COLUMNS, TableAuditor } from '../table-auditor.js';
import { type Server, serverTrack, WRITES } from './server-faults.js';
import { SparkUpkeep } from './spark-upkeep.js';
import type { Bucket, Site, Target } from './target.js';

const TABLE = 'chaos.events';
/** Of the load, in each of the table's partitions. */
const PARTITION_SECONDS = 30;
/** Those that Spark rewrites. */
const RECENT_PARTITIONS = 6;
const REST_MS = 4 * SECOND;
/** Between kills of the catalog, so that some of Spark's work gets through. */
const CATALOG_LIFE_MS = 3 * MINUTE;

/** Holds the daemons' commits during a fault. They then reach the catalog, though a sender has gone. */
const inCommit =
  (catalog: Server, fault: Fault): Fault =>
  async (stage, random) => {
    let isHolding = true;
    const hold = () => (isHolding ? ({ type: 'stall', when: 'before' } as const) : undefined);
    const held = catalog.inject(hold, WRITES);
    await sleep(CHECKPOINT_MS + SECOND / 2);
    // Later commits overtake those that are held.
    isHolding = false;
    await fault(stage, random);
    held.clear();
    return held.hits > 0;
  };

/** The log lies in the bucket, and the table in the catalog's directory. */
export async function icebergTarget(site: Site, bucket: Bucket): Promise<Target> {
  const { kafka, seed, directory, partitions, perSecond } = site;
  const catalog = await JavaCatalog.start(directory);
  const proxy = await FaultProxy.start(catalog.uri);
  const spark = await Engine.spark(directory, catalog.uri);
  const duck = await Engine.readers(directory, catalog.uri);
  // Both are slow to start, and DuckDB needs the catalog then.
  await Promise.all([spark.sql('SHOW NAMESPACES IN lake'), duck.sql('SELECT 1')]);

  const sql = async (text: string) => {
    // DuckDB would remember that it is absent.
    const found = await fetch(`${catalog.uri}/v1/namespaces/${TABLE.replace('.', '/tables/')}`);
    await found.body?.cancel();
    if (!found.ok) throw new Error(`the catalog answers ${found.status} for the table`);
    return duck.sql(text);
  };
  const subject = { kafka, sql, table: `lake.${TABLE}`, topic: TOPIC, group: GROUP };
  const auditor = new TableAuditor({ ...subject, seed, directory });
  const upkeep = new SparkUpkeep(spark, TABLE);
  const width = Math.ceil((perSecond! / partitions) * PARTITION_SECONDS);
  const routines = new Routines(join(directory, 'engines.log'));
  routines.repeat({ sample: () => auditor.sample() });
  routines.repeat({
    compact: () => upkeep.compact(`sequence >= ${auditor.end - RECENT_PARTITIONS * width}`),
    'merge manifests': () => upkeep.mergeManifests(),
    expire: () => upkeep.expire(),
  });

  const track = serverTrack(proxy, 'catalog');
  let startedAt = Date.now();
  track.faults['catalog kill -9'] = async () => {
    if (Date.now() < startedAt + CATALOG_LIFE_MS) return false;
    await catalog.end('SIGKILL');
    await catalog.start();
    startedAt = Date.now();
  };
  const table = {
    catalog: { uri: proxy.endpoint },
    name: TABLE,
    partitionBy: [`truncate(${width}, sequence)`],
  };
  return {
    pipeline: {
      decode: 'csv',
      csv: { columns: COLUMNS },
      sink: { ...bucket.settings, format: 'iceberg', table },
    },
    env: bucket.env,
    daemonFaults: {
      'kill -9 in a commit': inCommit(proxy, replace('SIGKILL')),
      'SIGSTOP in a commit': inCommit(proxy, freeze),
    },
    tracks: [serverTrack(bucket.server, 'store'), track],
    async audit(loaded) {
      await routines.stop();
      const audit = await auditor.finish(loaded);
      const { faults, summary } = upkeep.findings();
      const [counted] = await spark.sql(
        `SELECT count(*) AS rows, count(DISTINCT part, sequence) AS records FROM lake.${TABLE}`,
      );
      const [rows, records] = [Number(counted!.rows), Number(counted!.records)];
      const sparkRead = `Spark read ${whole(records)} records in ${whole(rows)} rows`;
      if (rows !== loaded.records || records !== rows) faults.push(sparkRead);
      return {
        ...audit,
        faults: [...audit.faults, ...faults],
        summary: [audit.summary, sparkRead, ...summary].join('\n'),
      };
    },
    async stop() {
      await Promise.all([routines.stop(), spark.end(), duck.end()]);
      await Promise.all([proxy.stop(), catalog.end(), bucket.stop()]);
    },
  };
}

/** Work beside the daemons. A step may meet a fault or a rival, so a failure is only logged. */
class Routines {
  private readonly running: Promise<void>[] = [];
  private isStopping = false;

  constructor(private readonly logPath: string) {}

  repeat(steps: Record<string, () => Promise<void>>) {
    const loop = async () => {
      for (;;) {
        for (const [name, step] of Object.entries(steps)) {
          if (this.isStopping) return;
          const outcome = await step().then(() => 'done', messageOf);
          appendFileSync(this.logPath, `${new Date().toISOString()} ${name}: ${outcome}\n`);
        }
        await sleep(REST_MS);
      }
    };
    this.running.push(loop());
  }

  async stop() {
    this.isStopping = true;
    await Promise.all(this.running);
  }
}
