// Sources with no consumer group, through the built command.
import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import t, { type Test } from 'tap';
import { entryKey } from '../../../src/sink/commit/entry.js';
import { sideBySide } from '../../daemon/site.js';
import { linesIn } from '../../cli/job.js';
import {
  drain,
  penstock,
  startDaemon,
  temporaryDirectory,
  visibleFiles,
} from '../../support/daemon.js';
import { project } from './rig.js';

const FILE = { file: { path: 'in.log' } };

function bucket(t: Test) {
  const directory = temporaryDirectory(t);
  return { directory, url: pathToFileURL(directory).href };
}

function command(t: Test, config: string, words: string) {
  const [name, ...flags] = words.split(' ');
  return penstock(t, [name!, config, ...flags]);
}

/** Runs the seek that a message names. */
function seekAsTold(t: Test, config: string, message: string) {
  return command(t, config, `${/`penstock (seek [^`]*)`/.exec(message)![1]} --yes`);
}

await sideBySide(t, {
  async 'a generator with a count ends by itself, and a dry run of it writes nothing'(t) {
    const source = { generator: { recordCount: '3', 'format.type': 'structured' } };
    const { config, path, lines } = project(t, { source, sink: { file: { path: 'out' } } });
    const dryRun = await command(t, config, 'run --dry-run');
    t.equal(dryRun.stdout.match(/"operation":"create"/g)?.length, 3);
    t.notOk(existsSync(path('out')));
    for (const run of ['first', 'second']) {
      t.equal(await startDaemon(t, [config]).exited, 0);
      t.equal(lines('out').length, 3, `after the ${run} run`);
    }
    t.match(await command(t, config, 'verify'), { exit: 2, stderr: /has no log of files/ });
  },

  async 'of two daemons on one pipeline, one stands by, and nothing is repeated'(t) {
    const { directory, url } = bucket(t);
    const source = { generator: { rate: 200, 'format.type': 'raw' } };
    const { config } = project(t, { source, sink: { url }, checkpoint: '100ms' });
    const daemons = [startDaemon(t, [config]), startDaemon(t, [config])];
    const loser = await daemons[0]!.until('a standby', () =>
      daemons.find(({ stderr }) => /log\.rival/.test(stderr)),
    );
    const winner = daemons.find((daemon) => daemon !== loser)!;
    const commits = winner.logs('committed').length;
    await winner.until('progress', () => winner.logs('committed').length > commits + 3);
    t.same(await Promise.all(daemons.map((daemon) => daemon.end())), [0, 0]);
    const counts = linesIn(directory).map((line) => Number(atob(JSON.parse(line).position)));
    t.same(
      counts.sort((a, b) => a - b),
      counts.map((_, n) => n + 1),
    );
  },
});

await sideBySide(t, {
  async 'a replaced file goes on after the seek that is named, into a file'(t) {
    const { config, path, lines } = project(
      t,
      { source: FILE, sink: { file: { path: 'out' } } },
      { 'in.log': 'a\nb\n' },
    );
    await drain(t, [config]);
    writeFileSync(path('in.log'), 'x\nb\nc\n');
    const stopped = await drain(t, [config]);
    t.match(stopped, { exit: 1, stderr: /was truncated or replaced/ });
    t.match(await seekAsTold(t, config, stopped.stderr), { exit: 0, stdout: /now at offset 0/ });
    await drain(t, [config]);
    t.same(lines('out'), ['a', 'b', 'x', 'b', 'c']);
  },

  async 'a running daemon follows that seek, into a store'(t) {
    const { directory, url } = bucket(t);
    const { config, path } = project(
      t,
      { source: FILE, sink: { url }, checkpoint: '100ms' },
      { 'in.log': 'a\nb\n' },
    );
    const daemon = startDaemon(t, [config]);
    await daemon.logged('committed');
    writeFileSync(path('in.log'), 'c\n');
    await seekAsTold(t, config, (await daemon.logged('partition stopped')).reason);
    await daemon.logged('committed', { to: 2 });
    t.equal(await daemon.end(), 0);
    t.same(linesIn(directory), ['a', 'b', 'c']);
    t.match(await command(t, config, 'verify'), { exit: 0, stdout: /no faults/ });
  },
});

await sideBySide(t, {
  async "a file's lost output is repaired, and a range of it replayed"(t) {
    const { directory, url } = bucket(t);
    const { config } = project(t, { source: FILE, sink: { url } }, { 'in.log': 'a\nb\nc' });
    await drain(t, [config]);
    // As after a crash between the commit point and the publishing of a file.
    rmSync(join(directory, entryKey({ topic: 'in.log', partition: 0 }, 2)));
    for (const key of visibleFiles(directory).keys()) rmSync(join(directory, key));
    t.match(await command(t, config, 'repair --yes'), { exit: 0, stdout: /is repaired/ });
    t.same(linesIn(directory), ['a', 'b', 'c']);

    const into = bucket(t);
    t.match(await command(t, config, `replay --from 2 --to latest --into ${into.url}`), {
      exit: 0,
    });
    t.same(linesIn(into.directory), ['b', 'c']);
  },

  async 'an archive that is restored and archived again is the same'(t) {
    const [first, second] = [bucket(t), bucket(t)];
    const source = {
      generator: { recordCount: 5000, 'format.type': 'raw', operations: 'create,delete' },
    };
    const sink = { format: 'envelope', path: '{value.operation}' };
    const original = project(t, { source, sink: { ...sink, url: first.url } });
    await drain(t, [original.config]);
    const restore = { source: { archive: { url: first.url } }, decode: 'json' };
    const { config } = project(t, { ...restore, sink: { ...sink, url: second.url } });
    for (const run of ['first', 'second']) t.equal(await startDaemon(t, [config]).exited, 0, run);
    t.equal(linesIn(second.directory).length, 5000);
    t.same(linesIn(second.directory), linesIn(first.directory));

    t.match(await command(t, config, 'verify'), { exit: 0 });
    const replay = await command(
      t,
      original.config,
      `replay --from 0 --to 5 --into ${bucket(t).url}`,
    );
    t.match(replay, { exit: 2, stderr: /cannot make the same records again/ });
  },
});

await sideBySide(t, {
  async 'a restore stops at an archive that has lost lines or files'(t) {
    const { directory, url } = bucket(t);
    const original = project(
      t,
      {
        source: FILE,
        decode: 'json',
        transforms: [{ split: 'n' }],
        sink: { url, format: 'envelope', path: '{in}' },
      },
      { 'in.log': '{"in":"a","n":[1,2]}\n{"in":"b","n":[3]}\n{"in":"a","n":[4]}\n' },
    );
    await drain(t, [original.config]);
    async function restore(allowLoss = false) {
      const source = { archive: { url, allowLoss } };
      const { config, lines } = project(t, { source, sink: { file: { path: 'out' } } });
      const { exit, stderr } = await drain(t, [config]);
      return {
        exit,
        stderr,
        numbers: lines('out')
          .map((line) => JSON.parse(line).n)
          .join(),
      };
    }
    const keys = [...visibleFiles(directory).keys()].filter((key) => key.endsWith('.jsonl'));
    const [a, b] = keys.sort().map((key) => join(directory, key)) as [string, string];
    const text = readFileSync(a, 'utf8');

    writeFileSync(a, text.replaceAll('\n', '\r\n'));
    t.match(await restore(), { exit: 0, numbers: /^1,2,3,4$/ }, 'only saved anew');
    writeFileSync(a, text.replace(/.*\n/, ''));
    t.match(await restore(), { exit: 1, numbers: /^$/, stderr: /with 3 records and now has 2/ });
    writeFileSync(a, text);
    rmSync(b);
    t.match(await restore(), { exit: 1, numbers: /^$/, stderr: /b\/part-.* is missing/ });
    t.match(await restore(true), { exit: 0, numbers: /^1,2,4$/, stderr: /is missing/ });
  },

  async 'a renamed pipeline stops before it writes its file again'(t) {
    const { config, path, lines } = project(
      t,
      { source: FILE, sink: { file: { path: 'out' } } },
      { 'in.log': 'a\n' },
    );
    await drain(t, [config]);
    writeFileSync(config, readFileSync(config, 'utf8').replace('job:', 'renamed:'));
    appendFileSync(path('in.log'), 'b\n');
    const stopped = await drain(t, [config]);
    t.match(stopped, { exit: 1, stderr: /job.* has written in.log\/0 here up to offset 2/ });
    await seekAsTold(t, config, stopped.stderr);
    await drain(t, [config]);
    t.same(lines('out'), ['a', 'b']);
  },
});
