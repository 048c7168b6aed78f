import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { type Ending, temporaryDirectory, until } from '../daemon.js';
import { freePort } from './ports.js';
import type { Authority } from './security.js';

const REALM = 'PENSTOCK.TEST';
const SERVICE = 'kafka/127.0.0.1';

/** MIT's KDC on loopback, with a realm of its own. It knows the brokers' principal. */
export class Kdc implements Authority {
  readonly mechanism = 'GSSAPI';
  readonly javaFlag: string;
  readonly listenerProperties: Record<string, string>;
  /** Keeps a client to this realm, and away from the user's own tickets. */
  readonly env: Record<string, string>;
  private end = async () => {};

  private constructor(private readonly directory: string) {
    const config = this.path('krb5.conf');
    this.env = { KRB5_CONFIG: config, KRB5CCNAME: `FILE:${this.path('tickets')}` };
    this.javaFlag = `-Djava.security.krb5.conf=${config}`;
    this.listenerProperties = {
      'sasl.jaas.config':
        'com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true ' +
        `isInitiator=false keyTab="${this.keytabOf(SERVICE)}" principal="${SERVICE}@${REALM}";`,
    };
  }

  /** A ticket is still accepted for `skewSeconds` after its end. */
  static async start(t: Ending, skewSeconds = 300) {
    const kdc = new Kdc(temporaryDirectory(t));
    const address = `127.0.0.1:${await freePort()}`;
    writeFileSync(
      kdc.path('krb5.conf'),
      `[libdefaults]
        default_realm = ${REALM}
        clockskew = ${skewSeconds}
        dns_lookup_kdc = false
        dns_lookup_realm = false
        dns_canonicalize_hostname = false
        rdns = false
      [realms]
        ${REALM} = {
          kdc = ${address}
          kdc_listen = ${address}
          kdc_tcp_listen = ${address}
          database_name = ${kdc.path('database')}
          key_stash_file = ${kdc.path('stash')}
        }
      [logging]
        kdc = FILE:${kdc.path('log')}
      `,
    );
    await kdc.run('/usr/sbin/kdb5_util', 'create', '-s', '-P', 'loopback-only');
    await kdc.addPrincipal(SERVICE);
    t.teardown(() => kdc.stop());
    await kdc.resume();
    return kdc;
  }

  /** Returns the properties of a client that logs in as it, with its keytab. */
  async addPrincipal(name: string, ticketSeconds = 3600) {
    const life = ['-maxlife', `${ticketSeconds} seconds`];
    await this.run('/usr/sbin/kadmin.local', 'addprinc', '-randkey', ...life, name);
    await this.rekey(name);
    return {
      'sasl.mechanisms': 'GSSAPI',
      'sasl.kerberos.principal': name,
      'sasl.kerberos.keytab': this.keytabOf(name),
    };
  }

  /** Gives the principal a new key, and adds that to a keytab. */
  rekey(name: string, keytab = this.keytabOf(name)) {
    return this.run('/usr/sbin/kadmin.local', 'ktadd', '-k', keytab, name);
  }

  /** Puts a ticket in the cache that `env` names. */
  kinit(name: string) {
    return this.run('kinit', '-k', '-t', this.keytabOf(name), name);
  }

  /** How many times the principal has logged in. */
  logins(name: string) {
    return this.logged(new RegExp(`AS_REQ .* ISSUE: .* ${name}@`, 'g'));
  }

  stop() {
    return this.end();
  }

  async resume() {
    const starts = () => this.logged(/commencing operation/g);
    const before = starts();
    const child = spawn('/usr/sbin/krb5kdc', ['-n'], { env: this.serverEnv, stdio: 'ignore' });
    const exited = once(child, 'close');
    const kill = () => child.kill('SIGKILL');
    process.once('exit', kill);
    this.end = async () => {
      process.off('exit', kill);
      kill();
      await exited;
    };
    await until('the KDC', () => starts() > before);
  }

  path(name: string) {
    return join(this.directory, name);
  }

  /** The one file has the KDC's settings too, so the system's are not read. */
  private get serverEnv() {
    return { PATH: process.env.PATH, ...this.env, KRB5_KDC_PROFILE: '/dev/null' };
  }

  private keytabOf(name: string) {
    return this.path(`${name.replace('/', '-')}.keytab`);
  }

  private logged(pattern: RegExp) {
    return (
      readFileSync(this.path('log'), { encoding: 'utf8', flag: 'a+' }).match(pattern)?.length ?? 0
    );
  }

  private async run(program: string, ...args: string[]) {
    await promisify(execFile)(program, args, { env: this.serverEnv }).catch((cause) => {
      if (cause.code !== 'ENOENT') throw cause;
      const packages =
        'krb5-kdc, krb5-admin-server and krb5-user (or krb5-server and krb5-workstation)';
      throw new Error(`A real KDC needs ${program}. Install ${packages}.`, { cause });
    });
  }
}
