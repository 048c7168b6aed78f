import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { gzipSync } from 'node:zlib';
import t, { type Test } from 'tap';
import { compress } from 'zstd-napi';
import { systemClock } from '../../../src/base/clock.js';
import { PenstockError } from '../../../src/base/errors.js';
import type { Access } from '../../../src/sink/commit/access.js';
import { encodeEntry, entryKey } from '../../../src/sink/commit/entry.js';
import { fileKey } from '../../../src/sink/commit/file-name.js';
import { firstEntry } from '../../../src/sink/commit/succession.js';
import { retryBriefly } from '../../../src/base/retry.js';
import { storedEnvelopes } from '../../../src/ingest/sources/archive/envelope-file.js';
import { temporaryDirectory } from '../../support/daemon.js';
import { open, read } from './rig.js';

const PACKERS = {
  '.jsonl': (bytes: Buffer) => bytes,
  '.jsonl.gz': gzipSync,
  '.jsonl.zst': compress,
};

const upTo = (count: number) => Array.from({ length: count }, (_, n) => n);

function lineOf(offset: number, changes = {}) {
  const record = { topic: 'orders', partition: 0, offset, timestamp: 1000 + offset, key: 'k' };
  return `${JSON.stringify({ ...record, headers: [], value: `v${offset}`, ...changes })}\n`;
}

interface Changes {
  logId?: string;
  claim?: number;
  topic?: string;
  partition?: number;
}

class Archive {
  readonly directory: string;
  readonly url: string;
  private counter = 0;

  constructor(readonly t: Test) {
    this.directory = temporaryDirectory(t);
    this.url = pathToFileURL(this.directory).href;
  }

  put(key: string, bytes: string | Buffer) {
    mkdirSync(dirname(join(this.directory, key)), { recursive: true });
    writeFileSync(join(this.directory, key), bytes);
  }

  /** Each file has the next kind of compression. */
  add(folder: string, offsets: number[], { logId = 'aa', claim = 0, ...changes }: Changes = {}) {
    const counter = this.counter++;
    const [extension, pack] = Object.entries(PACKERS)[counter % 3]!;
    const name = {
      partition: changes.partition ?? 0,
      firstOffset: offsets[0]!,
      logId,
      claim,
      counter,
    };
    const key = fileKey(folder, name, extension);
    this.put(key, pack(Buffer.from(offsets.map((offset) => lineOf(offset, changes)).join(''))));
    return key;
  }

  open(settings = {}, options = {}) {
    return open({ archive: { url: this.url, ...settings } }, options);
  }

  async restore(stored = { from: 0 }) {
    const reading = await read(this.t, await this.open(), stored).ended();
    return Object.assign(reading, { offsets: reading.records.map(({ offset }) => offset) });
  }
}

t.test('folders that interleave are merged, and repeats after a seek are left out', async (t) => {
  const archive = new Archive(t);
  archive.add('hour=2', [1, 3, 8]);
  archive.add('hour=1', [0, 2, 4]);
  archive.add('hour=1', [9, 2 ** 40]);
  archive.add('hour=3', [3, 4, 8], { claim: 1 });
  archive.add('_dead-letter', [5]);
  archive.put('hour=1/_SUCCESS', '');
  const all = [0, 1, 2, 3, 4, 8, 9, 2 ** 40];
  const { offsets, records } = await archive.restore();
  t.same(offsets, all);
  t.same(records[3], { offset: 3, timestamp: 1003, key: 'k', value: 'v3' });
  for (const from of upTo(11)) {
    t.same(
      (await archive.restore({ from })).offsets,
      all.filter((offset) => offset >= from),
    );
  }
});

t.test('more overlapping files than may be open are merged on disk', async (t) => {
  const archive = new Archive(t);
  for (const n of upTo(150)) archive.add(`customer=${n}`, [n, n + 150, n + 300]);
  const source = await archive.open();
  const scratch = temporaryDirectory(t);
  const { records } = await read(t, source, { from: 0 }, source.partitions[0], scratch).ended();
  t.same(
    records.map(({ offset }) => offset),
    upTo(450),
  );
  t.same(readdirSync(scratch), []);
});

t.test('records that a transform made of one share its offset, and come back once', async (t) => {
  const archive = new Archive(t);
  for (const claim of [0, 1]) {
    for (const n of upTo(40)) archive.add(`item=${n}`, [0, 0, 1], { claim });
  }
  const { offsets } = await archive.restore();
  t.same(offsets, [...Array(80).fill(0), ...Array(40).fill(1)]);
  archive.add('item=40', [1], { claim: 1 });
  t.match((await archive.restore()).error, { code: 'format.records-differ' });
});

t.test('each archived topic and partition is a partition', async (t) => {
  const archive = new Archive(t);
  await t.rejects(archive.open(), /holds no envelope archive/);
  archive.add('a', [0]);
  archive.add('a', [0], { logId: 'bb', topic: 'users' });
  archive.add('a', [7], { logId: 'cc', partition: 1 });
  archive.put('a/notes.txt', 'hello');
  const warnings: string[] = [];
  const source = await archive.open({}, { warn: ({ message }) => warnings.push(message) });
  t.same(source.partitions.map(Object.values).map(String), ['orders,0', 'orders,1', 'users,0']);
  t.match(warnings, [/a\/notes.txt.*left out/]);
  t.same((await archive.open({ topics: ['users'] })).partitions, [
    { topic: 'users', partition: 0 },
  ]);
  await t.rejects(archive.open({ topics: ['order'] }), /did you mean "orders"/);
});

t.test('files that are newer than the log wait for the next run', async (t) => {
  const archive = new Archive(t);
  archive.add('a', [0, 1]);
  archive.add('b', [3]);
  for (const [partition, to] of [2, 0].entries()) {
    const entry = {
      ...firstEntry(to, { group: 'g', config: '', clock: systemClock }),
      logId: 'aa',
    };
    archive.put(entryKey({ topic: 'orders', partition }, 0), encodeEntry(entry));
  }
  t.match(await archive.restore(), { offsets: { length: 2 }, fetchedTo: 2 });
  t.equal((await archive.open()).partitions.length, 2, 'a partition with only a log counts');
});

t.test('a position in one archive is not used for another', async (t) => {
  const [one, other] = [new Archive(t), new Archive(t)];
  one.add('a', [5]);
  other.add('a', [1, 9]);
  const { stored } = await one.restore();
  one.add('a', [6]);
  t.same((await one.restore(stored)).offsets, [6]);
  t.match((await other.restore(stored)).error, { code: 'log.other-archive' });
});

t.test('damage is reported with its place', async (t) => {
  const cases: [contents: string | Buffer, RegExp][] = [
    [lineOf(5) + lineOf(6).slice(0, 20), /-9.jsonl, line 2: Not an envelope/],
    [lineOf(6) + lineOf(5), /-9.jsonl, line 2: offset 5 follows offset 6/],
    [lineOf(5, { topic: 'users' }), /-9.jsonl, line 1: it is of users\/0/],
    [Buffer.from(lineOf(5, { value: 'é' }), 'latin1'), /-9.jsonl, line 1: it is not UTF-8/],
    [lineOf(5) + lineOf(7, { value: 'other' }), /different records for offset 7/],
    ['', /-9.jsonl, line 1: the file is empty/],
    [gzipSync(lineOf(5)).subarray(0, -9), /cannot decompress .*-9.jsonl.gz/],
  ];
  for (const [contents, message] of cases) {
    const archive = new Archive(t);
    archive.add('a', [0, 7]);
    const name = { partition: 0, firstOffset: 5, logId: 'aa', claim: 1, counter: 9 };
    archive.put(fileKey('b', name, contents[0] === 0x1f ? '.jsonl.gz' : '.jsonl'), contents);
    t.match((await archive.restore()).error?.message, message);
  }
});

t.test('a read that breaks off goes on after its last line', async (t) => {
  let attempts = 0;
  async function* read() {
    yield Buffer.from(`\uFEFF${lineOf(0).trim()}\r\n\r\n${lineOf(1).slice(0, 9)}`);
    if (attempts++ === 0) throw new PenstockError('store.unreachable', 'cut', { retryable: true });
    yield Buffer.from(lineOf(1).slice(9));
  }
  const access = { store: { url: 'oss://b', read }, retry: retryBriefly };
  const offsets = [];
  for await (const run of storedEnvelopes(access as unknown as Access, 'a.jsonl')) {
    for (const line of run) offsets.push(line.envelope.offset);
  }
  t.same({ offsets, attempts }, { offsets: [0, 1], attempts: 2 });
});
