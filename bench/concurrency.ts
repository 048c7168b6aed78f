// What `concurrency` gains for a module that waits 5 ms, in a daemon with one worker:
// npx tsx bench/concurrency.ts
import { execFile } from 'node:child_process';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { stringify } from 'yaml';
import { BIN, linesOf, visibleFiles } from '../test/support/daemon.js';
import { whole } from './figures.js';
import { runScript } from './script.js';

const MODULE = `export default async (record) => {
  record.value.asked = Date.now();
  await new Promise((resolve) => setTimeout(resolve, 5));
  record.value.answered = Date.now();
  return record;
};`;

/** Records a second, from the first call to the last answer. */
async function rateOf(folder: string, concurrency: number) {
  const count = 600 * concurrency;
  const values = Array.from(
    { length: count },
    (_, n) => `{"n":${n},"note":"${'x'.repeat(200)}"}\n`,
  );
  const pipeline = {
    source: { file: { path: join(folder, 'in.jsonl') } },
    decode: 'json',
    transforms: [{ module: './ask.js', concurrency }],
    sink: { url: pathToFileURL(join(folder, 'out')).href },
  };
  const config = join(folder, 'pipelines.yaml');
  await mkdir(folder);
  await writeFile(join(folder, 'in.jsonl'), values.join(''));
  await writeFile(join(folder, 'ask.js'), MODULE);
  await writeFile(config, stringify({ workers: 1, pipelines: { pipeline } }));
  const args = [BIN, 'run', config, '--drain', '--http', '127.0.0.1:0'];
  await promisify(execFile)(process.execPath, args);

  const rows = linesOf(visibleFiles(join(folder, 'out')).values()).map((line) => JSON.parse(line));
  if (rows.length !== count || rows.some(({ n }, at) => n !== at)) {
    throw new Error('The records are not all stored, in order');
  }
  return (1000 * count) / (rows.at(-1).answered - rows[0].asked);
}

await runScript('concurrency', async (directory) => {
  const one = await rateOf(join(directory, 'one'), 1);
  const many = await rateOf(join(directory, 'many'), 100);
  console.log(
    `${whole(many)} records/s with \`concurrency: 100\`, and ${whole(one)} without: ` +
      `${whole(many / one)} times as many`,
  );
});
