// Catalogs as the command meets them.
import { readFileSync } from 'node:fs';
import t, { type Test } from 'tap';
import { type PipelineSpec, sideBySide, Site } from '../../../../daemon/site.js';
import { penstock, writeConfig } from '../../../../support/daemon.js';
import { refusal, StandInCatalog } from '../../../../support/iceberg/stand-in.js';

const site = await Site.start(t);
const { kafka, oss } = site;
const DENIED = { type: 'fail', status: 403, code: 'AccessDenied' } as const;
const CLIENT = { id: 'app', secret: 'the client secret' };
const ORDERS = Array.from({ length: 20 }, (_, id) => JSON.stringify({ id }));

const tableSink = (table: object): PipelineSpec => ({ sink: { format: 'iceberg', table } });

function validate(t: Test, specs: Record<string, PipelineSpec>) {
  const config = writeConfig(t, { pipelines: site.pipelines(specs) });
  return penstock(t, ['validate', config, '--connect'], { env: oss.env });
}

await sideBySide(t, {
  async 'with OAuth and vended keys, rows arrive, rights are proven, and no secret shows'(t) {
    const { url: location, endpoint, region } = oss.settings('warehouse');
    const key = oss.issueTemporaryKey();
    const config = {
      'oss.endpoint': endpoint,
      'client.region': region,
      'client.access-key-id': key.accessKeyId,
      'client.access-key-secret': key.accessKeySecret,
      'client.security-token': key.securityToken,
    };
    const server = await StandInCatalog.start(t, {
      location,
      oauth: CLIENT,
      vend: () => ({ config }),
    });
    const catalog = { uri: server.uri, clientId: CLIENT.id, clientSecret: CLIENT.secret };
    const specs = { vended: tableSink({ catalog }) };
    await kafka.produce('vended', ORDERS);
    t.match(await validate(t, specs), {
      exit: 0,
      stdout: 'table: default.vended is yet to be made',
    });
    t.equal(server.tables.size, 0);

    // The first commit's failure quotes the token and its request, and is waited out.
    server.faults.commit = () => {
      delete server.faults.commit;
      const form = new URLSearchParams({ client_secret: CLIENT.secret });
      return refusal(503, 'Unavailable', `No route for ${[...server.tokens].at(-1)} of ${form}`);
    };
    const run = await site.drain(specs);
    t.equal(run.exit, 0, run.stderr);
    const table = server.tables.get('default.vended')!;
    t.equal(table.metadata.snapshots.at(-1)!.summary['total-records'], '20');
    const inWarehouse = oss.requests.filter((one) => one.key.startsWith('warehouse/'));
    t.same(
      new Set(inWarehouse.map((one) => one.headers['x-oss-security-token'])),
      new Set([key.securityToken]),
    );
    const stored = ['vended/', 'warehouse/'].flatMap((prefix) => oss.objects(prefix));
    const shown = [run.stdout, run.stderr, ...stored.map((one) => oss.bytes(one.key))].join();
    t.match(shown, 'No route for *** of client_secret=***');
    for (const secret of [
      CLIENT.secret,
      key.accessKeySecret,
      key.securityToken,
      ...server.tokens,
    ]) {
      t.notOk(shown.includes(secret));
    }

    const files = site.keys('warehouse');
    t.match(await validate(t, specs), {
      exit: 0,
      stdout: 'default.vended can be written, committed to and kept up',
    });
    t.equal(server.tables.get('default.vended'), table, 'the table is as it was');
    t.same([site.keys('warehouse'), oss.uploads('warehouse/')], [files, []]);

    server.faults.commit = () => refusal(403, 'ForbiddenException');
    t.match(await validate(t, specs), {
      exit: 1,
      stderr: /cannot commit to the table default.vended.*denied/,
    });
    delete server.faults.commit;
    oss.inject(DENIED, { operation: 'UploadPart', key: 'warehouse/' });
    t.match(await validate(t, specs), { exit: 1, stderr: /denied to the keys from the catalog/ });
  },

  async 'a wrong credential stops the start, in one line'(t) {
    const { uri } = await StandInCatalog.start(t, { location: 'oss://unused', token: 'right' });
    await kafka.produce('refused', ORDERS);
    const run = await site.drain({
      refused: tableSink({ catalog: { uri, token: 'wrong-token' } }),
    });
    t.equal(run.exit, 1);
    t.match(run.stderr, /^.*credentials are refused; check `token`.*token: \*\*\*.*\n$/);
  },

  async 'a misspelt partition field ends a daemon, unless that has other work'(t) {
    await Promise.all(['misspelt', 'wrong', 'right'].map((name) => kafka.produce(name, ORDERS)));
    const spec = tableSink({ partitionBy: 'day(created)' });
    const sentence = 'partitionBy names `created`, which no record has had';
    const preview = site.run({ misspelt: spec }, { args: ['--dry-run', '--drain'] });
    await preview.exited;
    t.match(preview, { exit: 0, stderr: sentence });
    const alone = site.run({ misspelt: spec });
    t.equal(await alone.exited, 1);
    t.match(alone.stderr, /\npenstock: day\(created\) needs the field created, .*\n$/);
    t.notMatch(site.keys('misspelt').join(), 'metadata');

    const shared = site.run({ wrong: spec, right: {} });
    await shared.logged('partition stopped', { code: 'table.partition-field' });
    await kafka.produce('right', ORDERS);
    await shared.logged('committed', { pipeline: 'right', to: 40 });
  },

  async 'with no catalog, the policy allows each delete, and its lack is found'(t) {
    await kafka.produce('plain', ORDERS);
    const specs = { plain: tableSink({ name: 'orders' }) };
    t.match(await validate(t, specs), {
      exit: 0,
      stdout: 'orders is yet to be made, and its folder',
    });
    t.same(site.keys('plain'), []);
    t.equal((await site.drain(specs)).exit, 0);
    t.match(await validate(t, specs), {
      exit: 0,
      stdout: 'orders can be written, committed to and kept up',
    });

    const deleted = oss.requests.filter(
      (one) => one.operation === 'DeleteObject' && one.key.startsWith('plain/'),
    );
    t.ok(deleted.some(({ key }) => key.includes('/data/')));
    for (const file of ['ram-policy.json', 's3-policy.json']) {
      const policy = readFileSync(
        new URL(`../../../../../native-config/${file}`, import.meta.url),
        'utf8',
      );
      const allowed = (JSON.parse(policy).Statement as { Action: string; Resource: string }[])
        .filter(({ Action }) => String(Action).includes(':DeleteObject'))
        .flatMap(({ Resource }) => Resource)
        .map(
          (resource) => new RegExp(resource.replace(/.*PREFIX/, '^plain').replaceAll('*', '.*')),
        );
      t.same(
        deleted.filter(({ key }) => !allowed.some((pattern) => pattern.test(key))),
        [],
        file,
      );
    }
    oss.inject(DENIED, { operation: 'DeleteObject', key: 'plain/orders/' });
    t.match(await validate(t, specs), { exit: 1, stderr: /cannot delete .*orders\/data\/probe/ });
  },
});
