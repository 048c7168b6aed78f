import { hash } from 'node:crypto';
import { accessSync, constants } from 'node:fs';
import { promisify } from 'node:util';
import { threadId } from 'node:worker_threads';
import koffi, { type KoffiFunc, type LibraryHandle, type TypeObject } from 'koffi';
import pLimit from 'p-limit';
import { systemReasonOf } from '../../base/errors.js';
import { GSSAPI_FILE, gssapiLibrary } from './gssapi-library.js';
import { loginDelayed, loginFailed } from './login.js';

export interface Keytab {
  path: string;
  principal: string;
}

type Pointer = bigint | null;
/** What a function writes, or reads and then replaces. */
type Cell<T> = [T];
type Bytes = { length: number; value: Buffer | Pointer };
type Call = (minor: Cell<number>, ...args: unknown[]) => number;
/** These may ask a KDC. */
type SlowCall = (...args: Parameters<Call>) => Promise<number>;
/** Each returns its major status. */
type Functions = Record<'acquire' | 'initiate', SlowCall> &
  Record<'importName' | 'wrap' | 'unwrap' | 'describe' | 'deleteContext', Call> &
  Record<'releaseBuffer' | 'releaseName' | 'releaseCredential', Call>;

const CONTINUE_NEEDED = 1;
const INITIATE = 1;
/** Mutual authentication, sequence checks and integrity, as RFC 4752 asks. */
const FLAGS = 2 | 8 | 32;
const MAJOR_STATUS = 1;
const MINOR_STATUS = 2;
/** KRB5_KDC_UNREACH, KRB5_REALM_CANT_RESOLVE and KRB5KDC_ERR_SVC_UNAVAILABLE. */
const KDC_IS_AWAY = [-1765328228, -1765328164, -1765328355];
/** KRB5_FCC_NOFILE. The library makes the cache only for a principal that is in the keytab. */
const NO_CACHE = -1765328189;
/** KRB5KRB_AP_ERR_TKT_EXPIRED. The library does not say why it could not replace the ticket. */
const TICKET_EXPIRED = -1765328352;

/** 1.2.840.113554.1.2, followed by two more numbers. */
const oid = (...rest: number[]): object => {
  const elements = Buffer.of(0x2a, 0x86, 0x48, 0x86, 0xf7, 0x12, 1, 2, ...rest);
  return { length: elements.length, elements };
};
const KERBEROS = oid(2);
const PRINCIPAL_NAME = oid(2, 1);
const SERVICE_NAME = oid(1, 4);

function bind(library: LibraryHandle): Functions {
  const { inout, out, pointer, struct } = koffi;
  // `handle` also stands for an argument that is always null.
  const [int, handle] = ['uint32_t', 'void *'];
  const cell = inout('void **');
  const bytes = pointer(struct({ length: 'size_t', value: 'void *' }));
  const id = pointer(struct({ length: int, elements: 'void *' }));
  const pair = struct({ key: 'const char *', value: 'const char *' });
  const store = pointer(struct({ count: int, elements: pointer(pair) }));
  const func = (name: string, ...types: (string | TypeObject | typeof cell)[]): KoffiFunc<Call> =>
    library.func(`gss_${name}`, int, [out('int32_t *'), ...types]);
  const acquire = func('acquire_cred_from', handle, int, handle, int, store, cell, handle, handle);
  const initiate = func(
    'init_sec_context',
    ...[handle, cell, handle, id, int, int, handle, bytes, handle, out(bytes), handle, handle],
  );
  return {
    acquire: promisify(acquire.async),
    initiate: promisify(initiate.async),
    importName: func('import_name', bytes, id, cell),
    wrap: func('wrap', handle, int, int, bytes, handle, out(bytes)),
    unwrap: func('unwrap', handle, bytes, out(bytes), handle, handle),
    describe: func('display_status', 'int32_t', int, handle, inout('uint32_t *'), out(bytes)),
    releaseBuffer: func('release_buffer', bytes),
    releaseName: func('release_name', cell),
    releaseCredential: func('release_cred', cell),
    deleteContext: func('delete_sec_context', cell, handle),
  };
}

const functions = gssapiLibrary && bind(gssapiLibrary);
/** A call may wait long for a KDC, in one of libuv's few threads. And only the first need ask. */
const oneAtATime = pLimit(1);

/** One login to one broker, through MIT Kerberos. Without a keytab, it uses the default ticket cache. */
export class SecurityContext {
  isComplete = false;
  private readonly gss: Functions;
  private readonly context: Cell<Pointer> = [null];
  private readonly credential: Cell<Pointer> = [null];
  private readonly names: Cell<Pointer>[] = [];
  private readonly minor: Cell<number> = [0];
  private target: Pointer = null;
  private isClosed = false;

  constructor(
    private readonly service: string,
    private readonly host: string,
    private readonly keytab: Keytab | undefined,
  ) {
    if (!functions)
      throw loginFailed(`Kerberos needs ${GSSAPI_FILE}: install libgssapi-krb5-2 (or krb5-libs)`);
    this.gss = functions;
  }

  /** Takes the broker's last answer, which is empty at first, and gives the next message. */
  advance(answer: Buffer): Promise<Buffer> {
    return oneAtATime(async () => {
      if (this.isClosed) throw loginDelayed('the login was given up');
      if (!this.target && this.keytab) await this.acquire(this.keytab);
      this.target ??= this.name(`${this.service}@${this.host}`, SERVICE_NAME);
      const { minor, credential, context, target } = this;
      const output = bytesOf();
      const major = await this.gss.initiate(
        minor,
        ...[credential[0], context, target, KERBEROS, FLAGS, 0, null, bytesOf(answer)],
        ...[null, output, null, null],
      );
      const message = this.take(output);
      const whose = this.keytab?.principal ?? 'the default ticket cache';
      if (this.keytab && major !== 0 && minor[0] === TICKET_EXPIRED) {
        throw loginFailed(
          `the ticket of ${whose} has expired, and no new one came: the KDC is away, or the keytab is out of date`,
        );
      }
      this.check(major, `get a ticket for ${this.service}/${this.host} with ${whose}`);
      this.isComplete = !(major & CONTINUE_NEEDED);
      return message;
    });
  }

  wrap(message: Buffer): Buffer {
    const output = bytesOf();
    const major = this.gss.wrap(this.minor, this.context[0], 0, 0, bytesOf(message), null, output);
    this.check(major, 'sign its answer');
    return this.take(output);
  }

  unwrap(message: Buffer): Buffer {
    const output = bytesOf();
    const major = this.gss.unwrap(
      this.minor,
      this.context[0],
      bytesOf(message),
      output,
      null,
      null,
    );
    this.check(major, "verify the broker's answer");
    return this.take(output);
  }

  /** Frees everything, once no call is using it. */
  close(): void {
    this.isClosed = true;
    const { gss, minor, context, credential, names } = this;
    void oneAtATime(() => {
      if (context[0]) gss.deleteContext(minor, context, null);
      if (credential[0]) gss.releaseCredential(minor, credential);
      for (const name of names) gss.releaseName(minor, name);
    });
  }

  /** The library keeps the tickets in memory, and gets new ones halfway through their life. */
  private async acquire({ path, principal }: Keytab): Promise<void> {
    try {
      // The library would only say that it has no ticket.
      accessSync(path.replace(/^FILE:/, ''), constants.R_OK);
    } catch (error) {
      throw loginFailed(`the keytab ${path} cannot be read: ${systemReasonOf(error)}`);
    }
    const elements = [
      { key: 'client_keytab', value: path },
      { key: 'ccache', value: `MEMORY:${hash('sha256', [threadId, principal, path].join())}` },
    ];
    const major = await this.gss.acquire(
      this.minor,
      ...[this.name(principal, PRINCIPAL_NAME), 0, null, INITIATE],
      ...[{ count: elements.length, elements }, this.credential, null, null],
    );
    if (major !== 0 && this.minor[0] === NO_CACHE) {
      throw loginFailed(
        `the keytab ${path} has no key for ${principal}; \`klist -k\` lists its principals`,
      );
    }
    this.check(major, `log in as ${principal} with the keytab ${path}`);
  }

  private name(text: string, type: object): Pointer {
    const name: Cell<Pointer> = [null];
    const major = this.gss.importName(this.minor, bytesOf(Buffer.from(text)), type, name);
    this.check(major, `read the name ${text}`);
    this.names.push(name);
    return name[0];
  }

  /** Copies what the library made, and frees it. */
  private take(output: Bytes): Buffer {
    if (!output.value) return Buffer.alloc(0);
    const copy = Buffer.from(koffi.decode(output.value, 'uint8_t', output.length) as Uint8Array);
    this.gss.releaseBuffer([0], output);
    return copy;
  }

  private check(major: number, action: string): void {
    // Errors are in the upper half.
    if (major >>> 16 === 0) return;
    const [minor] = this.minor;
    const text = bytesOf();
    this.gss.describe([0], minor || major, minor ? MINOR_STATUS : MAJOR_STATUS, null, [0], text);
    const why = `Kerberos cannot ${action}: ${this.take(text).toString()}`;
    throw KDC_IS_AWAY.includes(minor) ? loginDelayed(why) : loginFailed(why);
  }
}

function bytesOf(value?: Buffer): Bytes {
  return value?.length ? { length: value.length, value } : { length: 0, value: null };
}
