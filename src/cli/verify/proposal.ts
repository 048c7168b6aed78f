import { confirm, counted, print } from '../../base/terminal.js';
import { parseConfigHash } from '../config-hash.js';
import type { PipelineLogs } from '../selection.js';
import { refuse } from '../usage.js';
import type { Accepted, AcceptedChanges } from './accepted.js';
import type { Finding } from './log-audit.js';

const MAX_NAME_LENGTH = 200;
/** They make one object, which every `verify` reads. */
const MAX_CHANGES = 100_000;

export interface AcceptOptions {
  accept?: string;
  config?: string;
  match?: string;
  yes?: boolean;
}

/** The faults that `--accept` picks, until the operator has agreed to them. */
export class Proposal {
  faults = 0;
  private readonly changes: AcceptedChanges = { files: [], rows: [] };
  private readonly hash: string;
  private isFull = false;

  private constructor(
    private readonly name: string,
    private readonly options: AcceptOptions,
  ) {
    this.hash = parseConfigHash(options.config);
  }

  /** Undefined without `--accept`. */
  static of(options: AcceptOptions): Proposal | undefined {
    const { accept, config, match, yes } = options;
    if (accept === undefined) {
      if ((config ?? match ?? yes) === undefined) return undefined;
      refuse('--config, --match and --yes go with --accept');
    }
    const name = accept.trim();
    // In `--accept --yes` and `--accept pipelines.yaml`, the name was forgotten.
    if (name === '' || name.length > MAX_NAME_LENGTH || /^-|^\S+\.ya?ml$/.test(name)) {
      refuse(
        `--accept: expected a name of up to ${MAX_NAME_LENGTH} characters, such as "erased a user"`,
      );
    }
    return new Proposal(name, options);
  }

  /** @param line The fault as it is printed. */
  takes({ changes, config = '' }: Finding, line: string): boolean {
    const { files, rows } = this.changes;
    if (!changes || !config.startsWith(this.hash) || !line.includes(this.options.match ?? '')) {
      return false;
    }
    if ((this.isFull ||= files.length + rows.length >= MAX_CHANGES)) return false;
    for (const file of changes.files) files.push(file);
    for (const span of changes.rows) rows.push(span);
    this.faults++;
    return true;
  }

  async settle({ pipeline, access, partitions }: PipelineLogs, accepted: Accepted): Promise<void> {
    if (this.faults === 0) return print('There is nothing to accept.');
    const faults = counted(this.faults, 'fault');
    await print(`This accepts ${faults}, marked ACCEPT above, as "${this.name}".`);
    await confirm(this.options.yes);
    const url = await accepted.add(this.name, this.changes);
    await print(`Accepted ${faults}. To take that back, delete ${url}.`);
    if (this.isFull) await print('That is the most for one run; run it again for the rest.');
    await accepted.prune(partitions, access.clock.now() - pipeline.retention);
  }
}
