// Canal writes every value as text. Its `mysqlType` says what that stands for.
import { JSON_NUMBER } from '../../base/json/numbers.js';
import { type JsonNode, Kind } from '../../base/json/view.js';
import type { JsonDocument } from '../../base/json/document.js';
import type { Conversion } from '../changes/row-plan.js';
import { type ColumnType, MAX_DECIMAL_DIGITS } from '../columns/types.js';

const TYPE = /^\s*(\w+)\s*(?:\((?:(\d+)(?:\s*,\s*(\d+))?\))?)?/;
const LABEL = /'((?:[^']|'')*)'/g;
const ZERO_DATE = /^0000-00-00[ 0:.]*$/;
const TEXT: ColumnType = { kind: 'string' };
const UNSIGNED_LONG: ColumnType = { kind: 'decimal', precision: 20, scale: 0 };
/** JDBC's INTEGER, BIT and BINARY, with which Canal gives an enum's place and a set's bits. */
const COUNTING_TYPES = [4, -7, -2];

type Read = (text: string, json: JsonDocument) => JsonNode | undefined;

/** Other programs that write this format may have made a number of a value already. */
function fromText(type: ColumnType, wanted: string, read: Read): Conversion {
  return {
    type,
    wanted,
    convert: (json, node) => (json.kind(node) === Kind.String ? read(json.text(node), json) : node),
  };
}

function number(type: ColumnType): Conversion {
  return fromText(type, 'a number', (text, json) => {
    // ZEROFILL, and the year 0000.
    const digits = text.startsWith('0') ? text.replace(/^0+(?=\d)/, '') : text;
    return JSON_NUMBER.test(digits) ? json.addJsonText(digits) : undefined;
  });
}

/** A zero date is MySQL's way to say that there is none. */
function time(type: ColumnType): Conversion {
  return fromText(type, 'a time', (text, json) =>
    ZERO_DATE.test(text) ? json.addJsonText('null') : json.addText(text.replace(' ', 'T')),
  );
}

const bytes = fromText({ kind: 'binary' }, 'a character for each byte', (text, json) =>
  /[^\0-\xff]/.test(text) ? undefined : json.addAscii(btoa(text)),
);

function labelled(written: string, isSet: boolean): Conversion {
  const labels = Array.from(written.matchAll(LABEL), ([, label]) => label!.replaceAll("''", "'"));
  if (labels.length === 0) return { type: TEXT };
  return fromText(TEXT, `a number that stands for its ${labels.length} labels`, (text, json) => {
    if (!/^-?\d{1,20}$/.test(text)) return undefined;
    if (!isSet) {
      const label = text === '0' ? '' : labels[Number(text) - 1];
      return label === undefined ? undefined : json.addText(label);
    }
    const bits = BigInt.asUintN(64, BigInt(text));
    if (bits >> BigInt(labels.length) !== 0n) return undefined;
    return json.addText(labels.filter((_, place) => (bits >> BigInt(place)) & 1n).join());
  });
}

export function conversionOf(written: string, sqlType: unknown): Conversion {
  const [, name = '', precision, scale = '0'] = TYPE.exec(written.toLowerCase()) ?? [];
  const isUnsigned = /\bunsigned\b/i.test(written);
  switch (name) {
    case 'tinyint':
    case 'smallint':
    case 'mediumint':
    case 'year':
      return number({ kind: 'int' });
    case 'int':
    case 'integer':
      return number({ kind: isUnsigned ? 'long' : 'int' });
    case 'bigint':
      return number(isUnsigned ? UNSIGNED_LONG : { kind: 'long' });
    case 'bit':
      return number(precision === '64' ? UNSIGNED_LONG : { kind: 'long' });
    case 'float':
      return number({ kind: 'float' });
    case 'double':
    case 'real':
      return number({ kind: 'double' });
    case 'decimal':
    case 'numeric': {
      const type = { kind: 'decimal', precision: Number(precision), scale: Number(scale) } as const;
      const fits =
        type.precision >= Math.max(1, type.scale) && type.precision <= MAX_DECIMAL_DIGITS;
      return number(fits ? type : { kind: 'json' });
    }
    case 'date':
      return time({ kind: 'date' });
    // Canal prints a TIMESTAMP in its own zone, and does not say which.
    case 'datetime':
    case 'timestamp':
      return time({ kind: 'timestamp', local: true, nanos: false });
    case 'enum':
    case 'set':
      return COUNTING_TYPES.includes(sqlType as number)
        ? labelled(written, name === 'set')
        : { type: TEXT };
    default:
      return /blob$|binary$/.test(name) ? bytes : { type: TEXT };
  }
}
