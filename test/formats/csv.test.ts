import t from 'tap';
import { planOf, processRecords } from '../support/process.js';

async function write(csv: object, ...values: (string | Buffer)[]) {
  const result = await processRecords(
    { decode: 'json', sink: { format: 'csv', csv } },
    values.map((value) => ({ value })),
  );
  return { ...result, texts: result.files.map(({ bytes }) => bytes.toString()) };
}

t.test('fields are quoted only where they must be, and null is not empty', async (t) => {
  const { texts } = await write(
    {},
    '{"a":"x,y","b,c":"say \\"hi\\"\\r\\n"}',
    '{"b,c":"","a":null}',
    '{"a":9007199254740993,"b,c":{"n":[1.10]}}',
    '{"a":true}',
  );
  t.strictSame(texts, [
    'a,"b,c"\n"x,y","say ""hi""\r\n"\n,""\n9007199254740993,"{""n"":[1.10]}"\ntrue,\n',
  ]);
});

t.test('a new field starts one new file, not one for each shape', async (t) => {
  const { texts } = await write({}, '{"a":1}', '{"b":2}', '{"a":3}', '{"b":4,"a":5}', '{}');
  t.strictSame(texts, ['a\n1\n', 'a,b\n,2\n3,\n5,4\n,\n']);
});

t.test('declared columns, delimiter and null text', async (t) => {
  const { texts, deadLetters } = await write(
    { columns: ['b', 'a'], header: false, delimiter: '\t', nullText: '\\N' },
    '{"a":"\\\\N"}',
    '{"a":1,"c":2}',
    '{"a":"x,y","b":"\\t"}',
  );
  t.strictSame(texts, ['\\N\t"\\N"\n"\t"\tx,y\n']);
  t.match(deadLetters, [{ code: 'record.unknown-field', reason: 'the field "c" has no column' }]);
  await t.rejects(planOf({ sink: { csv: { header: false } } }), /list them in `columns`/);
});

t.test('what cannot be a row is a dead letter, and adds no column', async (t) => {
  const notUtf8 = Buffer.from('{"z":"\xff"}', 'latin1');
  const { texts, codes } = await write({}, '{}', '7', '{"y":1,"y":2}', notUtf8, '{"a":1}');
  t.strictSame(texts, ['a\n1\n']);
  t.strictSame(codes, [
    'record.no-fields',
    'record.not-object',
    'record.repeated-field',
    'record.not-utf8',
  ]);
});

t.test('one very wide record does not pad the rows after it', async (t) => {
  const wide = Object.fromEntries(Array.from({ length: 5000 }, (_, i) => [`k${i}`, i]));
  const { files } = await processRecords({ sink: { format: 'csv' } }, [
    JSON.stringify(wide),
    '{"k1":1}',
    '{"k1":2}',
  ]);
  t.equal(files[1]!.bytes.toString(), 'k1\n1\n2\n');
});

t.test('no row is an empty line, which readers would skip', async (t) => {
  const values = ['{"a":""}', '{"a":null}'];
  const plain = await processRecords({ sink: { format: 'csv' } }, values);
  t.strictSame([plain.lines, plain.codes], [['a', '""'], ['record.no-fields']]);
  const marked = await processRecords(
    { sink: { format: 'csv', csv: { nullText: 'NULL' } } },
    values,
  );
  t.strictSame(marked.lines, ['a', '""', 'NULL']);
});
