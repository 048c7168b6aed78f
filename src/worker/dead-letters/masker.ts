import { Charset } from '../../base/charset.js';
import { escapeRegExp } from '../../base/secrets.js';
import { readingOf } from '../../formats/settings.js';
import { isRecordError } from '../../base/record-limits.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { LF } from '../../base/json/chars.js';
import { Kind, MISSING, type JsonNode } from '../../base/json/view.js';
import { parseFieldPath } from '../fields/field-path.js';
import type { Scope } from '../fields/fields.js';
import type { Row } from '../row.js';
import type { RecordSettings } from '../settings.js';
import { Chain } from '../steps/chain.js';
import { compileStep } from '../steps/compile.js';
import { fitOriginal, hiddenFieldsOf, namesOf } from '../steps/hiding.js';
import type { StepSettings } from '../steps/settings.js';

/** Each is searched for in the rest of the record. */
const MAX_HIDDEN_VALUES = 1000;
const SEARCHED_LENGTH = 64;
/** Fewer bytes turn up by chance. */
export const MIN_TELLING_LENGTH = 4;

/** Applies a pipeline's masks to a record that failed, wherever in the pipeline that was. */
export class Masker {
  /** Absent if the masks would miss their fields in the record as it came. */
  private readonly chains: { hide: Chain; remove: Chain } | undefined;
  private readonly needsFields: boolean;
  /** Finds a hidden field's name anywhere. A module may leave out the object that has it. */
  private readonly namesake: RegExp | undefined;
  /** A key or a header may spell a hidden value in the value's charset. */
  private readonly charset: Charset | undefined;
  private maskedPlaces = 0;
  private readonly hidden = new Set<string>();

  constructor(
    records: RecordSettings,
    readonly scope: Scope,
  ) {
    const { transforms } = records;
    const { charset } = readingOf(records);
    this.charset = charset === undefined ? undefined : new Charset(charset);
    // A condition may rest on earlier steps, so each of these applies to every dead letter.
    const chainOf = (steps: StepSettings[]): Chain =>
      new Chain(steps.map((step) => compileStep({ ...step, when: undefined }, scope)));
    const fields = transforms.flatMap(hiddenFieldsOf);
    this.needsFields = fields
      .map((field) => parseFieldPath(field))
      .some(({ root, steps }) => root === 'value' && steps.length > 0);
    if (readingOf(records).wraps || !fitOriginal(transforms)) return;
    if (transforms.some(({ module }) => module !== undefined)) {
      const names = fields.map((field) => escapeRegExp(namesOf(field).at(-1)!));
      this.namesake = new RegExp(String.raw`[".](?:${names.join('|')})"\s*:\s*(?!null)\S`, 'gi');
    }
    this.chains = {
      hide: chainOf(transforms.filter((step) => step.mask ?? step.hash)),
      remove: chainOf(scope.hasFields ? transforms.filter((step) => step.remove ?? step.keep) : []),
    };
  }

  /** Masks `row`, and returns the values that it hid. Undefined if it cannot be made safe. */
  apply(row: Row): string[] | undefined {
    const { input } = row;
    if (!this.chains || !input.isDecoded) return undefined;
    this.hidden.clear();
    this.maskedPlaces = 0;
    const value = new ByteWriter(0);
    try {
      const isSeries = input.documents > 0;
      for (let index = 0; index < Math.max(1, input.documents); index++) {
        if (isSeries) input.select(index);
        if (!this.mask(row.load(), this.chains)) return undefined;
        if (value.length > 0) value.byte(LF);
        if (row.form === 'json' || isSeries || (input.decoded && row.form === 'bytes'))
          row.json.writeText(row.root(), value);
        else if (row.form === 'bytes') value.copy(row.bytes, row.start, row.end);
      }
    } catch (error) {
      if (isRecordError(error)) return undefined;
      throw error;
    }
    if (this.hidden.size > MAX_HIDDEN_VALUES) return undefined;
    if (input.unpacker) {
      // The record has the key. These have it too, in forms that no search would find.
      row.newKey = null;
      row.newHeaders = [];
    }
    if (row.form === 'json' || input.documents > 0 || input.unpacker) row.setBytes(value.view());
    return this.withoutCopies(row, value.view()) ? [...this.hidden] : undefined;
  }

  private mask(row: Row, { hide, remove }: { hide: Chain; remove: Chain }): boolean {
    const { json, input } = row;
    const needsFields = this.needsFields && row.form !== 'tombstone';
    if (needsFields && json.kind(row.root()) < Kind.Array) return false;
    const text = row.bytes.subarray(row.start, row.end);
    void hide.run(row);
    if (row.edited && this.scope.hasFields) this.noteHidden(input.root(), row.root());
    else if (row.edited) this.hidden.add(text.toString());
    if (row.newKey !== undefined) this.hidden.add(String(input.key() ?? ''));
    const masked = row.headers();
    input.reader.headers().forEach(({ value }, index) => {
      if (value && !masked[index]?.value?.equals(value)) this.hidden.add(String(value));
    });
    void remove.run(row);
    return true;
  }

  /** An edit shares whatever it leaves alone, so only what was masked differs. */
  private noteHidden(before: JsonNode, after: JsonNode): void {
    const { json } = this.scope;
    const kind = json.kind(before);
    if (before === after || kind < Kind.Number || this.hidden.size > MAX_HIDDEN_VALUES) return;
    if (after !== MISSING && json.kind(after) < Kind.Array) this.maskedPlaces++;
    if (kind < Kind.Array) return void this.hidden.add(json.text(before));
    const count = json.count(before);
    const isAlike = after !== MISSING && json.kind(after) === kind && json.count(after) === count;
    for (let i = 0; i < count; i++) {
      this.noteHidden(json.valueAt(before, i), isAlike ? json.valueAt(after, i) : MISSING);
    }
  }

  /** Files seldom store the key and the headers, so no step masks a copy there. */
  private withoutCopies(row: Row, value: Buffer): boolean {
    this.hidden.delete('');
    const hidden = [...this.hidden].map((text) => text.slice(0, SEARCHED_LENGTH));
    const holdsOne = (text: string, values: string[]): boolean =>
      values.some((one) => text.includes(one));
    const isCopy = (bytes: Buffer | null): boolean =>
      bytes !== null &&
      [String(bytes), unescaped(bytes), this.charset?.decodeRoughly(bytes) ?? ''].some((text) =>
        holdsOne(text, hidden),
      );
    if (isCopy(row.key())) row.newKey = null;
    const headers = row.headers().filter((header) => !isCopy(header.value));
    if (headers.length < row.headers().length) row.newHeaders = headers;

    const text = unescaped(value);
    if (this.namesake && (text.match(this.namesake)?.length ?? 0) > this.maskedPlaces) return false;
    return !holdsOne(
      text,
      hidden.filter((one) => Buffer.byteLength(one) >= MIN_TELLING_LENGTH),
    );
  }
}

function unescaped(bytes: Buffer): string {
  const escapes = /\\(?:u[\da-fA-F]{4}|["\\/bfnrt])/g;
  return String(bytes).replace(escapes, (escape) => JSON.parse(`"${escape}"`) as string);
}
