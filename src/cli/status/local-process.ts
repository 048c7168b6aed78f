// What Linux's /proc says of a process. Where it says nothing, nothing is proven.
import { once } from 'node:events';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { connect } from 'node:net';
import { endianness } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import type { Address } from '../../base/address.js';
import { unlessThrown } from '../../base/errors.js';
import { SECOND } from '../../base/units.js';

const ACCEPT_TIMEOUT_MS = 5 * SECOND;
const POLL_MS = 50;
/** Among the fields of `stat` that follow the command's name. */
const STATE = 0;
const START_TIME = 19;
const LISTENING = '0A';

/** Differs between two processes that had one number. Undefined once the process has exited. */
export function identityOf(pid: number): string | undefined {
  const stat = textOf(`/proc/${pid}/stat`);
  const fields = stat.slice(stat.lastIndexOf(') ') + 2).split(' ');
  return fields[STATE] === 'Z' ? undefined : fields[START_TIME];
}

/**
 * Whether `pid` holds the other end of a new connection to `address`. Behind a tunnel, a proxy or
 * a container's port, the number that a daemon gives for itself is some other process's here.
 */
export async function answersAt(pid: number, address: Address): Promise<boolean> {
  const deadline = AbortSignal.timeout(ACCEPT_TIMEOUT_MS);
  const socket = connect(address).on('error', () => {});
  try {
    await once(socket, 'connect', { signal: deadline });
    for (; !deadline.aborted; await delay(POLL_MS)) {
      const inodes = socketsBetween(address.port, socket.localPort ?? 0);
      // A connection has no inode until it is accepted.
      if (inodes.includes('0')) continue;
      return openFilesOf(pid).some((file) => inodes.some((inode) => file === `socket:[${inode}]`));
    }
    return false;
  } catch {
    return false;
  } finally {
    socket.destroy();
  }
}

/** Where the TCP sockets that `pid` listens on are reached. */
export function listenersOf(pid: number): Address[] {
  const files = new Set(unlessThrown(() => openFilesOf(pid)));
  return sockets()
    .filter(({ state, inode }) => state === LISTENING && files.has(`socket:[${inode}]`))
    .map(({ local }) => ({ host: hostOf(local), port: portOf(local) }));
}

function socketsBetween(localPort: number, remotePort: number): string[] {
  return sockets()
    .filter(({ local, remote }) => portOf(local) === localPort && portOf(remote) === remotePort)
    .map(({ inode }) => inode);
}

function sockets(): Record<'local' | 'remote' | 'state' | 'inode', string>[] {
  return ['tcp', 'tcp6']
    .flatMap((table) => textOf(`/proc/net/${table}`).split('\n'))
    .map((row) => {
      const [, local = '', remote = '', state = '', ...rest] = row.trim().split(/\s+/);
      return { local, remote, state, inode: rest[5] ?? '' };
    });
}

function portOf(end: string): number {
  return parseInt(end.split(':')[1] ?? '', 16);
}

/** The kernel prints an address as 32-bit numbers in its own byte order. */
function hostOf(end: string): string {
  const bytes = Buffer.from(end.split(':')[0]!, 'hex');
  if (endianness() === 'LE') bytes.swap32();
  const isAny = bytes.every((byte) => byte === 0);
  if (bytes.length === 4) return isAny ? '127.0.0.1' : bytes.join('.');
  return isAny ? '::1' : bytes.toString('hex').replace(/(.{4})\B/g, '$1:');
}

function textOf(path: string): string {
  return unlessThrown(() => readFileSync(path, 'latin1')) ?? '';
}

function openFilesOf(pid: number): string[] {
  const folder = `/proc/${pid}/fd`;
  return readdirSync(folder).map((fd) => unlessThrown(() => readlinkSync(`${folder}/${fd}`)) ?? '');
}
