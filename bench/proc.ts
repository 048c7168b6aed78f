// Figures come from Linux's /proc, from outside the process, so any program is measured alike.
import { closeSync, openSync, readdirSync, readFileSync, readlinkSync, readSync } from 'node:fs';
import { KiB, MiB } from '../src/base/units.js';

const MS_PER_CLOCK_TICK = 10;
/** Places in `stat`, counted from the state that follows the name. */
const OWN_TIMES = 11;
const ENDED_CHILDREN_TIMES = 13;

/** Resident bytes now, and the kernel's own high-water mark. Undefined once the process is gone. */
export function memoryOf(pid: number) {
  const [, peak, now] = /VmHWM:\s*(\d+).*VmRSS:\s*(\d+)/s.exec(read(`${pid}/status`) ?? '') ?? [];
  return now === undefined ? undefined : { now: Number(now) * KiB, peak: Number(peak) * KiB };
}

/** User and system time of all threads, in ms. */
export const cpuOf = (pid: number) => statOf(`${pid}`, OWN_TIMES)?.cpuMs;

export const cpuOfEndedChildren = () => statOf('self', ENDED_CHILDREN_TIMES)!.cpuMs;

export function threadsOf(pid: number) {
  return (unlessGone(() => readdirSync(`/proc/${pid}/task`)) ?? []).flatMap((id) => {
    const stat = statOf(`${pid}/task/${id}`, OWN_TIMES);
    return stat ? [{ id: Number(id), ...stat }] : [];
  });
}

/**
 * Reads the open files of a process whose paths have this text. On a virtual machine the first read
 * of cached pages that have lain idle can be ten times dearer, and the first contender would pay.
 */
export function warmFilesOf(pid: number, text: string) {
  const piece = Buffer.alloc(MiB);
  for (const number of readdirSync(`/proc/${pid}/fd`)) {
    const path = unlessGone(() => readlinkSync(`/proc/${pid}/fd/${number}`));
    if (!path?.includes(text)) continue;
    const file = openSync(path, 'r');
    while (readSync(file, piece) > 0);
    closeSync(file);
  }
}

/** All that a process has passed to `write` and `sendfile`: for a broker, what it has served. */
export const bytesWrittenBy = (pid: number) => Number(/wchar: (\d+)/.exec(read(`${pid}/io`)!)![1]);

function statOf(path: string, times: number) {
  const [, name, rest] = /\((.*)\) (.*)/s.exec(read(`${path}/stat`) ?? '') ?? [];
  if (name === undefined) return undefined;
  const [user, system] = rest!.split(' ').slice(times);
  return { name, cpuMs: (Number(user) + Number(system)) * MS_PER_CLOCK_TICK };
}

const read = (path: string) => unlessGone(() => readFileSync(`/proc/${path}`, 'utf8'));

function unlessGone<Value>(look: () => Value) {
  try {
    return look();
  } catch {
    return undefined;
  }
}
