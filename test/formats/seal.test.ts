import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import zstd from 'zstd-napi';
import binding from 'zstd-napi/binding.js';
import { openSealerOf } from '../../src/worker/open-formats.js';
import { openPipeline, planOf } from '../support/process.js';

t.test('a zstd file made of 50 batches is one frame', async (t) => {
  const lines = Array.from({ length: 50 }, (_, i) =>
    createHash('shake256', { outputLength: 60_000 }).update(`${i}`).digest('base64'),
  );
  const pipeline = await openPipeline({ sink: { compression: 'zstd' } });
  const { files } = await pipeline.runChunks(lines.map((value) => [{ value }]));
  const { bytes } = files[0]!;
  t.equal(binding.findFrameCompressedSize(bytes), bytes.length);
  t.ok(zstd.decompress(bytes).toString() === `${lines.join('\n')}\n`);
});

t.test('the zstd level is used', async (t) => {
  const records = Array.from({ length: 5000 }, (_, i) => ({ value: `event ${(i * i) % 977}` }));
  const sizeAt = async (compressionLevel: number) => {
    const pipeline = await openPipeline({ sink: { compression: 'zstd', compressionLevel } });
    return (await pipeline.run(records)).bytes.length;
  };
  t.ok((await sizeAt(19)) < (await sizeAt(1)));
});

t.test('a path is only a path, sealing can be repeated, and nothing is left behind', async (t) => {
  const directory = join(t.testdir(), "it's [a]=*?");
  mkdirSync(directory);
  const seal = (await openSealerOf(await planOf({ sink: { compression: 'zstd' } })))!;
  const [spoolPath, outputPath] = [join(directory, 'spool*'), join(directory, 'out')];
  writeFileSync(join(directory, 'spool of another file'), 'other\n');
  for (const text of ['a longer line\n', 'short\n']) {
    writeFileSync(spoolPath, text);
    await seal({ spoolPath, outputPath });
    t.equal(String(zstd.decompress(readFileSync(outputPath))), text);
  }
  t.strictSame(readdirSync(directory).sort(), ['out', 'spool of another file', 'spool*']);

  await t.rejects(seal({ spoolPath: join(directory, 'gone'), outputPath }), {
    code: 'format.seal-failed',
    message: /ENOENT/,
  });
});
