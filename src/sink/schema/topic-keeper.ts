import { untilSuccess } from '../../base/shared-calls.js';
import { DAY } from '../../base/units.js';
import type { Access } from '../commit/access.js';
import { shapesOfFiles } from './earlier-files.js';
import { SchemaKeeper } from './keeper.js';
import type { Keepers, Offer, SchemaNews, SchemaRules } from './keeper.js';
import { newestSchema, offerSchema, type SchemaVersion } from './versions.js';

/** Keeps the schema of a topic's files, as versions in the sink's store. */
export class TopicKeeper extends SchemaKeeper<SchemaVersion> implements Keepers {
  constructor(
    private readonly access: Access,
    private readonly topic: string,
    rules: SchemaRules,
    tell: (news: SchemaNews) => void,
    beforeInferring?: () => Promise<void>,
  ) {
    super(rules, tell, beforeInferring);
  }

  keeperOf(): this {
    return this;
  }

  readonly load = untilSuccess(async () => {
    const { access, topic, rules } = this;
    this.adopt(await newestSchema(access, topic), false);
    if (this.stored || rules.isClosed || rules.isText) return;
    // As if their rows had been seen: a source's types come first, and new rows may widen them.
    for await (const shape of shapesOfFiles(access, topic)) this.seen.merge(shape);
    this.derive();
  });

  /** Writes the schema again once a day, which keeps it ahead of a lifecycle rule. */
  renew(): Promise<void> {
    return this.inTurn(async () => {
      while (this.stored && this.access.clock.now() - this.stored.at >= DAY) {
        await this.offer(this.stored);
      }
    });
  }

  protected store(own: Offer): Promise<SchemaVersion> {
    return offerSchema(this.access, this.topic, this.stored, own);
  }
}
