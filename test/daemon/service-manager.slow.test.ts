import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { open } from 'node:fs/promises';
import { join } from 'node:path';
import t, { type Test } from 'tap';
import { MAX_STUCK_THREADS } from '../../src/worker/pool/limits.js';
import { startDaemon, temporaryDirectory, until } from '../support/daemon.js';
import { listenForNotifications } from '../support/notify-socket.js';
import { put, reload } from '../support/reload.js';
import { startEmulator } from '../support/stores.js';
import { HOLD, sideBySide } from './site.js';

const source = { generator: { rate: 5, 'format.type': 'structured', 'format.options.id': 'int' } };
const skip = process.platform !== 'linux' && 'systemd is for Linux';

function supervise(
  t: Test,
  socket: string,
  pipeline: object,
  { files = {}, env = {}, copies = 0 } = {},
) {
  const directory = temporaryDirectory(t);
  const NOTIFY_SOCKET = socket.startsWith('@') ? socket : join(directory, socket);
  const heard = listenForNotifications(t, NOTIFY_SOCKET);
  const sink = { url: `file://${directory}/out` };
  const pipelines = { one: { source, sink, checkpoint: '200ms', ...pipeline } };
  for (let i = 0; i < copies; i++) {
    pipelines[`copy${i}`] = { ...pipelines.one, sink: { url: `${sink.url}${i}` } };
  }
  put(directory, { 'p.yaml': { workers: 1, shutdownTimeout: '5m', pipelines }, ...files });
  const daemon = startDaemon(t, [join(directory, 'p.yaml')], {
    env: { NOTIFY_SOCKET, WATCHDOG_USEC: '100000', DIRECTORY: directory, ...env },
  });
  const withField = (field: string) => heard.filter((message) => field in message);
  const hears = (field: string, count = 1) =>
    daemon.until(`${field} ${count} times`, () => withField(field)[count - 1]);
  const isFedAgain = () => hears('WATCHDOG', withField('WATCHDOG').length + 5);
  return { daemon, directory, withField, hears, isFedAgain };
}

await t.test('notifications', { skip }, (t) =>
  sideBySide(t, {
    async 'start, reloads and stop are announced at a path'(t) {
      const { daemon, directory, withField, hears } = supervise(t, 'notify', {});
      const { http } = await daemon.logged('started');
      t.match((await hears('READY')).STATUS, new RegExp(`^running: pipelines 1, .*${http}$`));

      const before = process.hrtime.bigint() / 1000n;
      put(directory, { 'p.yaml': 'memroy: 1\nwrokers: 2\n' });
      await reload(daemon);
      t.ok(BigInt((await hears('RELOADING')).MONOTONIC_USEC!) > before);
      t.match((await hears('READY', 2)).STATUS, /RELOAD FAILED.*memroy.*wrokers/, 'on one line');

      daemon.signal('SIGTERM');
      t.equal(await daemon.exited, 0);
      t.equal(
        (await until('STOPPING', () => withField('STOPPING')[0])).EXTEND_TIMEOUT_USEC,
        '330000000',
      );
    },

    async 'a store that does not answer is not death, at an abstract name'(t) {
      const oss = await startEmulator(t);
      const held = oss.inject(HOLD, { operation: 'UploadPart' });
      const { isFedAgain } = supervise(
        t,
        `@penstock-test-${randomUUID()}`,
        { sink: oss.settings('out') },
        { env: oss.env },
      );
      await held.reached();
      t.ok(await isFedAgain());
    },

    async 'a slow module is not death, but too many workers that cannot be ended are'(t) {
      // Opening a pipe that has no writer blocks in the kernel, where no thread can be ended.
      const step = `import fs from 'node:fs';
        const at = (name) => process.env.DIRECTORY + '/' + name;
        export default (record) => {
          fs.writeFileSync(at('entered'), '');
          while (!fs.existsSync(at('go'))) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
          fs.closeSync(fs.openSync(at('pipe'), 'r'));
          return record;
        };`;
      const pipeline = { transforms: [{ module: './step.js' }], errors: { timeout: '1s' } };
      const { daemon, directory, withField, isFedAgain } = supervise(t, 'notify', pipeline, {
        files: { 'step.js': step },
        copies: MAX_STUCK_THREADS / 2 - 1,
      });
      execFileSync('mkfifo', [join(directory, 'pipe')]);
      await daemon.until('the module', () => existsSync(join(directory, 'entered')));
      t.ok(await isFedAgain());

      put(directory, { go: '' });
      // Status lines come from a timer of their own, so between two there would be many feeds.
      let [lines, feeds] = [0, -1];
      await daemon.until('a whole period without a feed', () => {
        if (withField('STATUS').length === lines) return false;
        const isStarved = lines > 0 && withField('WATCHDOG').length === feeds;
        [lines, feeds] = [withField('STATUS').length, withField('WATCHDOG').length];
        return isStarved;
      });
      const writer = await open(join(directory, 'pipe'), 'r+');
      t.teardown(() => writer.close());
      t.ok(await isFedAgain(), 'until they have gone');
    },
  }),
);
