import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Test } from 'tap';
import { temporaryDirectory, until } from '../../support/daemon.js';
import { freePort } from '../../support/kafka/ports.js';

export const HAS_CONDUIT = spawnSync('conduit', ['--version']).status === 0;

/** The `conduit` on PATH, listening on loopback only. */
export async function startConduit(t: Test) {
  const cwd = temporaryDirectory(t);
  mkdirSync(join(cwd, 'pipelines'));
  const [http, grpc] = [await freePort(), await freePort()];
  const flags = [
    `--api.http.address=127.0.0.1:${http}`,
    `--api.grpc.address=127.0.0.1:${grpc}`,
    '--api.http.ui.enabled=false',
    '--log.level=error',
  ];
  const env = { PATH: process.env.PATH, HOME: cwd, AWS_EC2_METADATA_DISABLED: 'true' };
  const url = `http://127.0.0.1:${http}`;
  const isReady = () =>
    fetch(`${url}/v1/pipelines`).then(
      ({ ok }) => ok,
      () => false,
    );
  let kill = async (): Promise<unknown> => undefined;
  /** After `kill -9`, it goes on from the state in its folder. */
  async function restart() {
    await kill();
    const child = spawn('conduit', ['run', ...flags], { cwd, env, stdio: 'ignore' });
    const exited = once(child, 'exit');
    kill = () => (child.kill('SIGKILL'), exited);
    await until('Conduit to listen', isReady);
  }
  t.teardown(() => kill());
  await restart();
  return { url, restart };
}
