import { setTimeout as delay } from 'node:timers/promises';
import { type Address, parseAddresses } from '../../base/address.js';
import { SECOND } from '../../base/units.js';
import { type GroupView, requireAllAnswered, viewGroup } from './group-view.js';
import { screenLines } from './screen.js';
import { refuse } from '../usage.js';

const ENTER_SCREEN = '\x1b[?1049h\x1b[?25l';
const LEAVE_SCREEN = '\x1b[?25h\x1b[?1049l';
const HOME = '\x1b[H';
const ERASE_LINE = '\x1b[K';
const ERASE_BELOW = '\x1b[J';
/** q, Ctrl-C and Ctrl-D. */
const QUIT_KEYS = ['q', '\x03', '\x04'];

/** Once it has begun, it outlasts a daemon's restart. */
export async function runTop({ http }: { http?: string }): Promise<void> {
  const { stdin, stdout } = process;
  const addresses = parseAddresses(http);
  if (!stdout.isTTY) refuse('`top` needs a terminal; use `penstock status`');
  const view = await viewGroup(addresses);
  if (view.daemons.length === 0) requireAllAnswered(view);

  const quit = new Promise<void>((resolve) => {
    for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, resolve);
    if (!stdin.isTTY) return;
    stdin.setRawMode(true).on('data', (keys) => {
      if (QUIT_KEYS.some((key) => keys.includes(key))) resolve();
    });
  });
  stdout.write(ENTER_SCREEN);
  // At the exit, so that no frame can follow it.
  process.once('exit', () => stdout.write(LEAVE_SCREEN));
  await Promise.race([quit, keepDrawing(addresses, view)]);
}

async function keepDrawing(addresses: Address[], first: GroupView): Promise<never> {
  const { stdout } = process;
  let view = first;
  const draw = (): void => {
    const size = { rows: stdout.rows || 24, columns: stdout.columns || 80 };
    const lines = screenLines(view, size, Date.now());
    stdout.write(HOME + lines.join(`${ERASE_LINE}\n`) + ERASE_BELOW);
  };
  stdout.on('resize', draw);
  for (;;) {
    draw();
    await delay(SECOND);
    view = await viewGroup(addresses);
  }
}
