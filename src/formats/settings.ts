import { z } from 'zod';
import { charsetSetting, unlessUtf8 } from '../base/charset.js';
import { errorMaker } from '../base/errors.js';
import { type BinaryFiles, COMPRESSIONS } from './format.js';
import type { Compression, InputFormat, OutputFormat, Decoding, Writing } from './format.js';
import { FORMATS } from './list.js';

const MAX_GZIP_LEVEL = 9;
const TEXT_COMPRESSIONS = ['none', 'gzip', 'zstd'] as const;

const INPUTS = FORMATS.flatMap((format) => ('input' in format ? [format.input] : []));
const OUTPUTS = FORMATS.flatMap((format) => ('output' in format ? [format.output] : []));
const inputs: InputFormat[] = INPUTS;
const outputs: OutputFormat[] = OUTPUTS;

export const badCombination = errorMaker('config.combination');

/** Makes an intersection of a union. */
type All<Each> = (Each extends unknown ? (each: Each) => void : never) extends (
  all: infer Both,
) => void
  ? Both
  : never;

/** The formats' sections, and then the settings that stand by themselves. */
function settingsOf<Format extends { name: string; settings: object }>(
  formats: Format[],
): All<Format['settings']> {
  const sections = formats.filter(({ name, settings }) => name in settings);
  const entries = [...sections, ...formats].flatMap(({ settings }) => Object.entries(settings));
  return Object.fromEntries(entries) as All<Format['settings']>;
}

export const inputSettings = z.strictObject({
  decode: z
    .enum(INPUTS.map(({ name }) => name))
    .default(INPUTS[0]!.name)
    .describe('How values are read. `raw` leaves them as bytes, with no fields.'),
  ...settingsOf(INPUTS),
  charset: charsetSetting
    .optional()
    .describe('The encoding of JSON, CSV and text values, such as `gbk`. The default is UTF-8.'),
});

export const outputSettings = z.strictObject({
  path: z
    .string()
    .optional()
    .describe(
      'The folder of each record, as a template. The default is `{time:yyyy-MM-dd--HH}`, under ' +
        '`{record:topic}` if there are several topics.',
    ),
  timezone: z.string().default('UTC').describe('The IANA zone of times in `path`.'),
  format: z
    .enum(OUTPUTS.map(({ name }) => name))
    .default(OUTPUTS[0]!.name)
    .describe('How records are written.'),
  compression: z
    .enum(COMPRESSIONS)
    .optional()
    .describe(
      'The default is `none`; for Parquet `snappy`, which text cannot have; for Iceberg `zstd`.',
    ),
  compressionLevel: z
    .int()
    .min(1)
    .max(19)
    .default(1)
    .describe('From 1, the fastest, to 9 for gzip or 19 for zstd.'),
  ...settingsOf(OUTPUTS),
});

type InputSettings = z.output<typeof inputSettings>;
export type OutputSettings = z.output<typeof outputSettings>;

/** With the defaults that depend on other settings filled in. */
export type PlannedOutput = OutputSettings & Required<Pick<OutputSettings, 'path' | 'compression'>>;

/** The template that says where a row goes. */
export function pathOf(
  settings: OutputSettings,
  severalTopics: boolean,
  hasChanges = false,
): string {
  const folders = settings.path ?? `${severalTopics ? '{record:topic}/' : ''}{time:yyyy-MM-dd--HH}`;
  return writingOf(settings).tables?.template(severalTopics, hasChanges) ?? folders;
}

/** The sections of a pipeline that may hold secrets, and shape no output. */
export const CONNECTION_SECTIONS = INPUTS.filter(({ connects }) => connects).map(
  ({ name }) => name,
);

/** The sections under `sink` that a format has, and any sink takes. */
export const OUTPUT_SECTIONS = outputs.flatMap(({ name, settings }) =>
  name in settings ? [name] : [],
);

export function readingOf(settings: InputSettings): Decoding {
  const reading = inputs.find(({ name }) => name === settings.decode)!.reading(settings);
  return { ...reading, charset: unlessUtf8(settings.charset) };
}

export function writingOf(settings: OutputSettings): Writing {
  return outputOf(settings).writing(settings);
}

/** Undefined for a file of text. */
export function binaryFilesOf(key: string): BinaryFiles | undefined {
  return outputs.find(({ binaryFiles: own }) => own && key.endsWith(own.extension))?.binaryFiles;
}

/** The sink's first commit of a column that is not declared fixes its type. */
export function infersTypes(settings: OutputSettings): boolean {
  const { grouping } = writingOf(settings);
  return grouping?.isClosed === false && !grouping.isText;
}

export function defaultFormat(settings: InputSettings): OutputSettings['format'] {
  return outputSettings.shape.format.parse(readingOf(settings).format);
}

export function defaultCompression(settings: OutputSettings): Compression {
  return compressionsOf(outputOf(settings))[0]!;
}

/** Refuses settings that the chosen formats lack, or would ignore. */
export function checkFormats(input: InputSettings, output: PlannedOutput): void {
  const { borrows } = inputs.find(({ name }) => name === input.decode)!;
  for (const { name, needsSection } of inputs) {
    const hasSection = Reflect.get(input, name) !== undefined;
    if (name !== input.decode && name !== borrows && hasSection) {
      throw badCombination(`${name}: has no effect without \`decode: ${name}\``);
    }
    if (name === input.decode && needsSection && !hasSection) {
      throw badCombination(`\`decode: ${name}\` needs a \`${name}\` section`);
    }
  }
  const { charset, isBinary } = readingOf(input);
  if (charset && isBinary)
    throw badCombination(`charset: \`decode: ${input.decode}\` is always UTF-8`);
  const { format, compression, compressionLevel } = output;
  if (!compressionsOf(outputOf(output)).includes(compression)) {
    const takers = outputs.filter((other) => compressionsOf(other).includes(compression));
    const titles = takers.map(({ name, title = name }) => title).join(', ');
    throw badCombination(`sink.compression: ${compression} is only for ${titles}`);
  }
  for (const { name, given } of outputs.filter(({ name }) => name !== format)) {
    const setting = given ? given(output) : Reflect.get(output, name) !== undefined && name;
    if (!setting || setting in outputOf(output).settings) continue;
    throw badCombination(`sink.${setting}: has no effect without \`format: ${name}\``);
  }
  if (compression === 'gzip' && compressionLevel > MAX_GZIP_LEVEL) {
    throw badCombination(`sink.compressionLevel: gzip goes up to ${MAX_GZIP_LEVEL}`);
  }
}

function outputOf({ format }: OutputSettings): OutputFormat {
  return outputs.find(({ name }) => name === format)!;
}

function compressionsOf({ compressions }: OutputFormat): readonly Compression[] {
  return compressions ?? TEXT_COMPRESSIONS;
}
