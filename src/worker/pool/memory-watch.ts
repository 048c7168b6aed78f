import type { Session } from 'node:inspector';
import { setTimeout as delay } from 'node:timers/promises';
import type { Worker } from 'node:worker_threads';
import { unlessThrown } from '../../base/errors.js';
import { MiB } from '../../base/units.js';
import { HEAP_LIMIT_BYTES, PROBE } from './limits.js';

const POLL_MS = 50;
/** While the process is not growing. A worker needs about this long to fill its limit. */
const QUIET_POLL_MS = 250;
/** The workers are asked each time the process has grown by this. */
const STEP_BYTES = 32 * MiB;
/** A thread that takes longer to answer is in a system call, or far over its limit. */
const ANSWER_MS = 500;
const QUESTION = JSON.stringify({
  id: 1,
  method: 'Runtime.evaluate',
  params: { expression: `globalThis.${PROBE}?.()`, silent: true },
});

interface Notice {
  sessionId: string;
  message: string;
  workerInfo: { title: string };
}

/** By thread ID. */
const watched = new Map<number, () => void>();
/** The inspector's sessions that have no question open. */
const listening = new Set<string>();
/** By thread ID. */
const sessions = new Map<number, string>();
let inspector: Session | undefined;
let timer: NodeJS.Timeout | undefined;
let lowestBytes = 0;
let lastBytes = 0;

/**
 * Calls `onFull` when a thread that has called `answerMemoryProbes` is over its limit. The size of
 * the process only says when to ask, so no thread answers for memory that another holds.
 */
export function watchMemory(thread: Worker, onFull: () => void): void {
  const { threadId } = thread;
  watched.set(threadId, onFull);
  thread.once('exit', () => {
    watched.delete(threadId);
    sessions.delete(threadId);
  });
  timer ??= setTimeout(poll, POLL_MS).unref();
}

function poll(): void {
  // It opens a file, and the process may have none to spare.
  const bytes = unlessThrown(() => process.memoryUsage.rss()) ?? lastBytes;
  timer = setTimeout(poll, bytes > lastBytes + MiB ? POLL_MS : QUIET_POLL_MS).unref();
  lastBytes = bytes;
  lowestBytes = Math.min(lowestBytes, bytes);
  if (bytes < HEAP_LIMIT_BYTES || bytes < lowestBytes + STEP_BYTES) return;
  lowestBytes = bytes;
  probeMemory();
}

/** Only the inspector can interrupt a loop that never returns. It is used in-process, with no port. */
export function probeMemory(): void {
  if (!process.features.inspector) return;
  inspector ??= connect();
  for (const sessionId of [...listening]) ask(sessionId);
}

/** Ended amid a probe, a thread in `Atomics.wait` goes on waiting, or V8 aborts the process. */
export async function terminateBetweenProbes(thread: Worker): Promise<number> {
  const sessionId = sessions.get(thread.threadId);
  const isAsked = (): boolean => sessionId !== undefined && !listening.has(sessionId);
  for (let waited = 0; isAsked() && waited < ANSWER_MS; waited += 5) await delay(5);
  return thread.terminate();
}

function ask(sessionId: string): void {
  listening.delete(sessionId);
  inspector?.post('NodeWorker.sendMessageToWorker', { sessionId, message: QUESTION });
}

function connect(): Session {
  const session = new (process.getBuiltinModule('node:inspector').Session)();
  session.connect();
  // Events interrupt this thread too, at any point of its code, so they are handled after it.
  const on = (event: string, handle: (params: Notice) => unknown): unknown =>
    session.on(`NodeWorker.${event}`, ({ params }: { params: Notice }) => {
      void Promise.resolve(params).then(handle);
    });
  on('attachedToWorker', ({ sessionId, workerInfo }) => {
    sessions.set(Number(/\d+/.exec(workerInfo.title)), sessionId);
    ask(sessionId);
  });
  on('detachedFromWorker', ({ sessionId }) => listening.delete(sessionId));
  on('receivedMessageFromWorker', ({ sessionId, message }) => {
    listening.add(sessionId);
    const { result } = JSON.parse(message) as { result?: { result?: { value?: number } } };
    watched.get(result?.result?.value ?? -1)?.();
  });
  session.post('NodeWorker.enable', { waitForDebuggerOnStart: false });
  process.prependOnceListener('exit', () => session.disconnect());
  return session;
}
