import { PenstockError } from '../../base/errors.js';
import type { JsonDocument } from '../../base/json/document.js';
import { MadeName } from '../../base/json/made-name.js';
import { remember } from '../../base/json/names.js';
import { Kind, type JsonNode } from '../../base/json/view.js';

// Local constants compile to immediates, where imported ones are loaded on every use.
const { Object: OBJECT } = Kind;

const KEPT_NAMES = 4096;
/** Characters of names, and places in their lists. */
const KEPT_SIZE = 1_000_000;

/** A name that members are given. */
class Flat {
  name: MadeName | undefined = undefined;
  /** The names under it, by the id of their last part. */
  readonly inner: (Flat | undefined)[] = [];
  /** The last visit that gave a member this name. */
  takenAt = 0;

  /** `text` is Latin-1, one character a byte, so that it stays exact whatever it holds. */
  constructor(readonly text: string) {}
}

/** Dissolves nested objects. Names are joined once, and found by their ids after that. */
export class Flattener {
  private readonly joint: string;
  private readonly names = new Map<string, Flat>();
  private size = 0;
  private top = new Flat('');
  private visit = 0;

  constructor(
    private readonly json: JsonDocument,
    separator: string,
  ) {
    this.joint = Buffer.from(separator).toString('latin1');
  }

  flatten(node: JsonNode): JsonNode {
    const { json } = this;
    if (json.kind(node) !== OBJECT) return node;
    this.visit++;
    const mark = json.open();
    try {
      this.pushLeaves(node, this.top);
    } finally {
      if (this.names.size > KEPT_NAMES || this.size > KEPT_SIZE) this.forget();
    }
    return json.build(mark, OBJECT);
  }

  private pushLeaves(object: JsonNode, outer: Flat): void {
    const { json, visit } = this;
    const { inner } = outer;
    const list = json.listOf(object);
    for (let at = list, end = list + 2 * json.count(object); at < end; at += 2) {
      const name = json.listed(at);
      const value = json.listed(at + 1);
      const id = json.idOf(name);
      const flat = (id < inner.length ? inner[id] : undefined) ?? this.join(outer, name);
      if (json.kind(value) === OBJECT && json.count(value) > 0) {
        this.pushLeaves(value, flat);
        continue;
      }
      if (flat.takenAt === visit) {
        const text = Buffer.from(flat.text, 'latin1').toString();
        throw new PenstockError('record.name-clash', `flatten would make two fields named ${text}`);
      }
      flat.takenAt = visit;
      json.pushMember(outer === this.top ? name : this.nameOf(flat, id !== 0), value);
    }
  }

  private nameOf(flat: Flat, isCommon: boolean): JsonNode {
    if (flat.name === undefined || (isCommon && !flat.name.isCommon)) {
      flat.name = new MadeName(this.json, flat.text, isCommon);
    }
    return flat.name.add();
  }

  private join(outer: Flat, name: JsonNode): Flat {
    const { json, names } = this;
    const own = json.textBytes(name).toString('latin1');
    const text = outer === this.top ? own : outer.text + this.joint + own;
    let flat = names.get(text);
    if (!flat) {
      names.set(text, (flat = new Flat(text)));
      this.size += text.length;
    }
    const id = json.idOf(name);
    // Each list may take as many places as there are ids, so one record must not fill thousands.
    if (id === 0 || this.size > KEPT_SIZE) return flat;
    this.size += Math.max(0, id - outer.inner.length);
    remember(outer.inner, id, flat);
    return flat;
  }

  private forget(): void {
    this.names.clear();
    this.size = 0;
    this.top = new Flat('');
  }
}
