import { constants } from 'node:os';

/** Aborts at the first SIGTERM or SIGINT. A second one exits at once, which loses nothing. */
export function shutdownSignal(): AbortSignal {
  const shutdown = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT'] as const) {
    process.on(signal, () => {
      if (shutdown.signal.aborted) process.exit(128 + constants.signals[signal]);
      shutdown.abort();
    });
  }
  return shutdown.signal;
}
