// Seeded events, as each kind of producer sends them and as a reader should see them.
import fc from 'fast-check';
import { decimalBytes, recordOf } from '../support/schema-registry.js';

const DAY_MS = 86_400_000;
const FIRST_DAY = Date.parse('0001-01-01') / DAY_MS;
const LAST_DAY = Date.parse('9999-12-31') / DAY_MS;

const orNull = <T>(value: fc.Arbitrary<T>) => fc.option(value, { freq: 6 });
const long = fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n);
const text = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.string({ unit: fc.constantFrom(...',"\'\\\n\r\t \0a杭😀') }),
);

const event = fc.record({
  id: orNull(long),
  /** In billionths. */
  price: orNull(fc.bigInt(1n - 10n ** 38n, 10n ** 38n - 1n)),
  ratio: orNull(fc.double({ noNaN: true, noDefaultInfinity: true })),
  name: orNull(text),
  flag: orNull(fc.boolean()),
  /** In microseconds. */
  at: orNull(fc.bigInt(BigInt(FIRST_DAY * DAY_MS) * 1000n, BigInt(LAST_DAY * DAY_MS) * 1000n)),
  day: orNull(fc.integer({ min: FIRST_DAY, max: LAST_DAY })),
  blob: orNull(fc.uint8Array().map((bytes) => Buffer.from(bytes))),
  tags: orNull(fc.array(orNull(text), { maxLength: 3 })),
  place: orNull(fc.record({ city: orNull(text), zip: orNull(long) })),
});

export type Event = typeof event extends fc.Arbitrary<infer Value> ? Value : never;

export function sampleEvents(seed: number, count: number): Event[] {
  const events = fc.sample(event, { seed, numRuns: count });
  Object.assign(events[0]!, { id: 9007199254740993n, name: '', ratio: -0 });
  Object.assign(events[1]!, { id: 3758801242992936400n, name: null });
  return events;
}

type Forms<Form> = { [Name in keyof Event]: (value: NonNullable<Event[Name]>) => Form };

function convert<Form>(event: Event, forms: Forms<Form>) {
  const entries = Object.entries(forms).map(([name, form]) => {
    const value = event[name as keyof Event];
    return [name, value === null ? null : form(value as never)] as const;
  });
  return Object.fromEntries(entries);
}

const textForms: Forms<string> = {
  id: String,
  price: (price) => {
    const size = price < 0n ? -price : price;
    const fraction = String(size % 10n ** 9n).padStart(9, '0');
    return `${price < 0n ? '-' : ''}${size / 10n ** 9n}.${fraction}`;
  },
  ratio: (ratio) => (Object.is(ratio, -0) ? '-0.0' : ratio.toExponential()),
  name: String,
  flag: String,
  at: (at) => {
    const micros = ((at % 1000n) + 1000n) % 1000n;
    const toMillis = new Date(Number((at - micros) / 1000n)).toISOString();
    return toMillis.replace('Z', `${String(micros).padStart(3, '0')}Z`);
  },
  day: (day) => new Date(day * DAY_MS).toISOString().slice(0, 10),
  blob: (blob) => blob.toString('base64'),
  tags: (tags) => JSON.stringify(tags),
  place: ({ city, zip }) => `{"city":${JSON.stringify(city)},"zip":${zip}}`,
};

export function asJson(event: Event) {
  const members = Object.entries(convert(event, textForms)).map(([name, text]) => {
    const isString = ['name', 'at', 'day', 'blob'].includes(name);
    return `"${name}":${isString ? JSON.stringify(text) : text}`;
  });
  return `{${members.join(',')}}`;
}

export function asCsv(event: Event) {
  const fields = Object.values(convert(event, textForms));
  return fields.map((text) => (text === null ? '\\N' : `"${text.replaceAll('"', '""')}"`)).join();
}

export function asAvro(event: Event) {
  return { ...event, price: event.price === null ? null : decimalBytes(event.price) };
}

export const COLUMNS = {
  id: 'long',
  price: 'decimal(38,9)',
  ratio: 'double',
  name: 'string',
  flag: 'boolean',
  at: 'timestamp',
  day: 'date',
  blob: 'binary',
  tags: ['string'],
  place: { city: 'string', zip: 'long' },
};

export const AVRO_SCHEMA = recordOf('Event', {
  id: ['null', 'long'],
  price: ['null', { type: 'bytes', logicalType: 'decimal', precision: 38, scale: 9 }],
  ratio: ['null', 'double'],
  name: ['null', 'string'],
  flag: ['null', 'boolean'],
  at: ['null', { type: 'long', logicalType: 'timestamp-micros' }],
  day: ['null', { type: 'int', logicalType: 'date' }],
  blob: ['null', 'bytes'],
  tags: ['null', { type: 'array', items: ['null', 'string'] }],
  place: ['null', recordOf('Place', { city: ['null', 'string'], zip: ['null', 'long'] })],
});

const tag = (type: string, value: unknown) => (value === null ? null : `${type}:${value}`);

const readForms: Forms<unknown> = {
  id: (id) => tag('int64', id),
  price: (price) => tag('decimal(38,9)', textForms.price(price)),
  ratio: (ratio) => {
    const bytes = Buffer.alloc(8);
    bytes.writeDoubleBE(ratio);
    return tag('double', bytes.toString('hex'));
  },
  name: (name) => tag('string', name),
  flag: (flag) => tag('bool', flag),
  at: (at) => tag('instant[us]', at),
  day: (day) => tag('date', day),
  blob: (blob) => tag('binary', blob.toString('hex')),
  tags: (tags) => tags.map((text) => tag('string', text)),
  place: ({ city, zip }) => ({ city: tag('string', city), zip: tag('int64', zip) }),
};

/** In the form that readback.py prints. */
export function asRead(event: Event) {
  return convert(event, readForms);
}

/** Inference never takes a string for anything else. */
export function asInferred(event: Event) {
  const { at, day, blob } = convert(event, textForms);
  return {
    ...asRead(event),
    at: tag('string', at),
    day: tag('string', day),
    blob: tag('string', blob),
  };
}
