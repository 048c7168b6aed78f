// Figures come from Linux's /proc, from outside the process, so any program is measured alike.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { KiB } from '../src/base/units.js';

const MS_PER_CLOCK_TICK = 10;
const MEMORY_SAMPLE_MS = 20;

export interface Command {
  program: string;
  args: string[];
  env: NodeJS.ProcessEnv;
}

export interface Usage {
  wallMs: number;
  /** User and system time of every thread, start-up included. */
  cpuMs: number;
  peakRssBytes: number;
}

/** Runs a command to its end. No other child of this process may end meanwhile. */
export async function measure({ program, args, env }: Command): Promise<Usage> {
  const cpuBefore = cpuOfEndedChildren();
  const startedAt = performance.now();
  const child = spawn(program, args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
  const killChild = () => child.kill('SIGKILL');
  process.once('exit', killChild);

  let endOfLog = '';
  child.stderr.on('data', (text) => (endOfLog = (endOfLog + text).slice(-4000)));
  let peakRssBytes = 0;
  const sampler = setInterval(() => {
    peakRssBytes = memoryOf(child.pid!)?.peak ?? peakRssBytes;
  }, MEMORY_SAMPLE_MS);

  const [code, signal] = await once(child, 'close').finally(() => {
    clearInterval(sampler);
    process.off('exit', killChild);
  });
  if (code !== 0) throw new Error(`${args.join(' ')} ended with ${code ?? signal}:\n${endOfLog}`);
  const wallMs = performance.now() - startedAt;
  return { wallMs, cpuMs: cpuOfEndedChildren() - cpuBefore, peakRssBytes };
}

/** Resident bytes now, and the kernel's own high-water mark. Undefined once the process is gone. */
export function memoryOf(pid: number) {
  let status: string;
  try {
    status = readFileSync(`/proc/${pid}/status`, 'utf8');
  } catch {
    return undefined;
  }
  const [, peak, now] = /VmHWM:\s*(\d+).*VmRSS:\s*(\d+)/s.exec(status) ?? [];
  return now === undefined ? undefined : { now: Number(now) * KiB, peak: Number(peak) * KiB };
}

function cpuOfEndedChildren() {
  // Fields 16 and 17, cutime and cstime, counted from the state that follows the name.
  const [user, system] = readFileSync('/proc/self/stat', 'utf8')
    .split(') ')
    .at(-1)!
    .split(' ')
    .slice(13);
  return (Number(user) + Number(system)) * MS_PER_CLOCK_TICK;
}
