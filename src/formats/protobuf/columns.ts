import { hashBytes } from '../columns/repeated-name.js';
import { NotCovered, StraightReader } from '../columns/straight.js';
import type { Vector } from '../columns/table.js';
import { elementOf, memberOf, type ColumnType } from '../columns/types.js';
import { scalarReader, timestampReader, type Read } from './column-scalars.js';
import { ByNumber, ProtoInput, zeroInput } from './input.js';
import type { ProtoToJson } from './json.js';
import { Wire, wireOf, wrappedField } from './types.js';
import type { ProtoField, ProtoMessage, ProtoType, Times } from './types.js';

const { Sized: SIZED } = Wire;
/** The tags of fields up to this number take one byte. */
const MAX_SHORT_NUMBER = 15;

/** How one field goes into its column. */
interface Member {
  readonly field: ProtoField;
  readonly place: number;
  readonly vector: Vector;
  readonly wire: number;
  readonly isRepeated: boolean;
  /** 1 if it has a zero where it is absent, and else 0. */
  readonly zeros: number;
  /** Of a value, an element or an entry. Without it, the whole field goes by way of JSON. */
  readonly read: Read | undefined;
  /** The first member of its `oneof`, or itself. */
  choice: Member;
  /** The `turn` of its plan in which it, or another of its `oneof`, last came. */
  seenIn: number;
}

/** How one message goes into columns. A plan is never inside itself, since a column is not. */
interface Plan {
  readonly message: ProtoMessage;
  readonly members: ByNumber<Member>;
  /** By a tag of one byte, those that are read straight, are single and are their own `choice`. */
  readonly usual: (Member | undefined)[];
  /** Those that are read straight, and are not null where they are absent. */
  readonly filled: Member[];
  readonly unusual: Member[];
  /** Of the root, those that the table's projection has. */
  readonly projected: { member: Member; label: Buffer }[];
  /** Counts the messages that it has read. */
  turn: number;
}

/**
 * Reads the values of one message into tables, in one pass. It makes JSON only of unusual fields,
 * and leaves to JSON a record in which a later occurrence changes an earlier one.
 */
export class ProtoToColumns extends StraightReader<{ plan: Plan; root: Vector }> {
  private readonly input = new ProtoInput();

  constructor(
    private readonly message: ProtoMessage,
    private readonly columns: ColumnType,
    private readonly toJson: ProtoToJson,
    private readonly times: Times,
  ) {
    super();
  }

  protected planFor(root: Vector): { plan: Plan; root: Vector } {
    if (this.message.form !== 'object') throw new NotCovered();
    return { plan: this.structPlan(this.message, root, this.columns), root };
  }

  protected readRow(
    { plan, root }: { plan: Plan; root: Vector },
    bytes: Buffer,
    start: number,
    end: number,
    slot: number,
  ): boolean {
    if (!this.read(plan, this.input.open(bytes, start, end), end, root.add(slot))) return false;
    if (plan.projected.length === 0) return true;
    const frame = this.toJson.open(plan.message, bytes, start, end);
    for (const { member, label } of plan.projected) {
      const out = root.table.projection!.next();
      out.copy(label);
      this.toJson.writeField(member.field, frame, member.place, out);
    }
    return true;
  }

  /** Reads fields up to `end`, into a struct's own `slot`. */
  private read(plan: Plan, input: ProtoInput, end: number, slot: number): boolean {
    const { usual } = plan;
    const { bytes, position: start, end: outerEnd } = input;
    const turn = ++plan.turn;
    let unfilled = plan.filled.length;
    input.end = end;
    for (let at = start; at < end; at = input.position) {
      const member = usual[bytes[at]!];
      if (member === undefined) {
        if (!this.readOther(plan, input, slot)) return false;
        continue;
      }
      if (member.seenIn === turn) return false;
      member.seenIn = turn;
      unfilled -= member.zeros;
      input.position = at + 1;
      if (!member.read!(input, slot)) return false;
    }
    input.end = outerEnd;
    if (unfilled > 0 && !this.fillAbsent(plan, slot)) return false;
    return plan.unusual.length === 0 || this.readUnusual(plan, bytes, start, end, slot);
  }

  private readOther({ members, turn }: Plan, input: ProtoInput, slot: number): boolean {
    const tag = input.tag();
    const member = members.get(tag >>> 3);
    if (member === undefined) return (input.skip(tag), true);
    const { choice, read, isRepeated } = member;
    const isFirst = choice.seenIn !== turn;
    choice.seenIn = turn;
    if (!isFirst && !isRepeated) return false;
    if (read === undefined) return (input.skip(tag), true);
    if (isRepeated) return this.readRepeated(member, input, tag, slot, isFirst);
    return (tag & 7) === member.wire && read(input, slot);
  }

  private fillAbsent({ filled, turn }: Plan, slot: number): boolean {
    for (let i = 0; i < filled.length; i++) {
      const member = filled[i]!;
      if (member.seenIn === turn) continue;
      if (member.isRepeated) member.vector.add(slot);
      else if (!member.read!(zeroInput(), slot)) return false;
    }
    return true;
  }

  private readRepeated(
    { vector, wire, read }: Member,
    input: ProtoInput,
    tag: number,
    slot: number,
    isFirst: boolean,
  ): boolean {
    const own = isFirst ? vector.add(slot) : vector.count - 1;
    const entry = vector.entry!;
    if ((tag & 7) === wire) {
      return (this.cellsLeft -= vector.leaves) >= 0 && read!(input, entry.add(own));
    }
    if ((tag & 7) !== SIZED) return false;
    const { end: outerEnd } = input;
    const end = (input.end = input.sizedEnd());
    while (input.position < end) {
      if (--this.cellsLeft < 0 || !read!(input, entry.add(own))) return false;
    }
    input.end = outerEnd;
    return true;
  }

  private readUnusual(
    plan: Plan,
    bytes: Buffer,
    start: number,
    end: number,
    slot: number,
  ): boolean {
    let frame: number | undefined;
    for (const { field, place, vector, choice } of plan.unusual) {
      if (field.rule === 'optional' && choice.seenIn !== plan.turn) continue;
      frame ??= this.toJson.open(plan.message, bytes, start, end);
      this.toJson.writeField(field, frame, place, this.openJson());
      if (!this.putJson(vector, slot)) return false;
    }
    return true;
  }

  /** @param source The column type that the message would have. */
  private structPlan(message: ProtoMessage, struct: Vector, source: ColumnType | undefined): Plan {
    const named = new Map(struct.fields!.all.map(({ name, value }) => [name.text, value]));
    const vectors = message.fields.map(({ name }) => {
      const vector = named.get(name);
      if (!vector) throw new NotCovered();
      return vector;
    });
    const sources = message.fields.map(({ name }) => memberOf(source, name));
    return this.planOf(message, vectors, sources);
  }

  private planOf(
    message: ProtoMessage,
    vectors: Vector[],
    sources: (ColumnType | undefined)[],
  ): Plan {
    const members = new ByNumber<Member>();
    const usual = Array.from<Member | undefined>({ length: 256 });
    const plan: Plan = { message, members, usual, filled: [], unusual: [], projected: [], turn: 0 };
    const all = message.fields.map((field, place): Member => {
      const { name, number, type, rule } = field;
      const vector = vectors[place]!;
      const read = this.fieldReader(field, vector, sources[place]);
      const isRepeated = rule === 'list' || rule === 'map';
      const wire = wireOf(type);
      const zeros = rule === 'implicit' ? 1 : 0;
      const member = {
        field,
        place,
        vector,
        wire,
        isRepeated,
        zeros,
        read,
        choice: null!,
        seenIn: 0,
      };
      members.set(number, member);
      const isUsual = read && !isRepeated && field.choice === place && number <= MAX_SHORT_NUMBER;
      if (isUsual) usual[(number << 3) | wire] = member;
      if (!read) plan.unusual.push(member);
      else if (rule !== 'optional') plan.filled.push(member);
      const { root, projection } = vector.table;
      if (vector.parent === root && projection?.wants(name)) {
        plan.projected.push({ member, label: Buffer.from(`"${name}":`) });
      }
      return member;
    });
    for (const member of all) member.choice = all[member.field.choice]!;
    return plan;
  }

  private fieldReader(
    { type, rule }: ProtoField,
    vector: Vector,
    source: ColumnType | undefined,
  ): Read | undefined {
    if (rule !== 'list' && rule !== 'map') return this.valueReader(type, vector, source);
    if (vector.type.kind !== rule) return undefined;
    if (rule === 'list') return this.valueReader(type, vector.element, elementOf(source));
    return this.entryReader(type as ProtoMessage, vector.entry!, elementOf(source));
  }

  private valueReader(
    type: ProtoType,
    vector: Vector,
    source: ColumnType | undefined,
  ): Read | undefined {
    if (this.tree.promotes(vector, source)) throw new NotCovered();
    if (type.kind !== 'message') return scalarReader(type, vector);
    if (type.form === 'timestamp') return timestampReader(vector, this.times);
    if (wrappedField(type)) {
      const plan = this.planOf(type, [vector], [source]);
      return (input, slot) => this.read(plan, input, input.sizedEnd(), slot);
    }
    if (type.form !== 'object' || !vector.fields) return undefined;
    const plan = this.structPlan(type, vector, source);
    return (input, slot) => this.read(plan, input, input.sizedEnd(), vector.add(slot));
  }

  private entryReader(type: ProtoMessage, entry: Vector, source: ColumnType | undefined): Read {
    const plan = this.planOf(type, entry.children, [undefined, source]);
    const key = entry.children[0]!;
    const hashes = new Set<number>();
    return (input, own) => {
      if (!this.read(plan, input, input.sizedEnd(), own)) return false;
      // The first entry of its map.
      if (own === 0 || entry.slots[own - 1] !== entry.slots[own]) hashes.clear();
      const { size } = hashes;
      const { buffer, length } = key.values;
      // Two keys with one hash only take the slower way. Thirty bits make no object.
      return hashes.add(hashBytes(buffer, key.startOf(key.count - 1), length) >> 2).size > size;
    };
  }
}
