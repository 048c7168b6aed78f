import { jsonName } from '../../transform/json/view.js';
import type { JsonName, JsonNode, JsonView } from '../../transform/json/view.js';

export interface Field<Value> {
  readonly name: JsonName;
  readonly index: number;
  readonly value: Value;
  lastVisit: number;
}

/** Columns by name, matched against the members of one JSON object after another. */
export class Fields<Value> {
  readonly all: Field<Value>[] = [];
  private readonly byName = new Map<string, Field<Value>>();
  private visit = 0;
  private expected = 0;

  add(name: string, value: Value): Field<Value> {
    const field = { name: jsonName(name), index: this.all.length, value, lastVisit: 0 };
    this.all.push(field);
    this.byName.set(name, field);
    this.expected = this.all.length;
    return field;
  }

  beginObject(): void {
    this.visit++;
    this.expected = 0;
  }

  /** Members mostly come in the same order each time, and then no string is made. */
  find(json: JsonView, name: JsonNode): Field<Value> | undefined {
    const guess = this.expected < this.all.length ? this.all[this.expected] : undefined;
    const field = guess && json.equals(name, guess.name) ? guess : this.byName.get(json.text(name));
    if (field) this.expected = field.index + 1;
    return field;
  }

  /** Notes that the current object has this field, and says whether it had it already. */
  isRepeat(field: Field<Value>): boolean {
    const isRepeat = field.lastVisit === this.visit;
    field.lastVisit = this.visit;
    return isRepeat;
  }
}

export function repeatedName(json: JsonView, object: JsonNode): string | undefined {
  const names = new Set<string>();
  for (let index = 0, count = json.count(object); index < count; index++) {
    const name = json.text(json.nameAt(object, index));
    if (names.has(name)) return name;
    names.add(name);
  }
  return undefined;
}
