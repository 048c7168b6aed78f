import { sleep } from '../../src/base/clock.js';
import { PenstockError } from '../../src/base/errors.js';
import type { UploadPart, Store, Upload } from '../../src/stores/store.js';
import { collect } from '../support/collect.js';
import { CHECKPOINT_MS, type Scenario } from './scenario.js';
import type { Host } from './timeline.js';

const TIMED_OUT = new PenstockError('store.unavailable', 'no reply came', { retryable: true });

/** What lies between the daemons and the bucket. */
export class Network {
  downUntil = 0;
  /** Requests that no caller waits for, and that have yet to arrive. */
  strays = 0;
  /** While a request arrives: who will get its reply. */
  caller: Host | undefined;

  constructor(readonly scenario: Scenario) {}

  send<T>(host: Host, request: () => Promise<T>, repeat = request) {
    const { scenario } = this;
    const { timeline } = scenario;
    return new Promise<T>((resolve, reject) => {
      const timeOut = (fault: string) => {
        scenario.saw(fault, host.name);
        host.after(100, () => reject(TIMED_OUT));
      };
      if (scenario.stormy && timeline.now() < this.downUntil)
        return timeOut('request in an outage');
      if (scenario.strikes('lostRequest')) return timeOut('lost request');
      if (scenario.strikes('lateRequest')) {
        this.stray(repeat);
        return timeOut('late request');
      }
      if (scenario.strikes('repeatedRequest')) {
        scenario.saw('repeated request', host.name);
        this.stray(repeat);
      }
      timeline.after(this.latency(), () => {
        if (scenario.strikes('lostReply')) {
          request().catch(() => {});
          return timeOut('lost reply');
        }
        this.caller = host;
        const arriving = request();
        this.caller = undefined;
        arriving.then(
          (reply) => host.after(this.latency(), () => resolve(reply)),
          (error: unknown) => host.after(this.latency(), () => reject(error)),
        );
      });
    });
  }

  private latency() {
    return this.scenario.dice.between(1, this.scenario.chance(0.05) ? 90 : 20);
  }

  private stray(request: () => Promise<unknown>) {
    const { dice, timeline } = this.scenario;
    this.strays++;
    timeline.after(dice.between(1, dice.pick([0.3, 4]) * CHECKPOINT_MS), () => {
      this.strays--;
      request().catch(() => {});
    });
  }
}

/** One daemon's view of the bucket. `onStep` may crash or freeze it at any request. */
export class RemoteStore implements Store {
  readonly url: string;
  readonly minPartBytes: number;
  readonly partBytes: number;
  readonly partAlignment: number | undefined;
  readonly stampOf: Store['stampOf'];

  constructor(
    readonly bucket: Store,
    readonly network: Network,
    readonly host: Host,
    readonly onStep: (step: string) => void,
  ) {
    this.url = bucket.url;
    this.minPartBytes = bucket.minPartBytes;
    this.partBytes = bucket.partBytes;
    this.partAlignment = bucket.partAlignment;
    // A store with no least part stands for a directory.
    if (bucket.minPartBytes === 0) {
      this.stampOf = (key) => this.call('stamp', key, () => bucket.stampOf!(key));
    }
  }

  async prepare() {}

  create(key: string, bytes: Buffer) {
    return this.call('create', key, () => this.bucket.create(key, bytes));
  }

  overwrite(key: string, bytes: Buffer) {
    return this.call('overwrite', key, () => this.bucket.overwrite(key, bytes));
  }

  async *read(key: string) {
    yield* await this.call('read', key, () => collect(this.bucket.read(key)));
  }

  head(key: string) {
    return this.call('head', key, () => this.bucket.head(key));
  }

  async *list(prefix: string) {
    yield* await this.call('list', prefix, () => collect(this.bucket.list(prefix)));
  }

  delete(key: string) {
    return this.call('delete', key, () => this.bucket.delete(key));
  }

  beginUpload(key: string) {
    return this.call('begin', key, () => this.bucket.beginUpload(key));
  }

  uploadPart(upload: Upload, part: UploadPart) {
    // A request that outlives its call is already on the wire, and needs the buffers no more.
    const copy = { ...part, buffers: [Buffer.concat(part.buffers)] };
    const send = (sent: UploadPart) => () => this.bucket.uploadPart(upload, sent);
    return this.call('part', upload.key, send(part), send(copy));
  }

  async flushUpload() {}

  completeUpload(upload: Upload, etags: readonly string[]) {
    return this.call('complete', upload.key, () => this.bucket.completeUpload(upload, etags));
  }

  abortUpload(upload: Upload) {
    return this.call('abort', upload.key, () => this.bucket.abortUpload(upload));
  }

  async *listUploads() {
    yield* await this.call('list uploads', '', () => collect(this.bucket.listUploads()));
  }

  close() {}

  call<T>(step: string, key: string, request: () => Promise<T>, repeat = request): Promise<T> {
    const { host, network } = this;
    const { scenario } = network;
    const traced = (run: () => Promise<T>) => async () => {
      const reply = await run();
      scenario.trace(`${host.name} ${step} ${key} ${typeof reply === 'string' ? reply : ''}`);
      return reply;
    };
    const send = () =>
      scenario.print
        ? network.send(host, traced(request), traced(repeat))
        : network.send(host, request, repeat);

    // The blow falls just before the request leaves, or just after.
    const before = scenario.chance(0.5);
    if (before) this.onStep(step);
    // Unlike a frozen committer, a slow one keeps its partitions, so no rival folds its entries.
    const isCommit = step === 'commit' || (step === 'create' && key.endsWith('.metadata.json'));
    if (isCommit && scenario.strikes('slowCommit')) {
      scenario.saw('slow commit', host.name);
      return sleep(host, scenario.dice.between(1, 4 * CHECKPOINT_MS)).then(send);
    }
    if (host.state !== 'running') return new Promise<void>((go) => host.after(0, go)).then(send);
    const reply = send();
    if (!before) this.onStep(step);
    return reply;
  }
}
