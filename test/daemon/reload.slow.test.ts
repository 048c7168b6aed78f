import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import { join } from 'node:path';
import t, { type Test } from 'tap';
import {
  linesOf,
  pathsUnder,
  startDaemon,
  temporaryDirectory,
  visibleFiles,
} from '../support/daemon.js';
import { put, reload, reloadsOf, tagging } from '../support/reload.js';
import { hasRead, HOLD, metric, numbered, type PipelineSpec, sideBySide, Site } from './site.js';

const site = await Site.start(t);
const { kafka, oss } = site;
const WITH_MODULE = { transforms: [{ module: './step.ts' }] };

/** A daemon whose files the test goes on to change. */
async function deploy(t: Test, specs: Record<string, PipelineSpec>, files = {}, env = {}) {
  const directory = temporaryDirectory(t);
  const scratch = temporaryDirectory(t);
  const write = (specs: Record<string, PipelineSpec>, files = {}, settings = {}) => {
    const config = { workers: 1, scratch, ...settings, pipelines: site.pipelines(specs) };
    put(directory, { 'p.yaml': config, ...files });
  };
  await Promise.all(Object.keys(specs).map((name) => kafka.createTopic(name)));
  write(specs, files);
  const daemon = startDaemon(t, [join(directory, 'p.yaml')], { env: { ...oss.env, ...env } });
  for (const pipeline of Object.keys(specs)) await daemon.logged('claimed', { pipeline });
  const change = (...args: Parameters<typeof write>) => (write(...args), reload(daemon));
  const eventsOf = (msg: string, name: string) =>
    daemon.logs(msg).filter(({ pipeline }) => pipeline === name);
  return { daemon, write, change, eventsOf, scratch };
}

/** Counts the connections that modules hold open. */
async function startSwitchboard(t: Test) {
  const lines = new Set<Socket>();
  const server = createServer((socket) => {
    lines.add(
      socket
        .on('error', () => {})
        .on('close', () => lines.delete(socket))
        .resume(),
    );
  });
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  t.teardown(() => void server.close());
  const { port } = server.address() as AddressInfo;
  return { lines, dial: `import net from 'node:net'; net.connect(${port}, '127.0.0.1');` };
}

await sideBySide(t, {
  async 'pipelines are added, changed and removed, and the others are left alone'(t) {
    const edited = { ...WITH_MODULE, checkpoint: '1h' };
    const step =
      "import { tag } from './tag.ts'; export default (r) => ({ ...r, value: tag + r.value });";
    const files = { 'step.ts': step, 'tag.ts': "export const tag = 'a ';" };
    const { daemon, change, eventsOf } = await deploy(
      t,
      { kept: {}, edited, dropped: { checkpoint: '1h' } },
      files,
    );
    for (const name of ['kept', 'edited', 'dropped', 'added'])
      await kafka.produce(name, numbered(5));
    await Promise.all(['edited', 'dropped'].map((name) => hasRead(daemon, name, 5)));

    const outcome = await change(
      { kept: {}, edited, added: {} },
      { 'tag.ts': "export const tag = 'b ';" },
      { memory: '32MiB' },
    );
    t.has(outcome, {
      added: ['added'],
      changed: ['edited'],
      removed: ['dropped'],
      untouched: ['kept'],
    });
    t.strictSame(site.lines('dropped'), numbered(5), 'a removed pipeline commits what it had read');
    t.notMatch(await daemon.metrics(), /pipeline="dropped"/);
    t.has(await daemon.logged('restart needed'), { settings: ['memory'] });

    for (const name of ['kept', 'edited']) await kafka.produce(name, numbered(5, 5));
    await Promise.all([hasRead(daemon, 'edited', 10), site.stored(daemon, 'added', 5)]);
    await site.stored(daemon, 'kept', 10);
    t.equal(await daemon.end(), 0);
    const tagged = numbered(10).map((value, index) => `${index < 5 ? 'a' : 'b'} ${value}`);
    t.strictSame(site.lines('edited'), tagged, 'an imported file changes at a checkpoint');
    t.strictSame([site.lines('kept'), site.lines('added')], [numbered(10), numbered(5)]);
    t.equal(eventsOf('claimed', 'kept').length, 4, 'one claim for each partition');
    t.strictSame(daemon.logs('revoked'), []);
  },

  async 'a bad config leaves the old one in place'(t) {
    const { lines, dial } = await startSwitchboard(t);
    const good = { 'step.ts': tagging('good') };
    const { daemon, change, eventsOf } = await deploy(t, { steady: WITH_MODULE }, good);
    const denied = oss.inject(
      { type: 'fail', status: 403, code: 'AccessDenied' },
      { key: /^denied/ },
    );
    const mistakes: [PipelineSpec, object, RegExp][] = [
      [{ chekpoint: '1s' }, good, /unknown key "chekpoint"/],
      [{}, { 'step.ts': 'export default (' }, /step\.ts:1:17/],
      [{}, { 'step.ts': tagging('bad', `${dial} throw new Error('no database');`) }, /no database/],
      [{}, { 'step.ts': tagging('bad', 'process.exit(3);') }, /while loading/],
      [{ sink: oss.settings('denied') }, good, /AccessDenied/],
      [{ kafka: { properties: { 'no.such.property': 1 } } }, good, /no\.such\.property/],
      [{ kafka: { topics: undefined, pattern: 'nothing' } }, good, /no topic/],
    ];
    for (const [spec, files, reason] of mistakes) {
      t.match(await change({ steady: { ...WITH_MODULE, ...spec } }, files), {
        msg: 'reload failed',
        reason,
      });
    }
    denied.clear();
    t.equal(await metric(daemon, 'config_reloads_total', { result: 'failed' }), mistakes.length);
    await daemon.until('the refused module to be gone', () => lines.size === 0);
    await kafka.produce('steady', ['x']);
    await site.stored(daemon, 'steady', 1);
    t.strictSame(site.lines('steady'), ['good x']);
    t.equal(eventsOf('claimed', 'steady').length, 4);
    t.has(await change({ steady: WITH_MODULE }, good), { untouched: ['steady'] });
    t.equal(await daemon.end(), 0);
  },

  async 'a broker or a store that cannot be reached refuses the whole reload'(t) {
    const deaf = createServer((socket) => socket.destroy());
    await once(deaf.listen(0, '127.0.0.1').unref(), 'listening');
    t.teardown(() => void deaf.close());
    const address = `127.0.0.1:${(deaf.address() as AddressInfo).port}`;
    const { daemon, change, eventsOf } = await deploy(t, { reached: {} });
    for (const far of [
      { kafka: { brokers: address } },
      { sink: { endpoint: `http://${address}` } },
    ]) {
      await kafka.createTopic('far');
      const outcome = await change({ reached: { checkpoint: '1h' }, far });
      t.match(outcome, {
        msg: 'reload failed',
        reason: new RegExp(`^pipelines.far: .*${address}`),
      });
    }
    await kafka.produce('reached', ['x']);
    await site.stored(daemon, 'reached', 1);
    t.equal(eventsOf('claimed', 'reached').length, 4);
    t.equal(await daemon.end(), 0);
  },

  async 'a reload that fails only as it claims is undone'(t) {
    await kafka.produce('undone', ['x']);
    const foreign = { sink: oss.settings('foreign') };
    t.equal((await site.drain({ undone: { ...foreign, kafka: { group: 'others' } } })).exit, 0);
    const { daemon, change } = await deploy(
      t,
      { undone: WITH_MODULE },
      { 'step.ts': tagging('a') },
    );
    await site.stored(daemon, 'undone', 1);

    await change({ undone: { ...WITH_MODULE, ...foreign } }, { 'step.ts': tagging('b') });
    await daemon.logged('reload failed', { code: 'log.other-group' });
    await kafka.produce('undone', ['y']);
    await site.stored(daemon, 'undone', 2);
    t.strictSame(site.lines('undone'), ['a x', 'a y'], 'with the code that is no longer on disk');
    t.equal(await daemon.end(), 0);
  },

  async 'profiles, secret files and credentials are read again'(t) {
    const credentials = temporaryDirectory(t);
    const { accessKeyId, accessKeySecret } = oss.keys;
    put(credentials, { ALIBABA_CLOUD_ACCESS_KEY_SECRET: `${accessKeySecret}\n` });
    const env = { CREDENTIALS_DIRECTORY: credentials, ALIBABA_CLOUD_ACCESS_KEY_SECRET: undefined };
    const specs = { rotated: { kafka: { profile: 'own.properties' } } };
    const files = { 'own.properties': 'client.id=${file:id}', id: 'first' };
    const { daemon, change } = await deploy(t, specs, files, env);
    t.has(await change(specs, { id: 'second' }), { changed: ['rotated'] });

    put(credentials, { ALIBABA_CLOUD_ACCESS_KEY_SECRET: 'mistyped' });
    t.equal((await change(specs)).msg, 'reload failed');
    const keys = oss.issueTemporaryKey();
    put(credentials, {
      ALIBABA_CLOUD_ACCESS_KEY_ID: keys.accessKeyId,
      ALIBABA_CLOUD_ACCESS_KEY_SECRET: keys.accessKeySecret,
      ALIBABA_CLOUD_SECURITY_TOKEN: keys.securityToken,
    });
    t.has(await change(specs), { changed: ['rotated'] });
    const signedBy = (id: string) =>
      oss.requests.some(
        ({ key, headers }) =>
          key.startsWith('rotated/') && headers.authorization?.includes(`=${id}/`),
      );
    t.ok(signedBy(accessKeyId) && signedBy(keys.accessKeyId));
    t.equal(await daemon.end(), 0);
  },

  async 'a stopped partition tries again, and nothing piles up'(t) {
    const { lines, dial } = await startSwitchboard(t);
    const specs = { mended: { ...WITH_MODULE, checkpoint: '1s' } };
    const broken = { 'step.ts': "export default () => { throw new Error('broken'); };" };
    const { daemon, change, scratch } = await deploy(t, specs, broken);
    await kafka.produce('mended', numbered(200));
    await daemon.logged('partition stopped');

    const held = () => ({
      threads: readdirSync(`/proc/${daemon.pid}/task`).length,
      files: readdirSync(`/proc/${daemon.pid}/fd`).length,
      scratch: pathsUnder(scratch).length,
    });
    let early = held();
    for (let round = 1; round <= 8; round++) {
      await change(specs, { 'step.ts': tagging(`v${round}`, dial) });
      await change({ mended: { ...specs.mended, kafka: { topics: undefined, pattern: 'none' } } });
      if (round === 1) await site.stored(daemon, 'mended', 200);
      if (round === 2) early = held();
    }
    const isLevel = () => Object.entries(held()).every(([what, count]) => count <= early[what] + 4);
    await daemon.until(`no more than ${JSON.stringify(early)}`, isLevel);
    await daemon.until('one module to be left', () => lines.size === 1);
    t.strictSame(
      site.lines('mended'),
      numbered(200).map((value) => `v1 ${value}`),
    );
    t.equal(await daemon.end(), 0);
  },

  async 'signals that come during a reload are safe'(t) {
    const specs = { hurried: { ...WITH_MODULE, checkpoint: '1h' } };
    const { daemon, write } = await deploy(t, specs, { 'step.ts': tagging('a') });
    const holdReload = async (tag: string, key: RegExp) => {
      const held = oss.inject(HOLD, { operation: 'PutObject', key, times: 1 });
      write(specs, { 'step.ts': tagging(tag) });
      daemon.signal('SIGHUP');
      await held.reached();
      return held;
    };
    const proving = await holdReload('b', /^hurried\/_penstock\/probe/);
    write(specs, { 'step.ts': tagging('c') });
    for (let count = 0; count < 5; count++) {
      daemon.signal('SIGHUP');
      await daemon.metrics();
    }
    proving.clear();
    await daemon.until('two reloads', () => reloadsOf(daemon).length === 2);
    await kafka.produce('hurried', ['x']);
    await hasRead(daemon, 'hurried', 1);
    t.equal(reloadsOf(daemon).length, 2, 'those that waited became one');

    const handingOver = await holdReload('d', /^hurried\/_penstock\/log\/hurried\/0\//);
    daemon.signal('SIGTERM');
    const { http } = await daemon.logged('started');
    await daemon.until(
      'the stop',
      async () => (await fetch(`http://${http}/readyz`)).status === 503,
    );
    handingOver.clear();
    t.equal(await daemon.exited, 0);
    t.strictSame(site.lines('hurried'), ['c x']);
  },

  async 'a pipeline with an end finishes while others run, and the last one ends the daemon'(t) {
    const directory = temporaryDirectory(t);
    const generating = (name: string, recordCount: number) => ({
      source: {
        generator: {
          recordCount,
          rate: 50,
          'format.type': 'structured',
          'format.options.id': 'int',
        },
      },
      sink: { url: `file://${directory}/${name}` },
    });
    const write = (count: number) => {
      const pipelines = { short: generating('short', 3), long: generating('long', count) };
      put(directory, { 'p.yaml': { workers: 1, pipelines } });
    };
    write(0);
    const daemon = startDaemon(t, [join(directory, 'p.yaml')]);
    await daemon.logged('finished', { pipeline: 'short' });
    t.has(await reload(daemon), { untouched: ['short', 'long'] });
    write(1);
    daemon.signal('SIGHUP');
    t.equal(await daemon.exited, 0);
    t.equal(linesOf(visibleFiles(join(directory, 'short')).values()).length, 3);
  },

  async "a job's file is reloaded, and a mistake in it changes nothing"(t) {
    const directory = temporaryDirectory(t);
    const output = join(directory, 'out.jsonl');
    const write = (version: string) =>
      put(directory, {
        'job.ts': `import { job } from 'penstock';
          export default job('j')
            .source('generator', { rate: 50, 'format.type': 'structured', 'format.options.id': 'int' })
            .map((record) => ({ ...record, metadata: { version: ${version} } }))
            .sink('file', { path: ${JSON.stringify(output)} });`,
      });
    const text = () => (existsSync(output) ? readFileSync(output, 'utf8') : '');
    write('"a"');
    const daemon = startDaemon(t, [join(directory, 'job.ts')]);
    await daemon.until('the first version', () => text().includes('"version":"a"'));
    write('"b"');
    t.has(await reload(daemon), { changed: ['j'] });
    write('(');
    t.match(await reload(daemon), { msg: 'reload failed', reason: /job\.ts:4:/ });
    const before = text().length;
    await daemon.until('more of the second', () => text().includes('"version":"b"', before));
    t.equal(await daemon.end(), 0);

    const records = linesOf([Buffer.from(text())]).map((line) => JSON.parse(line));
    t.match(records.map(({ metadata }) => metadata.version).join(''), /^a+b+$/);
    t.strictSame(
      records.map(({ position }) => Number(atob(position))),
      records.map((_, index) => index + 1),
    );
  },
});
