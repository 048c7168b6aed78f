import type { AddressInfo } from 'node:net';
import { unlessAborted } from '../base/clock.js';
import { messageOf, PenstockError } from '../base/errors.js';
import { kernelsInUse } from '../bytes/native.js';
import { type Address, listen } from '../telemetry/listener.js';
import type { Logger } from '../telemetry/log.js';
import { Engine } from './engine.js';
import type { Pipeline } from './pipeline.js';
import { type Seat, takeSeat } from './seat.js';
import type { Config } from './settings.js';

export interface DaemonOptions {
  log: Logger;
  open: (seat: Seat) => Promise<Pipeline>;
  /** `optional`: a second daemon on the host should not fail for want of the default port. */
  http: (Address & { optional: boolean }) | false;
  /** Asks for a last checkpoint and a clean exit. */
  shutdown: AbortSignal;
}

/** Runs pipelines until they end by themselves, one fails, or a shutdown is asked for. */
export async function runDaemon(config: Config, options: DaemonOptions): Promise<void> {
  const { log, shutdown } = options;
  const engine = await Engine.start(config, log);
  const untilShutdown = <T>(work: Promise<T>): Promise<T | undefined> =>
    unlessAborted(Promise.race([work, engine.failure]), shutdown).catch((error: unknown) => {
      if (error !== shutdown.reason) throw error;
      return undefined;
    });

  const pipelines = await untilShutdown(start(engine, options));
  if (!pipelines) return;
  // A partition that stops one drain should not cut the others short.
  const runs = pipelines.map((pipeline) => pipeline.run());
  const ending: Promise<unknown> = pipelines.some(({ parts }) => parts.discover)
    ? Promise.all(runs)
    : settle(runs);
  const [outcome] = await Promise.allSettled([untilShutdown(ending)]);

  const closed = settle(pipelines.map((pipeline) => pipeline.close(config.shutdownTimeout)));
  const [closing] = await Promise.allSettled([closed]);
  log.info({ lanes: recordsByLane(pipelines) }, 'stopped');
  if (outcome.status === 'rejected') throw outcome.reason;
  if (closing.status === 'rejected') throw closing.reason;
}

async function start(engine: Engine, { open, http }: DaemonOptions): Promise<Pipeline[]> {
  const { config, log, metrics, workers } = engine;
  const seats = await Promise.all(
    config.pipelines.map((pipeline) =>
      takeSeat(engine, pipeline).catch((cause: unknown) => {
        if (!(cause instanceof PenstockError) || config.pipelines.length === 1) throw cause;
        throw new PenstockError(cause.code, `pipelines.${pipeline.name}: ${cause.message}`, {
          cause,
        });
      }),
    ),
  );
  const pipelines = await Promise.all(seats.map(open));
  for (const pipeline of pipelines) {
    metrics.pipelines.set(pipeline.parts.reporter.pipeline, () => pipeline.state);
  }

  const address = http ? await serveMetrics(engine, http) : undefined;
  const names = config.pipelines.map(({ name }) => name);
  log.info({ pipelines: names, workers, kernels: kernelsInUse(), http: address }, 'started');
  return pipelines;
}

async function serveMetrics(
  { metrics, log }: Engine,
  http: Address & { optional: boolean },
): Promise<string | undefined> {
  try {
    const server = await listen(http, metrics.registry);
    metrics.watchProcess();
    const host = http.host.includes(':') ? `[${http.host}]` : http.host;
    return `${host}:${(server.address() as AddressInfo).port}`;
  } catch (error) {
    if (!http.optional) throw error;
    log.warn({ code: 'system.listen', reason: messageOf(error) }, 'running without metrics');
    return undefined;
  }
}

/** Waits for all, then rejects with the first failure. */
async function settle(promises: Promise<void>[]): Promise<void> {
  await Promise.allSettled(promises);
  await Promise.all(promises);
}

function recordsByLane(pipelines: Pipeline[]): Record<string, number> {
  const total: Record<string, number> = { express: 0, librdkafka: 0 };
  for (const [lane, records] of pipelines.flatMap(({ parts }) =>
    Object.entries(parts.reporter.lanes),
  )) {
    total[lane] = (total[lane] ?? 0) + records;
  }
  return total;
}
