// Seeded rows of every type that a table may have, spelt as `cat` prints them.
import { decimalText } from '../../src/formats/columns/numbers.js';
import type { IcebergType } from '../../src/formats/iceberg/metadata.js';
import type { Random } from '../chaos/random.js';
import { schemaOf } from './table-files.js';

export const EVERY_TYPE = schemaOf({
  id: 'long!',
  flag: 'boolean',
  int: 'int',
  float: 'float',
  double: 'double',
  small: 'decimal(9,2)',
  medium: 'decimal(18,0)',
  large: 'decimal(38,10)',
  day: 'date',
  time: 'time',
  local: 'timestamp',
  instant: 'timestamptz',
  text: 'string',
  bytes: 'binary',
  uuid: 'uuid',
  user: { name: 'string', address: { zip: 'int!', lines: ['string'] } },
  grid: [['long!']],
  items: [{ sku: 'string', prices: ['string', 'decimal(9,2)'] }],
  byDay: ['date', 'boolean!'],
});

export function randomRows(random: Random, type: IcebergType, count: number): string[] {
  return Array.from({ length: count }, () => valueOf(random, type, true));
}

function valueOf(random: Random, type: IcebergType, isRequired: boolean): string {
  if (!isRequired && random.next() < 0.2) return 'null';
  if (typeof type === 'string') return scalarOf(random, type);
  const some = (make: () => string) => Array.from({ length: random.between(0, 4) }, make);
  if (type.type === 'list') {
    return `[${some(() => valueOf(random, type.element, type['element-required'])).join()}]`;
  }
  if (type.type === 'map') {
    const keys = new Set(some(() => valueOf(random, type.key, true)));
    const pairs = [...keys].map(
      (key) =>
        `${key[0] === '"' ? key : `"${key}"`}:${valueOf(random, type.value, type['value-required'])}`,
    );
    return `{${pairs.join()}}`;
  }
  const members = type.fields.map(
    (one) => `"${one.name}":${valueOf(random, one.type, one.required)}`,
  );
  return `{${members.join()}}`;
}

function scalarOf(random: Random, type: string): string {
  const bytes = (length: number) =>
    Buffer.from(Array.from({ length }, () => random.between(0, 256)));
  const big = () => BigInt(`0x${bytes(random.between(1, 17)).toString('hex')}`);
  const instant = () => new Date(random.between(-6e13, 2.5e14)).toISOString().slice(0, -1);
  const micros = () => instant() + String(random.between(100, 1000));
  const [name, first, second] = type.split(/\W/);
  switch (name) {
    case 'boolean':
      return String(random.next() < 0.5);
    case 'int':
      return String(BigInt.asIntN(32, big()));
    case 'long':
      return String(BigInt.asIntN(64, big()));
    case 'float':
      return random.pick([
        '"NaN"',
        '-0.0',
        '0.1',
        '3.4e+38',
        String(random.between(-999, 999) / 4),
      ]);
    case 'double':
      return random.pick(['"-Infinity"', '-0.0', '5e-324', String(random.next() * 1e9)]);
    case 'decimal':
      return decimalText((big() % 10n ** BigInt(first!)) * random.pick([1n, -1n]), Number(second));
    case 'date':
      return `"${instant().slice(0, 10)}"`;
    case 'time':
      return `"${micros().slice(11)}"`;
    case 'timestamp':
    case 'timestamptz':
      return `"${micros()}${name === 'timestamp' ? '' : 'Z'}"`;
    case 'string':
      return JSON.stringify(random.pick(['', '订单 "a"\n', '😀\\', `k${random.between(0, 50)}`]));
    case 'uuid':
      return bytes(16)
        .toString('hex')
        .replace(/(.{8})(.{4})(.{4})(.{4})(.*)/, '"$1-$2-$3-$4-$5"');
    default:
      return `"${bytes(first ? Number(first) : random.between(0, 40)).toString('base64')}"`;
  }
}
