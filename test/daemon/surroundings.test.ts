import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { temporaryDirectory } from '../support/daemon.js';
import { numbered, sideBySide, Site, UNAVAILABLE } from './site.js';

await sideBySide(t, {
  async 'a blip of the store at start is ridden out, and large messages may be allowed'(t) {
    const site = await Site.start(t);
    await site.kafka.produce('events', numbered(5));
    let requests = 0;
    site.oss.inject(() => (requests++ === 0 ? UNAVAILABLE : undefined));
    const properties = { 'message.max.bytes': 10_485_760 };
    const daemon = await site.drain({ events: { kafka: { properties } } });
    t.equal(daemon.exit, 0, daemon.stderr);
    t.same(site.lines('events'), numbered(5));
  },

  async 'among several pipelines, a mistake names its own'(t) {
    const site = await Site.start(t);
    const daemon = await site.drain({ good: {}, bad: { transforms: [{ filter: 'a ==' }] } });
    t.equal(daemon.exit, 2);
    t.match(daemon.stderr, /^penstock: pipelines\.bad: \S+\.yaml:\d+:\d+: transforms\[0\]: /);
  },

  async 'a daemon whose scratch directory is removed exits, and says why'(t) {
    const site = await Site.start(t);
    const scratch = temporaryDirectory(t);
    await site.kafka.createTopic('events');
    const specs = { events: { sink: { compression: 'zstd' } } };
    const daemon = site.run(specs, { settings: { scratch } });
    await daemon.logged('started');
    for (const name of readdirSync(scratch)) rmSync(join(scratch, name), { recursive: true });
    t.equal(await daemon.exited, 1);
    t.match(daemon.stderr, /^penstock: .* was removed from the scratch directory/m);
  },
});
