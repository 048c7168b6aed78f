import { KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { CLOSE_BRACE, COMMA, OPEN_BRACE } from '../../base/json/chars.js';

/**
 * A row's members that filters, the time and the folder read, as a small JSON object. A reader
 * writes it while it fills columns, so those need no tree of the whole row.
 */
export class Projection {
  readonly out = new ByteWriter();
  /** Set by a reader that has written it. */
  isWhole = false;
  private readonly stems: Set<string>;

  /** @param names The first names of the paths that are read. */
  constructor(names: Iterable<string>) {
    this.stems = new Set([...names].map(stemOf));
  }

  wants(name: string): boolean {
    return this.stems.has(stemOf(name));
  }

  reset(): void {
    this.out.reset(KEPT_BUFFER_BYTES);
    this.isWhole = false;
  }

  /** Returns where to append a member's name, colon and value. */
  next(): ByteWriter {
    const { out } = this;
    out.byte(out.length === 0 ? OPEN_BRACE : COMMA);
    return out;
  }

  close(): void {
    if (this.out.length === 0) this.next();
    this.out.byte(CLOSE_BRACE);
    this.isWhole = true;
  }
}

/** The path `a.b` also finds the member `"a.b"`. */
function stemOf(name: string): string {
  return name.split('.', 1)[0]!.toLowerCase();
}
