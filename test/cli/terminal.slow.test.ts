// What commands print of users' text, and what they take for a template.
import { readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Writable } from 'node:stream';
import t, { type Test } from 'tap';
import { printable, printableBytes, UNPRINTABLE } from '../../src/base/printable.js';
import { cat } from '../../src/cli/cat.js';
import { sideBySide } from '../daemon/site.js';
import { drain, penstock, temporaryDirectory, writeConfig } from '../support/daemon.js';

const RAW = 'a\x7f\u009b\u202e\u2066\u061c\u2028é';
const ESCAPED = String.raw`a\u007f\u009b\u202e\u2066\u061c\u2028é`;
const source = { file: { path: 'in.jsonl' } };

function project(t: Test, pipeline: object, files: Record<string, string>) {
  const p = { source, sink: { url: 'file://./out' }, ...pipeline };
  const config = writeConfig(t, { workers: 1, pipelines: { p } }, files);
  const cwd = dirname(config);
  return { config, cwd, run: (...args: string[]) => penstock(t, args, { cwd, env }) };
}

const env = { API_TOKEN: 'hunter2-Secret', OTHER: 'hunter' };

t.test('text and bytes are escaped alike, as JSON would', async (t) => {
  const all = Array.from({ length: 0x3000 }, (_, code) => String.fromCharCode(code)).join('');
  const text = all.replace(/[\t\n"\\]/g, '');
  t.notMatch(printable(text), UNPRINTABLE);
  t.equal(JSON.parse(`"${printable(text)}"`), text);
  t.equal(printableBytes(Buffer.from(text)).toString(), printable(text));
  const kept = Buffer.from('d6d0cec4e2809b090d0a', 'hex');
  t.same(printableBytes(kept), kept, 'GBK, tabs and line ends stay');
});

t.test('cat escapes for a terminal, wherever a read ends, and not for a pipe', async (t) => {
  const file = join(temporaryDirectory(t), 'part');
  writeFileSync(file, `\x1b${'\u202e'.repeat(400_000)}`);
  for (const isTTY of [true, false]) {
    const pieces: Buffer[] = [];
    const output = new Writable({ write: (piece, _, done) => done(void pieces.push(piece)) });
    await cat(`file://${file}`, {}, Object.assign(output, { isTTY }));
    const [escape, override] = isTTY ? ['\\u001b', '\\u202e'] : ['\x1b', '\u202e'];
    t.ok(Buffer.concat(pieces).toString() === escape + override.repeat(400_000));
  }
});

await sideBySide(t, {
  async 'test escapes outputs, reasons and differences, and accepts what it printed'(t) {
    const { run, cwd } = project(
      t,
      { transforms: [{ module: 'm.js' }] },
      {
        'in.jsonl': `\x1b[31m${RAW}\n!${RAW}\n`,
        'm.js': 'export default (r) => { if (r.value[0] === 33) throw Error(r.value); return r; }',
        'other.txt': `${RAW}\n`,
      },
    );
    const { stdout, stderr } = await run('test', '.', 'in.jsonl');
    t.equal(stdout, `\\u001b[31m${ESCAPED}\ndead letter: transform.threw\n`);
    t.ok(stderr.includes(`!${ESCAPED}`), stderr);
    writeFileSync(join(cwd, 'saved.txt'), stdout);
    t.equal((await run('test', '.', 'in.jsonl', '--expect', 'saved.txt')).exit, 0);
    const differences = await run('test', '.', 'in.jsonl', '--expect', 'other.txt');
    t.ok(differences.stdout.startsWith(`- ${ESCAPED}`));
    t.notMatch(differences.stdout.replaceAll('\n', ''), UNPRINTABLE);
  },

  async 'folders, logs, dry runs and errors are escaped'(t) {
    const line = `{"a":"${RAW}"}`;
    const files = { 'in.jsonl': `${line}\n` };
    const stored = project(
      t,
      { decode: 'json', sink: { url: 'file://./out', path: '{a}' } },
      files,
    );
    const logged = project(t, { decode: 'json', sink: { log: {}, format: 'jsonl' } }, files);
    for (const { run } of [stored, logged]) {
      const { stdout } = await run('run', '.', '--drain', '--dry-run', '--log-level', 'WARN');
      t.ok(stdout.includes(`{"a":"${ESCAPED}"}`), stdout);
    }
    t.ok((await drain(t, [logged.config])).stderr.includes(`"record":{"a":"${ESCAPED}"}`));
    await drain(t, [stored.config], { cwd: stored.cwd });
    const folder = readdirSync(join(stored.cwd, 'out')).find((name) => name.startsWith('a'))!;
    t.notMatch(folder, UNPRINTABLE);
    t.equal(decodeURIComponent(folder), RAW);
    t.ok((await stored.run('validate', RAW)).stderr.includes(ESCAPED));
  },

  async 'an error that a module leaves unhandled shows no secret'(t) {
    const error = 'new Error(`bad ${process.env.API_TOKEN}`, { cause: process.env.API_TOKEN })';
    const modules = [
      `export default (r) => { Promise.reject(${error}); return r; }`,
      `export default (r) => new Promise((go) => setTimeout(() => { go(r); throw ${error}; }))`,
      `Promise.reject(${error}); await new Promise(setImmediate); export default (r) => r;`,
    ];
    for (const module of modules) {
      const files = { 'in.jsonl': 'a\n', 'm.js': module };
      const { run } = project(t, { transforms: [{ module: 'm.js' }] }, files);
      const { exit, stdout, stderr } = await run('test', '.', 'in.jsonl');
      t.same([exit, stdout], [1, 'a\n']);
      t.equal(stderr, 'penstock: a module threw outside its call: bad ${API_TOKEN}\n');
    }
  },

  async "nor does one in a job's file"(t) {
    const job = `import { env } from 'penstock';
      Promise.reject(new Error('bad ' + env(['OT', 'HER'].join(''))));
      export default await new Promise(setImmediate);`;
    const { stderr } = await project(t, {}, { 'job.ts': job }).run('validate', 'job.ts');
    t.equal(stderr, 'penstock: job.ts: bad ${OTHER}, while loading\n');
  },

  async 'a folder with braces is refused as a template, and can still be named'(t) {
    const files = { 'in.jsonl': 'a\n' };
    const refused = project(t, { sink: { url: 'file://./{type}' } }, files);
    t.match(await refused.run('validate', '.'), { exit: 2, stderr: /sink\.url: .*`sink\.path`/ });

    const { run, config, cwd } = project(
      t,
      { sink: { url: { literal: 'file://./{type}' } } },
      files,
    );
    await drain(t, [config], { cwd });
    t.equal((await run('cat', 'file://./{type}')).stdout, 'a\n');
    const flags = ['--outputOssDir', 'file://./{type}', '--kafkaBrokers', '127.0.0.1:1'];
    flags.push('--inputTopic', 'in.jsonl', '--inputTopicGroup', 'p');
    t.match((await run('files', ...flags, '--since', '1h')).stdout, /1 file, 1 record/);
    t.match(await run('validate', ...flags), { exit: 2, stderr: /--outputOssDir: .*`sink\.path`/ });
  },
});
