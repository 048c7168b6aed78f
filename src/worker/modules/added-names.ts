import type { JsonDocument } from '../../base/json/document.js';
import { MadeName } from '../../base/json/made-name.js';
import type { JsonNode } from '../../base/json/view.js';

const KEPT_NAMES = 64;
/** A name that comes in so many records in a row is taken to be in the module's code. */
const COMMON_RUN = 16;
const SHORT_ASCII = /^[ -~]{0,64}$/;

interface Slot {
  text: string;
  run: number;
  made: MadeName | undefined;
}

/** The names that a module adds. Most add the same ones, in the same order, to every record. */
export class AddedNames {
  private readonly slots = Array.from({ length: KEPT_NAMES }, (): Slot => ({
    text: '',
    run: 0,
    made: undefined,
  }));
  private next = 0;

  constructor(private readonly json: JsonDocument) {}

  beginRecord(): void {
    this.next = 0;
  }

  /** Undefined for a name that is not known. */
  add(text: string): JsonNode | undefined {
    if (this.next === KEPT_NAMES) return undefined;
    const slot = this.slots[this.next++]!;
    if (slot.text !== text) {
      slot.text = text;
      slot.run = 0;
      slot.made = undefined;
    } else if (slot.made === undefined && ++slot.run === COMMON_RUN && SHORT_ASCII.test(text)) {
      slot.made = new MadeName(this.json, text, true);
    }
    return slot.made?.add();
  }
}
