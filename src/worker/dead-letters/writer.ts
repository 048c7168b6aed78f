import { MAX_HEADERS } from '../../kafka/batches/header.js';
import type { ByteWriter } from '../../base/bytes/byte-writer.js';
import { writeDeadLetter } from '../../formats/envelope/encoder.js';
import { readingOf, writingOf } from '../../formats/settings.js';
import type { Scope } from '../fields/fields.js';
import type { Row } from '../row.js';
import type { ProgramSettings } from '../settings.js';
import { hidesValues } from '../steps/hiding.js';
import { Masker } from './masker.js';
import { type Reason, withoutAnyValue, withoutData, withoutValues } from './reason.js';

/** Appends the dead letter of the source's record, and returns a reason that a log may show. It may change `row`. */
export type DeadLetterWriter = (row: Row, reason: Reason, out: ByteWriter) => string;

const asItCame: DeadLetterWriter = (row, { code, message }, out) => {
  const { input } = row;
  const holds = input.isTooLarge() || input.reader.headerCount > MAX_HEADERS ? 'head' : undefined;
  writeDeadLetter({ code, reason: message, holds }, inOwnCharset(row), out);
  return message;
};

/** Those who may read the originals are fewer than those who read logs. */
const asOriginal: DeadLetterWriter = (row, reason, out) => {
  asItCame(row, reason, out);
  return withoutData(reason);
};

/** `replay` will decode the letter's value again. */
function inOwnCharset(row: Row): Row {
  row.input.advance();
  return row.load();
}

/** Dead letters lie beside the data, so they may show nothing that the data hides. */
export function deadLetterWriter(
  { records, output, keepsOriginals }: ProgramSettings,
  scope: Scope,
): DeadLetterWriter {
  if (!hidesValues(records.transforms)) return asItCame;
  if (keepsOriginals) return asOriginal;
  const masker = new Masker(records, scope);
  const settings = JSON.stringify([readingOf(records).declared, writingOf(output).declared]);

  return (row, reason, out) => {
    const { code } = reason;
    const hidden = masker.apply(row);
    if (!hidden) {
      const { input, bytes, start, end } = row.load();
      // The document in hand need not be the one that failed.
      const record =
        input.documents > 0 || input.unpacker ? bytes.subarray(start, end) : input.text();
      const text = withoutAnyValue(reason, record, settings);
      writeDeadLetter({ code, reason: text, holds: 'position' }, row, out);
      return text;
    }
    const isChanged = row.edited || row.newKey !== undefined || row.newHeaders !== undefined;
    const holds = isChanged ? 'masked' : undefined;
    const text = withoutValues(reason, hidden);
    writeDeadLetter({ code, reason: text, holds }, isChanged ? row : inOwnCharset(row), out);
    return text;
  };
}
