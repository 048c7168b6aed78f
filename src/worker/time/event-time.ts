import { PenstockError } from '../../base/errors.js';
import { excerpt } from '../../formats/columns/values.js';
import { isPlausible, spellsDate } from '../../formats/time/epochs.js';
import type { JsonNode } from '../../base/json/view.js';
import { parseFieldPath } from '../fields/field-path.js';
import { routingReader, type ReadField, type Scope } from '../fields/fields.js';
import type { Row } from '../row.js';
import type { TimeField, TimeSettings } from '../../formats/time/settings.js';
import { TimeValues } from './values.js';

/** Finds a row's time, in milliseconds. */
export interface TimestampAssigner {
  timeOf(row: Row): number;
  /** The same, for a clock that needs no more of a row than this. */
  timeFrom?(timestamp: number, now: number): number;
  /** The last row had no usable time of the kind that was asked for, and was given another. */
  readonly fellBack: boolean;
}

const processingTime: TimestampAssigner = {
  timeOf: (row) => row.input.now,
  timeFrom: (_, now) => now,
  fellBack: false,
};

/** A record with no usable timestamp is still good data, so it is filed by the clock. */
class KafkaTime implements TimestampAssigner {
  fellBack = false;

  timeOf({ timestamp, input }: Row): number {
    return this.timeFrom(timestamp, input.now);
  }

  timeFrom(timestamp: number, now: number): number {
    this.fellBack = !isPlausible(timestamp);
    return this.fellBack ? now : timestamp;
  }
}

export function openTimestamps(time: TimeSettings, scope: Scope): TimestampAssigner {
  if (time === 'kafka') return new KafkaTime();
  if (time === 'processing') return processingTime;
  const { field } = time;
  return field === undefined ? new KafkaTime() : new FieldTime(field, time, scope);
}

class FieldTime implements TimestampAssigner {
  fellBack = false;
  private readonly kafka = new KafkaTime();
  private readonly read: ReadField;
  private readonly values: TimeValues;

  constructor(
    private readonly field: string,
    private readonly settings: TimeField,
    scope: Scope,
  ) {
    // The record's own timestamp is `time: kafka`, so here the name can only mean the value's.
    const path = field === 'timestamp' ? 'record:value.timestamp' : field;
    this.read = routingReader(parseFieldPath(path), scope);
    this.values = new TimeValues(scope.times);
  }

  timeOf(row: Row): number {
    const node = this.read(row);
    const time = row.json.isAbsent(node) ? NaN : this.values.timeIn(row, node);
    this.fellBack = !isPlausible(time);
    if (!this.fellBack) return time;
    const { onInvalid } = this.settings;
    if (onInvalid === 'processing') return processingTime.timeOf(row);
    if (onInvalid === 'kafka' || row.form === 'tombstone') return this.kafka.timeOf(row);
    throw this.badTime(row, node, time);
  }

  private badTime({ json }: Row, node: JsonNode, time: number): PenstockError {
    const { field } = this;
    if (json.isAbsent(node)) {
      return new PenstockError('record.no-time', `The time field ${field} is missing or null`);
    }
    const found = excerpt(json.text(node));
    const why = !Number.isNaN(time)
      ? `not between 1971 and 2200. Is its unit really ${this.settings.unit}?`
      : spellsDate(Buffer.from(found.trim()))
        ? 'which could be a date or a count since 1970. For a date, set `time.pattern`'
        : 'not a time, or one that could be read in several ways. Give its form in `time.pattern`';
    return new PenstockError(
      'record.bad-time',
      `The time field ${field} is ${JSON.stringify(found)}, ${why}`,
    );
  }
}
