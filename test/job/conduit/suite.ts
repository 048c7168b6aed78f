// What the bridge must do on any Conduit: the stand-in, and a real one.
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { Test } from 'tap';
import type { Failure } from '../../../src/base/errors.js';
import { keepSecret } from '../../../src/base/secrets.js';
import { ConduitApi, type Connector } from '../../../src/job/conduit/api.js';
import { Bridge } from '../../../src/job/conduit/bridge.js';
import { TIMING, type Timing } from '../../../src/job/conduit/timing.js';
import { temporaryDirectory, until } from '../../support/daemon.js';
import { serve } from './stand-in.js';

interface Site {
  url: string;
  servers: string;
  createTopic(topic: string): Promise<unknown>;
  /** Gives the app's destination pipeline a message that is not JSON. */
  poison(appId: string): unknown;
}

const QUICK = { ...TIMING, poll: 10, settle: 10, watch: 20 };

export function generator(settings: Record<string, string> = {}): Connector {
  const format = { 'format.type': 'structured', 'format.options.id': 'int' };
  return { side: 'source', plugin: 'generator', settings: { rate: '1', ...format, ...settings } };
}

function file(path: string, side: Connector['side'] = 'destination'): Connector {
  return { side, plugin: 'builtin:file', settings: { path } };
}

/** One daemon's view of a job. Its destination reads the topic that has the app's name. */
export function daemonOf(
  { url, servers }: Pick<Site, 'url' | 'servers'>,
  appId: string,
  plugins: Connector[],
  timing: Partial<Timing> = {},
) {
  const ends = plugins.map((plugin) => ({
    plugin,
    kafkaSettings: (plugin.side === 'source'
      ? { servers, topic: 'generated' }
      : {
          servers,
          topics: appId,
          groupID: appId,
          readFromBeginning: 'true',
        }) as Connector['settings'],
  }));
  const warnings: Failure[] = [];
  const bridge = new Bridge({ url, appId, ends }, (one) => warnings.push(one), {
    ...QUICK,
    ...timing,
  });
  return { bridge, warnings, start: async () => bridge.start(await bridge.check()) };
}

/** Passes calls on and notes the changes among them. After `limit` of those, the daemon is dead. */
async function relay(t: Test, url: string, limit = Infinity) {
  const changes: string[] = [];
  const own = await serve(t, async (request, response) => {
    const { method, url: path } = request;
    const body = (await text(request)) || undefined;
    const isChange = method !== 'GET' && !path!.endsWith('/validate');
    if (isChange && changes.length === limit) return void response.destroy();
    if (isChange) changes.push(`${method} ${path}`);
    const reply = await fetch(url + path, { method, body });
    response.writeHead(reply.status).end(await reply.text());
  });
  return { url: own, changes };
}

export async function testBridge(t: Test, site: Site) {
  const api = new ConduitApi(site.url);
  await site.createTopic('generated');
  const out = join(temporaryDirectory(t), 'out.jsonl');

  async function stateOf(appId: string, side = 'source') {
    const pipeline = await api.findPipeline(`penstock-${appId}-${side}`);
    if (!pipeline) return undefined;
    const connectors = (await api.connectorsOf(pipeline)).sort((a, b) =>
      b.type.localeCompare(a.type),
    );
    return {
      status: pipeline.state.status,
      description: pipeline.config.description,
      processors: pipeline.processorIds.length,
      plugins: connectors.map(({ plugin }) => plugin),
      ids: connectors.map(({ id }) => id),
    };
  }

  const SOURCE = {
    status: 'STATUS_RUNNING',
    plugins: ['generator', 'builtin:kafka'],
    processors: 0,
  };
  const DESTINATION = { ...SOURCE, plugins: ['builtin:kafka', 'builtin:file'], processors: 1 };

  async function isWhole(t: Test, appId: string, side: string, wanted: object) {
    const { status, plugins, processors } = (await stateOf(appId, side))!;
    t.strictSame({ status, plugins, processors }, wanted, `${appId}: the ${side} pipeline runs`);
  }

  await t.test('mistakes are refused with the nearest name, before any change', async (t) => {
    keepSecret('hunter2', '${RATE}');
    const cases: [Connector, RegExp][] = [
      [{ ...generator(), plugin: 'postgress' }, /unknown plugin; did you mean "postgres"\?/],
      [{ ...generator(), plugin: 'archiv' }, /did you mean "archive"\?/],
      [{ ...generator(), plugin: 'generator@v9.0.0' }, /only as builtin:generator@v/],
      [{ ...generator(), plugin: 'standalone:generator' }, /only as builtin:generator@v/],
      [{ ...generator(), side: 'destination' }, /the plugin has no destination/],
      [
        generator({ recordcount: '1' }),
        /unknown setting "recordcount"; did you mean "recordCount"/,
      ],
      [{ ...file(out), settings: {} }, /Conduit says: .*"path": required parameter/],
      [generator({ rate: 'hunter2' }), /"rate": "\$\{RATE\}" value is not a float/],
    ];
    const { url, changes } = await relay(t, site.url);
    for (const [plugin, message] of cases) {
      const { start } = daemonOf({ ...site, url }, 'wrong', [plugin]);
      await t.rejects(start, { code: 'config.conduit', message });
    }
    t.strictSame(changes, []);
  });

  await t.test('pipelines are created, left alone, updated and removed', async (t) => {
    await site.createTopic('life.a');
    // As a regular expression, the job's name would match this one too.
    const neighbour = await api.createPipeline('penstock-life-a-source', 'by hand');
    await daemonOf(site, 'life.a', [generator(), file(out)]).start();
    await isWhole(t, 'life.a', 'source', SOURCE);
    await isWhole(t, 'life.a', 'destination', DESTINATION);
    const first = (await stateOf('life.a'))!;

    const { url, changes } = await relay(t, site.url);
    await daemonOf({ ...site, url }, 'life.a', [generator(), file(out)]).start();
    t.strictSame(changes, [], 'a restart changes nothing');

    await daemonOf({ ...site, url }, 'life.a', [generator({ rate: '2' }), file(out)]).start();
    const second = (await stateOf('life.a'))!;
    t.strictSame(second.ids, first.ids, 'the connectors, and so their positions, are kept');
    t.not(second.description, first.description);
    t.ok(changes.includes(`PUT /v1/connectors/${first.ids[0]}`));
    t.equal(changes.filter((change) => change.endsWith('/stop')).length, 1, 'only one is stopped');

    const { start, bridge } = daemonOf(site, 'life.a', [file(out, 'source')]);
    await start();
    await isWhole(t, 'life.a', 'source', { ...SOURCE, plugins: ['builtin:file', 'builtin:kafka'] });
    t.equal((await stateOf('life.a', 'destination'))!.status, 'STATUS_STOPPED', 'an unused end');

    t.strictSame(await bridge.remove(), ['penstock-life.a-source', 'penstock-life.a-destination']);
    t.strictSame(await bridge.remove(), []);
    await t.rejects(daemonOf(site, 'life-a', [generator()]).start, /Penstock did not make/);
    await api.delete('pipeline', neighbour.id);
  });

  await t.test('a crash after any change is mended by the next start', async (t) => {
    await site.createTopic('crash');
    const next = daemonOf(site, 'crash', [file(out)], { staleLock: 0 });
    for (let limit = 1, isDone = false; !isDone; limit++) {
      const { url } = await relay(t, site.url, limit);
      const crashing = daemonOf({ ...site, url }, 'crash', [file(out)]).start();
      isDone = await crashing.then(
        () => true,
        () => false,
      );
      await next.start();
      await isWhole(t, 'crash', 'destination', DESTINATION);
      await next.bridge.remove();
    }
  });

  await t.test('daemons that start together make one of everything', async (t) => {
    const daemons = [1, 2, 3].map(() => daemonOf(site, 'crowd', [generator()]));
    await Promise.all(daemons.map(({ start }) => start()));
    await isWhole(t, 'crowd', 'source', SOURCE);

    const stop = new AbortController();
    const watching = daemons[0]!.bridge.watch(stop.signal);
    await daemonOf(site, 'crowd', [generator({ rate: '2' })], { poll: 200 }).start();
    stop.abort();
    await t.resolves(watching, "another daemon's update is no failure");
    await daemons[0]!.bridge.remove();
  });

  await t.test("failures are reported in Conduit's words", async (t) => {
    const { signal } = new AbortController();
    const stopped = daemonOf(site, 'halts', [generator()]);
    await stopped.start();
    await api.stop((await api.findPipeline('penstock-halts-source'))!, false);
    await t.rejects(stopped.bridge.watch(signal), /-source has stopped, and Penstock did not ask/);
    await stopped.bridge.remove();

    await site.createTopic('fails');
    const { start, bridge, warnings } = daemonOf(site, 'fails', [file(out)]);
    await start();
    await site.poison('fails');
    const message =
      /^Conduit's pipeline \S+ is degraded: node \S+ stopped with error: .*failed to unmarshal raw data as JSON/;
    await t.rejects(bridge.watch(signal), { code: 'system.conduit-failed', message });
    await start().catch(() => {});
    t.match(warnings, [{ message }], 'and again at the next start');
    await bridge.remove();
    await t.rejects(bridge.watch(signal), /was deleted/);
  });

  await t.test('a pipeline that cannot open is reported, and can be mended', async (t) => {
    await site.createTopic('mend');
    const broken = daemonOf(site, 'mend', [file(dirname(out))]);
    await broken.start();
    const stop = new AbortController();
    const watching = broken.bridge.watch(stop.signal);
    await until('a warning', () => broken.warnings.length > 0);
    stop.abort();
    await watching;
    t.match(broken.warnings[0], { code: 'system.conduit-recovering' });

    await daemonOf(site, 'mend', [file(out)]).start();
    await isWhole(t, 'mend', 'destination', DESTINATION);
    await broken.bridge.remove();
  });

  await t.test('nothing is left behind', async (t) => {
    t.strictSame(await (await fetch(`${site.url}/v1/pipelines`)).json(), []);
  });
}
