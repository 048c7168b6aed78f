// Installs Penstock outside the checkout, as a user would. PENSTOCK_INSTALL=git takes the
// repository's last commit by its URL, and compiles librdkafka twice.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import t from 'tap';
import { temporaryDirectory } from '../support/daemon.js';
import { put } from '../support/reload.js';

const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const { allowScripts } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
const home = temporaryDirectory(t);
const prefix = join(home, 'prefix');
const installed = join(prefix, 'lib/node_modules/penstock');
const project = join(home, 'project');
mkdirSync(project);

// Nothing of the checkout may be found through the path, or through tap's and npm's variables.
const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(npm_(?!config)|npm_config_(local_)?prefix|TAP|NODE_OPTIONS)/.test(name),
    ),
  ),
  PATH: [
    join(prefix, 'bin'),
    ...process.env.PATH!.split(':').filter((folder) => !folder.includes('node_modules')),
  ].join(':'),
};

async function run(cwd: string, ...command: string[]) {
  const options = { cwd, env, maxBuffer: 64 << 20 };
  return (await promisify(execFile)('env', ['-u', 'NODE_OPTIONS', ...command], options)).stdout;
}

async function packed() {
  const from = process.env.PENSTOCK_INSTALL === 'git' ? `git+${pathToFileURL(ROOT).href}` : '.';
  const output = await run(ROOT, 'npm', 'pack', from, '--silent', '--pack-destination', home);
  return join(home, output.trim().split('\n').at(-1)!);
}

await t.test('the package installs', async (t) => {
  const scripts = `--allow-scripts=${Object.keys(allowScripts).join()}`;
  const install = ['npm', 'install', '--global', '--prefix', prefix, scripts, await packed()];
  t.notMatch(await run(project, 'sh', '-c', '"$@" 2>&1', 'sh', ...install), /warn.*script/);
  for (const file of ['LICENSE', 'native-config/penstock.service', 'grafana']) {
    t.ok(existsSync(join(installed, file)), file);
  }
});

await t.test('it runs the main job', async (t) => {
  t.match(
    await run(project, 'penstock', 'demo'),
    /\nCommitted oss:.*\n(1,Ken,0,\d,\d+\n){5}[^]*"_offset":2\}\n$/,
  );
});

await t.test("it runs a user's job.ts that imports penstock", async (t) => {
  writeFileSync(
    join(project, 'job.ts'),
    readFileSync(join(ROOT, 'examples/generator-to-file/job.ts')),
  );
  await run(project, 'penstock', 'run', 'job.ts', '--http', '127.0.0.1:0');
  const record = JSON.parse(readFileSync(join(project, 'out.jsonl'), 'utf8'));
  t.ok(record.metadata['processed-by']);
  t.same(Object.keys(record.payload.after), ['id', 'name']);
});

await t.test('an add-on whose install script was skipped is named, with the cure', async (t) => {
  const cure = (name: string) => ({
    code: 1,
    stderr: new RegExp(`^penstock: .*${name} is not compiled.* --allow-scripts=`, 'm'),
  });
  for (const name of ['node-rdkafka', 'zstd-napi']) {
    rmSync(join(installed, 'node_modules', name, 'build'), { recursive: true });
  }
  await t.rejects(run(project, 'penstock', 'demo'), cure('node-rdkafka'));

  const generator = { recordCount: 1, 'format.type': 'raw', 'format.options.id': 'int' };
  const sink = { url: 'file:out', compression: 'zstd' };
  put(project, { 'zstd.yaml': { pipelines: { zstd: { source: { generator }, sink } } } });
  await t.rejects(
    run(project, 'penstock', 'run', 'zstd.yaml', '--http', '127.0.0.1:0'),
    cure('zstd-napi'),
  );
});
