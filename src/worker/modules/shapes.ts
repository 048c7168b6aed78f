import { compileFunction } from 'node:vm';
import type { JsonDocument } from '../../base/json/document.js';
import type { JsonNode } from '../../base/json/view.js';

const MAX_SHAPES = 16_384;
const MAX_MAKERS = 256;
const MAX_FIELDS = 127;
/** A maker takes as long to compile as it saves on some thousands of objects. */
const SEEN_BEFORE_MAKER = 100;

type Maker = (values: unknown[]) => object;

/** The names of an object, in order. */
export class ObjectShape {
  names: readonly string[] = [];
  make: Maker | undefined = undefined;
  seen = 0;
  /** The shapes with one more name: the first two that were met, and the others by id. */
  next: ObjectShape | undefined = undefined;
  second: ObjectShape | undefined = undefined;
  others: Map<number, ObjectShape> | undefined = undefined;

  /** `id` is that of its last name. */
  constructor(readonly id: number) {}
}

/** Knows the shapes that come often, since V8 fills one that it has compiled several times faster. */
export class ObjectShapes {
  private readonly empty = new ObjectShape(0);
  private count = 0;
  private makers = 0;

  /** Undefined if a name has no id, or there are too many shapes. */
  of(json: JsonDocument, object: JsonNode): ObjectShape | undefined {
    const count = json.count(object);
    if (count > MAX_FIELDS) return undefined;
    let shape = this.empty;
    for (let at = json.listOf(object) | 0, end = at + 2 * count; at < end; at = (at + 2) | 0) {
      const id = json.idOf(json.listed(at));
      let { next } = shape;
      if (next === undefined || next.id !== id) next = this.after(shape, id);
      if (next === undefined) return undefined;
      shape = next;
    }
    return shape;
  }

  /** Call for each object that had to be made without a maker. */
  notice(shape: ObjectShape, names: readonly string[]): void {
    if (++shape.seen !== SEEN_BEFORE_MAKER || this.makers === MAX_MAKERS) return;
    // The one cannot be assigned, and only its node knows the bytes of the other.
    if (names.some((name) => name === '__proto__' || name.includes('\uFFFD'))) return;
    this.makers++;
    shape.names = names;
    shape.make = makerOf(names);
  }

  private after(shape: ObjectShape, id: number): ObjectShape | undefined {
    const known = shape.second?.id === id ? shape.second : shape.others?.get(id);
    if (known !== undefined || id === 0 || this.count === MAX_SHAPES) return known;
    this.count++;
    const longer = new ObjectShape(id);
    if (shape.second) (shape.others ??= new Map()).set(id, longer);
    else if (shape.next) shape.second = longer;
    else shape.next = longer;
    return longer;
  }
}

/** The source holds only numbers: names are its arguments. `emptyObject` explains the mark. */
function makerOf(names: readonly string[]): Maker {
  const source = `
    function Fields(values) {
      ${names.map((_, i) => `this[name${i}] = values[${i}];`).join('\n')}
    }
    Fields.prototype = Object.prototype;
    class Same { constructor(object) { return object; } }
    class Marked extends Same { #mark = true; constructor(object) { super(object); } }
    return (values) => new Marked(new Fields(values));`;
  const constants = names.map((_, i) => `const name${i} = names[${i}];`).join('\n');
  const make = (compileFunction(constants + source, ['names']) as (all: typeof names) => Maker)(
    names,
  );
  // A field that has held only numbers gives each read a new copy of its double.
  make(new Array<null>(names.length).fill(null));
  return make;
}
