import { ByteWriter, COPY_SLACK } from '../../../base/bytes/byte-writer.js';
import { areEqual } from '../../../base/bytes/views.js';
import { KeyEntry } from './key-index.js';

/** Copies of entries, each under a number. */
export class KeyEntries {
  private readonly bytes: ByteWriter;
  private readonly entry = new KeyEntry();
  /** For each: where it lies plus 1, its file and its row. */
  private readonly places: Uint32Array;

  /** @param entryBytes If it is known, since each new buffer may set off a full collection. */
  constructor(capacity: number, entryBytes?: number) {
    this.bytes = new ByteWriter(entryBytes && entryBytes + COPY_SLACK);
    this.places = new Uint32Array(3 * capacity);
  }

  has(id: number): boolean {
    return this.places[3 * id] !== 0;
  }

  /** Good until the next call. */
  get(id: number): KeyEntry {
    const { entry, places } = this;
    entry.views = this.bytes.views;
    entry.at = places[3 * id]! - 1;
    entry.file = places[3 * id + 1]!;
    entry.row = places[3 * id + 2]!;
    return entry;
  }

  /** One that takes another's place has the same key. */
  set(id: number, { views, at, end, keyStart, file, row }: KeyEntry): void {
    const { bytes, places } = this;
    if (places[3 * id] === 0) {
      places[3 * id] = bytes.length + 1;
      bytes.append(views, at, end);
    } else {
      for (let from = at, to = places[3 * id]! - 1; from < keyStart; from += 4, to += 4) {
        bytes.words.setInt32(to, views.words.getInt32(from));
      }
    }
    places[3 * id + 1] = file;
    places[3 * id + 2] = row;
  }
}

/** One entry for each key, numbered from 0. */
export class KeySet extends KeyEntries {
  size = 0;
  private readonly hashes: Int32Array;
  /** Numbers plus 1. */
  private readonly slots: Int32Array;
  /** A bit for each hash. It is small enough to stay in the processor's cache. */
  private readonly filter: Int32Array;

  constructor(capacity: number, entryBytes?: number) {
    super(capacity, entryBytes);
    const room = 2 ** Math.ceil(Math.log2(capacity + 1));
    this.hashes = new Int32Array(capacity);
    this.slots = new Int32Array(2 * room);
    this.filter = new Int32Array(room);
  }

  /** Lists the places of those of the first `count` hashes that a key here has. Returns how many. */
  sift(hashes: Int32Array, count: number, places: Int32Array): number {
    const { filter } = this;
    const mask = filter.length - 1;
    let passed = 0;
    for (let place = 0; place < count; place++) {
      const hash = hashes[place]!;
      places[passed] = place;
      passed += (filter[(hash >>> 5) & mask]! >>> hash) & 1;
    }
    let found = 0;
    for (let at = 0; at < passed; at++) {
      if (this.find(hashes[places[at]!]!) >= 0) places[found++] = places[at]!;
    }
    return found;
  }

  /** The number of the entry's key or, with none given, of any key that has the hash. Else -1. */
  find(hash: number, entry?: KeyEntry): number {
    const { slots } = this;
    const mask = slots.length - 1;
    for (let slot = hash & mask; slots[slot] !== 0; slot = (slot + 1) & mask) {
      const id = slots[slot]! - 1;
      if (this.hashes[id] === hash && (!entry || haveOneKey(this.get(id), entry))) return id;
    }
    return -1;
  }

  /** For a key that it does not have. */
  add(hash: number, entry: KeyEntry): void {
    const { slots, filter } = this;
    let slot = hash & (slots.length - 1);
    while (slots[slot] !== 0) slot = (slot + 1) & (slots.length - 1);
    this.hashes[this.size] = hash;
    this.set(this.size, entry);
    slots[slot] = ++this.size;
    filter[(hash >>> 5) & (filter.length - 1)]! |= 1 << hash;
  }
}

function haveOneKey(a: KeyEntry, b: KeyEntry): boolean {
  const { keyLength } = a;
  return (
    keyLength === b.keyLength &&
    areEqual(a.views.words, a.keyStart, b.views.words, b.keyStart, keyLength)
  );
}
