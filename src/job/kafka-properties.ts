// A job has one `kafka.properties` for the consumers and the producers of its two topics.
import type { z } from 'zod';
import type { jobOptions } from './settings.js';

type JobKafka = z.output<typeof jobOptions>['kafka'];

/** Those that librdkafka has only for a consumer. */
const OF_CONSUMERS =
  /^(group|session|heartbeat|coordinator|partition|fetch|queued|isolation|check|consume|offset|auto|enable\.(auto|partition)|max\.(poll|partition))\./;

/** The producer is Penstock's own, and has a setting in place of each of these. */
const OF_PRODUCERS = new Map<string, (value: string) => Record<string, string>>([
  ['compression.type', (compression) => ({ compression })],
  ['compression.codec', (compression) => ({ compression })],
  ['delivery.timeout.ms', (ms) => ({ deliveryTimeout: `${ms}ms` })],
  ['message.timeout.ms', (ms) => ({ deliveryTimeout: `${ms}ms` })],
  ['acks', (acks) => ({ acks: acks === '-1' ? 'all' : acks })],
]);

export function forConsumers(kafka: JobKafka): JobKafka {
  const own = Object.entries(kafka.properties).filter(([name]) => !OF_PRODUCERS.has(name));
  return { ...kafka, properties: Object.fromEntries(own) };
}

/** Settings of a `kafka` destination, which refuses a property that would have no effect. */
export function forProducers(kafka: JobKafka): Record<string, unknown> {
  const settings = { ...kafka, properties: {} as JobKafka['properties'] };
  for (const [name, value] of Object.entries(kafka.properties)) {
    const asSetting = OF_PRODUCERS.get(name);
    if (asSetting) Object.assign(settings, asSetting(value));
    else if (!OF_CONSUMERS.test(name)) settings.properties[name] = value;
  }
  return settings;
}
