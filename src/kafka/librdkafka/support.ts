import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { errorMaker, type PenstockError } from '../../base/errors.js';
import { ticketSourceOf } from '../sasl/kerberos.js';
import { mechanismOf } from '../sasl/mechanisms.js';
import { METHOD } from '../sasl/oauth.js';
import type { Properties } from '../wire/properties.js';

const lacking = errorMaker('config.kafka-property');

/** Says what to install, where librdkafka cannot log in as the properties ask. */
export function requireSupport(properties: Properties, features: readonly string[]): void {
  const unbuilt = (what: string, packages: string): PenstockError =>
    lacking(
      `librdkafka was built without ${what}: install ${packages}, then install Penstock again`,
    );
  if (properties[METHOD]?.toLowerCase() === 'oidc' && !features.includes('oidc')) {
    throw unbuilt('OIDC', 'libcurl4-openssl-dev (or libcurl-devel)');
  }
  if (mechanismOf(properties) !== 'GSSAPI') return;
  if (!features.includes('sasl_gssapi')) {
    throw unbuilt(
      'Kerberos, which is the default of sasl.mechanisms',
      'libsasl2-dev and libsasl2-modules-gssapi-mit (or cyrus-sasl-devel and cyrus-sasl-gssapi)',
    );
  }
  const folders = (process.env.PATH ?? '/usr/bin').split(delimiter);
  const hasKinit = (): boolean => folders.some((folder) => existsSync(join(folder, 'kinit')));
  if (ticketSourceOf(properties) === 'keytab' && !hasKinit()) {
    throw lacking(
      'librdkafka needs kinit to use a keytab: install krb5-user (or krb5-workstation)',
    );
  }
}
