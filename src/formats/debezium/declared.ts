// With no schema, only the sink's declared types say what a value stands for.
import { Kind } from '../../base/json/view.js';
import { type Conversion, RowPlan } from '../changes/row-plan.js';
import { type ColumnType, memberOf, UNIT_DIGITS } from '../columns/types.js';
import type { ReadingContext } from '../format.js';
import type { DebeziumSettings } from './settings.js';
import { isBase64 } from '../opencdc/base64.js';
import * as Value from './values.js';

const DIGITS = /^-?(?:0|[1-9]\d*)(?:\.\d+)?$/;

export function declaredPlan(
  { declared, takesRows }: ReadingContext['sink'],
  settings: DebeziumSettings,
): RowPlan | undefined {
  const row = takesRows ? declared : memberOf(memberOf(declared, 'payload'), 'after');
  if (row?.kind !== 'struct') return undefined;
  return new RowPlan(
    row.fields.map(({ name, type }) => ({ name, ...conversionOf(type, settings) })),
  );
}

function conversionOf(type: ColumnType, settings: DebeziumSettings): Conversion {
  switch (type.kind) {
    case 'decimal':
      return { type, ...decimalOf(type.scale, settings) };
    case 'date':
      return ofNumbers(type, Value.date, 'a whole number of days');
    case 'timestamp': {
      const { unit, local } = type;
      if (unit) return ofNumbers(type, Value.timestamp(UNIT_DIGITS[unit], local), 'a whole number');
      const cure = 'text, or be declared with a unit, as in local-timestamp(us)';
      return ofNumbers(type, () => undefined, cure);
    }
    case 'list': {
      const { convert, wanted } = conversionOf(type.element, settings);
      return { type, convert: convert && Value.each(convert), wanted: `a list, each ${wanted}` };
    }
    default:
      return { type };
  }
}

function ofNumbers(type: ColumnType, convert: Conversion['convert'], wanted: string): Conversion {
  return {
    type,
    convert: (json, node) => (json.kind(node) === Kind.Number ? convert!(json, node) : node),
    wanted,
  };
}

function decimalOf(scale: number, { decimals }: DebeziumSettings): Omit<Conversion, 'type'> {
  return {
    convert(json, node) {
      if (json.isObject(node)) return Value.variableDecimal(json, node);
      const isDigits =
        decimals !== 'precise' && json.kind(node) === Kind.String && DIGITS.test(json.text(node));
      if (!isDigits) {
        const isWrong = decimals === 'string' && json.kind(node) !== Kind.Number;
        return isWrong ? undefined : Value.decimal(json, node, scale);
      }
      const isDoubtful = !decimals && isBase64(json, node);
      return isDoubtful ? undefined : json.addJsonText(json.text(node));
    },
    wanted: decimals
      ? `a decimal, as \`debezium.decimals: ${decimals}\` has it`
      : 'either digits or base64; `debezium.decimals` says which, if it could be both',
  };
}
