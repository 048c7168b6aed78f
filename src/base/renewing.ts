import type { Clock } from './clock.js';
import { MINUTE, SECOND } from './units.js';

/** Temporary keys last at least a quarter of an hour. */
const USUAL_LIFE_MS = 15 * MINUTE;
/** Keeps a lasting refusal from becoming a flood of requests. */
const QUIET_MS = SECOND;

export interface Expiring<Value> {
  value: Value;
  /** Undefined if its giver does not say. */
  lifeMs: number | undefined;
}

/** A secret that expires. It is fetched again halfway through its life, and after a refusal. */
export class Renewing<Value> {
  private held: { value: Value; at: number; lifeMs: number } | undefined;
  private triedAt = -Infinity;
  private renewal: Promise<Value> | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly fetch: () => Promise<Expiring<Value>>,
  ) {}

  async get({ fresh = false } = {}): Promise<Value> {
    const { held } = this;
    if (!held) return this.renew();
    const now = this.clock.now();
    const age = Math.abs(now - held.at);
    const isQuiet = !this.renewal && Math.abs(now - this.triedAt) < QUIET_MS;
    if (fresh || age >= held.lifeMs) return isQuiet ? held.value : this.renew();
    // What is in hand is good for a while yet, so nothing waits for this or fails with it.
    if (age >= held.lifeMs / 2 && !isQuiet) this.renew().catch(() => {});
    return held.value;
  }

  /** For one that came by another way. */
  take({ value, lifeMs = USUAL_LIFE_MS }: Expiring<Value>): Value {
    this.held = { value, at: this.clock.now(), lifeMs };
    return value;
  }

  private renew(): Promise<Value> {
    if (this.held) this.triedAt = this.clock.now();
    return (this.renewal ??= this.fetch()
      .then((lease) => this.take(lease))
      .finally(() => (this.renewal = undefined)));
  }
}
