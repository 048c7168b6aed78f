import t from 'tap';
import { numbered, sideBySide, Site } from './site.js';

function logTypes({ oss }: Site) {
  return oss.objects('events/_penstock/log/events/0/').map(({ type }) => type);
}

await sideBySide(t, {
  async 'in a versioned bucket, the log is made of appends'(t) {
    const site = await Site.start(t, { versioning: 'enabled' });
    await site.kafka.produce('events', numbered(100));
    t.equal((await site.drain({ events: {} })).exit, 0);
    t.same(site.lines('events'), numbered(100));
    t.same(new Set(logTypes(site)), new Set(['Appendable']));
  },

  async 'versioning that comes on while it runs is noticed, and costs no record'(t) {
    const site = await Site.start(t);
    await site.kafka.produce('events', numbered(100));
    const daemon = site.run({ events: {} });
    await site.stored(daemon, 'events', 100);
    site.oss.setVersioning('enabled');
    for (const from of [100, 200]) {
      await site.kafka.produce('events', numbered(100, from));
      await site.stored(daemon, 'events', from + 100);
    }
    await daemon.logged('trouble', { code: 'store.versioning-changed' });
    t.equal(await daemon.end(), 0);
    t.same(site.lines('events'), numbered(300));
    t.equal(logTypes(site)[0], 'Appendable');
    t.same(site.oss.uploads(), []);
  },

  async 'a store that cannot refuse a second create is refused at start'(t) {
    const site = await Site.start(t);
    site.oss.ignore('forbid-overwrite');
    site.oss.ignore('append-position');
    await site.kafka.produce('events', numbered(100));
    const daemon = await site.drain({ events: {} });
    t.equal(daemon.exit, 1);
    t.match(daemon.stderr, /^penstock: [^\n]*oss:\/\/penstock\/events[^\n]*\n$/);
    t.same(site.keys('events'), []);
    t.equal(await site.groupOffset('events'), 0);
  },
});
