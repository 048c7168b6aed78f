import t from 'tap';
import { MiB } from '../../../src/base/units.js';
import { load, pipeline, refusal } from './fixtures.js';

t.test('an unknown key gets its place and the nearest right key', async (t) => {
  t.equal(
    await refusal(pipeline().replace('topics', 'topic')),
    'p.yaml:6:9: pipelines.orders.source.kafka: unknown key "topic"; did you mean "topics"?',
  );
  t.equal(
    await refusal(pipeline({ rest: 'time: { field: at, units: s }' })),
    'p.yaml:11:24: pipelines.orders.time: unknown key "units"; did you mean "unit"?',
  );
  t.match(
    await refusal(pipeline({ rest: 'transforms: [{ set: { a: { form: b } } }]' })),
    'transforms[0].set.a: unknown key "form"; did you mean "from"?',
  );
  t.match(await refusal(pipeline({ rest: 'constructor: 1' })), 'unknown key "constructor"');
  t.match(await refusal(pipeline({ rest: 'transforms: [set: { __proto__: 1 }]' })), 'value.__pro');
});

t.test('a key that is like no other gets no guess, and a misplaced one its place', async (t) => {
  const cases = {
    'avro: { file: a.avsc }': /unknown key "file"\. The keys here are schema, registry, [^?]*$/,
    'colour: red': /unknown key "colour"\. The keys here are source, .*sink[^?]*$/,
    'check_point: 1s': /did you mean "checkpoint"\?$/,
    'format: csv': /unknown key "format"; it goes under "sink"$/,
    'brokers: a:1': /it goes under "source.kafka"$/,
    'avro.schema: a.avsc': /write "schema" as a key under "avro"$/,
    'errors: { checkpoint: 1s }': /it goes one level further out$/,
  };
  for (const [rest, words] of Object.entries(cases)) {
    t.match(await refusal(pipeline({ rest })), words, rest);
  }
});

t.test('a wrong value gets its place and what was expected', async (t) => {
  const cases = {
    'checkpoint: 30': /^p.yaml:11:17: pipelines.orders.checkpoint: expected a duration with/,
    'decode: jsn': /^p.yaml:11:13: pipelines.orders.decode: expected one of raw, json/,
    'time: { field: at, unit: h }': /^p.yaml:11:30: pipelines.orders.time.unit: expected one of s,/,
    'time: { unit: s }': /^p.yaml:11:5: pipelines.orders.time.field: is required$/,
    'time: event': /time: expected kafka, processing or a field/,
    'transforms: { filter: a }': /transforms: expected a list; found a mapping$/,
    'transforms: [mask: { fields: a, keepLast: -1 }]': /mask.keepLast: expected at least 0$/,
    'transforms: [{ filter: a, split: b }]': /:11:18: .*transforms\[0\]: each step has exactly one/,
  };
  for (const [rest, message] of Object.entries(cases)) {
    t.match(await refusal(pipeline({ rest })), message, rest);
  }
  t.match(await refusal(pipeline().replace(/brokers.*/, '')), /:4:7: .*brokers: is required$/);
  t.match(await refusal(pipeline().replace('orders:', 'a/b:')), /:2:3: .*expected a name of/);
  t.match(await refusal('- a'), 'p.yaml:1:1: expected a mapping; found a list');
  t.match(await refusal(`${pipeline()}---\n${pipeline()}`), 'expected one document');
});

t.test('a template that lacks its quotes is told so', async (t) => {
  for (const path of ['{topic}/dt={time:yyyy}', '{time:yyyy-MM-dd}']) {
    const text = pipeline().replace(/( +)url:/, `$1path: ${path}\n$&`);
    t.match(await refusal(text), /quote.* text that starts with \{/i, path);
  }
});

t.test('all wrong values are reported together', async (t) => {
  const message = await refusal(`workers: 0\n${pipeline({ rest: 'decode: xml' })}`);
  t.match(message.split('\n'), [/workers: expected at least 1/, /decode: expected one of/]);
});

t.test('a key cannot be set twice', async (t) => {
  t.equal(
    await refusal(pipeline({ kafka: 'group: again' })),
    'p.yaml:8:9: pipelines.orders.source.kafka.group: already set at p.yaml:7:9',
  );
  t.match(
    await refusal(pipeline() + pipeline().replace('pipelines:\n', '')),
    'pipelines.orders: already set at p.yaml:2:3',
  );
});

t.test('no message repeats a secret', async (t) => {
  const mistakes = ['*hunter2', '!hunter2', '&hunter2', '>hunter2', '@hunter2', '"hunter2'];
  mistakes.push('"a" hunter2', '"\\hunter2"', '[hunter2]', '{hunter2}', '${hunter2', 'a: hunter2');
  for (const value of mistakes) {
    const message = await refusal(pipeline({ kafka: `properties:\n  sasl.password: ${value}` }));
    t.match(message, /^p.yaml:\d+:\d+: /);
    t.notMatch(message, 'hunter2', value);
  }
  for (const rest of ['transforms: [hash: { secret:hunter2 }]', 'decode: ${SECRET}']) {
    t.notMatch(await refusal(pipeline({ rest }), { SECRET: 'hunter2' }), 'hunter2', rest);
  }
  t.notMatch(await refusal(pipeline().replace('oss://', 'oss://id:hunter2@')), 'hunter2');
});

t.test('limits', async (t) => {
  const constant = (value: string) => pipeline({ rest: `transforms: [set: { x: ${value} }]` });
  const nested = (depth: number) => constant('['.repeat(depth) + ']'.repeat(depth));
  const levels = Array.from({ length: 30 }, (_, n) => `&a${n + 1} [*a${n}, *a${n}]`);

  t.match(await refusal('#'.repeat(4 * MiB + 1)), 'larger than 4 MiB');
  await t.resolves(load(nested(80)));
  t.match(await refusal(nested(200)), 'nested more than 100 levels');
  t.match(await refusal(nested(50_000)), 'nested too deeply');
  t.match(await refusal(constant('&a [*a]')), 'nested more than 100 levels');
  t.match(await refusal(constant('{ literal: &a { <<: *a } }')), 'nested more than 100 levels');
  t.match(await refusal(constant(`[&a0 x, ${levels.join()}]`)), 'with aliases written out');
});

t.test('a thousand pipelines load', async (t) => {
  const pipelines = Array.from({ length: 1000 }, (_, n) => pipeline({ name: `topic-${n}` }));
  const config = await load(`pipelines:\n${pipelines.join('').replaceAll('pipelines:\n', '')}`);
  t.equal(config.pipelines.length, 1000);
});
