// Schemas and lookups in a running daemon.
import { join } from 'node:path';
import t from 'tap';
import { startDaemon, temporaryDirectory } from '../support/daemon.js';
import { columnsOf } from '../support/parquet.js';
import { put, reload } from '../support/reload.js';
import { FakeRegistry, framed, reply } from '../support/schema-registry.js';
import { sideBySide, Site } from './site.js';

const site = await Site.start(t);
const { kafka, oss } = site;

const proto = (body: string) => `syntax = "proto3"; ${body}`;
const ORDER = proto('import "money.proto"; message Order { int64 id = 1; Money total = 2; }');
const money = (more = '') => proto(`message Money { int32 cents = 1; ${more} }`);
/** The id 2^53 + 1, 250 cents, and the currency DE. */
const BYTES = Buffer.from('088180808080808010120708fa0112024445', 'hex');

await sideBySide(t, {
  async 'Protobuf from a registry waits out an outage, and keeps its types'(t) {
    const registry = await FakeRegistry.start();
    t.teardown(() => registry.stop());
    const schemaType = 'PROTOBUF';
    const [first, second] = [money(), money('string currency = 2;')].map((text, at) => {
      registry.register(text, { subject: 'money', schemaType });
      const references = [{ name: 'money.proto', subject: 'money', version: at + 1 }];
      return framed(registry.register(ORDER, { schemaType, references }), [0, ...BYTES]);
    }) as [Buffer, Buffer];
    const key = registry.serializer('string')('T');
    const spec = {
      decode: 'protobuf',
      protobuf: { registry: registry.url },
      transforms: [{ set: { total: { expr: 'total.cents / 100' }, key2: { from: 'key' } } }],
    };
    const sinks = { files: { format: 'parquet' }, table: { format: 'iceberg' } };
    const names = Object.keys(sinks);
    const records = [first, first.subarray(0, -1), second].map((value) => ({ key, value }));
    await Promise.all(names.map((name) => kafka.produce(name, records)));

    registry.fault = reply(503, '');
    const daemon = site.run({
      files: { ...spec, sink: sinks.files },
      table: { ...spec, sink: sinks.table },
    });
    await daemon.until('some retries', () => registry.requests.length > 3);
    registry.fault = undefined;
    for (const name of names) {
      await site.stored(daemon, name, records.length);
      const files = [...site.files(name)].filter(([path]) => path.endsWith('.parquet'));
      t.has(await columnsOf(files.map(([, bytes]) => bytes)), {
        id: ['BIGINT', '9007199254740993', '9007199254740993'],
        total: ['DECIMAL(38,2)', '2.50', '2.50'],
        key2: ['VARCHAR', 'T', 'T'],
      });
      t.match(site.deadLetters(name), [{ offset: 1, code: 'record.invalid-protobuf' }]);
    }
    t.equal(await daemon.end(), 0);
  },

  async 'a reload reads an imported .proto and a lookup again, and survives bad ones'(t) {
    const directory = temporaryDirectory(t);
    const pipelines = site.pipelines({
      orders: {
        decode: 'protobuf',
        protobuf: { schema: './order.proto' },
        transforms: [{ lookup: { file: './names.csv', key: 'id' } }, { remove: 'id' }],
      },
    });
    const names = (name: string) => `id,name\n9007199254740993,${name}\n`;
    put(directory, {
      'p.yaml': { workers: 1, scratch: temporaryDirectory(t), pipelines },
      ...{ 'order.proto': ORDER, 'money.proto': money(), 'names.csv': names('a') },
    });
    await kafka.createTopic('orders');
    const daemon = startDaemon(t, [join(directory, 'p.yaml')], { env: oss.env });
    let sent = 0;
    async function after(files: Record<string, string>) {
      put(directory, files);
      const outcome = await reload(daemon);
      await kafka.produce('orders', [{ value: BYTES }]);
      await site.stored(daemon, 'orders', ++sent);
      return outcome;
    }

    t.same((await after({})).changed, []);
    t.same((await after({ 'names.csv': names('b') })).changed, ['orders']);
    t.match((await after({ 'money.proto': money('Lost') })).reason, /money.proto:1: /);
    t.same((await after({ 'money.proto': money('string currency = 2;') })).changed, ['orders']);
    t.match((await after({ 'names.csv': '' })).reason, /names.csv:1: /);
    t.same(site.lines('orders'), [
      '{"total":{"cents":250,"currency":"DE"},"name":"b"}',
      '{"total":{"cents":250,"currency":"DE"},"name":"b"}',
      '{"total":{"cents":250},"name":"a"}',
      '{"total":{"cents":250},"name":"b"}',
      '{"total":{"cents":250},"name":"b"}',
    ]);
    t.equal(await daemon.end(), 0);
  },
});
