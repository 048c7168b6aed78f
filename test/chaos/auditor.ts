import { setTimeout as sleep } from 'node:timers/promises';
import { whole } from '../../bench/figures.js';
import { isDataFile } from '../../bench/outputs.js';
import { messageOf } from '../../src/base/errors.js';
import type { Kafka, Loaded } from '../support/kafka.js';
import { LineChecker, type Verdict } from '../support/line-checker.js';

interface Audit extends Verdict {
  /** Times that the group's offsets were compared with the visible files. */
  samples: number;
  earlyCommits: number;
  changedObjects: number;
  unfinishedUploads: number;
}

/** A bucket, as a reader that shares no code with Penstock sees it. */
export interface BucketView {
  /** Each visible object, with a text that changes when its bytes do. */
  objects(): Promise<[key: string, fingerprint: string][]>;
  read(key: string): AsyncIterable<Buffer>;
  /** The keys of unfinished uploads. */
  uploads(): Promise<string[]>;
  /** Writes that replaced a visible object, if the server counts them. */
  overwrites?(): number;
}

/** How to find the load's lines in files that are not just those lines. */
export interface Contents {
  holdsRecords(key: string): boolean;
  /** Called between listing new files and reading them. */
  beforeReading(): Promise<void>;
  read(key: string): AsyncIterable<Buffer>;
}

interface Subject {
  contents?: Contents | undefined;
  kafka: Pick<Kafka, 'committed'>;
  bucket: BucketView;
  topic: string;
  group: string;
  seed: number;
}

/**
 * Watches the bucket and the group as a reader would, without Penstock's log. A load's topic has no
 * transaction markers, so a record's offset is its sequence.
 */
export class Auditor {
  private readonly checker: LineChecker;
  private readonly fingerprints = new Map<string, string>();
  private readonly changed = new Set<string>();
  private readonly earlyCommits = new Set<string>();
  private samples = 0;
  private watching?: Promise<void>;
  private isStopping = false;

  constructor(private readonly subject: Subject) {
    this.checker = new LineChecker(subject.seed);
  }

  watch(everyMs: number) {
    this.watching = (async () => {
      while (!this.isStopping) {
        await this.sample().catch((error) => {
          // The group's coordinator may be the broker that is down.
          if (!messageOf(error).startsWith('Kafka committed')) throw error;
        });
        await sleep(everyMs);
      }
    })();
  }

  async stopWatching() {
    this.isStopping = true;
    await this.watching;
  }

  /** Offsets are read first, so whatever they cover must be in the listing that follows. */
  async sample() {
    const { kafka, topic, group } = this.subject;
    const offsets = (await kafka.committed(group))[topic] ?? {};
    await this.readNewObjects();
    this.samples++;
    for (const [partition, offset] of Object.entries(offsets)) {
      const visible = this.checker.unbrokenRun(Number(partition));
      if (offset <= visible) continue;
      this.earlyCommits.add(
        `partition ${partition} was committed to ${offset}, visible to ${visible}`,
      );
    }
  }

  /** Call once the daemons have stopped. */
  async finish(loaded: Loaded): Promise<Audit> {
    await this.stopWatching();
    await this.sample();

    const { bucket } = this.subject;
    const verdict = this.checker.verdict(loaded);
    const uploads = await bucket.uploads();
    const overwrites = bucket.overwrites?.() ?? 0;
    const some = (faults: Iterable<string>) => [...faults].slice(0, 5);
    return {
      ...verdict,
      samples: this.samples,
      earlyCommits: this.earlyCommits.size,
      changedObjects: Math.max(this.changed.size, overwrites),
      unfinishedUploads: uploads.length,
      faults: [
        ...verdict.faults,
        ...some(this.earlyCommits),
        ...some(this.changed).map((key) => `${key} changed or vanished after it was visible`),
        ...(overwrites > 0 ? [`${overwrites} writes replaced a visible object`] : []),
        ...some(uploads.map((key) => `the upload of ${key} was left unfinished`)),
      ],
    };
  }

  private async readNewObjects() {
    const { bucket, contents } = this.subject;
    const holdsRecords = contents?.holdsRecords ?? isDataFile;
    const visible = new Map((await bucket.objects()).filter(([key]) => holdsRecords(key)));
    if (visible.size > this.fingerprints.size) await contents?.beforeReading();
    for (const [key, fingerprint] of this.fingerprints) {
      if (visible.get(key) !== fingerprint) this.changed.add(key);
    }
    for (const [key, fingerprint] of visible) {
      if (this.fingerprints.has(key)) continue;
      this.fingerprints.set(key, fingerprint);
      await this.checker.read(key, (contents ?? bucket).read(key));
    }
  }
}

export function formatAudit(audit: Audit) {
  return [
    `${whole(audit.records)} records in ${whole(audit.files)} files`,
    `${audit.lost} lost, ${audit.repeated} repeated, ${audit.reordered} out of order, ${audit.foreign} altered`,
    `${audit.changedObjects} visible objects changed, ${audit.unfinishedUploads} uploads unfinished`,
    `${audit.earlyCommits} offsets ahead of the visible files, in ${whole(audit.samples)} samples`,
  ].join('\n');
}
