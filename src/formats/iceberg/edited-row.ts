import { PenstockError } from '../../base/errors.js';
import { type JsonName, jsonName, Kind, MISSING, type JsonNode } from '../../base/json/view.js';
import type { Change } from '../change.js';
import { RowRecord } from '../changes/row-record.js';
import type { OutputRecord } from '../encoder.js';

const OPERATION = '_operation';
const OPERATION_NAME = jsonName(OPERATION);

/** Gives a change's row fewer members, or one more. Each result is good until the next. */
export class EditedRow {
  private readonly record = new RowRecord();
  private last: { names?: readonly string[]; wanted: JsonName[] } = { wanted: [] };

  only(whole: OutputRecord, names: readonly string[]): OutputRecord {
    const { json } = whole;
    const root = whole.root();
    if (names !== this.last.names) this.last = { names, wanted: names.map(jsonName) };
    const { wanted } = this.last;
    const mark = json.open();
    for (let index = 0, count = json.count(root); index < count; index++) {
      const name = json.nameAt(root, index);
      if (wanted.some((one) => json.equals(name, one)))
        json.pushMember(name, json.valueAt(root, index));
    }
    return this.become(whole, json.build(mark, Kind.Object));
  }

  /** For a table with no key, which holds the changes themselves. */
  withOperation(change: Change): OutputRecord {
    const whole = change.row();
    const { json } = whole;
    const root = whole.root();
    if (json.member(root, OPERATION_NAME) !== MISSING) {
      const message = `the table's column "${OPERATION}" holds the kind of change; rename the field of that name`;
      throw new PenstockError('record.repeated-field', message);
    }
    const [name, value] = [json.addName(OPERATION), json.addAscii(change.operation)];
    return this.become(whole, json.withMember(root, name, value));
  }

  private become(whole: OutputRecord, root: JsonNode): OutputRecord {
    return this.record.of(whole, root, whole.schema, whole.sourceRoot());
  }
}
