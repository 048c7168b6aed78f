import { promises as fs, readdirSync, statSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import t, { type Test } from 'tap';
import { sum } from '../../../src/base/collections.js';
import { MiB } from '../../../src/base/units.js';
import { openSealer } from '../../../src/formats/seal.js';
import type { MultipartUpload } from '../../../src/sink/targets/files/multipart-upload.js';
import { Scratch } from '../../../src/sink/targets/files/scratch.js';
import { SpooledUpload } from '../../../src/sink/targets/files/spooled-upload.js';

await t.test('files that are given up while they wait are never sealed', async (t) => {
  const directory = t.testdir();
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  let seals = 0;
  const seal = () => (seals++, released);
  const scratch = new Scratch(directory, seal, () => {});
  const atOnce = scratch.sealing.concurrency;

  const upload = { discard: async () => {} } as MultipartUpload;
  const files = Array.from({ length: atOnce + 10 }, () => new SpooledUpload(upload, scratch));
  await Promise.all(files.map((file) => file.write([Buffer.from('{}\n')], 3)));
  const finished = Promise.allSettled(files.map((file) => file.finish()));
  while (seals < atOnce) await setImmediate();

  const discarded = Promise.all(files.map((file) => file.discard()));
  release();
  await discarded;
  t.equal(seals, atOnce);
  t.match(
    await finished,
    files.map(() => ({ reason: { code: 'log.abandoned' } })),
  );
  t.strictSame([readdirSync(directory), scratch.closedBytes], [[], 0]);
});

function patch(t: Test, changes: Partial<Record<keyof typeof fs, unknown>>) {
  const before = { ...fs };
  const apply = (members: object) => (Object.assign(fs, members), syncBuiltinESMExports());
  apply(changes);
  t.teardown(() =>
    apply(Object.fromEntries(Object.keys(changes).map((key) => [key, before[key]]))),
  );
}

function fileIn(scratch: Scratch) {
  const upload = {
    parts: { partBytes: MiB },
    access: { rollBytes: Infinity },
    write: async () => {},
    finish: async () => ({ size: 1 }),
    discard: async () => {},
  };
  return new SpooledUpload(upload as unknown as MultipartUpload, scratch);
}

await t.test('files that end together wait for room, as it is now', async (t) => {
  const directory = t.testdir();
  const sizeOf = (name: string) => statSync(join(directory, name), { throwIfNoEntry: false })?.size;
  const used = () => sum(readdirSync(directory), (name) => sizeOf(name) ?? 0);
  let [disk, peak] = [512 * MiB, 0];
  patch(t, { statfs: async () => ({ bsize: 1, bavail: disk - used() }) });
  const scratch = new Scratch(
    directory,
    async ({ spoolPath, outputPath }) => {
      await fs.copyFile(spoolPath, outputPath);
      peak = Math.max(peak, used());
    },
    () => {},
  );
  await scratch.fitToDisk();
  t.equal(scratch.limitBytes, 64 * MiB);

  disk = 8 * MiB;
  await fileIn(scratch).discard();
  const ended = Array.from({ length: 40 }, () => {
    const file = fileIn(scratch);
    void file.write([Buffer.alloc(MiB / 2)], MiB / 2);
    return file.finish();
  });
  await Promise.all(ended);
  t.ok(peak <= disk, `${peak / MiB} MiB at most`);
  t.ok(scratch.limitBytes < 1.5 * MiB);

  disk = 512 * MiB;
  await scratch.fitToDisk();
  t.equal(scratch.limitBytes, 64 * MiB, 'and files grow again with the disk');
});

await t.test('a shortage on the machine is tried again, whichever step meets it', async (t) => {
  const { open } = fs;
  let fault = { code: '', step: '' };
  patch(t, {
    open(path: string, flags?: string, mode?: number) {
      const step = flags === 'a' ? 'spool' : path.endsWith('.spool') ? 'seal' : 'read back';
      if (step !== fault.step) return open(path, flags, mode);
      throw Object.assign(new Error(`${fault.code}: no`), { code: fault.code, syscall: 'open' });
    },
  });
  const output = { format: 'jsonl', compression: 'zstd', compressionLevel: 1 } as never;
  const seal = await openSealer(output, () => Promise.reject(new Error('no times')));
  const scratch = new Scratch(
    t.testdir(),
    async (job) => void (await seal!(job)),
    () => {},
  );
  for (const code of ['EMFILE', 'ENFILE', 'ENOMEM', 'ENOSPC', 'EDQUOT', 'EFBIG', 'EIO', 'EAGAIN']) {
    for (const step of ['spool', 'seal', 'read back']) {
      fault = { code, step };
      const file = fileIn(scratch);
      await t.rejects(
        file.write([Buffer.from('{}\n')], 3).then(() => file.finish()),
        {
          code: 'system.scratch',
          retryable: true,
          message: code === 'EMFILE' ? /ulimit -n/ : code,
        },
        `${code} at ${step}`,
      );
      await file.discard();
    }
  }
});
