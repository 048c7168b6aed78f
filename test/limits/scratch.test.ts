import { execFileSync, spawnSync } from 'node:child_process';
import { decompress } from 'zstd-napi';
import t from 'tap';
import { MiB } from '../../src/base/units.js';
import { penstock, temporaryDirectory } from '../support/daemon.js';
import { addressOf, pipelineWhen, settled } from '../daemon/telemetry/ask.js';
import { metric, numbered, Site } from '../daemon/site.js';

// A limit on the size of files stands in for a small disk, and needs no root.
const skip = spawnSync('prlimit', ['--version']).status !== 0 && 'needs prlimit';

await t.test('a scratch directory that shrinks gives smaller files', { skip }, async (t) => {
  const site = await Site.start(t);
  await site.kafka.createTopic('events');
  const specs = { events: { sink: { compression: 'zstd' } } };
  const daemon = site.run(specs, { settings: { scratch: temporaryDirectory(t) } });
  await settled(daemon, 'events');
  const limitFilesTo = (bytes: number) =>
    execFileSync('prlimit', ['--pid', `${daemon.pid}`, `--fsize=${bytes}:`]);
  const figure = (name: string) => metric(daemon, name, { pipeline: 'events' });

  limitFilesTo(0);
  const sent = numbered(3000, 0, 'x'.repeat(1000));
  await site.kafka.produce('events', sent);
  const claims = daemon.logs('claimed').length;
  await daemon.until('a first try', () => daemon.logs('claimed').length > claims);
  const firstTry = Date.now();
  await daemon.until('a second try', () => daemon.logs('claimed').length > claims + 1);
  const { bottleneck } = await pipelineWhen(daemon, 'events', (one) => one.bottleneck);
  t.equal(bottleneck, 'scratch');
  for (const age of ['checkpoint_age_seconds', 'last_commit_age_seconds']) {
    const seconds = (Date.now() - firstTry) / 1000;
    t.ok((await figure(age)) >= seconds, `${age} does not start again with a writer`);
    // No single writer lasts so long.
    await daemon.until(`${age} to outlast the writers`, async () => (await figure(age)) > 4);
  }
  const { stdout } = await penstock(t, ['status', '--http', await addressOf(daemon)]);
  t.match(stdout, /BEHIND.*nothing committed for \d+s\n +Bottleneck: scratch\./);

  limitFilesTo(2 * MiB);
  await site.stored(daemon, 'events', sent.length);
  const files = [...site.files('events').values()];
  const lines = files.flatMap((bytes) => decompress(bytes).toString().trimEnd().split('\n'));
  t.ok(lines.sort().join() === sent.join(), 'each record is there once');
  t.ok((await metric(daemon, 'files_total', { reason: 'scratch' })) > 0);
  t.equal(await figure('last_commit_age_seconds'), 0);
});
