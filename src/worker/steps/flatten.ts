import { PenstockError } from '../../base/errors.js';
import type { JsonDocument } from '../../base/json/document.js';
import { Kind, type JsonNode } from '../../base/json/view.js';

const KEPT_NAMES = 4096;
const KEPT_CHARACTERS = 1_000_000;

/** A name that members are given. */
interface Flat {
  /** As Latin-1, one character a byte, so that it stays exact whatever it holds. */
  readonly text: string;
  bytes: Buffer | undefined;
  /** The names under it, by the id of their last part. */
  inner: Map<number, Flat> | undefined;
  /** The last visit that gave a member this name. */
  takenAt: number;
}

const flatOf = (text: string): Flat => ({ text, bytes: undefined, inner: undefined, takenAt: 0 });

/** Dissolves nested objects. Names are joined once, and found by their ids after that. */
export class Flattener {
  private readonly joint: string;
  private readonly names = new Map<string, Flat>();
  private characters = 0;
  private top = flatOf('');
  private visit = 0;

  constructor(
    private readonly json: JsonDocument,
    separator: string,
  ) {
    this.joint = Buffer.from(separator).toString('latin1');
  }

  flatten(node: JsonNode): JsonNode {
    const { json } = this;
    if (json.kind(node) !== Kind.Object) return node;
    this.visit++;
    const mark = json.open();
    try {
      this.pushLeaves(node, this.top);
    } finally {
      if (this.names.size > KEPT_NAMES || this.characters > KEPT_CHARACTERS) this.forget();
    }
    return json.build(mark, Kind.Object);
  }

  private pushLeaves(object: JsonNode, outer: Flat): void {
    const { json, visit } = this;
    const inner = (outer.inner ??= new Map<number, Flat>());
    const list = json.listOf(object);
    for (let at = list, end = list + 2 * json.count(object); at < end; at += 2) {
      const name = json.listed(at);
      const value = json.listed(at + 1);
      const flat = inner.get(json.idOf(name)) ?? this.join(outer, name);
      if (json.kind(value) === Kind.Object && json.count(value) > 0) {
        this.pushLeaves(value, flat);
        continue;
      }
      if (flat.takenAt === visit) {
        const text = Buffer.from(flat.text, 'latin1').toString();
        throw new PenstockError('record.name-clash', `flatten would make two fields named ${text}`);
      }
      flat.takenAt = visit;
      if (outer === this.top) json.pushMember(name, value);
      else
        json.pushMember(json.addString((flat.bytes ??= Buffer.from(flat.text, 'latin1'))), value);
    }
  }

  private join(outer: Flat, name: JsonNode): Flat {
    const { json, names } = this;
    const own = json.textBytes(name).toString('latin1');
    const text = outer === this.top ? own : outer.text + this.joint + own;
    let flat = names.get(text);
    if (!flat) {
      names.set(text, (flat = flatOf(text)));
      this.characters += text.length;
    }
    if (json.idOf(name) !== 0) outer.inner!.set(json.idOf(name), flat);
    return flat;
  }

  private forget(): void {
    this.names.clear();
    this.characters = 0;
    this.top = flatOf('');
  }
}
