import type { JsonDocument } from '../../base/json/document.js';
import { remember } from '../../base/json/names.js';
import { shortNumberOf } from '../../base/json/numbers.js';
import { Kind, MISSING, type JsonNode } from '../../base/json/view.js';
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

/** Up to this many, searching a list beats filling a Map. */
const FEW_CONTAINERS = 16;
const FEW_NODES = 512;
const KEPT_NODES = 100_000;

/** What `toString` calls, after checks that take as long as a short copy. */
type Sliced = Buffer & { latin1Slice(start: number, end: number): string };

export const NO_NAMES: readonly string[] = [];

/** Turns nodes into JavaScript values, and remembers which gave which, so that changes show. */
export class ObjectBuilder {
  /** By node. */
  private values: unknown[] = [];
  /** The names of each object, by its node. */
  private names: (readonly string[])[] = [];
  private readonly containers: JsonNode[] = [];
  private containerCount = 0;
  /** By value: containers when they are many, and strings that lost bytes in decoding. */
  private readonly origins = new Map<unknown, JsonNode>();
  /** By id. */
  private readonly knownNames: (string | undefined)[] = [];
  private readonly shapes = new ObjectShapes();
  private readonly wideShapes = new WideShapes();
  /** The root's bytes, one character each, unless an edit built it. Slices of it are cheap. */
  private text = '';
  private textStart = 0;

  constructor(readonly json: JsonDocument) {}

  /** Forgets the last value. */
  clear(): void {
    this.containerCount = 0;
    if (this.origins.size > 0) this.origins.clear();
    if (this.names.length <= KEPT_NODES) return;
    this.values = [];
    this.names = [];
  }

  read(root: JsonNode): unknown {
    this.open(root);
    return this.readPart(root);
  }

  /** Lets `readPart` read any node under this root. */
  open(root: JsonNode): void {
    const { json } = this;
    this.textStart = json.start(root);
    this.text = (json.bytesOf(root) as Sliced).latin1Slice(this.textStart, json.end(root));
    // A young array takes young values with no bookkeeping by the collector.
    if (json.size() <= FEW_NODES) this.values = new Array<unknown>(json.size());
    while (this.values.length < json.size()) this.values.push(undefined);
    while (this.names.length < json.size()) this.names.push(NO_NAMES);
  }

  /** What `read` made of a node under its root. */
  protected gave(node: JsonNode): unknown {
    return this.values[node];
  }

  /** What `read` made of the names of an object under its root. */
  protected namesOf(object: JsonNode): readonly string[] {
    return this.names[object] ?? NO_NAMES;
  }

  /** The node that gave this array or object, or this string with U+FFFD in it; else MISSING. */
  protected originOf(value: unknown): JsonNode {
    for (let i = 0; i < this.containerCount; i++) {
      if (this.values[this.containers[i]!] === value) return this.containers[i]!;
    }
    return this.origins.size > 0 ? (this.origins.get(value) ?? MISSING) : MISSING;
  }

  readPart(node: JsonNode): unknown {
    return (this.values[node] = this.convert(node));
  }

  private convert(node: JsonNode): unknown {
    return this.json.kind(node) < ARRAY ? this.readScalar(node) : this.readContainer(node);
  }

  private readScalar(node: JsonNode): unknown {
    const kind = this.json.kind(node);
    if (kind === STRING)
      return this.json.isPlain(node) ? this.asciiOf(node, 1) : this.readString(node);
    if (kind === NUMBER) return this.readNumber(node);
    return kind === NULL ? null : kind === TRUE;
  }

  private readContainer(node: JsonNode): object {
    const isObject = this.json.kind(node) === OBJECT;
    return this.remember(node, isObject ? this.readObject(node) : this.readArray(node));
  }

  private readObject(node: JsonNode): object {
    const { json } = this;
    const shape = this.shapes.of(json, node);
    if (shape?.make === undefined) return this.fillObject(node, shape);
    const { values } = this;
    const list = json.listOf(node);
    for (let at = list + 1, end = list + 2 * json.count(node); at < end; at = (at + 2) | 0) {
      const value = json.listed(at);
      values[value] = json.kind(value) < ARRAY ? this.readScalar(value) : this.readContainer(value);
    }
    this.names[node] = shape.names;
    return shape.make(values, json, list);
  }

  private fillObject(node: JsonNode, shape: ObjectShape | undefined): object {
    const { json } = this;
    const count = json.count(node);
    const object = emptyObject(count);
    const names = (this.names[node] = new Array<string>(count));
    for (let i = 0; i < count; i++) {
      names[i] = this.readName(json.nameAt(node, i));
      setOwn(object, names[i]!, this.readPart(json.valueAt(node, i)));
    }
    if (shape) this.shapes.notice(shape, names);
    this.wideShapes.notice(object, count);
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

  private readArray(node: JsonNode): unknown[] {
    const array: unknown[] = [];
    for (let i = 0, count = this.json.count(node); i < count; i++) {
      array.push(this.readPart(this.json.valueAt(node, i)));
    }
    return array;
  }

  private remember(node: JsonNode, container: object): object {
    if (this.containerCount < FEW_CONTAINERS) this.containers[this.containerCount++] = node;
    else this.origins.set(container, node);
    return container;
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
    if (text.includes('\uFFFD')) this.origins.set(text, node);
    return text;
  }

  private asciiOf(node: JsonNode, quote: number): string {
    const { json, text, textStart } = this;
    const start = json.start(node) + quote;
    const end = json.end(node) - quote;
    return text !== ''
      ? text.slice(start - textStart, end - textStart)
      : json.bytesOf(node).toString('latin1', start, end);
  }
}
