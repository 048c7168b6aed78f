import { execFileSync } from 'node:child_process';
import { closeSync, constants, existsSync, openSync } from 'node:fs';
import { join } from 'node:path';
import t, { type Test } from 'tap';
import { MAX_STUCK_THREADS } from '../../src/worker/pool/limits.js';
import { type Cli, temporaryDirectory } from '../support/daemon.js';
import { endsWithin, mapValues, numbered, sideBySide, Site } from '../daemon/site.js';

const records = numbered(10).map((id) => JSON.stringify({ id }));
const CULPRIT = 3;
const PIPELINE = { transforms: [{ module: './m.js' }] };

const atCulprit = (does: string) => `import * as fs from 'node:fs';
  export default (record) => { if (record.offset === ${CULPRIT}) { ${does} } return record; };`;

function makeFifo(t: Test) {
  const path = join(temporaryDirectory(t), 'fifo');
  execFileSync('mkfifo', [path]);
  return path;
}

async function ask(daemon: Cli, path: string) {
  return fetch(`http://${(await daemon.logged('started')).http}/${path}`);
}

async function start(t: Test, module: string, settings = {}) {
  const site = await Site.start(t);
  await site.kafka.produce('p', records);
  return {
    site,
    daemon: site.run({ p: { ...PIPELINE, ...settings } }, { files: { 'm.js': module } }),
  };
}

function costsOneRecord(does: string, reason: RegExp) {
  return async (t: Test) => {
    const { site, daemon } = await start(t, atCulprit(does));
    await site.stored(daemon, 'p', records.length);
    t.same(site.lines('p'), records.toSpliced(CULPRIT, 1));
    t.match(site.deadLetters('p'), [{ offset: CULPRIT, reason }]);
    await endsWithin(t, daemon, 2048);
  };
}

await sideBySide(t, {
  'an array that grows without end': costsOneRecord(
    'for (const all = []; ; ) all.push(0.5);',
    /out of memory/,
  ),
  'Buffers that grow without end': costsOneRecord(
    'for (const all = []; ; ) all.push(Buffer.alloc(2 ** 24));',
    /out of memory/,
  ),
  'one huge array': costsOneRecord('new Array(1e9).fill(0);', /more than a worker may hold/),

  async 'a record that kills its worker outside a module is the only dead letter'(t) {
    // It stands for a fault in Penstock's own code, here in the step after the module.
    const plants = `import crypto from 'node:crypto';
      import { syncBuiltinESMExports } from 'node:module';
      const { hash } = crypto;
      let offset;
      crypto.hash = (...all) => (offset === ${CULPRIT} ? process.exit(1) : hash(...all));
      syncBuiltinESMExports();
      export default (record) => ((offset = record.offset), record);`;
    const transforms = [...PIPELINE.transforms, { hash: { fields: ['id'] } }];
    const { site, daemon } = await start(t, plants, { decode: 'json', transforms });
    await site.stored(daemon, 'p', records.length);
    t.equal(site.lines('p').length, records.length - 1);
    t.match(site.deadLetters('p'), [{ offset: CULPRIT, code: 'transform.crashed' }]);
  },

  async 'a worker that could not load for want of files is replaced'(t) {
    const count = JSON.stringify(join(temporaryDirectory(t), 'loads'));
    const { site, daemon } = await start(
      t,
      `import * as fs from 'node:fs';
      fs.appendFileSync(${count}, '.');
      const loads = fs.statSync(${count}).size;
      if (loads === 2) throw Object.assign(new Error('too many open files'), { code: 'EMFILE' });
      export default (record) => (loads === 1 ? process.exit(1) : record);`,
    );
    await site.stored(daemon, 'p', records.length);
    t.same(site.lines('p'), records);
  },

  async 'a cache costs its worker, and no record'(t) {
    const { site, daemon } = await start(
      t,
      `const cache = [];
      export default async (record) => {
        cache.push(Buffer.alloc(300e6));
        return record;
      };`,
    );
    await site.stored(daemon, 'p', records.length);
    t.same(site.lines('p'), records);
    await daemon.logged('trouble', { code: 'transform.leak' });
  },
});

await sideBySide(t, {
  async 'a call that blocks is a reported timeout, and SIGTERM still ends the daemon'(t) {
    const blocks = atCulprit(`fs.readFileSync(${JSON.stringify(makeFifo(t))});`);
    const { site, daemon } = await start(t, blocks, { errors: { timeout: '500ms' } });
    await site.stored(daemon, 'p', records.length);
    t.same(site.lines('p'), records.toSpliced(CULPRIT, 1));
    t.match(site.deadLetters('p'), [{ offset: CULPRIT, code: 'transform.timeout' }]);
    await daemon.logged('trouble', { code: 'transform.timeout' });
    t.match(await (await ask(daemon, 'status')).text(), /the worker hung/);
    t.equal((await ask(daemon, 'healthz')).status, 200);
    t.equal(await daemon.end(), 0);
  },

  async 'SIGTERM ends a daemon whose module has blocked in a timer'(t) {
    const fifo = makeFifo(t);
    const [path, trace] = [fifo, `${fifo}.trace`].map((text) => JSON.stringify(text));
    const later = `setTimeout(() => { fs.writeFileSync(${trace}, ''); fs.readFileSync(${path}); });`;
    const { daemon } = await start(t, atCulprit(later));
    await daemon.until('it blocks', () => existsSync(`${fifo}.trace`));
    t.equal(await daemon.end(), 0);
  },

  async 'too many blocked threads fail /healthz, until they wake'(t) {
    const site = await Site.start(t);
    const fifo = makeFifo(t);
    const cured = JSON.stringify(`${fifo}.cured`);
    const blocks = `import * as fs from 'node:fs';
      export default (record) => {
        if (!fs.existsSync(${cured})) fs.readFileSync(${JSON.stringify(fifo)});
        return record;
      };`;
    const names = numbered(MAX_STUCK_THREADS / 2).map((id) => `p${id}`);
    await Promise.all(names.map((name) => site.kafka.produce(name, records)));
    await site.kafka.createTopic('plain');
    const specs = mapValues(Object.fromEntries(names.map((name) => [name, name])), () => ({
      ...PIPELINE,
      errors: { timeout: '500ms' },
    }));
    const daemon = site.run({ ...specs, plain: {} }, { files: { 'm.js': blocks } });
    const hasHealth = (status: number) =>
      daemon.until(`${status}`, async () => (await ask(daemon, 'healthz')).status === status);
    await hasHealth(503);
    await daemon.logged('trouble', { code: 'transform.stuck' });
    await site.kafka.produce('plain', records);
    await site.stored(daemon, 'plain', records.length);

    closeSync(openSync(`${fifo}.cured`, 'w'));
    closeSync(openSync(fifo, constants.O_RDWR));
    await hasHealth(200);
    for (const name of names) {
      await site.stored(daemon, name, records.length);
      const dead = site.deadLetters(name).map(({ value }) => value);
      t.same([...dead, ...site.lines(name)].sort(), records);
    }
  },
});
