import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { drain, temporaryDirectory, visibleFiles, writeConfig } from '../support/daemon.js';

t.test('tiny files that one checkpoint builds together each get their own rows', async (t) => {
  const [path, out] = [join(temporaryDirectory(t), 'in'), temporaryDirectory(t)];
  const ids = Array.from({ length: 50 }, (_, index) => 10 + index);
  writeFileSync(path, ids.map((id) => `{"id":${id}}\n`).join(''));
  const sink = { url: `file://${out}`, format: 'csv', path: '{id}' };
  const pipelines = { tiny: { source: { file: { path } }, decode: 'json', sink } };
  t.equal((await drain(t, [writeConfig(t, { workers: 1, pipelines })])).exit, 0);
  t.same(
    [...visibleFiles(out).values()].map(String),
    ids.map((id) => `id\n${id}\n`),
  );
});
