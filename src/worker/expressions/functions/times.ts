// Times are kept to the millisecond, and are read and shown in the pipeline's zone.
import { messageOf } from '../../../base/errors.js';
import { DAY, SECOND } from '../../../base/units.js';
import { isDay } from '../../../formats/columns/times.js';
import { timePrinter } from '../../../formats/time/printer.js';
import { cannotCompute, Decimal } from '../decimal.js';
import { mapped, type Evaluate, type Value } from '../values.js';
import { countValue, textValue, type Builtins, type Call } from './call.js';

const SQL_PATTERN = 'yyyy-MM-dd HH:mm:ss';

function withPattern<Result>(call: Call, use: (pattern: string) => Result): Result {
  const pattern = call.has(1) ? call.fixedText(1, 'a pattern') : SQL_PATTERN;
  try {
    return use(pattern);
  } catch (error) {
    throw call.mistake(1, messageOf(error));
  }
}

/** The first argument, read by the pattern in the second if there is one. */
function timeOf(call: Call): Evaluate<'time'> {
  if (!call.has(1)) return call.time(0);
  const times = withPattern(call, (pattern) => call.scope.times.withPattern(pattern));
  return call.converter.timeFrom(call.any(0), call.parts.source(call.trees[0]!), times);
}

/** Of a count since 1970 that has this many digits after the second. */
function counted(call: Call, digits: number): Evaluate<'time'> {
  const factor = Decimal.parse(`1e${3 - digits}`);
  return mapped(call.number(0), (count) => {
    const time = Number(count.times(factor).rounded(0, 'down').units);
    if (isDay(time / DAY)) return time;
    throw cannotCompute(
      'the time is outside the years 0001 to 9999. Is the count in another unit?',
    );
  });
}

function printed(call: Call, time: Evaluate<'time'>): Value {
  const { zone } = call.scope.times;
  const print = withPattern(call, timePrinter);
  return textValue(mapped(time, (instant) => print(instant, zone.offsetAt(instant))));
}

function part(of: (wall: Date) => number): Builtins[string] {
  return (call) => {
    const { zone } = call.scope.times;
    return countValue(mapped(call.time(0), (time) => of(new Date(time + zone.offsetAt(time)))));
  };
}

export function toTimestamp(call: Call): Value {
  return { type: 'time', evaluate: timeOf(call) };
}

export function toDate(call: Call): Value {
  const { zone } = call.scope.times;
  const startOfDay = (time: number): number =>
    zone.instantOf(Math.floor((time + zone.offsetAt(time)) / DAY) * DAY);
  return { type: 'date', evaluate: mapped(timeOf(call), startOfDay) };
}

export const TIMES: Builtins = {
  'now()': () => ({ type: 'time', evaluate: (row) => row.now }),
  'to_timestamp(time[, pattern])': toTimestamp,
  'to_date(time[, pattern])': toDate,
  'to_timestamp_ltz(count, digits)': (call) => ({
    type: 'time',
    evaluate: counted(call, call.fixedCount(1, 0, 9)),
  }),
  'unix_timestamp(time[, pattern])': (call) =>
    countValue(mapped(timeOf(call), (time) => Math.floor(time / SECOND))),
  'from_unixtime(seconds[, pattern])': (call) => printed(call, counted(call, 0)),
  'date_format(time, pattern)': (call) => printed(call, call.time(0)),
  'year(time)': part((wall) => wall.getUTCFullYear()),
  'month(time)': part((wall) => wall.getUTCMonth() + 1),
  'day(time)': part((wall) => wall.getUTCDate()),
  'hour(time)': part((wall) => wall.getUTCHours()),
  'minute(time)': part((wall) => wall.getUTCMinutes()),
  'second(time)': part((wall) => wall.getUTCSeconds()),
};
