import { z } from 'zod';
import { escapeRegExp } from '../../base/secrets.js';
import { configFileSettings } from './load.js';

type Json = z.core.JSONSchema.JSONSchema;

const WITH_VARIABLE: Json = { type: 'string', pattern: String.raw`\$\{` };
const QUOTED: Partial<Record<string, Json>> = {
  integer: { type: 'string', pattern: String.raw`^\s*[-+]?\d` },
  number: { type: 'string', pattern: String.raw`^\s*[-+]?[\d.]` },
  boolean: { type: 'string', pattern: '^(true|false|True|False|TRUE|FALSE)$' },
};
/** YAML itself takes the topic `2024` for a number; Penstock reads it as its setting's type. */
const UNQUOTED_TEXT: Json[] = [{ type: 'number' }, { type: 'boolean' }];
const WITH_UNIT = String.raw`^\s*\d+(\.\d+)?\s*[A-Za-z]+\s*$`;

/** A config file as an editor sees it: before variables are expanded and values take their types. */
export function editorSchema(): Json {
  const schema = z.toJSONSchema(configFileSettings, {
    target: 'draft-7',
    io: 'input',
    unrepresentable: 'any',
  });
  return { title: 'Penstock config', ...asWritten(schema) };
}

function asWritten(schema: Json): Json {
  const { description, default: byDefault, format, ...rules } = withChildrenAsWritten(schema);
  // Validators know none of these formats, and may refuse a schema that has one.
  if (format === 'size' || format === 'duration') rules.pattern = WITH_UNIT;
  const others = otherSpellings(rules);
  return {
    description,
    default: byDefault,
    ...(others.length > 0 ? { anyOf: [rules, ...others] } : rules),
  };
}

function otherSpellings(rules: Json): Json[] {
  const { type, pattern } = rules;
  if (type === 'string') {
    const choices = rules.enum ?? (rules.const && [rules.const]);
    if (choices) return [WITH_VARIABLE, inAnyCase(choices.map(String))];
    return pattern === WITH_UNIT ? [WITH_VARIABLE] : [WITH_VARIABLE, ...UNQUOTED_TEXT];
  }
  const quoted = typeof type === 'string' && QUOTED[type];
  return quoted ? [WITH_VARIABLE, quoted] : [];
}

/** A JSON Schema's patterns take no flags. */
function inAnyCase(choices: string[]): Json {
  const either = (letter: string): string => `[${letter.toLowerCase()}${letter.toUpperCase()}]`;
  const words = choices.map((choice) => escapeRegExp(choice).replace(/[a-z]/gi, either));
  return { type: 'string', pattern: `^(${words.join('|')})$` };
}

function withChildrenAsWritten(schema: Json): Json {
  const result = { ...schema };
  for (const key of ['properties', 'definitions'] as const) {
    const named = Object.entries((schema[key] ?? {}) as Record<string, Json>);
    if (named.length === 0) continue;
    result[key] = Object.fromEntries(named.map(([name, child]) => [name, asWritten(child)]));
  }
  for (const key of ['anyOf', 'allOf'] as const) result[key] &&= result[key].map(asWritten);
  for (const key of ['items', 'additionalProperties'] as const) {
    if (typeof schema[key] === 'object') result[key] = asWritten(schema[key] as Json);
  }
  // A variable fits every branch.
  if (schema.oneOf) return { ...result, oneOf: undefined, anyOf: schema.oneOf.map(asWritten) };
  // A section or a list whose lines are all commented out.
  const mayBeEmpty =
    schema.type === 'object' ? !schema.required : schema.type === 'array' && !schema.minItems;
  return mayBeEmpty ? Object.assign(result, { type: [schema.type, 'null'] }) : result;
}
