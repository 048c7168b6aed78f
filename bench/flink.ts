import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { delimiter } from 'node:path';
import { classPathOf, jarsOf } from '../test/support/kafka/java.js';
import type { Contender } from './contenders.js';
import { icebergClassPath } from './iceberg.js';
import { PEER } from './results.js';

const TUNED_JVM = ['-Xmx512m', '-XX:+UseG1GC'];
/** As in Flink's distribution. Iceberg's sink hands its files to the committer through Kryo. */
const OPENS = ['nio', 'util', 'lang'].map(
  (name) => `--add-opens=java.base/java.${name}=ALL-UNNAMED`,
);

/** Flink's jars and the peer jobs, fetched and compiled on first use. */
const flinkClassPath = () => classPathOf('flink', new URL('flink/', import.meta.url));
/** It brings another Hadoop than Parquet's, so only runs into S3 have it, and first. */
const s3ClassPath = () => jarsOf('flink-s3', new URL('flink/s3/', import.meta.url));

function peer(name: string, jvm: string[], job?: 'tutorial'): Contender {
  return {
    name,
    async prepare({ workload, brokers, topics, output, directory, liveUntil }) {
      const { endpoint } = output.sink;
      const { flink } = workload;
      const table = workload.output.format === 'table' && workload.output.name;
      const own = await (table ? icebergClassPath() : flinkClassPath());
      const classPath = [...(endpoint ? [await s3ClassPath()] : []), own];
      const options = {
        job: job ?? flink.job,
        checkpoint: flink.checkpointMs,
        parallelism: Math.min(availableParallelism(), 8),
        brokers,
        topic: topics[0],
        group: crypto.randomUUID(),
        output: output.sink.url,
        ...(table && { table }),
        ...(flink.schema && {
          schema: readFileSync(new URL(flink.schema, import.meta.url), 'utf8'),
        }),
        ...(endpoint && {
          's3.endpoint': endpoint,
          's3.endpoint.region': 'us-east-1',
          's3.path.style.access': true,
          's3.access-key': output.env.AWS_ACCESS_KEY_ID,
          's3.secret-key': output.env.AWS_SECRET_ACCESS_KEY,
        }),
        ...(liveUntil && { until: liveUntil }),
      };
      const args = [
        ...jvm,
        ...(flink.heap ? [`-Xmx${flink.heap}`] : []),
        ...OPENS,
        `-Djava.io.tmpdir=${directory}`,
        '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn',
        ...['-cp', classPath.join(delimiter), table ? 'TablePeer' : 'Peer'],
        ...Object.entries(options).flatMap(([option, value]) => [`--${option}`, `${value}`]),
      ];
      return { program: 'java', args, env: { PATH: process.env.PATH, ...output.env } };
    },
  };
}

export const FLINK = peer(PEER, TUNED_JVM);
export const TUTORIAL_FLINK = peer("Flink, the tutorial's job", [], 'tutorial');
