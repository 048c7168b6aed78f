import { MAX_JSON_NODES, tooLarge } from '../../base/record-limits.js';
import { longer } from '../columns/table.js';
import { ByNumber, otherWire, type ProtoInput } from './input.js';
import { Wire, wireOf, type ProtoMessage } from './types.js';

/** No occurrence. */
export const NONE = 0;

const FIRST_CELLS = 1024;
const KEPT_CELLS = 1024 * 1024;
// An occurrence's cells.
const [START, END, NEXT, OCCURRENCE_CELLS] = [0, 1, 2, 3];
// A field's cells in its message's frame. `CHOSEN` is used by the first field of a `oneof`.
const [FIRST, LAST, CHOSEN, FIELD_CELLS] = [0, 1, 2, 3];
const MAX_CELLS = OCCURRENCE_CELLS * MAX_JSON_NODES;

/** What reading needs of a message's fields. */
export class Layout {
  readonly places = new ByNumber<number>();
  readonly wires: number[];
  readonly areMessages: boolean[];

  constructor(readonly message: ProtoMessage) {
    message.fields.forEach(({ number }, place) => this.places.set(number, place));
    this.wires = message.fields.map(({ type }) => wireOf(type));
    this.areMessages = message.fields.map(({ type }) => type.kind === 'message');
  }
}

/**
 * Finds the occurrences of each field that count, by the rules of the wire format: a scalar's last,
 * all of a list's or of a message's, and only those since its `oneof` last changed. It is a stack.
 */
export class Occurrences {
  /** Set it back to forget what was found since. */
  top = 1;
  private cells = new Int32Array(FIRST_CELLS);

  constructor(private readonly input: ProtoInput) {}

  reset(): void {
    this.top = 1;
    if (this.cells.length > KEPT_CELLS) this.cells = new Int32Array(FIRST_CELLS);
  }

  /** Makes an occurrence of some bytes. */
  add(start: number, end: number): number {
    const at = this.claim(OCCURRENCE_CELLS);
    const { cells } = this;
    cells[at + START] = start;
    cells[at + END] = end;
    cells[at + NEXT] = NONE;
    return at;
  }

  /** Reads occurrences of a message as one, from `first` to `last` or to their end. */
  frameOf(layout: Layout, first: number, last = NONE): number {
    const size = FIELD_CELLS * layout.wires.length;
    const frame = this.claim(size);
    for (let at = frame, { cells } = this; at < frame + size; at++) cells[at] = NONE;
    for (let one = first; one !== NONE; one = one === last ? NONE : this.next(one)) {
      this.scan(layout, frame, this.open(one));
    }
    return frame;
  }

  /** Of the field at `place` in a frame's message. */
  first(frame: number, place: number): number {
    return this.cells[frame + FIELD_CELLS * place + FIRST]!;
  }

  next(occurrence: number): number {
    return this.cells[occurrence + NEXT]!;
  }

  /** Points the input at a scalar as it lies after its tag, or inside a message or a packed list. */
  open(occurrence: number): ProtoInput {
    const { input, cells } = this;
    input.position = cells[occurrence + START]!;
    input.end = cells[occurrence + END]!;
    return input;
  }

  private scan(
    { message, places, wires, areMessages }: Layout,
    frame: number,
    input: ProtoInput,
  ): void {
    while (input.position < input.end) {
      const tag = input.tag();
      const place = places.get(tag >>> 3);
      if (place === undefined) {
        input.skip(tag);
        continue;
      }
      const field = message.fields[place]!;
      const wire = tag & 7;
      const isMessage = areMessages[place];
      const isPacked = wire === Wire.Sized && wire !== wires[place] && field.rule === 'list';
      if (wire !== wires[place] && !isPacked && !(isMessage && wire === Wire.Group)) {
        throw otherWire(message, field);
      }
      let { position: start } = input;
      let end: number;
      if (wire === Wire.Sized && (isMessage || isPacked)) {
        end = input.sizedEnd();
        start = input.position;
        input.position = end;
      } else {
        end = input.skip(tag);
      }
      const added = this.add(start, end);

      const { cells } = this;
      const own = frame + FIELD_CELLS * place;
      const choice = frame + FIELD_CELLS * field.choice + CHOSEN;
      const chosen = cells[choice]!;
      if (chosen === own && (isMessage || field.rule === 'list')) {
        cells[cells[own + LAST]! + NEXT] = added;
      } else {
        if (chosen !== NONE) cells[chosen + FIRST] = NONE;
        cells[choice] = own;
        cells[own + FIRST] = added;
      }
      cells[own + LAST] = added;
    }
  }

  private claim(count: number): number {
    const at = this.top;
    this.top += count;
    if (this.top > this.cells.length) {
      if (this.top > MAX_CELLS) throw tooLarge();
      this.cells = longer(this.cells, Math.min(2 * this.top, MAX_CELLS));
    }
    return at;
  }
}
