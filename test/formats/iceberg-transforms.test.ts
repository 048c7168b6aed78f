import t from 'tap';
import { JsonDocument } from '../../src/base/json/document.js';
import { PlainValues } from '../../src/formats/columns/plain.js';
import { putScalar } from '../../src/formats/columns/scalars.js';
import { partitionBySetting } from '../../src/formats/iceberg/partition-by.js';
import { transformOf } from '../../src/formats/iceberg/transforms.js';
import { scalarOf } from '../../src/formats/iceberg/types.js';

/** An int, or else the serialized value in hex. */
function apply(transform: string, typeName: string, text: string) {
  const [json, values, type] = [new JsonDocument(), new PlainValues(), scalarOf(typeName)];
  if (!putScalar(json, json.parse(Buffer.from(text)), type, values)) throw new Error(text);
  const value = transformOf(transform, type)!(values, 0, values.length);
  return typeof value === 'string' ? Buffer.from(value, 'latin1').toString('hex') : value;
}

t.test("buckets follow the hashes in the format's specification", async (t) => {
  const hashes: [string, string, number][] = [
    ['int', '34', 2017239379],
    ['long', '34', 2017239379],
    ['decimal(9,2)', '14.20', -500754589],
    ['date', '"2017-11-16"', -653330422],
    ['time', '"22:31:08"', -662762989],
    ['timestamp', '"2017-11-16T22:31:08"', -2047944441],
    ['timestamptz', '"2017-11-16T14:31:08.000001-08:00"', -1207196810],
    ['string', '"iceberg"', 1210000089],
    ['uuid', '"f79c3e09-677c-4bbd-a479-3f349cb785e7"', 1488055340],
    ['fixed[4]', '"AAECAw=="', -188683207],
    ['binary', '"AAECAw=="', -188683207],
  ];
  for (const [type, value, hash] of hashes) {
    t.equal(apply('bucket[1000003]', type, value), (hash & 0x7fffffff) % 1000003, type);
  }
});

t.test('times and truncations round down', async (t) => {
  const cases: [string, string, string, unknown][] = [
    ['hour', 'timestamptz', '"1969-12-31T23:59:59.999999Z"', -1],
    ['day', 'timestamptz', '"2025-01-01T07:59:59.999999+08:00"', 20088],
    ['day', 'timestamp', '"9999-12-31T23:59:59.999999"', 2932896],
    ['hour', 'timestamp', '"2100-01-01T00:59:59.999999"', 47482 * 24],
    ['day', 'timestamp', '"0001-01-01T00:00:00"', -719162],
    ['month', 'date', '"1969-12-31"', -1],
    ['month', 'date', '"1970-01-01"', 0],
    ['year', 'date', '"1968-12-31"', -2],
    ['year', 'timestamptz', '"2025-12-31T23:59:59Z"', 55],
    ['truncate[10]', 'int', '-1', -10],
    ['truncate[10]', 'long', '-1', 'f6ffffffffffffff'],
    ['truncate[50]', 'decimal(9,2)', '10.65', '041a'],
    ['truncate[200]', 'decimal(2,0)', '-99', 'ff38'],
    ['truncate[2]', 'string', '"a😀b"', '61f09f9880'],
    ['truncate[2]', 'string', '""', ''],
    ['truncate[3]', 'binary', '"AAECAw=="', '000102'],
    ['identity', 'decimal(38,0)', '128', '0080'],
    ['identity', 'decimal(38,0)', '-128', '80'],
    ['void', 'long', '1', null],
  ];
  for (const [transform, type, value, expected] of cases) {
    t.equal(apply(transform, type, value), expected, `${transform} of ${value}`);
  }
  t.equal(transformOf('hour', scalarOf('date')), undefined);
  t.equal(transformOf('bucket[4]', scalarOf('double')), undefined);
});

t.test("`partitionBy` reads other engines' spellings, and YAML's split at a comma", async (t) => {
  const terms = [
    { field: 'at', transform: 'day' },
    { field: 'user.id', transform: 'bucket[16]' },
    { field: 'kind', transform: 'identity' },
  ];
  const spellings = [
    ['day(at)', 'bucket(16, user.id)', 'kind'],
    ['DAYS( at )', 'bucket(16', 'user.id)', 'identity(kind)'],
    'date(`at`), bucket(user.id, 16), kind,',
  ];
  for (const written of spellings) t.strictSame(partitionBySetting.parse(written), terms);
});
