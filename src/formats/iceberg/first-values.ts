import type { JsonDocument } from '../../base/json/document.js';
import type { JsonNode } from '../../base/json/view.js';
import { PlainValues } from '../columns/plain.js';
import { putScalar } from '../columns/scalars.js';
import { excerpt } from '../columns/values.js';
import type { OutputRecord } from '../encoder.js';
import type { TimeReader } from '../time/reader.js';
import { countsTime, INSTANT, type PartitionTerm } from './partition-by.js';

interface Tally {
  /** The values that are times, less those that are not. */
  balance: number;
  firstMisfit?: string;
}

const trial = new PlainValues();

/** What a table's first rows hold in the fields of `partitionBy`. A shape cannot tell times from other text. */
export class FirstValues {
  private readonly tallies = new Map<string, Tally>();

  constructor(
    private readonly terms: PartitionTerm[],
    private readonly times: TimeReader,
  ) {}

  add(row: OutputRecord): void {
    const { json } = row;
    for (const term of this.terms) {
      const value = valueOf(json, row.root(), term.field);
      if (value === undefined) continue;
      const tally = this.tallies.get(term.field) ?? { balance: 0 };
      this.tallies.set(term.field, tally);
      if (!countsTime(term)) continue;
      trial.reset();
      const isTime = putScalar(json, value, INSTANT, trial, this.times);
      tally.balance += isTime ? 1 : -1;
      if (!isTime) tally.firstMisfit ??= excerpt(json.text(value));
    }
  }

  has(field: string): boolean {
    return this.tallies.has(field);
  }

  /** The fields under a time transform whose values are mostly no times, each with one of those. */
  nonTimes(): Map<string, string> {
    const unfit = [...this.tallies].filter(([, { balance }]) => balance < 0);
    return new Map(unfit.map(([field, { firstMisfit }]) => [field, firstMisfit!]));
  }
}

/** Undefined for a null too. A dot is a part of a name, or leads into an object. */
function valueOf(json: JsonDocument, node: JsonNode, field: string): JsonNode | undefined {
  let inner: JsonNode | undefined;
  for (let index = 0, count = json.isObject(node) ? json.count(node) : 0; index < count; index++) {
    const name = json.text(json.nameAt(node, index));
    const value = json.valueAt(node, index);
    if (name === field && !json.isAbsent(value)) return value;
    if (field.startsWith(`${name}.`)) inner ??= valueOf(json, value, field.slice(name.length + 1));
  }
  return inner;
}
