import { sleep, systemClock } from '../../../base/clock.js';
import { HOUR, KiB } from '../../../base/units.js';
import { BatchBuilder } from '../batch-builder.js';
import type { OpenOptions, Source } from '../../source.js';
import { localReader, type Outlet } from '../local-reader.js';
import { Pace } from './pace.js';
import { RecordMaker } from './record-maker.js';
import { generatorSource, type GeneratorSettings, TOPIC } from './settings.js';
import { type Template, templatesOf } from './template.js';

const CHUNK_BYTES = 512 * KiB;
/** At a high rate, records gather for this long, since a chunk costs far more than a record. */
const MIN_PAUSE_MS = 10;

/** One partition, in which a record's offset is the count of those before it. */
export async function open(
  settings: GeneratorSettings,
  { baseDir, mode, warn }: OpenOptions,
): Promise<Source> {
  const { recordCount, collections } = settings;
  const templates = await Promise.all(collections.map((each) => templatesOf(each, baseDir)));
  const hasEnd = recordCount < Infinity;
  const endsNow = mode === 'drain' && !hasEnd;
  if (endsNow) {
    const message = 'a generator with no `recordCount` has no records waiting, so a drain ends now';
    warn({ code: 'usage.endless', message, retryable: false });
  }
  const isPaced = settings.perSecond < Infinity || settings.burst !== undefined;
  return {
    ...generatorSource.describe(settings),
    hasEnd,
    hasLag: hasEnd && !isPaced,
    partitions: () => Promise.resolve([{ topic: TOPIC, partition: 0 }]),
    extent: () => Promise.resolve({ first: 0, end: endsNow ? 0 : recordCount }),
    reader: localReader('generator', (outlet) => generate(templates, new Pace(settings), outlet)),
    close: () => {},
  };
}

async function generate(templates: Template[][], pace: Pace, outlet: Outlet): Promise<void> {
  const { reading, signal } = outlet;
  const batch = new BatchBuilder();
  const maker = new RecordMaker(templates, batch);
  const startedAt = performance.now();
  const elapsed = (): number => performance.now() - startedAt;

  while (reading.fetchedTo < reading.range.until) {
    const from = reading.fetchedTo;
    const due = Math.min(from + pace.due(elapsed()), reading.range.until);
    if (due > from) {
      await outlet.send(batch.out, () => {
        const now = Date.now();
        maker.setTime(now);
        for (let at = from; at < due && batch.out.length < CHUNK_BYTES; at++) maker.add(at);
        pace.made(batch.records);
        reading.sawEnd(due < Infinity ? due : from + batch.records);
        return { to: batch.finish(now) };
      });
    }
    if (reading.fetchedTo < due || due === reading.range.until) continue;
    const pauseMs = Math.min(Math.max(pace.waitMs(elapsed()), MIN_PAUSE_MS), HOUR);
    await sleep(systemClock, pauseMs, signal);
  }
}
