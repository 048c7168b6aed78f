import t from 'tap';
import { nextEntry } from '../../../src/sink/commit/succession.js';
import { records, Rig } from './rig.js';

/** Logs in this form are in users' buckets. A new format gets a new fixture; this one stays. */
const VERSION_1 = {
  key: '_penstock/log/events/0/999999999958.json',
  text: `{"version":1,"kind":"data","seq":41,"logId":"5f0c9a1e","group":"group","claim":3,"nonce":"8d1f6b0a47c2e9935a7be410","previous":"02c7d95e1b68f4a03e5d7c19","at":1767225630000,"config":"9b2e41d07a6c","from":1200,"to":1204,"counts":{"read":4,"written":2,"dropped":1,"tombstones":1,"deadLetters":0},"last":{"offset":1203,"hash":"c41d8e02"},"watermark":1767225629000,"outputAt":1767225629500,"caughtUpAt":1767225629500,"unmarked":[["2026-01-01--00",1767229200000]],"files":[{"key":"2026-01-01--00/part-0-0000000000001200-5f0c9a1e-3-7","kind":"data","uploadId":"0004B9895DBBB6EC98E36","etags":["\\"25F9E794323B453885F5181F1B624D0B\\""],"size":9,"crc64":"11051210869376104954","firstOffset":1200,"lastOffset":1202,"records":2,"variant":"","openedAt":1767225600000,"rolled":"checkpoint"}]}\n`,
};

async function rigWith(text: string) {
  const rig = new Rig();
  await rig.store.create(VERSION_1.key, Buffer.from(text));
  return rig;
}

t.test('a version 1 entry opens whole, and its log goes on', async (t) => {
  const rig = await rigWith(VERSION_1.text);
  t.strictSame(await rig.log.newest(), JSON.parse(VERSION_1.text));

  const file = '2026-01-01--00/part-0-0000000000001200-5f0c9a1e-3-7';
  await rig.store.create(file, Buffer.from('123456789'));
  const { claimed } = await rig.claim({ groupOffset: 1200 });
  t.same(claimed, { claim: 4, to: 1204, last: { offset: 1203, hash: 'c41d8e02' } });
  t.ok(rig.store.objects.has('_penstock/log/events/0/999999999957.json'));
});

t.test('an unknown format version is refused', async (t) => {
  await t.rejects((await rigWith('{"version":2}')).claim(), {
    code: 'log.unknown-version',
    retryable: false,
    message: /999999999958\.json has log format 2/,
  });
});

t.test('a damaged entry is refused by name', async (t) => {
  const damaged = {
    empty: '',
    'cut short': VERSION_1.text.slice(0, 200),
    'not an object': 'null',
    'a wrong field': VERSION_1.text.replace('"to":1204', '"to":-1'),
    'copied from another key': VERSION_1.text.replace('"seq":41', '"seq":40'),
  };
  for (const [name, text] of Object.entries(damaged)) {
    const refusal = { code: 'log.damaged', retryable: false, message: /999999999958\.json/ };
    await t.rejects((await rigWith(text)).claim(), refusal, name);
  }
});

const FILE = JSON.parse(VERSION_1.text).files[0];
const NEWER = {
  ...JSON.parse(VERSION_1.text),
  table: { schema: 4 },
  snapshot: '7',
  own: ['snapshot'],
  counts: { read: 4, written: 2, dropped: 1, tombstones: 1, deadLetters: 0, deletes: 1 },
  last: { offset: 1203, hash: 'c41d8e02', epoch: 2 },
  files: [{ ...FILE, rolled: 'schema', bounds: { id: [1, 9] } }],
};

t.test('unknown fields are read, and go on unless they belong to one entry', async (t) => {
  const rig = await rigWith(JSON.stringify(NEWER));
  const head = (await rig.log.newest())!;
  t.strictSame(head, NEWER);

  const author = { group: 'group', config: '', clock: rig.timeline };
  await rig.store.create(FILE.key, Buffer.from('123456789'));
  const { writer } = await rig.claim();
  writer.append(records(1204, 1210));
  await rig.settle(writer.finish());
  const operators = [nextEntry(head, 'seek', author), nextEntry(head, 'repair', author)];
  const later = [...rig.entries.slice(1), ...operators];
  t.same(
    later.map(({ kind }) => kind),
    ['claim', 'data', 'idle', 'seek', 'repair'],
  );
  for (const entry of later) {
    t.has(entry, { table: NEWER.table, last: NEWER.last }, entry.kind);
    t.notMatch(JSON.stringify(entry), /snapshot|"own"|deletes|bounds/);
  }

  const again = { ...FILE, key: FILE.key.replace('-3-7', '-4-0'), size: 11 };
  const repaired = (file: typeof FILE) =>
    nextEntry(head, 'repair', author, { files: [file], lost: [FILE.key] }).files;
  t.strictSame(repaired(again), [{ ...again, bounds: { id: [1, 9] } }], 'the same records');
  for (const other of [{ records: 1 }, { key: 'elsewhere/part' }]) {
    t.strictSame(repaired({ ...again, ...other }), [{ ...again, ...other }], 'other records');
  }
});

t.test('an entry that requires an unknown feature stops its reader', async (t) => {
  const rig = await rigWith(JSON.stringify({ ...NEWER, kind: 'compact', requires: ['teleports'] }));
  await t.rejects(rig.claim(), {
    code: 'log.unknown-feature',
    retryable: false,
    message: /999999999958\.json requires "teleports".*upgrade/,
  });
  t.equal(rig.entries.length, 1);
});
