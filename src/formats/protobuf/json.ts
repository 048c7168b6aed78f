import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import { Views } from '../../base/bytes/views.js';
import * as Char from '../../base/json/chars.js';
import { MAX_NESTING, MAX_RECORD_BYTES, tooDeep, tooLarge } from '../../base/record-limits.js';
import { writeLatin1 } from '../latin1.js';
import { ProtoInput, zeroInput } from './input.js';
import { Layout, NONE, Occurrences } from './occurrences.js';
import { writeDuration, writeInstant, writeScalar } from './scalars.js';
import type { ProtoField, ProtoMessage, ProtoType, Times } from './types.js';

const { CLOSE_BRACE, CLOSE_BRACKET, COLON, COMMA, OPEN_BRACE, OPEN_BRACKET, QUOTE } = Char;
/** Lets a label be copied by whole words. */
const SLACK = ' '.repeat(16);

class Labelled extends Layout {
  /** What precedes each field's value in the object. */
  readonly labels = this.message.fields.map(({ name }, place) => {
    const label = `${place > 0 ? ',' : ''}"${name}":`;
    return { views: new Views(Buffer.from(label + SLACK)), length: label.length };
  });
}

/** Writes messages as JSON, with no objects in between and with fields in their schema's order. */
export class ProtoToJson {
  private readonly input = new ProtoInput();
  private readonly found = new Occurrences(this.input);
  private readonly layouts = new Map<ProtoMessage, Labelled>();
  private depth = 0;

  constructor(private readonly times: Times) {}

  write(message: ProtoMessage, bytes: Buffer, start: number, end: number, out: ByteWriter): void {
    this.message(message, this.begin(bytes, start, end), NONE, out);
  }

  /** Finds a message's fields, and returns the frame for `writeField`. */
  open(message: ProtoMessage, bytes: Buffer, start: number, end: number): number {
    return this.found.frameOf(this.layoutOf(message), this.begin(bytes, start, end));
  }

  /** Writes the value of the field at `place` in the frame's message. */
  writeField({ type, rule }: ProtoField, frame: number, place: number, out: ByteWriter): void {
    const first = this.found.first(frame, place);
    if (rule === 'list') this.list(type, first, out);
    else if (rule === 'map') this.map(type as ProtoMessage, first, out);
    else if (first === NONE && rule === 'optional') writeLatin1('null', out);
    else if (type.kind === 'message') this.message(type, first, NONE, out);
    else writeScalar(type, first === NONE ? zeroInput() : this.found.open(first), out);
    // Two bytes can stand for a message with thousands of zeros.
    if (out.length > MAX_RECORD_BYTES) throw tooLarge();
  }

  private begin(bytes: Buffer, start: number, end: number): number {
    this.depth = 0;
    this.input.open(bytes, start, end);
    this.found.reset();
    return this.found.add(start, end);
  }

  private layoutOf(message: ProtoMessage): Labelled {
    let layout = this.layouts.get(message);
    if (!layout) this.layouts.set(message, (layout = new Labelled(message)));
    return layout;
  }

  private message(message: ProtoMessage, first: number, last: number, out: ByteWriter): void {
    const { found } = this;
    const { top } = found;
    const { form, fields } = message;
    const layout = this.layoutOf(message);
    const frame = found.frameOf(layout, first, last);
    if (form === 'object') {
      this.enter(out, OPEN_BRACE);
      for (let place = 0; place < fields.length; place++) {
        const { views, length } = layout.labels[place]!;
        out.append(views, 0, length);
        this.writeField(fields[place]!, frame, place, out);
      }
      this.leave(out, CLOSE_BRACE);
    } else if (form === 'wrapper') {
      this.writeField(fields[0]!, frame, 0, out);
    } else if (form === 'choice') {
      const place = fields.findIndex((_, at) => found.first(frame, at) !== NONE);
      // The first is `null_value`.
      if (place <= 0) writeLatin1('null', out);
      else this.writeField(fields[place]!, frame, place, out);
    } else {
      this.time(form, frame, out);
    }
    found.top = top;
  }

  private time(form: 'timestamp' | 'duration', frame: number, out: ByteWriter): void {
    const { found, input } = this;
    const whole = found.first(frame, 0);
    const part = found.first(frame, 1);
    const seconds = whole === NONE ? 0 : input.withHigh(found.open(whole).varint());
    const nanos = part === NONE ? 0 : found.open(part).varint();
    if (form === 'duration') writeDuration(seconds, nanos, out);
    else writeInstant(seconds, this.times.cutsNanos ? Math.floor(nanos / 1e3) * 1e3 : nanos, out);
  }

  private list(type: ProtoType, first: number, out: ByteWriter): void {
    const { found } = this;
    this.enter(out, OPEN_BRACKET);
    const start = out.length;
    for (let one = first; one !== NONE; one = found.next(one)) {
      if (type.kind === 'message') {
        this.separate(out, start);
        this.message(type, one, one, out);
      } else {
        // One that is not packed is a run of one.
        for (const input = found.open(one); input.position < input.end;) {
          this.separate(out, start);
          writeScalar(type, input, out);
        }
      }
    }
    this.leave(out, CLOSE_BRACKET);
  }

  private map(entry: ProtoMessage, first: number, out: ByteWriter): void {
    const { found } = this;
    const { top } = found;
    const layout = this.layoutOf(entry);
    this.enter(out, OPEN_BRACE);
    const start = out.length;
    // Of entries with the same key, the last counts.
    const entries = new Map<string, number>();
    for (let one = first; one !== NONE; one = found.next(one)) {
      this.writeField(entry.fields[0]!, found.frameOf(layout, one, one), 0, out);
      const key = out.buffer.toString('latin1', start, out.length);
      entries.set(out.buffer[start] === QUOTE ? key : `"${key}"`, one);
      out.length = start;
      found.top = top;
    }
    for (const [key, one] of entries) {
      this.separate(out, start);
      writeLatin1(key, out);
      out.byte(COLON);
      this.writeField(entry.fields[1]!, found.frameOf(layout, one, one), 1, out);
      found.top = top;
    }
    this.leave(out, CLOSE_BRACE);
  }

  private separate(out: ByteWriter, start: number): void {
    if (out.length > MAX_RECORD_BYTES) throw tooLarge();
    if (out.length > start) out.byte(COMMA);
  }

  private enter(out: ByteWriter, bracket: number): void {
    if (++this.depth > MAX_NESTING) throw tooDeep();
    out.byte(bracket);
  }

  private leave(out: ByteWriter, bracket: number): void {
    this.depth--;
    out.byte(bracket);
  }
}
