import { systemClock } from '../../base/clock.js';
import { hasCode, messageOf, PenstockError } from '../../base/errors.js';
import { nameOf, seekCommand, type TopicPartition } from '../../base/partition.js';
import { retryBriefly } from '../../base/retry.js';
import { type Access, mapAhead, openAccess } from '../../sink/commit/access.js';
import { checkClaimable, finishEntry, unpublishedFiles } from '../../sink/commit/claim.js';
import { urlOf } from '../../sink/commit/entry.js';
import { PartitionLog } from '../../sink/commit/partition-log.js';
import { nextEntry } from '../../sink/commit/succession.js';
import { groupOf } from '../../daemon/settings.js';
import { fractionDone, withProgress } from '../../base/progress.js';
import { type Loss, Rebuilder } from './rebuild.js';
import { requireStore, selectLogs, selectPipeline, type JobFlags } from '../selection.js';
import { openAlone, openSinkParts, type SinkParts } from '../tables/writer.js';
import { confirm, counted, print } from '../../base/terminal.js';
import { connectReader, openSourceOf } from '../../daemon/lifecycle/open-source.js';
import type { Source } from '../../ingest/source.js';
import { contentsOf } from '../file-records.js';

const PARTITIONS_AT_ONCE = 16;
const REFUSALS = [
  'log.cannot-repair',
  'kafka.record-differs',
  'kafka.out-of-range',
  'system.file-changed',
  'log.other-archive',
] as const;

export interface RepairOptions extends JobFlags {
  yes?: boolean;
}

/** Writes again the files that newest entries decided and that never became visible. */
export async function runRepair(path: string | undefined, options: RepairOptions): Promise<void> {
  const { config, pipeline } = await selectPipeline(path, options);
  const store = requireStore(pipeline);
  const context = await openAlone(config, pipeline);
  const access = await openAccess(store);
  const partitions = await selectLogs(access, pipeline, options);
  const repairer = new Repairer(await openSinkParts(context, access), await openSourceOf(pipeline));
  await Promise.race([repairer.run(partitions, options), context.runtime.failure]);
}

class Repairer {
  private readonly access: Access;
  private refused = 0;

  constructor(
    private readonly parts: SinkParts,
    private readonly source: Source,
  ) {
    this.access = parts.access;
  }

  async run(partitions: TopicPartition[], { yes }: RepairOptions): Promise<void> {
    const losses: Loss[] = [];
    for await (const loss of mapAhead(partitions, PARTITIONS_AT_ONCE, (one) => this.find(one))) {
      if (loss && (await this.unlessRefused(loss, this.show(loss)))) losses.push(loss);
    }
    if (losses.length > 0) {
      await confirm(yes);
      await retryBriefly(() => this.access.store.prepare());
      const tools = await connectReader(this.parts.context, this.source);
      const rebuilder = new Rebuilder(this.parts, tools);
      const surveyed: Loss[] = [];
      for (const loss of losses) {
        if (await this.unlessRefused(loss, rebuilder.survey(loss))) surveyed.push(loss);
      }
      for (const [done, loss] of surveyed.entries()) {
        await withProgress(
          () => `repaired ${fractionDone(done, surveyed.length, 'partitions')}`,
          () => this.unlessRefused(loss, this.mend(loss, rebuilder)),
        );
      }
    }
    if (this.refused > 0) {
      const message = `${counted(this.refused, 'partition')} could not be repaired`;
      throw new PenstockError('log.cannot-repair', message);
    }
    if (losses.length === 0) await print('Nothing to repair: no partition waits on a lost file.');
  }

  private async find(partition: TopicPartition): Promise<Loss | undefined> {
    const log = new PartitionLog(partition, this.access);
    const groupOffset = await this.source.group?.offset(partition);
    const head = await log.newest();
    if (!head) return undefined;
    const group = groupOf(this.parts.context.config);
    checkClaimable(log, head, { groupOffset: undefined, start: undefined }, group);
    try {
      const lost = await unpublishedFiles(log, head, groupOffset);
      await log.checkTables(head);
      return lost.length > 0 ? { log, head, lost } : undefined;
    } catch (error) {
      if (!hasCode(error, 'table.rolled-back') && !hasCode(error, 'table.replaced')) throw error;
      this.refused++;
      await print(`${nameOf(partition)} cannot be repaired: ${messageOf(error)}.`);
      return undefined;
    }
  }

  private async show(loss: Loss): Promise<void> {
    await this.checkRepairable(loss);
    await print(`${nameOf(loss.log.partition)} has lost files, which will be written again:`);
    for (const file of loss.lost) {
      await print(`  ${urlOf(file, this.access.store)} (${contentsOf(file)})`);
    }
    if (loss.lost.every(({ table }) => table)) return;
    await print('  If a reader has moved them instead, their records will be there twice.');
  }

  private async checkRepairable({ log, head, lost }: Loss): Promise<void> {
    const { store, retry } = this.access;
    // No reader sees a file that its table does not list.
    for (const { key } of lost.filter(({ table }) => !table)) {
      if (!(await retry(() => store.head(key)))) continue;
      refuse(`${store.url}/${key} is there but altered, and would be repeated; remove it first`);
    }
    const { name, isRandom } = this.source;
    if (isRandom) refuse(`${name} cannot make the same records again`);
    const { hash } = this.parts.context.plan;
    if (head.config !== hash) {
      refuse(`config ${head.config} wrote its files, and this is ${hash}; repair with that one`);
    }
    const { first, end } = await this.source.extent(log.partition);
    if (lost.some(({ firstOffset }) => firstOffset < first) || head.to > end) {
      refuse(`${name} no longer has all the offsets of its files: it goes from ${first} to ${end}`);
    }
  }

  private async mend({ log, head, lost }: Loss, rebuilder: Rebuilder): Promise<void> {
    const name = nameOf(log.partition);
    const rebuilt = await rebuilder.rebuild({ log, head, lost });
    const author = { group: head.group, config: head.config, clock: systemClock };
    const changes = { files: rebuilt.files, lost: lost.map(({ key }) => key) };
    const entry = nextEntry(head, 'repair', author, changes);
    if (!(await log.decideOnce(entry))) {
      await rebuilt.discard();
      throw new PenstockError('log.moved', `the log of ${name} has moved on; look again`);
    }
    await finishEntry(log, entry);
    // So that the log does not depend on the new files. A daemon's claim in its place does as well.
    await log.decideOnce(nextEntry(entry, 'idle', author));
    await print(`${name} is repaired:`);
    for (const file of rebuilt.files) await print(`  ${urlOf(file, this.access.store)}`);
  }

  /** One partition's refusal does not keep the others stopped. */
  private async unlessRefused({ log, head, lost }: Loss, work: Promise<void>): Promise<boolean> {
    try {
      await work;
      return true;
    } catch (error) {
      if (!REFUSALS.some((code) => hasCode(error, code))) throw error;
      this.refused++;
      const { first, end } = await this.source.extent(log.partition);
      const to = head.to >= first && head.to <= end ? head.to : 'earliest';
      await print(`${nameOf(log.partition)} cannot be repaired: ${messageOf(error)}.`);
      if (lost.some(({ table }) => table)) {
        const seek = seekCommand(log.partition, 'table');
        await print(`  To write what ${this.source.name} has of them anew, run ${seek}.`);
      }
      await print(`  To go on without the files, run ${seekCommand(log.partition, to)}.`);
      return false;
    }
  }
}

function refuse(why: string): never {
  throw new PenstockError('log.cannot-repair', why);
}
