// A real Prometheus and promtool, over the files in grafana/ and a running daemon.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import t, { type Test } from 'tap';
import { parse, stringify } from 'yaml';
import { Site } from '../daemon/site.js';
import { temporaryDirectory, until } from '../support/daemon.js';
import { freePort } from '../support/kafka/ports.js';
import { addressOf, settled } from '../daemon/telemetry/ask.js';

const GRAFANA = fileURLToPath(new URL('../../grafana/', import.meta.url));
const read = (name: string) => readFileSync(join(GRAFANA, name), 'utf8');

function promtool(args: string[], input?: string) {
  const { status, stdout, stderr, error } = spawnSync('promtool', args, { cwd: GRAFANA, input });
  if (error)
    throw new Error('promtool is needed: install the prometheus package', { cause: error });
  return { status, output: `${stdout}${stderr}` };
}

/** Runs on the shipped config, with another target and no long waits. Returns a way to query it. */
async function startPrometheus(t: Test, target: string) {
  const config = parse(read('prometheus.yml'));
  config.global.scrape_interval = '500ms';
  config.rule_files = config.rule_files.map((name: string) => join(GRAFANA, name));
  config.scrape_configs[0].static_configs[0].targets = [target];
  const directory = temporaryDirectory(t);
  writeFileSync(join(directory, 'prometheus.yml'), stringify(config));

  const address = `127.0.0.1:${await freePort()}`;
  const flags = ['--config.file=prometheus.yml', '--storage.tsdb.path=data'];
  const child = spawn('prometheus', [...flags, `--web.listen-address=${address}`], {
    cwd: directory,
    stdio: 'ignore',
  });
  const closed = once(child, 'close');
  t.teardown(() => (child.kill('SIGKILL'), closed));
  const isReady = () =>
    fetch(`http://${address}/-/ready`).then(
      ({ ok }) => ok,
      () => false,
    );
  await until('Prometheus', isReady);

  /** NaN is drawn as nothing. */
  return async function hasData(query: string) {
    const url = `http://${address}/api/v1/query?${new URLSearchParams({ query })}`;
    const { data, error } = (await (await fetch(url)).json()) as Reply;
    if (error) throw new Error(`${query}: ${error}`);
    return data.result.some(({ value }) => Number.isFinite(Number(value[1])));
  };
}

interface Reply {
  error?: string;
  data: { result: { value: [number, string] }[] };
}

t.test('promtool takes the config, and the rules pass their cases', async (t) => {
  t.match(promtool(['check', 'config', 'prometheus.yml']), { status: 0 });
  t.match(promtool(['test', 'rules', 'alerts.test.yml']), { status: 0, output: /SUCCESS/ });
});

t.test('every panel and every rule finds its data in a healthy daemon', async (t) => {
  const site = await Site.start(t);
  await site.kafka.createTopic('orders');
  await site.kafka.produce('table', ['{"id":1}']);
  const daemon = site.run({ orders: {}, table: { decode: 'json', sink: { format: 'iceberg' } } });
  const hasData = await startPrometheus(t, await addressOf(daemon));
  await settled(daemon, 'orders');

  const { panels, templating } = JSON.parse(read('dashboards/penstock.json'));
  const ofPanels = panels
    .flatMap(({ targets = [] }) => targets)
    .map(({ expr }) =>
      expr.replaceAll('$__rate_interval', '1m').replace(/\$(pipeline|instance)/g, '.*'),
    );
  const ofVariables = templating.list.flatMap(({ query }) => {
    const [, series, label] = /^label_values\((.+), (\w+)\)$/.exec(query) ?? [];
    return series ? `count by (${label}) (${series})` : [];
  });
  const ofRules = parse(read('alerts.yml')).groups[0].rules.flatMap(({ expr }) =>
    expr.match(/\b(up|penstock_\w+)\b(\{.*?\})?/g),
  );
  const empty = new Set<string>([...ofPanels, ...ofVariables, ...ofRules]);
  t.ok(ofPanels.length >= panels.filter(({ type }) => type !== 'row').length);

  await daemon
    .until('data for every query', async () => {
      await site.kafka.produce('orders', ['a record']);
      for (const query of empty) if (await hasData(query)) empty.delete(query);
      return empty.size === 0;
    })
    .finally(() => t.strictSame([...empty], []));
  t.equal(await hasData('rate(penstock_misspelt_total[1m])'), false, 'the check can fail');

  t.strictSame(promtool(['check', 'metrics'], await daemon.metrics()), { status: 0, output: '' });
  t.not(promtool(['check', 'metrics'], '# TYPE a counter\na 1\n').status, 0, 'and so can this');
});
