// Unpacks the bundle, and runs it with no Node on the path. The loader says what it took from the system.
import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, statSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import t from 'tap';
import { SYSTEM_LIBRARY } from '../../scripts/bundle/libraries.js';
import { temporaryDirectory } from '../support/daemon.js';
import { put } from '../support/reload.js';

const run = promisify(execFile);
const home = temporaryDirectory(t);
const [root, path] = [join(home, 'with a space'), join(home, 'path')];

await run('env', ['-u', 'NODE_OPTIONS', 'npx', 'tsx', 'scripts/bundle.ts', home]);
const archive = join(home, readdirSync(home)[0]!);
for (const folder of [root, path]) mkdirSync(folder);
await run('tar', ['--extract', '--file', archive, '--strip-components=1', '--directory', root]);
symlinkSync(join(root, 'bin/penstock'), join(path, 'penstock'));
symlinkSync('/bin/readlink', join(path, 'readlink'));

// tap adds its loaders to a child's environment, so `env -i` starts from none.
const CLEAN = [
  '-i',
  `PATH=${path}`,
  // Cyrus SASL would load the system's modules, which only Kerberos needs.
  `SASL_PATH=${path}`,
  'LD_DEBUG=libs',
  'ALIBABA_CLOUD_ECS_METADATA_DISABLED=true',
  'AWS_EC2_METADATA_DISABLED=true',
];

async function penstock(...words: string[]) {
  const options = { cwd: home, maxBuffer: 64 << 20 };
  const { stdout, stderr } = await run('env', [...CLEAN, 'penstock', ...words], options);
  const loaded = [...stderr.matchAll(/calling init: (.+)/g)].map(([, file]) => file!);
  const borrowed = loaded.filter(
    (file) => !file.startsWith(root) && !SYSTEM_LIBRARY.test(basename(file)),
  );
  return {
    output: stdout + stderr,
    stdout,
    loaded: loaded.map((file) => basename(file)),
    borrowed,
  };
}

await t.test('it is under 80 MB, and has the units and the licences', async (t) => {
  t.ok(statSync(archive).size < 80e6);
  t.ok(existsSync(join(root, 'native-config/penstock.service')));
  for (const name of ['node', ...readdirSync(join(root, 'lib'))]) {
    t.not(readdirSync(join(root, 'licenses', name)).length, 0, name);
  }
});

await t.test('the demo runs on its own libraries', async (t) => {
  const { stdout, loaded, borrowed } = await penstock('demo');
  t.match(stdout, /\nCommitted oss:.*\n(1,Ken,0,\d,\d+\n){5}[^]*"_offset":2\}\n$/);
  t.ok(loaded.includes('librdkafka.so.1'));
  t.same(borrowed, []);
});

await t.test('a TypeScript module runs, on the fast kernels', async (t) => {
  const generator = { recordCount: 1, 'format.type': 'raw', 'format.options.id': 'int' };
  const pipeline = {
    source: { generator },
    decode: 'json',
    transforms: [{ module: './mark.ts' }],
    sink: { url: 'file:out', compression: 'zstd' },
  };
  put(home, {
    'marks.yaml': { pipelines: { marks: pipeline } },
    'mark.ts': 'export default (record: any) => ({ ...record, value: { marked: true } });',
  });
  const { output, borrowed } = await penstock('run', 'marks.yaml', '--http', '127.0.0.1:0');
  t.match(output, /"checksums":"ISA-L","deflate":"ISA-L","lz4":"liblz4"/);
  t.same(borrowed, []);
  t.equal((await penstock('cat', 'file:out')).stdout, '{"marked":true}\n');
});
