import { isInArea, PenstockError } from '../base/errors.js';
import { placeUnder, SettingError, type SettingPlace } from '../base/setting-error.js';
import type { JsonDocument } from '../base/json/document.js';
import { type DeadLetterWriter, deadLetterWriter } from './dead-letters/writer.js';
import type { ChangeReader } from '../formats/change.js';
import { readingOf, writingOf } from '../formats/settings.js';
import { openTimeReader } from '../formats/time/reader.js';
import { parseExpression } from './expressions/parse.js';
import { FieldWatch } from './fields/field-watch.js';
import type { Scope } from './fields/fields.js';
import { lookupStep } from './lookup/step.js';
import { Router } from './route/router.js';
import type { ProgramSettings } from './settings.js';
import { compileStep } from './steps/compile.js';
import { refuseIfHidden } from './steps/hiding.js';
import type { StepSettings } from './steps/settings.js';
import type { Step } from './steps/step.js';
import { openTimestamps, type TimestampAssigner } from './time/event-time.js';
import { Zone } from '../formats/time/zone.js';

/** A pipeline's settings, made ready to run on one document. */
export interface Program {
  steps: Step[];
  timestamps: TimestampAssigner;
  router: Router;
  watch: FieldWatch;
  writeDeadLetter: DeadLetterWriter;
  /** The first names of the paths that are read. Undefined if the whole value is. */
  namesRead: Set<string> | undefined;
  readsKey: boolean;
}

/** Throws `config.*` errors that name the setting. `moduleAt` gives the step for a module. */
export async function compileProgram(
  plan: ProgramSettings,
  json: JsonDocument,
  moduleAt: (index: number) => Promise<Step>,
  changeOf?: ChangeReader,
): Promise<Program> {
  const { records, output, trees } = plan;
  const zone = await naming(['sink', 'timezone'], () => Zone.open(output.timezone));
  let namesRead: Program['namesRead'] = new Set();
  let readsKey = false;
  const scope: Scope = {
    onKeyRead: () => (readsKey = true),
    onRead: (name) => (namesRead = name === undefined ? undefined : namesRead?.add(name)),
    json,
    times: await naming(['time'], () => openTimeReader(records.time, zone)),
    treeOf: (text) => trees.get(text) ?? trees.set(text, parseExpression(text)).get(text)!,
    hasFields: !readingOf(records).isRaw,
    // Settings are checked with no reader.
    sourceTableOf: readingOf(records).hasChanges ? (row) => changeOf!(row).source : undefined,
    storesMetadata: writingOf(output).keepsRecord ?? plan.messages !== undefined,
    checkRouting: (path) => refuseIfHidden(path, records.transforms),
  };
  const steps: Step[] = [];
  const watch = new FieldWatch();
  const original = { ...scope, onRead: undefined };
  for (const [index, settings] of records.transforms.entries()) {
    const label = `transforms[${index}]`;
    await naming(['transforms', index], async () => {
      checkConcurrency(records.transforms, index);
      const module = settings.module === undefined ? undefined : await moduleAt(index);
      const own = { ...scope, watch: watch.of(label) };
      const lookup = settings.lookup && lookupStep(settings.lookup, plan.lookups[index]!, own);
      steps.push(compileStep(settings, own, module ?? lookup));
      if (module) scope.hasFields = true;
    });
  }
  const timestamps = await naming(['time'], () => openTimestamps(records.time, scope));
  const { tables } = writingOf(output);
  const routedBy = plan.messages ? 'sink.kafka.topic' : tables ? 'sink.table.name' : 'sink.path';
  const router = await naming(
    routedBy.split('.'),
    () => new Router(output.path, zone, scope, tables),
  );
  const writeDeadLetter = deadLetterWriter(plan, original);
  json.pin();
  return { steps, timestamps, router, watch, writeDeadLetter, namesRead, readsKey };
}

/** The steps before such a module run twice, which a module's side effects must not. */
function checkConcurrency(steps: StepSettings[], index: number): void {
  const { concurrency = 1 } = steps[index]!;
  if (concurrency === 1 || steps.findIndex(({ module }) => module !== undefined) === index) return;
  const why = "only a pipeline's first module can have `concurrency`. Import the others into it";
  throw new SettingError('config.transform', why, { path: ['concurrency'] });
}

/** Makes the errors of `compile` name the setting at `path`. */
export async function naming<T>(
  path: SettingPlace['path'],
  compile: () => T | Promise<T>,
): Promise<T> {
  try {
    return await compile();
  } catch (cause) {
    if (!(cause instanceof PenstockError)) throw cause;
    const code = isInArea(cause.code, 'config') ? cause.code : 'config.transform';
    const setting = path.join('.').replace(/\.(\d+)/, '[$1]');
    throw new SettingError(code, `${setting}: ${cause.message}`, placeUnder(path, cause), cause);
  }
}
