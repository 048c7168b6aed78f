import { PenstockError } from '../../base/errors.js';
import { asJsonNumber } from '../../base/json/from-text.js';
import { shortText } from '../../base/json/short-text.js';
import * as View from '../../base/json/view.js';
import type { JsonNode } from '../../base/json/view.js';
import { MAX_DECIMAL_DIGITS, type ColumnType } from '../../formats/columns/types.js';
import { dateText, timestampText } from '../../formats/columns/times.js';
import type { TimeReader } from '../../formats/time/reader.js';
import { DAY } from '../../base/units.js';
import type { Scope } from '../fields/scope.js';
import type { Row } from '../row.js';
import { TimeValues } from '../time/values.js';
import { Comparer } from './comparisons.js';
import { cannotCompute, Decimal, Origin } from './decimal.js';
import { mapped, type Evaluate, type Forms, type Type, type Value } from './values.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { Kind, KIND_NAMES, MISSING } = View;

const LONG: ColumnType = { kind: 'long' };
const DOUBLE: ColumnType = { kind: 'double' };
const DATE: ColumnType = { kind: 'date' };
const TIMESTAMP: ColumnType = { kind: 'timestamp', local: false, nanos: false };
/** By scale. */
const DECIMALS = Array.from({ length: MAX_DECIMAL_DIGITS + 1 }, (_, scale): ColumnType => ({
  kind: 'decimal',
  precision: MAX_DECIMAL_DIGITS,
  scale,
}));

/** Takes values to other types, by way of JSON. `name` is the value's, for messages. */
export class Converter {
  /** Constants have to be added before any record. */
  readonly null: JsonNode;
  private readonly booleans: [JsonNode, JsonNode];

  constructor(private readonly scope: Scope) {
    const { json } = scope;
    this.null = json.addJsonText('null');
    this.booleans = [json.addJsonText('false'), json.addJsonText('true')];
  }

  toJson(value: Value): Evaluate<'any'> {
    const { json } = this.scope;
    const written = <From>(
      evaluate: (row: Row) => From | undefined,
      write: (value: From, row: Row) => JsonNode,
    ): Evaluate<'any'> => {
      return (row) => {
        const result = evaluate(row);
        return result === undefined ? this.null : write(result, row);
      };
    };
    switch (value.type) {
      case 'any':
        return value.evaluate;
      case 'boolean':
        return written(value.evaluate, (holds) => this.booleans[+holds]!);
      case 'text':
        return written(value.evaluate, (text) => json.addText(text));
      case 'number':
        return written(value.evaluate, (number, row) => this.nodeOf(number, row));
      default: {
        const column = value.type === 'time' ? TIMESTAMP : DATE;
        const text = this.timeText(value.type, value.evaluate);
        return written(text, (iso, row) => row.typed(json.addText(iso), column));
      }
    }
  }

  /** Gives a number at least the scale and origin of `zero`, so that one column suits them all. */
  widened(read: Evaluate<'any'>, zero: (row: Row) => Decimal): Evaluate<'any'> {
    const { json } = this.scope;
    const numberOf = this.numberReader('');
    return (row) => {
      const node = read(row);
      if (node === MISSING || json.kind(node) !== Kind.Number) return node;
      const least = zero(row);
      const isInferred = least.scale === 0 && !columnOf(least, row);
      if (isInferred) return node;
      return this.nodeOf(numberOf(node, row).plus(least).from(least.origin), row);
    };
  }

  fromJson<Of extends Type>(type: Of, read: Evaluate<'any'>, name: string): Evaluate<Of> {
    const { json } = this.scope;
    if (type === 'any') return read as Evaluate<Of>;
    if (type === 'boolean') {
      const comparer = new Comparer(json, name);
      const isTrue = json.remembered((node) => comparer.isTrue(node));
      return ((row) => isTrue(read(row))) as Evaluate<Of>;
    }
    if (type === 'text') return this.unlessAbsent(read, this.textReader(name)) as Evaluate<Of>;
    if (type === 'number') return this.unlessAbsent(read, this.numberReader(name)) as Evaluate<Of>;
    return this.timeFrom(read, name, this.scope.times) as Evaluate<Of>;
  }

  timeFrom(read: Evaluate<'any'>, name: string, times: TimeReader): Evaluate<'time'> {
    const values = new TimeValues(times);
    return this.unlessAbsent(read, (node, row) => {
      const time = values.trustedTimeIn(row, node);
      if (!Number.isNaN(time)) return time;
      throw new PenstockError(
        'record.bad-time',
        `${name} is not a time, or could be read in several ways. For text, give its form, as in ` +
          "to_timestamp(a, 'dd/MM/yyyy'); for a count since 1970, use to_timestamp_ltz",
      );
    });
  }

  private nodeOf(number: Decimal, row: Row): JsonNode {
    return row.typed(number.addTo(row.json), columnOf(number, row));
  }

  private unlessAbsent<To extends Forms[Type]>(
    read: Evaluate<'any'>,
    convert: (node: JsonNode, row: Row) => To,
  ): (row: Row) => To | undefined {
    const { json } = this.scope;
    return (row) => {
      const node = read(row);
      return json.isAbsent(node) ? undefined : convert(node, row);
    };
  }

  private timeText(type: 'time' | 'date', evaluate: (row: Row) => Forms['time']): Evaluate<'text'> {
    const { zone } = this.scope.times;
    return mapped(evaluate, (time) => {
      const text =
        type === 'time'
          ? timestampText(time, 3, false)
          : dateText(Math.floor((time + zone.offsetAt(time)) / DAY));
      if (text === undefined) throw cannotCompute('a time is outside the years 0001 to 9999');
      return text;
    });
  }

  private textReader(name: string): (node: JsonNode) => string {
    const { json } = this.scope;
    return json.remembered((node) => {
      if (json.kind(node) >= Kind.Array) throw this.wrongType(name, node, 'text');
      const isString = json.kind(node) === Kind.String;
      const short =
        isString && shortText(json.wordsOf(node), json.start(node) + 1, json.end(node) - 1);
      return short || json.text(node);
    });
  }

  /** Text is read as a number too, since feeds such as Canal send every value so. */
  private numberReader(name: string): (node: JsonNode, row: Row) => Decimal {
    const { json } = this.scope;
    const fromText = json.remembered((node) => {
      const text = json.kind(node) === Kind.String && asJsonNumber(json.text(node).trim());
      if (!text) throw this.wrongType(name, node, 'a number');
      return Decimal.read(Buffer.from(text), 0, text.length, Origin.Untyped);
    });
    return (node, row) => {
      if (json.kind(node) !== Kind.Number) return fromText(node);
      const type = row.typeOf(node);
      const origin = originOf(type);
      const number = Decimal.read(json.bytesOf(node), json.start(node), json.end(node), origin);
      // Every value of a column must give its results the same scale.
      const isShort = type?.kind === 'decimal' && number.scale < type.scale;
      return isShort ? number.rounded(type.scale, 'nearest') : number;
    };
  }

  private wrongType(name: string, node: JsonNode, wanted: string): PenstockError {
    const kind = this.scope.json.kind(node);
    const hint = kind === Kind.String ? '. To join text, use concat' : '';
    const why = `${name} is ${KIND_NAMES[kind]}, which cannot be read as ${wanted}${hint}`;
    return new PenstockError('record.wrong-type', why);
  }
}

export function originOf(type: ColumnType | undefined): number {
  switch (type?.kind) {
    case 'int':
    case 'long':
      return Origin.Whole;
    case 'decimal':
      return Origin.Decimal;
    case 'float':
    case 'double':
      return Origin.Double;
    default:
      return Origin.Untyped;
  }
}

/** Undefined leaves the choice to inference, as for the numbers that it was made of. */
function columnOf({ origin, scale }: Decimal, { schema }: Row): ColumnType | undefined {
  if (origin & Origin.Double) return DOUBLE;
  if (origin & Origin.Untyped) return undefined;
  if (scale > 0 || origin & Origin.Decimal) return DECIMALS[scale];
  // It may have outgrown the source's `int` of the same name.
  return schema && LONG;
}
