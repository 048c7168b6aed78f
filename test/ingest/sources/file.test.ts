import { appendFileSync, renameSync, truncateSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import t, { type Test } from 'tap';
import { MiB } from '../../../src/base/units.js';
import { BLOCK_BYTES } from '../../../src/ingest/sources/file/text-file.js';
import { temporaryDirectory, until } from '../../support/daemon.js';
import { open, read, type Stored } from './rig.js';

const SAVED_AS = {
  'UTF-8': (text: string) => Buffer.from(text),
  'UTF-8 with a mark': (text: string) => Buffer.from(`\uFEFF${text}`),
  'UTF-16LE': (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
  'UTF-16BE': (text: string) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16(),
};

function fileOf(t: Test, contents?: string | Buffer) {
  const path = join(temporaryDirectory(t), 'app.log');
  if (contents !== undefined) writeFileSync(path, contents);
  return path;
}

async function drain(t: Test, path: string, stored?: Stored, isRaw = true) {
  // An old file is not waited for.
  utimesSync(path, 0, 0);
  return read(t, await open({ file: { path } }, { mode: 'drain', isRaw }), stored).ended();
}

async function tail(t: Test, path: string) {
  return read(t, await open({ file: { path } }));
}

for (const [name, save] of Object.entries(SAVED_AS)) {
  t.test(`lines saved as ${name}`, async (t) => {
    const long = 'x'.repeat(2.5 * BLOCK_BYTES);
    // In UTF-16, these characters have bytes that look like line ends.
    const lines = ['one', '', '上\u0A00\u0100\u0A00不\u0D0A😀', ' \t', long, 'last'];
    for (const ending of ['\n', '\r\n']) {
      const bytes = save(lines.join(ending));
      const path = fileOf(t, bytes);
      const { values, records, fetchedTo } = await drain(t, path);
      t.same(values, lines);
      t.equal(fetchedTo, bytes.length);

      const decoded = await drain(t, path, { from: records[0]!.offset + 1 }, false);
      t.same(
        decoded.records.map(({ key }) => key),
        ['3', '5', '6'],
        'keys are line numbers',
      );
    }
    t.same((await drain(t, fileOf(t, save('')))).values, []);
    await t.rejects(drain(t, fileOf(t, save('one\rtwo\r'))), /end with CR alone/);
  });
}

t.test('a CSV row may span lines, wherever a restart finds it', async (t) => {
  const toBlockEnd = 'x'.repeat(BLOCK_BYTES - 100_000);
  const long = `"${'x\n'.repeat(150_000)}";9`;
  const rows = [
    '"a\nb";1',
    '5" disk;"say ""hi""\r\n\n1;2"',
    '上;""',
    toBlockEnd,
    long,
    'last;"\n"',
  ];
  for (const save of Object.values(SAVED_AS)) {
    const path = fileOf(t, save(`${rows.join('\r\n')}\r\n`));
    const source = await open({ file: { path } }, { mode: 'drain', delimiter: ';' });
    const { values, records } = await read(t, source).ended();
    t.same(values, rows);
    for (const [index, { offset }] of records.entries()) {
      t.same((await read(t, source, { from: offset }).ended()).values, rows.slice(index));
    }
  }
});

t.test('a quote that is never closed holds back only so much', async (t) => {
  const path = fileOf(t, `"${'x'.repeat(MiB)}\nx\nnext\n`);
  const reading = read(t, await open({ file: { path } }, { delimiter: ',' }));
  t.equal((await reading.has(2))[1], 'next');
});

t.test('a charset that would decode a file twice, or cut its characters, is refused', async (t) => {
  const opened = (text: string, charset: string) =>
    open({ file: { path: fileOf(t, text) } }, { charset });
  await t.rejects(opened('\uFEFFone\n', 'gbk'), /starts with a byte-order mark/);
  await t.rejects(opened('o\0\n\0', 'utf-16le'), /needs a byte-order mark/);
});

t.test('a compressed file is refused', async (t) => {
  await t.rejects(drain(t, fileOf(t, gzipSync('one\n'))), /app.log is compressed/);
});

t.test('a restart at any position gives the remaining lines', async (t) => {
  const line = fc.string({ unit: fc.constantFrom('a', '上', '😀'), maxLength: 4 });
  const property = fc.asyncProperty(
    fc.array(line, { minLength: 1, maxLength: 6 }),
    fc.constantFrom(...Object.values(SAVED_AS)),
    fc.nat(),
    async (lines, save, cut) => {
      const path = fileOf(t, save(lines.map((text) => `${text}\r\n`).join('')));
      const { records, last, fetchedTo } = await drain(t, path);
      const from = cut % (fetchedTo + 1);
      const rest = await drain(t, path, { from, last });
      t.same(
        rest.records,
        records.filter(({ offset }) => offset >= from),
      );
    },
  );
  await fc.assert(property, { seed: 12, numRuns: 30 });
});

t.test('a missing file is waited for, and a line until it is complete', async (t) => {
  const path = fileOf(t);
  await t.rejects(open({ file: { path } }, { mode: 'drain' }), /there is no file/);
  await t.rejects(open({ file: { path: '/' } }), /not a regular file/);
  const warnings: string[] = [];
  const source = await open({ file: { path } }, { warn: ({ code }) => warnings.push(code) });
  const reading = read(t, source);
  await until('the warning', () => warnings.includes('system.no-file'));
  writeFileSync(path, 'one\ntw');
  t.same(await reading.has(1), ['one']);
  t.same(await source.extent(reading), { first: 0, end: 4 });
  appendFileSync(path, 'o\n');
  t.same(await reading.has(2), ['one', 'two']);
});

t.test('what follows a line that a drain took unfinished is not lost or repeated', async (t) => {
  const path = fileOf(t, 'one');
  const first = await drain(t, path);
  appendFileSync(path, '\r\ntw');
  const second = await drain(t, path, first.stored);
  appendFileSync(path, 'o\n\n');
  const third = await drain(t, path, second.stored);
  t.same([first.values, second.values, third.values], [['one'], ['tw'], ['o', '']]);
});

const CHANGES: Record<string, (path: string) => void> = {
  emptied: (path) => truncateSync(path),
  'written again, longer': (path) => writeFileSync(path, 'uno\ntwo\nthree\n'),
  'written again, as long': (path) => writeFileSync(path, 'uno\ntwo\n'),
  rotated(path) {
    renameSync(path, `${path}.1`);
    writeFileSync(path, 'a new file\n');
  },
};

for (const [name, change] of Object.entries(CHANGES)) {
  t.test(`a file that is ${name} is noticed, running and after a restart`, async (t) => {
    const path = fileOf(t, 'one\ntwo\n');
    const running = await tail(t, path);
    await running.has(2);
    change(path);
    for (const reading of [await running.ended(), await drain(t, path, running.stored)]) {
      await until('the stop', () => reading.error);
      t.match(reading.error, {
        code: 'system.file-changed',
        message: /seek --topic app.log .* earliest/,
      });
    }
    t.same(running.values, ['one', 'two']);
  });
}

t.test('a rotated file is read to its end first', async (t) => {
  const path = fileOf(t, 'one\n');
  const reading = await tail(t, path);
  await reading.has(1);
  CHANGES.rotated!(path);
  appendFileSync(`${path}.1`, 'late\nunfinished');
  t.same((await reading.ended()).values, ['one', 'late', 'unfinished']);
});

t.test('a file that an editor saved anew with more lines goes on', async (t) => {
  const path = fileOf(t, 'one\n');
  const reading = await tail(t, path);
  await reading.has(1);
  writeFileSync(`${path}.new`, 'one\ntwo\n');
  renameSync(`${path}.new`, path);
  t.same(await reading.has(2), ['one', 'two']);
});

t.test('a line over the limit stops the file, and the seek that is named skips it', async (t) => {
  const path = fileOf(t, `one\n${'x'.repeat(64 * MiB + 1)}\nthree\n`);
  const { values, error } = await drain(t, path);
  t.same(values, ['one']);
  t.match(error?.message, /line 2 of .* is longer than 64 MiB/);
  const from = Number(/--to (\d+)/.exec(error!.message)![1]);
  t.same((await drain(t, path, { from })).values, ['three']);
});
