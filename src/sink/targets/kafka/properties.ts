import { errorMaker } from '../../../base/errors.js';
import {
  connectionOptions,
  type ConnectionOptions,
  whyUnsupported,
} from '../../../kafka/wire/properties.js';
import type { KafkaTargetSettings } from './settings.js';

const CONNECTION_PROPERTY =
  /^((enable\.)?(ssl|sasl)\.|(https|security)\.|(client\.(id|rack)|socket\.timeout\.ms|broker\.address\.family)$)/;

const refusal = errorMaker('config.kafka-property', 'sink.kafka.');

/** Conduit's settings for a connection under librdkafka's names, with `properties` over them. */
export function librdkafkaProperties(
  settings: Partial<KafkaTargetSettings>,
): Record<string, string> {
  const { caCert, clientCert, clientKey, saslMechanism, saslUsername, saslPassword } = settings;
  const { insecureSkipVerify, properties = {} } = settings;
  const hasTls = settings['tls.enabled'] || insecureSkipVerify || caCert || clientCert;
  const hasSasl = saslMechanism ?? saslUsername ?? saslPassword;
  const protocol = properties['security.protocol']?.toLowerCase();
  if (
    protocol &&
    ((hasTls && !protocol.endsWith('ssl')) || (hasSasl && !protocol.startsWith('sasl')))
  ) {
    throw refusal('properties: security.protocol turns off what other settings ask for');
  }
  if (!clientCert !== !clientKey) throw refusal('clientCert: it and clientKey go together');
  if (hasSasl && !(saslUsername && saslPassword))
    throw refusal('saslUsername: SASL needs it and saslPassword');

  const given = Object.entries({
    'client.id': settings.clientID,
    'security.protocol': hasSasl ? `sasl_${hasTls ? 'ssl' : 'plaintext'}` : hasTls && 'ssl',
    'enable.ssl.certificate.verification': insecureSkipVerify && 'false',
    'ssl.ca.pem': caCert,
    'ssl.certificate.pem': clientCert,
    'ssl.key.pem': clientKey,
    'sasl.mechanism': hasSasl && (saslMechanism ?? 'PLAIN'),
    'sasl.username': saslUsername,
    'sasl.password': saslPassword,
  }).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return { ...Object.fromEntries(given), ...properties };
}

/** Refuses what the producer cannot honour. No error names a secret. */
export function connectionOf(settings: KafkaTargetSettings): ConnectionOptions {
  const other = Object.keys(settings.properties).find((name) => !CONNECTION_PROPERTY.test(name));
  if (other) throw refusal(`properties: ${other} has no effect; only those of a connection do`);
  const timeout = { 'socket.timeout.ms': String(Math.round(settings.deliveryTimeout)) };
  const properties = { ...timeout, ...librdkafkaProperties(settings) };
  const unsupported = whyUnsupported(properties, 'the producer');
  if (unsupported) throw refusal(`properties: ${unsupported}`);
  return connectionOptions(properties);
}
