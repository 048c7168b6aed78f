import t from 'tap';
import {
  commitsOf,
  hasRead,
  HOLD,
  metric,
  numbered,
  sideBySide,
  Site,
  UNAVAILABLE,
} from './site.js';

const site = await Site.start(t);
const { kafka, oss } = site;
const records = numbered(300, 0, ' some more text');
const COMPLETE = 'CompleteMultipartUpload';
const DENIED = { type: 'fail', status: 403, code: 'AccessDenied' } as const;

/** Settings under which each reason is the one that ends a file. */
const ROLLS = {
  checkpoint: {},
  size: { sink: { roll: { size: '1KiB' } } },
};

const refusals = Object.keys(ROLLS).map((reason) => ({
  reason,
  fault: oss.inject(UNAVAILABLE, { operation: COMPLETE, key: `refused-${reason}/` }),
}));
const lostReplies = oss.inject({ type: 'drop-reply' }, { where: isFirstTry, key: /^lost-/ });
const firstUpload = oss.inject(UNAVAILABLE, {
  operation: ['InitiateMultipartUpload', 'UploadPart'],
  key: 'first/',
});
const damage = oss.inject(
  { type: 'corrupt' },
  { operation: 'UploadPart', key: 'damaged/', times: 2 },
);

const tried = new Set<string>();
function isFirstTry({ operation, key }) {
  const call = `${operation} ${key}`;
  return !key.includes('probe') && !tried.has(call) && Boolean(tried.add(call));
}

const specs = {
  'refused-checkpoint': ROLLS.checkpoint,
  'refused-size': ROLLS.size,
  'lost-checkpoint': ROLLS.checkpoint,
  'lost-size': ROLLS.size,
  'refused-close': { checkpoint: '1h' },
  first: {},
  damaged: {},
  denied: {},
};
await Promise.all(Object.keys(specs).map((name) => kafka.produce(name, records)));
const daemon = site.run(specs);

async function isStoredOnce(t, name: string, expected = records) {
  await site.stored(daemon, name, expected.length);
  t.same(site.lines(name), expected);
}

await sideBySide(t, {
  async 'a refused completion holds the offset back, whatever ended the file'(t) {
    for (const { reason, fault } of refusals) {
      const name = `refused-${reason}`;
      await daemon.until('three refusals', () => fault.hits >= 3);
      t.equal(await site.groupOffset(name), 0);
      t.same(site.lines(name), []);
      fault.clear();
      await isStoredOnce(t, name);
      t.ok(await metric(daemon, 'files_total', { pipeline: name, reason }));
    }
  },

  async 'a lost reply to every kind of write repeats nothing and leaves no upload'(t) {
    for (const name of ['lost-checkpoint', 'lost-size']) {
      await isStoredOnce(t, name);
      await daemon.until('twins are aborted', () => oss.uploads(`${name}/`).length === 0);
    }
    t.ok(lostReplies.hits >= 8);
  },

  async 'offset 0 is stored though the very first upload fails'(t) {
    await daemon.until('three refusals', () => firstUpload.hits >= 3);
    t.equal(await site.groupOffset('first'), 0);
    firstUpload.clear();
    await isStoredOnce(t, 'first');
  },

  async 'a part that is damaged on its way is sent again'(t) {
    await isStoredOnce(t, 'damaged');
    t.equal(damage.hits, 2);
  },

  async 'later files do not pass one that was denied'(t) {
    await site.stored(daemon, 'denied', 300);
    const secondFile = /^denied\/.*part-0-0+300-/;
    const denial = oss.inject(DENIED, { key: secondFile });
    await kafka.produce('denied', numbered(1, 300));
    await daemon.until('a denial', () => denial.hits);
    await daemon.logged('trouble', { pipeline: 'denied', code: 'store.denied' });
    await daemon.until('its checkpoint has begun', () => denial.hits >= 2);
    await kafka.produce('denied', numbered(1, 301));
    await hasRead(daemon, 'denied', 302);
    const seen = denial.hits;
    await daemon.until('more denials', () => denial.hits >= seen + 2);
    t.equal(await site.groupOffset('denied'), 300);
    t.same(site.lines('denied'), records);
    denial.clear();
    await isStoredOnce(t, 'denied', [...records, ...numbered(2, 300)]);
  },
});

await sideBySide(t, {
  async 'SIGTERM during an upload waits for it, commits and exits with 0'(t) {
    await hasRead(daemon, 'refused-close', records.length);
    const key = 'refused-close/';
    const part = oss.inject(HOLD, { operation: 'UploadPart', key });
    const completion = oss.inject(UNAVAILABLE, { operation: COMPLETE, key, times: 2 });
    daemon.signal('SIGTERM');
    await daemon.until('the part is held', () => part.hits);
    t.equal(await site.groupOffset('refused-close'), 0);
    part.clear();
    t.equal(await daemon.exited, 0);
    t.equal(completion.hits, 2);
    await isStoredOnce(t, 'refused-close');
    t.match(commitsOf(daemon, 'refused-close'), [{ rolled: { close: Number } }]);
    t.same(oss.uploads(), []);
    t.equal(oss.overwrites, 0);
  },

  ...Object.fromEntries(
    Object.entries({ refuses: UNAVAILABLE, 'never answers': HOLD }).map(([how, fault]) => [
      `SIGTERM while the store ${how} exits with 1 and commits nothing`,
      async (t) => {
        const site = await Site.start(t);
        await site.kafka.produce('events', records);
        const settings = { shutdownTimeout: '1s' };
        const daemon = site.run({ events: { checkpoint: '1h' } }, { settings });
        await hasRead(daemon, 'events', records.length);
        site.oss.inject(fault);
        t.equal(await daemon.end(), 1);
        t.match(daemon.stderr, /\npenstock: the last checkpoint of events\/0 .*\n$/);
        t.equal(await site.groupOffset('events'), 0);
        t.same(site.lines('events'), []);
      },
    ]),
  ),
});
