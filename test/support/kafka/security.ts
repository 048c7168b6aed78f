import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { runJavaTool } from './java.js';

export const SECURE_PROTOCOLS = ['SSL', 'SASL_PLAINTEXT', 'SASL_SSL'] as const;
export const MECHANISMS = ['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512'] as const;

export type Protocol = 'PLAINTEXT' | (typeof SECURE_PROTOCOLS)[number];
export type Mechanism = (typeof MECHANISMS)[number];

/** Vouches for clients, as a KDC or the issuer of tokens does. */
export interface Authority {
  mechanism: string;
  /** For a listener's properties of that mechanism, without their prefix. */
  listenerProperties: Record<string, string>;
  javaFlag: string;
}

const USER = 'penstock';
const PASSWORD = 'loopback-only';

/** One user for every SASL mechanism, and a self-signed certificate for 127.0.0.1 and localhost. */
export class Security {
  private constructor(
    private readonly keyStore: string,
    private readonly certificate: string,
    private readonly authorities: Authority[],
  ) {}

  static async generate(directory: string, authorities: Authority[] = []) {
    const keyStore = join(directory, 'broker.p12');
    const certificate = join(directory, 'broker.pem');
    const entry = ['-keystore', keyStore, '-storepass', PASSWORD, '-alias', 'broker'];
    await runJavaTool('keytool', [
      ...['-genkeypair', ...entry, '-keyalg', 'EC', '-dname', 'CN=localhost'],
      ...['-ext', 'san=ip:127.0.0.1,dns:localhost', '-startdate', '-1d'],
    ]);
    const exported = await runJavaTool('keytool', ['-exportcert', '-rfc', ...entry]);
    await writeFile(certificate, exported.stdout);
    return new Security(keyStore, certificate, authorities);
  }

  javaFlags() {
    return this.authorities.map(({ javaFlag }) => javaFlag);
  }

  formatOptions() {
    return MECHANISMS.filter((mechanism) => mechanism !== 'PLAIN').flatMap((mechanism) => [
      '--add-scram',
      `${mechanism}=[name=${USER},password=${PASSWORD}]`,
    ]);
  }

  brokerProperties() {
    const properties: Record<string, string> = {
      'ssl.keystore.type': 'PKCS12',
      'ssl.keystore.location': this.keyStore,
      'ssl.keystore.password': PASSWORD,
      'sasl.enabled.mechanisms': [
        ...MECHANISMS,
        ...this.authorities.map(({ mechanism }) => mechanism),
      ].join(),
      'sasl.kerberos.service.name': 'kafka',
    };
    for (const listener of ['sasl_plaintext', 'sasl_ssl']) {
      for (const mechanism of MECHANISMS) {
        properties[`listener.name.${listener}.${mechanism.toLowerCase()}.sasl.jaas.config`] =
          mechanism === 'PLAIN'
            ? `org.apache.kafka.common.security.plain.PlainLoginModule required user_${USER}="${PASSWORD}";`
            : 'org.apache.kafka.common.security.scram.ScramLoginModule required;';
      }
      for (const { mechanism, listenerProperties } of this.authorities) {
        for (const [name, value] of Object.entries(listenerProperties)) {
          properties[`listener.name.${listener}.${mechanism.toLowerCase()}.${name}`] = value;
        }
      }
    }
    return properties;
  }

  librdkafkaProperties(protocol: Protocol, mechanism: Mechanism): Record<string, string> {
    return {
      'security.protocol': protocol.toLowerCase(),
      ...(protocol.endsWith('SSL') && { 'ssl.ca.location': this.certificate }),
      ...(protocol.startsWith('SASL') && {
        'sasl.mechanisms': mechanism,
        'sasl.username': USER,
        'sasl.password': PASSWORD,
      }),
    };
  }
}
