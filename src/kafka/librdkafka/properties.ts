import { existsSync } from 'node:fs';
import { PenstockError } from '../../base/errors.js';
import { KEYTAB, RELOGIN_MS, ticketSourceOf } from '../sasl/kerberos.js';
import { mechanismOf } from '../sasl/mechanisms.js';
import type { KafkaSettings } from '../settings.js';
import type { Properties } from '../wire/properties.js';

/** Settings that the guarantee rests on, each with the reason to give for refusing another value. */
const FORCED: Record<string, [value: string, reason: string]> = {
  'enable.auto.commit': ['false', 'offsets are committed only after their files are visible'],
  'auto.commit.enable': ['false', 'offsets are committed only after their files are visible'],
  'enable.auto.offset.store': ['false', 'offsets are committed only after their files are visible'],
  'auto.offset.reset': ['error', 'a reset would skip or repeat records; use `start`'],
  'check.crcs': ['true', 'damaged records must not be stored'],
  'enable.partition.eof': ['true', 'it tells where a finished transaction ends'],
  'partition.assignment.strategy': ['cooperative-sticky', 'a restart should move few partitions'],
};

const SET_ELSEWHERE: Record<string, string> = {
  'group.id': 'group',
  'bootstrap.servers': 'brokers',
  'metadata.broker.list': 'brokers',
};

const TLS_FILE = /^ssl\.(ca|certificate|key|keystore|crl)\.location$/;

const DEFAULTS: Properties = {
  'client.id': 'penstock',
  'allow.auto.create.topics': 'false',
  'topic.metadata.refresh.interval.ms': '30000',
  'socket.keepalive.enable': 'true',
  'socket.nagle.disable': 'true',
  // The default holds fetching for a second whenever the local queue is full.
  'fetch.queue.backoff.ms': '10',
};

/** A killed daemon's partitions wait this long; librdkafka's own default is 45 s. */
const CLASSIC_GROUP_DEFAULTS: Properties = { 'session.timeout.ms': '15000' };

/** The librdkafka properties that every client of a pipeline starts from. */
export function clientProperties({ brokers, group, properties }: KafkaSettings): Properties {
  for (const [name, value] of Object.entries(properties)) {
    const [forced, reason] = (Object.hasOwn(FORCED, name) && FORCED[name]) || [value];
    if (forced !== value) refuse(name, `must be ${forced}: ${reason}`);
    if (Object.hasOwn(SET_ELSEWHERE, name)) refuse(name, `is set by \`${SET_ELSEWHERE[name]}\``);
    // OpenSSL's own complaint names neither the property nor the file.
    if (TLS_FILE.test(name) && value !== 'probe' && !existsSync(value)) {
      refuse(name, `names ${value}, which is not there`);
    }
  }

  const classic = properties['group.protocol'] !== 'consumer';
  const all: Record<string, string> = {
    ...DEFAULTS,
    ...(classic && CLASSIC_GROUP_DEFAULTS),
    ...properties,
    ...Object.fromEntries(Object.entries(FORCED).map(([name, [value]]) => [name, value])),
    'bootstrap.servers': brokers,
    'group.id': group,
  };
  // The first is for librdkafka's old consumer only. Under the new protocol, the broker assigns.
  delete all['auto.commit.enable'];
  if (!classic) delete all['partition.assignment.strategy'];
  if (mechanismOf(all) !== 'GSSAPI') return all;
  const tickets = ticketSourceOf(all);
  // librdkafka's own command for a ticket cannot do without a keytab.
  if (tickets === 'cache') all[RELOGIN_MS] = '0';
  if (tickets === 'keytab' && !existsSync(all[KEYTAB]!.replace(/^FILE:/, ''))) {
    refuse(KEYTAB, `names ${all[KEYTAB]}, which is not there`);
  }
  return all;
}

function refuse(name: string, why: string): never {
  throw new PenstockError('config.kafka-property', `the Kafka property ${name} ${why}`);
}
