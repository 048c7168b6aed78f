import { appendFileSync, existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t, { type Test } from 'tap';
import { stringify } from 'yaml';
import { drain, penstock, temporaryDirectory } from '../support/daemon.js';

/** A pipeline from a file of records into a directory. */
function site(t: Test, sink: object) {
  const directory = temporaryDirectory(t);
  const [input, config, out] = ['in', 'pipelines.yaml', 'out'].map((name) => join(directory, name));
  const pipeline = {
    source: { file: { path: input } },
    decode: 'json',
    sink: { url: `file://${out}`, ...sink },
  };
  /** `pasted` goes under `sink`, as it is. */
  const configure = (pasted = '') => {
    const text = stringify({ workers: 1, pipelines: { orders: pipeline } });
    writeFileSync(config!, text + pasted.replace(/^/gm, '      '));
  };
  configure();
  return {
    config: config!,
    out: out!,
    configure,
    async store(lines: string[]) {
      appendFileSync(input!, lines.map((line) => `${line}\n`).join(''));
      const daemon = await drain(t, [config!]);
      if (daemon.exit !== 0) throw new Error(daemon.stderr);
      return daemon;
    },
    files: (...flags: string[]) => penstock(t, ['files', config!, ...flags]),
  };
}

t.jobs = 2;

t.test('declaring the printed YAML changes nothing', async (t) => {
  const odd = [
    '1',
    'true',
    'null',
    '~',
    '*',
    '__proto__',
    '<<',
    'a: b',
    '#',
    '${HOME}',
    ' x',
    '价',
  ];
  odd.push('line\nbreak', '\u202e', '\u0085', '\x01'.repeat(900), 'n'.repeat(1000), '', 'ID');
  const members = odd.map((name, index) => `${JSON.stringify(name)}:${index}`).join(',');
  const wide = Object.fromEntries(Array.from({ length: 201 }, (_, index) => [`k${index}`, index]));
  const records = [
    `{"id":1,"price":10.5,"big":12345678901234567890.25,"mixed":[1],"inner":{"a":1},${members}}`,
    JSON.stringify({ mixed: { a: 1 }, star: { '*': 1 }, stars: [{ '*': 1 }], counts: wide }),
    JSON.stringify({ tags: [['a']], items: [{ sku: 'a', parts: [{ n: 1 }] }], _extra: 'mine' }),
    `{"deep":${'{"a":'.repeat(20)}1${'}'.repeat(20)}}`,
  ];
  const later = ['{"inner":{"A":2}}'];
  const sink = site(t, { format: 'parquet' });
  await sink.store(records);
  await sink.store(later);
  const { stdout: printed } = await sink.files('--schema');
  t.match(printed, /^# Pipeline orders, topic \S+, schema version 2\.\n/);
  t.same(printed.match(/(?<=^# ).*(?= cannot be declared)/gm), [
    '"__proto__"',
    '"<<"',
    '"star.*"',
    '"stars.*.*"',
  ]);
  t.match(printed, 'undeclared: infer\nschema:\n  id: long\n  price: double\n');
  t.match(printed, '  big: "decimal(38,2)"\n  mixed: json\n  inner:\n    a: long\n  "1": long\n');
  t.match(printed, '  counts:\n    "*": long\n  tags: [[string]]\n  items:\n    - sku: string\n');
  t.same(printed.match(/_+extra.*/g), ['_extra: string'], 'only the field of that name');

  sink.configure(printed);
  const again = await sink.store([...records, ...later]);
  t.match(again.logs('committed'), [{ written: 5, deadLetters: 0 }]);
  t.notOk(existsSync(join(sink.out, '_dead-letter')));
  const flagFirst = await penstock(t, ['files', '--schema', sink.config]);
  t.equal(flagFirst.stdout, printed, 'the same version, with the flag before the config too');
});

t.test('what has no schema says so in one line', async (t) => {
  const [lines, parquet] = [site(t, { format: 'jsonl' }), site(t, { format: 'parquet' })];
  await lines.store(['{}']);
  await parquet.store([]);
  const refusals = [
    [lines, ['--schema'], 1, /"orders" has no schema, since it writes jsonl/],
    [parquet, ['--schema', 'hive'], 1, /has no schema of topic \S+ until a file is committed/],
    [parquet, ['--schema', 'trino'], 2, /--schema: expected yaml, hive or spark/],
    [parquet, ['--schema', '--since', '1h'], 2, /cannot be used with option '--since/],
    [parquet, [], 2, /give --since/],
  ] as const;
  for (const [sink, flags, exit, message] of refusals) {
    const run = await sink.files(...flags);
    t.same([run.exit, run.stdout, run.stderr.split('\n').length], [exit, '', 2]);
    t.match(run.stderr, message);
  }
});
