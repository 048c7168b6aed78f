import { z } from 'zod';
import type { MessagePlan } from '../formats/messages/plan.js';
import { inputSettings, type PlannedOutput } from '../formats/settings.js';
import type { Tree } from './expressions/tree.js';
import type { LookupTable } from './lookup/table.js';
import { stepSettings } from './steps/settings.js';
import { timeSettings } from '../formats/time/settings.js';

export const recordSettings = z.strictObject({
  ...inputSettings.shape,
  transforms: z.array(stepSettings).default([]).describe('Steps applied to each record, in order.'),
  time: timeSettings,
});

export type RecordSettings = z.output<typeof recordSettings>;

/** What a pipeline's program is compiled from. */
export interface ProgramSettings {
  records: RecordSettings;
  output: PlannedOutput;
  /** By their text. Planning parses the expressions, so that no worker has to. */
  trees: Map<string, Tree>;
  /** By position in `records.transforms`. */
  lookups: Record<number, LookupTable>;
  /** Dead letters hold their records as they came, whatever the steps hide. */
  keepsOriginals?: boolean;
  /** Present if the output is Kafka messages. */
  messages?: MessagePlan | undefined;
}
