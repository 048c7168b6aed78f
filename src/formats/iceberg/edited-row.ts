import { PenstockError } from '../../base/errors.js';
import { jsonName, Kind, MISSING, type JsonNode } from '../../base/json/view.js';
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import type { JsonDocument } from '../../base/json/document.js';
import type { Header } from '../../kafka/batches/header.js';
import type { Change } from '../change.js';
import type { SourceSchema } from '../columns/types.js';
import type { OutputRecord } from '../encoder.js';

const OPERATION = '_operation';
const OPERATION_NAME = jsonName(OPERATION);

/** A change's row with fewer members, or one more. The object is reused. */
export class EditedRow implements OutputRecord {
  readonly edited = true;
  readonly form = 'json';
  topic = '';
  partition = 0;
  offset = 0;
  timestamp = 0;
  now = 0;
  schema: SourceSchema | undefined;
  bytes!: Buffer;
  start = 0;
  end = 0;
  json!: JsonDocument;
  private whole!: OutputRecord;
  private node!: JsonNode;

  only(whole: OutputRecord, names: readonly string[]): this {
    const { json } = whole;
    const root = whole.root();
    const mark = json.open();
    for (
      let index = 0, count = json.isObject(root) ? json.count(root) : 0;
      index < count;
      index++
    ) {
      const name = json.nameAt(root, index);
      if (names.includes(json.text(name))) json.pushMember(name, json.valueAt(root, index));
    }
    return this.become(whole, json.build(mark, Kind.Object));
  }

  /** For a table with no key, which holds the changes themselves. */
  withOperation(change: Change): OutputRecord {
    const whole = change.row();
    const { json } = whole;
    const root = whole.root();
    if (!json.isObject(root)) return whole;
    if (json.member(root, OPERATION_NAME) !== MISSING) {
      const message = `the table's column "${OPERATION}" holds the kind of change; rename the field of that name`;
      throw new PenstockError('record.repeated-field', message);
    }
    const [name, value] = [json.addName(OPERATION), json.addAscii(change.operation)];
    return this.become(whole, json.withMember(root, name, value));
  }

  private become(whole: OutputRecord, root: JsonNode): this {
    this.node = root;
    this.whole = whole;
    this.json = whole.json;
    this.topic = whole.topic;
    this.partition = whole.partition;
    this.offset = whole.offset;
    this.timestamp = whole.timestamp;
    this.now = whole.now;
    this.schema = whole.schema;
    this.bytes = whole.bytes;
    return this;
  }

  key(): Buffer | null {
    return this.whole.key();
  }

  headers(): readonly Header[] {
    return this.whole.headers();
  }

  root(): JsonNode {
    return this.node;
  }

  sourceRoot(): JsonNode {
    return this.whole.sourceRoot();
  }

  writeJson(out: ByteWriter): void {
    this.json.write(this.node, out);
  }
}
