import { relative } from 'node:path';
import { inspect } from 'node:util';
import { isInArea, PenstockError } from '../../base/errors.js';
import { keepVariableUnlessOrdinary } from '../../base/secrets.js';
import type { JsonDocument } from '../../base/json/document.js';
import { isThenable } from '../../base/promises.js';
import type { ModuleCall, Reader, Decoding } from '../../formats/format.js';
import type { Row, Rows } from '../row.js';
import type { Step } from '../steps/step.js';
import { Exchange } from './exchange.js';
import { JobExchange } from './job-exchange.js';
import { Splicer } from './splicer.js';
import { CLOSURES, type HasClosures } from './types.js';

export interface CompiledModule {
  /** The user's file, relative to the config. */
  name: string;
  /** The bundle. */
  url: string;
  /** The user's files in it, by absolute path. */
  sources: string[];
  /** The environment variables that those files name. */
  variables: string[];
  /** Of those files' contents. */
  hash: string;
}

interface ModuleContext extends Pick<Reader, 'aroundModule'> {
  json: JsonDocument;
  reading: Decoding;
  baseDir: string;
}

/** Users' code, and what passes rows to it and back. */
interface Caller {
  call: (record: never) => unknown;
  exchange: Pick<Exchange, 'take'> & {
    give(row: Row): unknown;
    giveAgain(row: Row, record: unknown): void;
    release?(): void;
  };
}

/** A call that is under way. */
export interface Started {
  record: unknown;
  result: Promise<unknown>;
}

export interface LoadedModule {
  /** Holds one row at a time. */
  step: Step;
  /** The two halves of `step`. `finish` may be another document's, given an equal row. */
  start(row: Row): Started;
  finish(row: Row, started: Started, outputs: Rows): Promise<void>;
}

export const NOT_IN_MODULE = -1;

/** Runs the module's own code. What it reads from the environment, or puts there, may be secret. */
export async function importDefault(module: CompiledModule, baseDir: string): Promise<unknown> {
  process.setSourceMapsEnabled(true);
  const before = new Set(Object.keys(process.env));
  const keepVariables = (): void => {
    const added = Object.keys(process.env).filter((name) => !before.has(name));
    for (const name of [...module.variables, ...added]) keepVariableUnlessOrdinary(name);
  };
  // A stray error may be reported before the module has loaded.
  process.on('uncaughtExceptionMonitor', keepVariables);
  const [loaded] = await Promise.allSettled([import(module.url) as Promise<{ default: unknown }>]);
  process.off('uncaughtExceptionMonitor', keepVariables);
  keepVariables();
  if (loaded.status === 'fulfilled') return loaded.value.default;
  const cause: unknown = loaded.reason;
  const lines = describeThrown(cause, module, baseDir).split(/[\r\n]/);
  const what = lines.flatMap((line) => line.trim() || []).join(' ');
  throw new PenstockError('config.module', `${what}, while loading`, { cause });
}

export async function loadModule(
  module: CompiledModule,
  context: ModuleContext,
): Promise<LoadedModule> {
  const describe = (thrown: unknown): string => describeThrown(thrown, module, context.baseDir);
  const exported = await importDefault(module, context.baseDir);
  const { exchange, call } = callerOf(exported, module, context);

  function leave(row: Row): void {
    exchange.release?.();
    row.input.progress[0] = NOT_IN_MODULE;
  }

  /** Whatever comes out of users' code fails the record, and never the chunk. */
  function blame(cause: unknown): PenstockError {
    if (cause instanceof PenstockError && isInArea(cause.code, 'record')) return cause;
    return cause instanceof PenstockError && cause.code === 'transform.bad-result'
      ? new PenstockError(cause.code, `${module.name}: ${cause.message}`)
      : new PenstockError('transform.threw', describe(cause), { cause });
  }

  async function finishLater(row: Row, result: PromiseLike<unknown>, outputs: Rows): Promise<void> {
    try {
      exchange.take(row, await result, outputs);
    } catch (error) {
      throw blame(error);
    } finally {
      leave(row);
    }
  }

  function start(row: Row): Started {
    let record: unknown;
    const result = new Promise((resolve) => resolve(call((record = exchange.give(row)) as never)));
    exchange.release?.();
    // It may fail long before anything waits for it.
    result.catch(() => undefined);
    return { record, result };
  }

  async function finish(row: Row, started: Started, outputs: Rows): Promise<void> {
    try {
      const result = await started.result;
      exchange.giveAgain(row, started.record);
      exchange.take(row, result, outputs);
    } catch (error) {
      throw blame(error);
    } finally {
      exchange.release?.();
    }
  }

  const step: Step = (row, outputs) => {
    try {
      const record = exchange.give(row);
      row.input.progress[0] = row.offset;
      const result = call(record as never);
      if (isThenable(result)) return finishLater(row, result, outputs);
      exchange.take(row, result, outputs);
    } catch (error) {
      leave(row);
      throw blame(error);
    }
    return leave(row);
  };
  return { step, start, finish };
}

function callerOf(exported: unknown, { name }: CompiledModule, context: ModuleContext): Caller {
  const { json, reading, aroundModule } = context;
  const splicer = new Splicer(json);
  const closures = (exported as Partial<HasClosures> | undefined)?.[CLOSURES];
  if (closures && reading.isEvent) return { call: closures, exchange: new JobExchange(splicer) };
  if (typeof exported !== 'function') {
    throw new PenstockError('config.module', `${name}: the default export is no function`);
  }
  const own = exported as ModuleCall;
  return { call: aroundModule?.(own) ?? own, exchange: new Exchange(splicer, !reading.isRaw) };
}

/** Leads with the innermost line of the user's own files. */
function describeThrown(thrown: unknown, module: CompiledModule, baseDir: string): string {
  if (!(thrown instanceof Error)) return `${module.name}: threw ${inspect(thrown)}`;
  const what = `${thrown.name}: ${thrown.message}`;
  for (const frame of String(thrown.stack).split('\n    at ').slice(1)) {
    const source = module.sources.find((path) => frame.includes(`${path}:`));
    const position = /:\d+:\d+/.exec(frame);
    if (source && position) return `${relative(baseDir, source)}${position[0]}: ${what}`;
  }
  return `${module.name}: ${what}`;
}
