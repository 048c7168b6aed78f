import { readFileSync } from 'node:fs';
import type { Transform } from 'penstock';
import { FakeRegistry } from '../../test/support/schema-registry.js';

// The same ids as in ../registry.ts.
const registry = new FakeRegistry();
registry.register('null');
const serialize = registry.serializer(JSON.parse(readFileSync(process.env.SCHEMA!, 'utf8')));

const toAvro: Transform = (record) => ({ ...record, value: serialize(record.value) });

export default toAvro;
