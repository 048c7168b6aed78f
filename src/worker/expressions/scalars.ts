import type { JsonDocument } from '../../base/json/document.js';
import { asJsonBoolean, asJsonNumber } from '../../base/json/from-text.js';
import { compareNumbers } from '../../base/json/numbers.js';
import { compareBytes } from '../../base/json/strings.js';
import { MISSING, type JsonNode } from '../../base/json/view.js';

/** Two scalars are compared as the later of their types, since feeds such as Canal send all as text. */
export const Type = { Text: 0, Number: 1, Boolean: 2, Container: 3 } as const;
const SCALAR_TYPES = [Type.Text, Type.Number, Type.Boolean];
/** By kind. Null is never compared. */
const TYPES = [
  NaN,
  Type.Boolean,
  Type.Boolean,
  Type.Number,
  Type.Text,
  Type.Container,
  Type.Container,
];

/** Undefined if there is no answer. */
export type Answer = boolean | undefined;

/** Puts scalars in order, whatever types they came in. */
export class Scalars {
  private readonly converters: ((node: JsonNode) => JsonNode)[];
  private readonly unescaped: (string: JsonNode) => Buffer;

  constructor(private readonly json: JsonDocument) {
    this.converters = [asJsonNumber, asJsonBoolean].map((convert) =>
      json.remembered((node) => {
        const converted = convert(json.text(node).trim());
        return converted === undefined ? MISSING : json.addJsonText(converted);
      }),
    );
    this.unescaped = json.remembered((string) => Buffer.from(json.textBytes(string)));
  }

  typeOf(node: JsonNode): number {
    return TYPES[this.json.kind(node)]!;
  }

  /** MISSING if it cannot be read as that type. */
  as(node: JsonNode, type: number): JsonNode {
    const own = this.typeOf(node);
    if (own > type || type === Type.Container) return MISSING;
    return own === type ? node : this.converters[type - Type.Number]!(node);
  }

  /** Negative, zero or positive; NaN unless both can be read as `type`. */
  order(a: JsonNode, b: JsonNode, type = Math.max(this.typeOf(a), this.typeOf(b))): number {
    const { json } = this;
    const left = this.as(a, type);
    const right = left === MISSING ? MISSING : this.as(b, type);
    if (right === MISSING) return NaN;
    if (type === Type.Text) return this.orderTexts(left, right);
    if (type === Type.Number) return compareNumbers(json, left, right);
    return json.kind(left) - json.kind(right);
  }

  /** Sorts a list's scalars once, to search them by halves. No answer if none is comparable. */
  searcher(items: readonly JsonNode[]): (scalar: JsonNode) => Answer {
    const listsByType = SCALAR_TYPES.map((probeType) =>
      SCALAR_TYPES.map((itemType) => {
        const type = Math.max(probeType, itemType);
        const sorted = items
          .filter((item) => this.typeOf(item) === itemType)
          .map((item) => this.as(item, type))
          .filter((item) => item !== MISSING)
          .sort((a, b) => this.order(a, b, type));
        return { type, sorted };
      }).filter(({ sorted }) => sorted.length > 0),
    );
    return (scalar) => {
      let answer: Answer;
      for (const { type, sorted } of listsByType[this.typeOf(scalar)] ?? []) {
        const probe = this.as(scalar, type);
        if (probe === MISSING) continue;
        answer = false;
        for (let low = 0, high = sorted.length; low < high;) {
          const middle = (low + high) >> 1;
          const difference = this.order(probe, sorted[middle]!, type);
          if (difference === 0) return true;
          if (difference < 0) high = middle;
          else low = middle + 1;
        }
      }
      return answer;
    };
  }

  private orderTexts(a: JsonNode, b: JsonNode): number {
    const { json } = this;
    const left = json.isEscaped(a) ? this.unescaped(a) : undefined;
    const right = json.isEscaped(b) ? this.unescaped(b) : undefined;
    return compareBytes(
      left ?? json.bytesOf(a),
      left ? 0 : json.start(a) + 1,
      left?.length ?? json.end(a) - 1,
      right ?? json.bytesOf(b),
      right ? 0 : json.start(b) + 1,
      right?.length ?? json.end(b) - 1,
    );
  }
}
