import { join } from 'node:path';
import { classPathOf } from '../kafka/java.js';
import { Jvm } from '../kafka/jvm.js';
import type { FakeRegistry } from '../schema-registry.js';

interface Site {
  /** Takes its offsets and its log. Started again with the same, it goes on from them. */
  directory: string;
  brokers: string;
  postgresPort: number;
  registry: FakeRegistry;
}

/** Debezium's PostgreSQL connector. See java/Capture.java for its topics. */
export async function startDebezium({ directory, brokers, postgresPort, registry }: Site) {
  const properties = {
    name: 'capture',
    'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
    'plugin.name': 'pgoutput',
    'topic.prefix': 'pg',
    'database.hostname': '127.0.0.1',
    'database.port': postgresPort,
    'database.user': 'app',
    'database.dbname': 'postgres',
    'offset.storage.file.filename': join(directory, 'debezium-offsets'),
    // So that a restart repeats a long run of changes.
    'offset.flush.interval.ms': 20_000,
    'skipped.operations': 'none',
    'provide.transaction.metadata': true,
    'heartbeat.interval.ms': 2000,
  };
  const classPath = await classPathOf('debezium', new URL('.', import.meta.url));
  const pairs = Object.entries(properties).map(([name, value]) => `${name}=${value}`);
  const args = ['-Xmx384m', '-XX:TieredStopAtLevel=1', 'Capture', brokers, ...pairs];
  const jvm = new Jvm(classPath, args, join(directory, 'debezium.log'));
  jvm.lines.on('line', (line) => {
    const [, id, schema] = /^(\d+) (.*)/.exec(line) ?? [];
    if (schema) registry.register(JSON.parse(schema), {}, Number(id));
  });
  return jvm;
}
