import { execFileSync } from 'node:child_process';
import {
  appendFileSync,
  closeSync,
  openSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { pino } from 'pino';
import t, { type Test } from 'tap';
import { Journal } from '../../../src/sink/targets/file/journal.js';
import { openFileTarget } from '../../../src/sink/targets/file/open.js';
import type { ConnectRequest } from '../../../src/sink/direct/contract.js';
import { drain, startDaemon, temporaryDirectory, writeConfig } from '../../support/daemon.js';

const PARTITION = { topic: 'in', partition: 0 };
const rows = (text: string, variant = '') => [
  { kind: 'data' as const, variant, bytes: Buffer.from(text) },
];

function site(t: Test) {
  const baseDir = temporaryDirectory(t);
  const path = join(baseDir, 'out');
  const warnings: string[] = [];
  const log = pino({}, { write: (line) => warnings.push(JSON.parse(line).reason) });

  async function open(given = 'out') {
    const destination = await openFileTarget(given, {
      owner: 'p',
      log,
      plan: { baseDir },
    } as ConnectRequest);
    t.teardown(() => destination.close());
    const claim = (partition = PARTITION, signal = new AbortController().signal) =>
      destination.claim(partition, signal);
    return { claim, close: () => destination.close() };
  }

  /** Leaves what a kill just after the commit point would. */
  async function killedBeforeAppending(text: string, newer = {}) {
    await open();
    const { ino, size } = statSync(path, { bigint: true });
    const append = {
      kind: 'data' as const,
      inode: String(ino),
      at: Number(size),
      length: text.length,
    };
    const state = {
      version: 1 as const,
      positions: { 'p/in/0': { to: 3 } },
      starts: {},
      appends: [append],
      ...newer,
    };
    await new Journal(join(baseDir, '.out.penstock/journal')).commit(state, [Buffer.from(text)]);
  }

  return {
    path,
    warnings,
    journal: () => JSON.parse(readFileSync(join(baseDir, '.out.penstock/journal'), 'utf8')),
    open,
    killedBeforeAppending,
    text: (end = '') => readFileSync(path + end, 'utf8'),
  };
}

t.test('an append that was cut at any byte is finished, and nothing is taken back', async (t) => {
  const intended = 'a\n\na\nbcd\n';
  for (let cut = 0; cut <= intended.length; cut++) {
    const { path, open, killedBeforeAppending, text, warnings } = site(t);
    writeFileSync(path, 'a\n');
    await killedBeforeAppending(intended);
    appendFileSync(path, intended.slice(0, cut));
    const { position } = await (await open()).claim();
    t.strictSame([text(), position, warnings], [`a\n${intended}`, { to: 3 }, []], `cut at ${cut}`);
  }
});

t.test('what others appended around an interrupted append stays', async (t) => {
  for (const [left, expected] of [
    ['theirs\none\nmore\n', 'theirs\none\nmore\ntwo\n'],
    ['one\ntheirs', 'one\ntheirs\ntwo\n'],
    ['one\ntwtheirs\n', 'one\ntwtheirs\ntwo\n'],
    ['one\ntwo\ntheirs', 'one\ntwo\ntheirs'],
  ] as const) {
    const { path, open, killedBeforeAppending, text } = site(t);
    await killedBeforeAppending('one\ntwo\n');
    appendFileSync(path, left);
    await (await open()).claim();
    t.equal(text(), expected);
  }
});

t.test('an interrupted append whose file was rotated, or removed, loses nothing', async (t) => {
  const rotated = site(t);
  await rotated.killedBeforeAppending('one\ntwo\n');
  appendFileSync(rotated.path, 'one\n');
  renameSync(rotated.path, `${rotated.path}.1`);
  await (await rotated.open()).claim();
  t.strictSame([rotated.text('.1'), rotated.text(), rotated.warnings], ['one\n', 'two\n', []]);

  const removed = site(t);
  writeFileSync(removed.path, 'old\n');
  await removed.killedBeforeAppending('one\ntwo\n');
  rmSync(removed.path);
  await (await removed.open()).claim();
  t.equal(removed.text(), 'one\ntwo\n');
  t.match(removed.warnings, [/may see its records twice/]);
});

t.test('a running writer follows rotation, truncation and other writers', async (t) => {
  const { path, open, text, warnings } = site(t);
  writeFileSync(path, 'unended');
  const channel = await (await open()).claim();
  await channel.commit(rows('1\n'), { to: 1 });
  appendFileSync(path, 'theirs\n');
  await channel.commit(rows('2\n'), { to: 2 });
  t.strictSame(warnings, []);
  renameSync(path, `${path}.1`);
  await channel.commit(rows('3\n'), { to: 3 });
  t.strictSame([text('.1'), text()], ['unended\n1\ntheirs\n2\n', '3\n']);
  truncateSync(path);
  await channel.commit(rows('4\n'), { to: 4 });
  t.equal(text(), '4\n');
  t.match(warnings, [/rotated, truncated or removed/, /rotated, truncated or removed/]);
});

t.test('a folder that is removed under a running writer is made again', async (t) => {
  const { path, open } = site(t);
  const first = await open('out.d/deep/file');
  const channel = await first.claim();
  await channel.commit(rows('1\n'), { to: 1 });
  rmSync(`${path}.d`, { recursive: true });
  await channel.commit(rows('2\n'), { to: 2 });
  t.equal(readFileSync(`${path}.d/deep/file`, 'utf8'), '2\n');

  const second = await open('out.d/deep/file');
  await t.rejects(second.claim(), { code: 'store.locked' });
  await first.close();
  t.strictSame((await second.claim()).position, { to: 2 });
});

t.test('a folder, a pipe and a descriptor are refused', async (t) => {
  const { path, open } = site(t);
  await t.rejects(open('new/'), /is a folder/);
  await t.rejects(open('.'), /is a folder/);
  execFileSync('mkfifo', [`${path}.pipe`]);
  await t.rejects(open('out.pipe'), /not a regular file/);
  const fd = openSync(path, 'w');
  await t.rejects(open(`/dev/fd/${fd}`), /not a regular file/);
  closeSync(fd);
});

t.test('a claim sees a commit that was under way, or that commit does not happen', async (t) => {
  const { open, text } = site(t);
  const { claim } = await open();
  const abandoning = new AbortController();
  const first = await claim(PARTITION, abandoning.signal);
  const dropped = first.commit(rows('1\n'), { to: 1 });
  abandoning.abort(new Error('abandoned'));
  const second = claim();
  await t.rejects(dropped, /abandoned/);
  t.strictSame([(await second).position, text()], [undefined, '']);

  const [, third] = await Promise.all([(await second).commit(rows('1\n'), { to: 1 }), claim()]);
  t.strictSame([third.position, text()], [{ to: 1 }, '1\n']);
});

t.test('a CSV file has one header, and another file’s header stops the pipeline', async (t) => {
  const { path, open, text } = site(t);
  const channel = await (await open()).claim();
  await channel.commit(rows('1,2\n', 'a,b\n'), { to: 1 });
  await channel.commit(rows('3,4\n', 'a,b\n'), { to: 2 });
  t.equal(text(), 'a,b\n1,2\n3,4\n');
  writeFileSync(path, '\uFEFFa,b\r\n');
  await channel.commit(rows('5,6\n', 'a,b\n'), { to: 3 });
  await t.rejects(channel.commit(rows('7\n', 'a\n'), { to: 4 }), { code: 'format.other-header' });
});

t.test('a damaged journal is refused, not taken for a fresh start', async (t) => {
  const { path, open } = site(t);
  const { claim } = await open();
  writeFileSync(join(path, '../.out.penstock/journal'), '{"version":');
  await t.rejects(claim(), { code: 'log.unreadable' });
});

t.test('a second daemon is refused until the first is gone', async (t) => {
  const configOf = (recordCount: number, path: string) => {
    const generator = { recordCount, rate: recordCount ? 0 : 20, 'format.type': 'raw' };
    return writeConfig(t, {
      workers: 1,
      pipelines: { p: { source: { generator }, sink: { file: { path } } } },
    });
  };
  const { path } = site(t);
  const first = startDaemon(t, [configOf(0, path)]);
  await first.until('a record', () => statSync(path, { throwIfNoEntry: false })?.size);
  const second = await drain(t, [configOf(1, path)]);
  t.equal(second.exit, 1);
  t.match(second.stderr, `another pipeline is writing ${path}`);
  await first.end('SIGKILL');
  t.equal((await drain(t, [configOf(1, path)])).exit, 0);
});

t.test("a newer Penstock's journal keeps its fields, or names what it requires", async (t) => {
  const { open, killedBeforeAppending, text, journal } = site(t);
  const positions = { 'p/in/0': { to: 3, epoch: 2 } };
  await killedBeforeAppending('a\n', { positions, table: 't', batch: 7, own: ['batch'] });
  const destination = await open();
  const channel = await destination.claim();
  t.has(journal(), { batch: 7 }, 'the line is whole after its appends are made');
  await channel.commit(rows('b\n'), { ...channel.position, to: 4 });
  t.equal(text(), 'a\nb\n');
  t.has(journal(), { table: 't', positions: { 'p/in/0': { to: 4, epoch: 2 } } });
  t.notMatch(JSON.stringify(journal()), 'batch');
  await destination.close();

  await killedBeforeAppending('c\n', { requires: ['time-travel'] });
  await t.rejects(async () => (await open()).claim(), {
    code: 'log.unknown-feature',
    message: /journal requires "time-travel"/,
  });
});
