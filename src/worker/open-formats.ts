import type { JsonDocument } from '../base/json/document.js';
import type { Encoder } from '../formats/encoder.js';
import type { Reader } from '../formats/format.js';
import { readingOf, writingOf } from '../formats/settings.js';
import { openSealer, type Sealer } from '../formats/seal.js';
import type { RecordPlan } from './plan.js';
import { retypedFields } from './steps/retyped.js';
import { openTimeReader } from '../formats/time/reader.js';

/** Undefined if the pipeline's files are only their blocks, joined. */
export function openSealerOf({ records, output }: RecordPlan): Promise<Sealer | undefined> {
  return openSealer(output, () => openTimeReader(records.time, output.timezone));
}

/** Loads the code of a pipeline's two formats. */
export async function openFormats(
  { records, output, messages, provenance, loaded }: RecordPlan,
  json: JsonDocument,
): Promise<Reader & { encoder: Encoder }> {
  const reading = readingOf(records);
  const writing = writingOf(output);
  const context = { provenance, openTimes: () => openTimeReader(records.time, output.timezone) };
  const sink = { declared: writing.grouping?.declared, takesRows: !!writing.tables };
  const reader = (await reading.open?.({ ...context, json, loaded, sink })) ?? {};
  // One value may hold several records, and each would be stored as all of it.
  if (reader.unpacker && writing.keepsRecord) reader.edits = [(row) => row.setRoot(row.root())];

  // Text that had to be decoded must not be mixed with the JSON that edits make.
  const isEdited = records.transforms.some((step) => !step.filter);
  const writesDecoded = reading.isBinary ?? (reader.decoder !== undefined && isEdited);
  const retyped = retypedFields(records.transforms);
  const forMessages = !!messages;
  const { changeOf } = reader;
  const terms = { reading, writesDecoded, forMessages, retyped, changeOf };
  const rows = await writing.open({ ...context, ...terms });
  if (!messages) return { ...reader, encoder: rows };

  const { MessageEncoder } = await import('../formats/messages/encoder.js');
  const encoder = new MessageEncoder(messages, {
    // A message needs no line's end, so it can hold any bytes.
    rows: writing.isValue ? undefined : rows,
    writesDecoded,
    events: reader.events,
  });
  return { ...reader, encoder };
}
