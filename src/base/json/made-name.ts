import { Views } from '../bytes/views.js';
import type { JsonDocument } from './document.js';
import { isPlain } from './strings.js';
import type { JsonNode } from './view.js';

/** After the bytes, since a copy is faster where it may read past the end. */
const SLACK = ' '.repeat(16);

/** A name that a transform gives to record after record, prepared so that adding it is one copy. */
export class MadeName {
  private readonly views: Views;
  private readonly isPlain: boolean;
  private readonly id: number;

  /** `latin1` has a character for each of its bytes. Ids are few, so only a common name takes one. */
  constructor(
    private readonly json: JsonDocument,
    private readonly latin1: string,
    readonly isCommon: boolean,
  ) {
    this.views = new Views(Buffer.from(latin1 + SLACK, 'latin1'));
    this.isPlain = this.views.bytes.every(isPlain);
    this.id = isCommon && this.isPlain ? json.idFor(latin1) : 0;
  }

  add(): JsonNode {
    const { json, views } = this;
    const { length } = this.latin1;
    return this.isPlain
      ? json.addQuoted(views, 0, length, this.id)
      : json.addString(views.bytes, 0, length);
  }
}
