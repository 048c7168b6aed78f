// A day of orders whose fields come and change, in three waves, and what a reader must make of it.
import type { MockRecord } from '../support/mock-kafka.js';

const MIDNIGHT = Date.UTC(2026, 0, 31);
const HOUR_MS = 3_600_000;
export const PARTITIONS = 4;
export const WAVE_RECORDS = 400;

interface Order {
  id: number;
  hour: number;
  price: number;
  uid: number | string;
  off: number | null;
  tags: number[];
  geo: { city?: string; zip?: number };
  coupon?: number | string;
}

/** Each wave is eight hours. One order in five of the later waves is for an hour that has passed. */
function orderOf(id: number): Order {
  const wave = Math.floor(id / WAVE_RECORDS);
  const turn = Math.floor(id / PARTITIONS);
  const hour = turn % 5 === 0 ? turn % (8 * wave + 1) : 8 * wave + (turn % 8);
  return {
    id,
    hour,
    price: hour % 2 ? 10.5 : 10,
    uid: hour % 3 ? turn % 7 : `${turn % 7}`,
    off: wave > 0 && turn % 2 ? 5 : null,
    tags: wave > 1 ? [1, turn] : [],
    geo: [{}, { city: 'Hangzhou' }, { zip: turn, city: 'Oslo' }][wave]!,
    // Daemons that share the partitions may each see one type of it.
    ...(wave > 1 && { coupon: id % PARTITIONS === 0 ? `${turn}` : turn }),
  };
}

const orders = Array.from({ length: 3 * WAVE_RECORDS }, (_, id) => orderOf(id));

export function recordsOf(wave: number): MockRecord[] {
  return orders.slice(wave * WAVE_RECORDS, (wave + 1) * WAVE_RECORDS).map((order) => ({
    value: JSON.stringify({ ...order, at: MIDNIGHT + order.hour * HOUR_MS }),
    partition: order.id % PARTITIONS,
  }));
}

/** In SQL that Spark and DuckDB share. */
export const SUMS = `
  SELECT hour, count(*), sum(id), CAST(2 * sum(price) AS BIGINT), count(DISTINCT uid),
    coalesce(sum(off), 0), sum(CASE WHEN tags IS NULL THEN 0 ELSE array_size(tags) END),
    count(geo.city), coalesce(sum(geo.zip), 0), coalesce(sum(CAST(coupon AS BIGINT)), 0)
  FROM files GROUP BY hour ORDER BY hour`;

export const RIGHT_SUMS = Array.from({ length: 24 }, (_, hour) => {
  const own = orders.filter((order) => order.hour === hour);
  const sum = (of: (order: Order) => unknown) =>
    own.reduce((total, order) => total + Number(of(order) ?? 0), 0);
  const users = new Set(own.map(({ uid }) => `${uid}`)).size;
  return [
    [hour, own.length, sum(({ id }) => id), sum(({ price }) => 2 * price), users],
    [sum(({ off }) => off), sum(({ tags }) => tags.length), sum(({ geo }) => !!geo.city)],
    [sum(({ geo }) => geo.zip), sum(({ coupon }) => coupon)],
  ]
    .flat()
    .join('|');
});
