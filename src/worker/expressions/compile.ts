import { hasCode, PenstockError } from '../../base/errors.js';
import { isRecordError } from '../../base/record-limits.js';
import { Kind, MISSING } from '../../base/json/view.js';
import { parseFieldPath, QUOTED } from '../fields/field-path.js';
import { fieldReader } from '../fields/fields.js';
import type { ReadField, Scope } from '../fields/scope.js';
import type { Row } from '../row.js';
import { Conditions } from './conditions.js';
import { Converter } from './convert.js';
import type { Decimal } from './decimal.js';
import { typeOfField } from './field-types.js';
import { Call } from './functions/call.js';
import { cast } from './functions/cast.js';
import { choice } from './functions/choices.js';
import { builtinOf } from './functions/list.js';
import { asSqlWord, fieldsIn, mistake, shown } from './tree.js';
import type { Sign, Tree, TreeOf } from './tree.js';
import { constantOf, mapped, numberIn } from './values.js';
import type { Evaluate, Parts, Type, Value } from './values.js';

const OPERATIONS: Record<Sign, (a: Decimal, b: Decimal) => Decimal> = {
  '+': (a, b) => a.plus(b),
  '-': (a, b) => a.minus(b),
  '*': (a, b) => a.times(b),
  '/': (a, b) => a.over(b),
  '%': (a, b) => a.remainder(b),
};

const TYPE_NAMES: Record<Type, string> = {
  any: 'a value',
  boolean: 'true or false',
  number: 'a number',
  text: 'text',
  time: 'a time',
  date: 'a date',
};

/** By the type that is found and the one that is needed: what is surely a mistake, and its cure. */
const MISFITS: Record<string, string> = {
  'number boolean': 'Compare it with something',
  'text boolean': '|| means `or`; to join text, use concat',
  'time boolean': 'Compare it with something',
  'date boolean': 'Compare it with something',
  'boolean number': 'Write if(condition, 1, 0)',
  'time number': 'Count its seconds with unix_timestamp',
  'date number': 'Count its seconds with unix_timestamp',
  'boolean time': 'Give it a field or text',
};

const CLOCK_WORD = /^(current_(date|time|timestamp)|localtime(stamp)?)$/i;

export function compileCondition(text: string, scope: Scope): Evaluate<'boolean'> {
  const compiler = new Compiler(text, scope, false);
  const holds = compiler.conditions.of(compiler.root);
  if (!compiler.computes) return holds;
  return (row) => {
    try {
      return holds(row);
    } catch (error) {
      throw compiler.named(error);
    }
  };
}

/** The result is a node even where it is null, and MISSING only for a tombstone. */
export function compileExpression(text: string, scope: Scope): ReadField {
  const compiler = new Compiler(text, scope, true);
  const evaluate = compiler.as('any', compiler.root);
  return (row) => {
    if (row.form === 'tombstone') return MISSING;
    try {
      const node = evaluate(row);
      return node === MISSING ? compiler.converter.null : node;
    } catch (error) {
      throw compiler.named(error);
    }
  };
}

/** Turns one expression into closures. No text of the user's becomes code. */
class Compiler implements Parts {
  readonly root: Tree;
  readonly conditions: Conditions;
  readonly converter: Converter;
  computes = false;

  constructor(
    private readonly text: string,
    private readonly scope: Scope,
    readonly isStored: boolean,
  ) {
    this.root = scope.treeOf(text);
    this.conditions = new Conditions(this, scope);
    this.converter = new Converter(scope);
  }

  value(given: Tree): Value {
    const { conditions } = this;
    const tree = asSqlWord(given);
    switch (tree.kind) {
      case 'constant':
        return this.constant(tree);
      case 'field':
        return { type: 'any', evaluate: this.field(tree) };
      case 'and':
      case 'or':
        return { type: 'boolean', evaluate: conditions.joined(tree.kind, tree.parts) };
      case 'not': {
        const negated = conditions.of(tree.parts[0]);
        return { type: 'boolean', evaluate: (row) => !negated(row) };
      }
      case 'exists':
        return { type: 'boolean', evaluate: conditions.exists(tree.parts[0] as TreeOf<'field'>) };
      case 'comparison':
        for (const part of this.isStored ? tree.parts : []) this.checkSpelling(part);
        return { type: 'boolean', evaluate: conditions.comparison(tree) };
      default:
        return this.computed(tree);
    }
  }

  private computed(tree: TreeOf<'minus' | 'arithmetic' | 'case' | 'cast' | 'call'>): Value {
    this.computes = true;
    const call = new Call(tree.parts, this, this.scope, this.converter);
    switch (tree.kind) {
      case 'minus':
        return { type: 'number', evaluate: mapped(call.number(0), (number) => number.negated()) };
      case 'arithmetic':
        return { type: 'number', evaluate: this.arithmetic(tree) };
      case 'case':
        return choice(call);
      case 'cast':
        return cast(call, tree);
      case 'call': {
        const value = builtinOf(tree, this)(call);
        return { ...value, evaluate: this.shared<unknown>(tree, value.evaluate) } as Value;
      }
    }
  }

  as<Of extends Type>(type: Of, tree: Tree): Evaluate<Of> {
    return this.convert(type, this.value(tree), tree);
  }

  convert<Of extends Type>(type: Of, value: Value, tree: Tree): Evaluate<Of> {
    if (value.type === type || (value.type === 'date' && type === 'time')) {
      return value.evaluate as Evaluate<Of>;
    }
    const name = this.source(tree);
    const cure = MISFITS[`${value.type} ${type}`];
    if (cure) {
      const needed = TYPE_NAMES[type];
      throw this.mistake(tree, `${name} is ${TYPE_NAMES[value.type]}, not ${needed}. ${cure}`);
    }
    if (tree.kind === 'constant') return this.constantAs(type, tree);
    const read = this.converter.toJson(value);
    return this.converter.fromJson(
      type,
      value.type === 'text' ? this.shared(tree, read) : read,
      name,
    );
  }

  source({ at, end }: Tree): string {
    return shown(this.text.slice(at, end));
  }

  mistake({ at }: Tree, why: string): PenstockError {
    return mistake(this.text, at, why);
  }

  /** Makes a record's failure say which expression it was. */
  named(error: unknown): unknown {
    const isOwn = ['cannot-compute', 'wrong-type', 'bad-time', 'bad-cast'] as const;
    if (!this.computes || !isOwn.some((name) => hasCode(error, `record.${name}`))) return error;
    const { code, message } = error as PenstockError;
    return new PenstockError(code, `In \`${shown(this.text)}\`, ${message}`);
  }

  private constant(tree: TreeOf<'constant'>): Value {
    const constant = constantOf(tree);
    if (typeof constant === 'string') return { type: 'text', evaluate: () => constant };
    if (typeof constant === 'boolean') return { type: 'boolean', evaluate: () => constant };
    const number = this.atStart(tree, () => numberIn(tree));
    if (number) return { type: 'number', evaluate: () => number };
    return { type: 'any', evaluate: this.constantAs('any', tree) };
  }

  /** Converts it now, so that `'kg' * 2` is refused at start. */
  private constantAs<Of extends Type>(type: Of, tree: TreeOf<'constant'>): Evaluate<Of> {
    const { json } = this.scope;
    const node = json.addJsonText(tree.json);
    const convert = this.converter.fromJson(type, () => node, this.source(tree));
    // All that a conversion asks of a row.
    const noRow = { json, now: Infinity, typeOf: () => undefined } as unknown as Row;
    const result = this.atStart(tree, () => convert(noRow));
    return () => result;
  }

  private atStart<Result>(tree: Tree, compute: () => Result): Result {
    try {
      return compute();
    } catch (error) {
      throw isRecordError(error) ? this.mistake(tree, error.message) : error;
    }
  }

  private field(tree: TreeOf<'field'>): ReadField {
    const { json } = this.scope;
    this.checkSpelling(tree);
    const path = parseFieldPath(tree.path);
    const read = fieldReader(path, this.scope);
    if (!this.isStored) return read;
    return (row) => {
      const node = read(row);
      if (!row.schema || node === MISSING || json.kind(node) !== Kind.Number) return node;
      return row.typed(node, typeOfField(row, path, node));
    };
  }

  /** A name may have hyphens and start with a digit, so `price-tax` would quietly be null. */
  private checkSpelling(tree: Tree): void {
    if (tree.kind !== 'field' || parseFieldPath(tree.path).root === 'headers') return;
    if (CLOCK_WORD.test(tree.path)) {
      const cure = `Write now() or to_date(now()), or value.${tree.path} for a field`;
      throw this.mistake(tree, `${tree.path} would be read as a field. ${cure}`);
    }
    const bare = tree.path.replace(new RegExp(QUOTED, 'g'), '');
    const isSum = bare.includes('-');
    if (!isSum && !/^\d/.test(bare)) return;
    const other = isSum ? 'To subtract, put spaces around the -' : 'It is no number';
    const field = `For a field, quote its name, as in value["${isSum ? 'user-id' : '2nd'}"]`;
    throw this.mistake(tree, `${tree.path} could be a slip. ${other}. ${field}`);
  }

  private arithmetic({ parts, signs }: TreeOf<'arithmetic'>): Evaluate<'number'> {
    const first = this.as('number', parts[0]!);
    const terms = signs.map((sign, index) => {
      const tree = parts[index + 1]!;
      const divides = sign === '/' || sign === '%';
      const inverse = divides && this.atStart(tree, () => numberIn(tree)?.inverse());
      return inverse && sign === '/'
        ? { operate: OPERATIONS['*'], evaluate: () => inverse }
        : { operate: OPERATIONS[sign], evaluate: this.as('number', tree) };
    });
    return (row) => {
      let result = first(row);
      for (const { operate, evaluate } of terms) {
        const term = evaluate(row);
        result = result && term && operate(result, term);
      }
      return result;
    };
  }

  /** Works on a large field once, however many of a record's outputs share it. */
  private shared<Result>(tree: Tree, evaluate: (row: Row) => Result): (row: Row) => Result {
    const { json } = this.scope;
    const [path, ...others] = new Set(fieldsIn(tree));
    if (path === undefined || others.length > 0) return evaluate;
    const read = fieldReader(parseFieldPath(path), { ...this.scope, watch: undefined });
    return (row) => {
      const node = json.isShared() ? read(row) : MISSING;
      const memo = json.memoFor(evaluate, node);
      if (!memo) return evaluate(row);
      if (!memo.has(node)) memo.set(node, evaluate(row));
      return memo.get(node) as Result;
    };
  }
}
