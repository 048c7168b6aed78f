import { readFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import t from 'tap';
import { sideBySide } from '../daemon/site.js';
import { addressOf } from '../daemon/telemetry/ask.js';
import { penstock, startDaemon, temporaryDirectory } from '../support/daemon.js';
import { put } from '../support/reload.js';

const skip = process.platform !== 'linux' && 'it reads /proc';
const source = { generator: { rate: 5, 'format.type': 'structured', 'format.options.id': 'int' } };

await t.test('reload', { skip }, (t) =>
  sideBySide(t, {
    async "says what became of the folder's pipelines.yaml, and fails if it is refused"(t) {
      const cwd = temporaryDirectory(t);
      const pipeline = (name: string) => ({
        source,
        sink: { url: `${pathToFileURL(cwd).href}/${name}` },
      });
      const write = (pipelines: object, workers = 1) =>
        put(cwd, { 'pipelines.yaml': { workers, pipelines } });
      write({ a: pipeline('a') });
      const daemon = startDaemon(t, [], { cwd });
      const http = await addressOf(daemon);
      const reload = () => penstock(t, ['reload', '--http', http]);

      write({ a: pipeline('a'), b: pipeline('b') }, 2);
      t.has(await reload(), {
        exit: 0,
        stdout: `Process ${daemon.pid} has reloaded.\n  added: b\n  untouched: a\n  not in force until a restart: workers\n`,
      });

      write({ a: { ...pipeline('a'), chekpoint: '1s' } });
      const unit = readFileSync(new URL('../../native-config/penstock@.service', import.meta.url));
      const [, words] = /^ExecReload=\S+ penstock (.*)$/m.exec(String(unit))!;
      t.match(await penstock(t, words!.replace('$MAINPID', `${daemon.pid}`).split(' ')), {
        exit: 2,
        stderr: /old config is still in force: pipelines.yaml:\d+.*"chekpoint"/,
      });

      // This shows only once the new pipeline claims the log that `a` wrote.
      write({ c: pipeline('a') });
      t.match(await reload(), { exit: 1, stderr: /still in force: .*belongs to group "a"/ });
      t.match(await penstock(t, ['stop', '--pid', `${daemon.pid}`]), { exit: 0 });
      t.equal(await daemon.exited, 0);
    },

    async 'does not signal a dry run, which that would end'(t) {
      const cwd = temporaryDirectory(t);
      put(cwd, {
        'pipelines.yaml': { workers: 1, pipelines: { a: { source, sink: { log: {} } } } },
      });
      const daemon = startDaemon(t, ['--dry-run'], { cwd });
      const http = await addressOf(daemon);
      t.match(await penstock(t, ['reload', '--http', http]), { exit: 2, stderr: 'is a dry run' });
      t.equal(await daemon.end(), 0);
      t.match(await penstock(t, ['reload', '--pid', `${daemon.pid}`]), {
        exit: 1,
        stderr: 'is not a daemon',
      });
    },
  }),
);
