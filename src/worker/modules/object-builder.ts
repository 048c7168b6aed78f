import type { JsonDocument } from '../../base/json/document.js';
import { remember } from '../../base/json/names.js';
import * as Numbers from '../../base/json/numbers.js';
import { Kind, type JsonNode } from '../../base/json/view.js';
import { exactValue, longId } from './exact-number.js';
import { emptyObject, setOwn, WideShapes } from './plain-object.js';
import { ObjectShapes, type ObjectShape } from './shapes.js';
import { shortText } from '../../base/json/short-text.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const {
  Array: ARRAY,
  Null: NULL,
  Number: NUMBER,
  Object: OBJECT,
  String: STRING,
  True: TRUE,
} = Kind;
const { shortNumberOf } = Numbers;

/** Up to this many, searching a list beats filling a Map. */
const FEW_CONTAINERS = 16;
const NO_NAMES: readonly string[] = [];

/** What `toString` calls, after checks that take as long as a short copy. */
const { latin1Slice } = Buffer.prototype as {
  latin1Slice: (this: Buffer, start: number, end: number) => string;
};

/** An array or object that was read, and what it held then. */
export interface Original {
  readonly container: object;
  readonly node: JsonNode;
  readonly names: readonly string[];
  readonly values: readonly unknown[];
  readonly previous: Original | undefined;
}

/** Made anew for each value, since a young object takes young ones with no work by the collector. */
interface RootState {
  /** The root's bytes, one character each, unless an edit built it. Slices of it are cheap. */
  readonly text: string | undefined;
  readonly start: number;
  /** Of the first few containers. */
  last: Original | undefined;
  count: number;
}

/** Turns nodes into JavaScript values, and remembers which gave which, so that changes show. */
export class ObjectBuilder {
  private reading: RootState = { text: undefined, start: 0, last: undefined, count: 0 };
  /** The containers after the first few. */
  private readonly originals = new Map<object, Original>();
  /** The strings that lost bytes in decoding. */
  private readonly lossy = new Map<string, JsonNode>();
  /** By id. */
  private readonly knownNames: (string | undefined)[] = [];
  private readonly shapes = new ObjectShapes();
  private readonly wideShapes = new WideShapes();

  constructor(readonly json: JsonDocument) {}

  /** Forgets the last value. */
  clear(): void {
    this.reading.last = undefined;
    if (this.originals.size > 0) this.originals.clear();
    if (this.lossy.size > 0) this.lossy.clear();
  }

  read(root: JsonNode): unknown {
    this.open(root);
    return this.readPart(root);
  }

  /** Lets `readPart` read any node under this root. */
  open(root: JsonNode): void {
    const { json } = this;
    const start = json.start(root);
    const end = json.end(root);
    const text = end > start ? latin1Slice.call(json.bytesOf(root), start, end) : undefined;
    this.reading = { text, start, last: undefined, count: 0 };
  }

  readPart(node: JsonNode): unknown {
    return this.json.kind(node) < ARRAY ? this.readScalar(node) : this.readContainer(node);
  }

  /** Undefined unless the value is an array or object that was read. */
  protected originalOf(value: object): Original | undefined {
    for (let one = this.reading.last; one !== undefined; one = one.previous) {
      if (one.container === value) return one;
    }
    return this.originals.size > 0 ? this.originals.get(value) : undefined;
  }

  /** The node that gave this string, if it has U+FFFD in it. */
  protected lossyNodeOf(text: string): JsonNode | undefined {
    return this.lossy.size > 0 ? this.lossy.get(text) : undefined;
  }

  private readScalar(node: JsonNode): unknown {
    const kind = this.json.kind(node);
    if (kind === STRING)
      return this.json.isPlain(node) ? this.asciiOf(node, 1) : this.readString(node);
    if (kind === NUMBER) return this.readNumber(node);
    return kind === NULL ? null : kind === TRUE;
  }

  private readContainer(node: JsonNode): object {
    const { json, reading } = this;
    const isObject = json.kind(node) === OBJECT;
    const count = json.count(node);
    const width = isObject ? 2 : 1;
    const values = new Array<unknown>(count);
    let at = (json.listOf(node) + width - 1) | 0;
    for (let i = 0; i < count; i++, at = (at + width) | 0) {
      const value = json.listed(at);
      values[i] = json.kind(value) < ARRAY ? this.readScalar(value) : this.readContainer(value);
    }

    let names = NO_NAMES;
    let container: object;
    const shape = isObject ? this.shapes.of(json, node) : undefined;
    if (shape?.make !== undefined) {
      names = shape.names;
      container = shape.make(values);
    } else if (isObject) {
      names = this.readNames(node);
      container = this.fillObject(names, values, shape);
    } else {
      container = values.slice();
    }
    const original = { container, node, names, values, previous: reading.last };
    if (reading.count++ < FEW_CONTAINERS) reading.last = original;
    else this.originals.set(container, original);
    return container;
  }

  private readNames(object: JsonNode): string[] {
    const { json } = this;
    const names = new Array<string>(json.count(object));
    for (let i = 0; i < names.length; i++) names[i] = this.readName(json.nameAt(object, i));
    return names;
  }

  private fillObject(names: readonly string[], values: unknown[], shape?: ObjectShape): object {
    const object = emptyObject(names.length);
    for (let i = 0; i < names.length; i++) setOwn(object, names[i]!, values[i]);
    if (shape) this.shapes.notice(shape, names);
    this.wideShapes.notice(object, names.length);
    return object;
  }

  /** Records repeat their names, and an object takes a name that it knows much faster. */
  private readName(node: JsonNode): string {
    const { knownNames } = this;
    const id = this.json.idOf(node);
    const known = id < knownNames.length ? knownNames[id] : undefined;
    if (known !== undefined) return known;
    const text = this.readString(node);
    // Its bytes may not be UTF-8, and then only its node can give them back.
    if (id === 0 || text.includes('\uFFFD')) return text;
    // Passing through an object interns the name.
    remember(knownNames, id, Object.keys({ [text]: 0 })[0]);
    return knownNames[id]!;
  }

  private readNumber(node: JsonNode): unknown {
    const { json } = this;
    const number = shortNumberOf(json, node);
    if (!Number.isNaN(number)) return number;
    const id = json.isInteger(node)
      ? longId(json.wordsOf(node), json.start(node), json.end(node))
      : undefined;
    return id ?? exactValue(this.asciiOf(node, 0), json.isInteger(node));
  }

  private readString(node: JsonNode): string {
    const { json } = this;
    if (json.isPlain(node)) return this.asciiOf(node, 1);
    const short = shortText(json.wordsOf(node), json.start(node) + 1, json.end(node) - 1);
    if (short !== undefined) return short;
    const text =
      json.isEscaped(node) && json.hasSurrogates()
        ? (JSON.parse(
            json.bytesOf(node).toString('utf8', json.start(node), json.end(node)),
          ) as string)
        : json.text(node);
    if (text.includes('\uFFFD')) this.lossy.set(text, node);
    return text;
  }

  private asciiOf(node: JsonNode, quote: number): string {
    const { json } = this;
    const { text, start: textStart } = this.reading;
    const start = json.start(node) + quote;
    const end = json.end(node) - quote;
    return text !== undefined
      ? text.slice(start - textStart, end - textStart)
      : latin1Slice.call(json.bytesOf(node), start, end);
  }
}
