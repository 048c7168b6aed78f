import { createRequire } from 'node:module';
import type Koffi from 'koffi';
import { unlessThrown } from '../../base/errors.js';

/** Does nothing without koffi, or if this C library lacks the function: Node's way is then all. */
function call(signature: string, argument: number): void {
  const require = createRequire(import.meta.url);
  unlessThrown((): unknown =>
    (require('koffi') as typeof Koffi).load(null).func(signature)(argument),
  );
}

/**
 * Node ends its threads before it exits. One that is inside an add-on or a system call holds the
 * exit until its call returns and may then abort the process. So while `isBusy`, the process leaves
 * through the C library instead, once the exit listeners that came before this one have run.
 */
export function exitAbruptlyWhile(isBusy: () => boolean): void {
  process.once('exit', (code) => isBusy() && call('void _exit(int)', code));
}

/** glibc keeps what a dead thread's Buffers took, and the next thread would take as much again. */
export function returnFreedMemory(): void {
  call('int malloc_trim(size_t)', 0);
}
