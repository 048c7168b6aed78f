#!/usr/bin/env -S node --max-semi-space-size=2
// Without that flag V8 grows the main thread's nursery to as much as 128 MiB, and it cannot be set later.

// Loading takes a while. Until `run` listens too, each signal is sent again rather than acted on.
if (process.argv[2] === 'run') {
  for (const signal of ['SIGHUP', 'SIGTERM', 'SIGINT'] as const) {
    process.on(signal, () => {
      if (process.listenerCount(signal) === 1) setTimeout(() => process.emit(signal), 10).unref();
    });
  }
  // Log rotation often sends these. One would open Node's debugger, and the other end the daemon.
  for (const signal of ['SIGUSR1', 'SIGUSR2']) process.on(signal, () => {});
}

// librdkafka's blocking calls share libuv's threads with file I/O, and four are too few when a
// broker is down. The size is read at first use, which an ES module entry point would already be.
process.env.UV_THREADPOOL_SIZE ??= '16';

const v8 = process.getBuiltinModule('node:v8');
// On a large machine V8 lets each thread's heap grow to four times what is alive in it.
v8.setFlagsFromString('--heap-growing-percent=30');
// A record passes through many small functions, and more of them inlined saves a twentieth.
v8.setFlagsFromString('--max-inlined-bytecode-size-cumulative=3000');
// Whatever is made while the old heap is being marked looks long-lived. V8 would then make such
// objects there for good, which doubles the cost of every record that a module sees.
v8.setFlagsFromString('--no-allocation-site-pretenuring');
// What runs once for each chunk or request costs more to optimize than that ever saves, and the
// compiler's memory stays. Later releases of V8 count calls instead, and lack the flag.
if (process.versions.v8.startsWith('11.')) v8.setFlagsFromString('--interrupt-budget=700000');

void import('./main.js');
