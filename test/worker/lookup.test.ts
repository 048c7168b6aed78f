import t from 'tap';
import { planOf, processRecords, type Settings } from '../support/process.js';

type Lookup = Partial<NonNullable<NonNullable<Settings['transforms']>[number]['lookup']>>;

function settingsOf(text: string | Buffer, lookup: Lookup = {}): Settings {
  const { file = 'c.csv' } = lookup;
  const transforms = [{ lookup: { file, key: 'id', ...lookup } }];
  return { decode: 'json', transforms, files: { [file]: text } };
}

async function apply(settings: Settings, ...values: string[]) {
  const { lines, codes } = await processRecords(settings, values);
  return [...lines, ...codes];
}

t.test('a row is found by its key as text', async (t) => {
  const csv = 'code,name,vat\n007,Bond,\n7,"Seven, ""VII""",0.10\n9007199254740993,Big,1\n';
  const lookup = { key: 'a.id', column: 'code', into: 'geo', types: { vat: 'number' as const } };
  const ids = ['7', '"007"', '9007199254740993', '9007199254740992', 'null', '[7]'];
  t.same(await apply(settingsOf(csv, lookup), ...ids.map((id) => `{"a":{"id":${id}}}`)), [
    '{"a":{"id":7},"geo":{"name":"Seven, \\"VII\\"","vat":0.10}}',
    '{"a":{"id":"007"},"geo":{"name":"Bond","vat":null}}',
    '{"a":{"id":9007199254740993},"geo":{"name":"Big","vat":1}}',
    '{"a":{"id":9007199254740992}}',
    '{"a":{"id":null}}',
    'record.wrong-type',
  ]);
  const strict = settingsOf('id,a\n1,x', { onMissing: 'dead-letter' });
  t.same(await apply(strict, '{"id":2}', '{}'), ['record.no-row', 'record.no-row']);
});

t.test('JSON Lines keep their types, and columns go at the top without `into`', async (t) => {
  const text = '{"id":1,"n":9007199254740993,"a.b":[1.0],"key":{}}\n\n{"id":"2","q\\"":null}';
  t.same(await apply(settingsOf(text, { file: 'c.jsonl' }), '{"id":"1","n":0}', '{"id":2}'), [
    '{"id":"1","n":9007199254740993,"a.b":[1.0],"key":{}}',
    '{"id":2,"q\\"":null}',
  ]);
});

t.test('files as spreadsheets save them', async (t) => {
  const files: [string | Buffer, Lookup?][] = [
    ['\ufeffid,name\r\n01,女\r\n'],
    ['sep=;\rID;name;;\r01;女;;\r;;;\r'],
    ['Names,\n,\n,id,name\n0, 01 , "女"\n1,01,女\n,,Total'],
    ['id|name\n="01"|女'],
    [Buffer.from('\ufeff\tid\tname\n\t01\t女\n', 'utf16le')],
    [Buffer.from('id,name\n01,\xc5\xae', 'latin1'), { charset: 'gbk' }],
  ];
  for (const [text, lookup] of files) {
    t.same(await apply(settingsOf(text, lookup), '{"id":"01"}'), ['{"id":"01","name":"女"}']);
  }
});

t.test('a file that could give a wrong row is refused with its line', async (t) => {
  const refusals: [string | Buffer, RegExp, Lookup?][] = [
    ['id,a\n1,x\n\n1,y', /c.csv:4: the key "1" has other values on line 2/],
    ['code,a\n1,x', /give it as `column`/],
    ['id,a,a\n1,x,y', /two columns are named "a"/],
    ['id,a\n1,x,y', /:2: there are more cells/],
    ['id,a\n1,x\n2,"y\n3,z', /:3: a quoted cell is not closed/],
    ['id,a\n1,x\n2,"y\n3,"z"', /:3: a quoted cell is not closed/],
    ['id,a\n1.23457E+18,x', /:2: a spreadsheet has rounded/],
    [
      'id;a\n1;1,5',
      /:2: "1,5" in the column "a" is not a plain number/,
      { types: { a: 'number' } },
    ],
    ['id,a\n1,x', /"b", which is no column/, { types: { b: 'number' } }],
    ['id,a\n', /no rows/],
    ['\n', /is empty/],
    ['[\n{"id":1}]', /not an array/],
    ['id,a\n1,"1,000"', /no separators/, { types: { a: 'integer' } }],
    [Buffer.from('id,a\n1,\xff', 'latin1'), /not gbk text; check `charset`$/, { charset: 'gbk' }],
    [Buffer.from('id,a\n1,\xe9', 'latin1'), /set `charset`/],
    ['{"id":1}\n{"id":', /:2: expected a JSON object/],
    ['{"id":1}\n{"a":1}', /:2: expected text or a number under "id"/],
    ['PK', /save the sheet as CSV/, { file: 'c.xlsx' }],
  ];
  for (const [text, message, lookup] of refusals) {
    await t.rejects(planOf(settingsOf(text, lookup)), { code: /^config\./, message });
  }
  await t.rejects(planOf({ ...settingsOf(''), files: {} }), /c.csv: cannot be read/);
});
