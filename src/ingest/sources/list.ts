import { z } from 'zod';
import { oneOf } from '../../base/setting-checks.js';
import type { OpenOptions, Source, SourceDescription, SourceType } from '../source.js';
import { archiveSource } from './archive/settings.js';
import { fileSource } from './file/settings.js';
import { generatorSource } from './generator/settings.js';
import { kafkaSource } from './kafka/settings.js';

/** By their keys under `source`. The code that reads one is loaded only when it is opened. */
const SOURCES = {
  kafka: { ...kafkaSource, load: () => import('./kafka/open.js') },
  generator: { ...generatorSource, load: () => import('./generator/open.js') },
  file: { ...fileSource, load: () => import('./file/open.js') },
  archive: { ...archiveSource, load: () => import('./archive/open.js') },
} satisfies Record<string, Listed>;

interface Listed extends SourceType {
  load(): Promise<{ open(settings: unknown, options: OpenOptions): Promise<Source> }>;
}

type Key = keyof typeof SOURCES;

const shape = Object.fromEntries(
  Object.entries(SOURCES).map(([key, { settings }]) => [key, settings]),
) as { [K in Key]: (typeof SOURCES)[K]['settings'] };

export const sourceSettings = z
  .strictObject(shape)
  .partial()
  .superRefine(oneOf(Object.keys(SOURCES) as Key[]));

export type SourceSettings = z.output<typeof sourceSettings>;

/** Undefined if no source has that key. */
export function sourceTypeOf(key: string): SourceType | undefined {
  return Object.hasOwn(SOURCES, key) ? SOURCES[key as Key] : undefined;
}

export function sourceKeyOf(source: SourceSettings): Key {
  return (Object.keys(SOURCES) as Key[]).find((key) => source[key] !== undefined)!;
}

export function describeSource(source: SourceSettings): SourceDescription {
  const key = sourceKeyOf(source);
  return (SOURCES[key] as Listed).describe(source[key]);
}

/** Rejects if it cannot be read. */
export async function openSource(source: SourceSettings, options: OpenOptions): Promise<Source> {
  const key = sourceKeyOf(source);
  return (await (SOURCES[key] as Listed).load()).open(source[key], options);
}

export function topicChoiceOf(source: SourceSettings): SourceDescription['topics'] {
  return describeSource(source).topics;
}

export function hasSeveralTopics(source: SourceSettings): boolean {
  return topicChoiceOf(source).topics?.length !== 1;
}
