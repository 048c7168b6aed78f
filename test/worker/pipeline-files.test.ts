import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import t from 'tap';
import { loadConfig } from '../../src/daemon/config/load.js';
import { areAlike, compilePipeline } from '../../src/daemon/lifecycle/compiled-pipeline.js';
import { planPipeline } from '../../src/daemon/lifecycle/plan-pipeline.js';
import { planOf, processRecords, type Settings } from '../support/process.js';

const folder = mkdtempSync(join(tmpdir(), 'penstock-files-'));
t.teardown(() => rmSync(folder, { recursive: true }));

const configPath = join(folder, 'p.yaml');

/** The steps start on line 7. */
async function configWith(steps: string) {
  const head = `pipelines:
  p:
    source: { kafka: { brokers: '127.0.0.1:1', topics: [t], group: g } }
    sink: { url: 'file://${folder}/out' }
    decode: json
    transforms:`;
  writeFileSync(configPath, `${head}\n${steps}\n`);
  return (await loadConfig(configPath)).pipelines[0]!;
}

async function refusalOf(steps: string) {
  const planned = planPipeline(await configWith(steps), folder);
  return planned.then(
    () => 'accepted',
    (error: Error) => error.message.replace(configPath, 'p.yaml'),
  );
}

t.test('a step that planning refuses is named by its place', async (t) => {
  t.match(await refusalOf('    - remove: a\n    - remove: a..b'), /^p.yaml:8:7: transforms\[1\]: /);
});

t.test('so is the very character in an expression, however YAML spells it', async (t) => {
  const places = {
    "    - filter: type = 'buy'": '7:20',
    "    - filter: 'a == ''x'' or b = 1'": '7:32',
    '    - filter: "a == \\"x\\" or b = 1"': '7:32',
    '    - remove: a\n      when: >-\n        a == 1\n        and b = 2': '10:15',
    '    - set: { a: 1, b: { expr: 2 * lowr(c) } }': '7:35',
    '    - filter: a ==': '7:19',
  };
  for (const [steps, place] of Object.entries(places)) {
    t.match(await refusalOf(steps), new RegExp(`^p.yaml:${place}: transforms`), steps);
  }
});

t.test('an expression that YAML takes apart is told to have quotes', async (t) => {
  for (const expr of ['round(a, 2)', 'items[0].price * 2', "coalesce(a, 'x')", "'x' in tags"]) {
    await t.rejects(configWith(`    - set: { a: { expr: ${expr} } }`), /double quotes/, expr);
  }
});

t.test('text that a module imports counts in the hash', async (t) => {
  for (const [name, attributes] of [
    ['a.txt', ''],
    ['a.csv', ''],
    ['a.proto', ''],
    ['a.list', " with { type: 'text' }"],
  ] as const) {
    const settings = (text: string): Settings => ({
      transforms: [{ module: 'm.ts' }],
      files: {
        'm.ts': `import value from './${name}'${attributes}; export default () => ({ value });`,
        [name]: text,
      },
    });
    t.same((await processRecords(settings('one'), ['x'])).lines, ['one'], name);
    const { hash } = await planOf(settings('one'));
    t.equal((await planOf(settings('one'))).hash, hash);
    t.not((await planOf(settings('two'))).hash, hash);
  }
});

t.test("a reload sees a change in a lookup's file, and no other", async (t) => {
  const config = await configWith('    - lookup: { file: ./c.csv, key: k }');
  const compiled = (text: string) => {
    writeFileSync(join(folder, 'c.csv'), text);
    return compilePipeline(config, folder);
  };
  const first = await compiled('k,v\na,1\n');
  t.ok(areAlike(first, await compiled('k,v\r\na,1\r\n')));
  t.notOk(areAlike(first, await compiled('k,v\na,2\n')));
  await t.rejects(compiled('k,v\na,1\na,2'), /p.yaml:7:23: transforms\[0\]: .\/c.csv:3: /);
});

t.test('a config that names no file keeps its hash', async (t) => {
  const transforms = [{ filter: 'a == 1' }, { set: { b: 2 } }, { module: 'm.js' }];
  const files = { 'm.js': 'export default (record) => record;' };
  t.equal((await planOf({ decode: 'json', transforms, files })).hash, '092bab63280cc3ff');
});
