import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Test } from 'tap';
import { temporaryDirectory, until } from './daemon.js';
import { freePort } from './kafka/ports.js';

const DEBIAN_HOME = '/usr/lib/postgresql';
const BIN = (existsSync(DEBIAN_HOME) ? readdirSync(DEBIAN_HOME) : [])
  .map((version) => join(DEBIAN_HOME, version, 'bin'))
  .find((folder) => existsSync(join(folder, 'initdb')));
const NOBODY = 65534;

export const HAS_POSTGRES = BIN !== undefined;

/** A new cluster on loopback, with logical replication. */
export async function startPostgres(t: Test) {
  const cwd = temporaryDirectory(t);
  // PostgreSQL refuses to run as root.
  const user = process.getuid!() === 0 ? { uid: NOBODY, gid: NOBODY } : undefined;
  if (user) chownSync(cwd, NOBODY, NOBODY);
  const options = { cwd, env: { LC_ALL: 'C' }, ...user };
  const run = (program: string, ...args: string[]) =>
    execFileSync(join(BIN!, program), args, {
      ...options,
      encoding: 'utf8',
      stdio: 'pipe',
      maxBuffer: Infinity,
    });

  run('initdb', '--pgdata=data', '--username=app', '--auth=trust', '--encoding=UTF8', '--no-sync');
  const port = await freePort();
  const settings = [
    'listen_addresses=127.0.0.1',
    `port=${port}`,
    'unix_socket_directories=',
    'wal_level=logical',
    'fsync=off',
  ];
  const args = ['-D', 'data', ...settings.flatMap((setting) => ['-c', setting])];
  const server = spawn(join(BIN!, 'postgres'), args, { ...options, stdio: 'ignore' });
  const exited = once(server, 'exit');
  process.once('exit', () => server.kill('SIGQUIT'));
  t.teardown(() => {
    server.kill('SIGQUIT');
    return exited;
  });

  const url = `postgres://app@127.0.0.1:${port}/postgres?sslmode=disable`;
  const sql = (text: string) => run('psql', url, '-XAtc', text).trim();
  const isReady = () => spawnSync(join(BIN!, 'pg_isready'), ['-d', url]).status === 0;
  await until('PostgreSQL to answer', isReady);
  /** Runs a script in a session of its own, and goes on after an error in it. */
  const session = async (script: string) => {
    const child = spawn(join(BIN!, 'psql'), [url, '-Xq'], {
      ...options,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    child.stdin.end(script);
    await once(child, 'exit');
  };
  return { url, port, sql, session };
}
