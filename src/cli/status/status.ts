import { parseAddresses } from '../../base/address.js';
import { print } from '../../base/terminal.js';
import { requireAllAnswered, viewGroup } from './group-view.js';
import { statusLines } from './status-text.js';

const DEFAULT_ROWS = 24;

interface StatusOptions {
  http?: string;
  json?: boolean;
  all?: boolean;
}

export async function runStatus({ http, json, all }: StatusOptions): Promise<void> {
  const view = await viewGroup(parseAddresses(http));
  if (view.daemons.length > 0) {
    const options = { maxRows: all ? Infinity : DEFAULT_ROWS, now: Date.now() };
    await print(json ? JSON.stringify(view) : statusLines(view, options).join('\n'));
  }
  requireAllAnswered(view);
}
