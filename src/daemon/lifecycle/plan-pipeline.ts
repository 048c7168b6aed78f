import { readingOf } from '../../formats/settings.js';
import { describeSource, hasSeveralTopics } from '../../ingest/sources/list.js';
import { targetOf } from '../../sink/targets/list.js';
import { planRecords, type RecordPlan } from '../../worker/plan.js';
import { withPlace } from '../config/places.js';
import { groupOf, type PipelineConfig } from '../settings.js';

/** Checks a pipeline's settings together and compiles its modules. It connects to nothing. */
export function planPipeline(config: PipelineConfig, scratchDir: string): Promise<RecordPlan> {
  const source = describeSource(config.source);
  const { reads: { path } = {}, restores = false } = source;
  source.check?.();
  return planRecords({
    records: config,
    severalTopics: hasSeveralTopics(config.source),
    keepsOriginals: config.errors.keepOriginals,
    provenance:
      path === undefined ? { kind: 'kafka', group: groupOf(config) } : { kind: 'file', path },
    baseDir: config.baseDir,
    scratchDir,
    ...targetOf(config.sink).plan({ isEvent: readingOf(config).isEvent, restores }),
  }).catch((error: unknown) => {
    throw withPlace(error, config);
  });
}
