import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import t, { type Test } from 'tap';
import { MINUTE } from '../../src/base/units.js';
import { parseLocation, type BucketLocation } from '../../src/stores/location.js';
import { thisMachine, type Machine } from '../../src/stores/oss/machine.js';
import { findEndpoint } from '../../src/stores/oss/target.js';
import { KeyService } from '../support/key-service.js';
import { openEmulated, partOf, publish, stage, startEmulator } from '../support/stores.js';

async function setUp(t: Test) {
  const emulator = await startEmulator(t);
  const service = await KeyService.start(t, emulator);
  const tokenFile = join(t.testdir({ token: 'first-token' }), 'token');
  const machines = {
    ecs: { env: {}, metadataUrl: service.url },
    uri: { env: { ALIBABA_CLOUD_CREDENTIALS_URI: `${service.url}/keys?auth=hunter2` } },
    oidc: {
      env: {
        ALIBABA_CLOUD_ROLE_ARN: 'acs:ram::1:role/penstock',
        ALIBABA_CLOUD_OIDC_PROVIDER_ARN: 'acs:ram::1:oidc-provider/cluster',
        ALIBABA_CLOUD_OIDC_TOKEN_FILE: tokenFile,
      },
    },
  };
  const open = (machine: Machine) => openEmulated(t, emulator, { machine });
  return { emulator, service, machines, open, tokenFile };
}

await t.test('keys from either family of variables come before any role', async (t) => {
  const { emulator, service, open } = await setUp(t);
  const { accessKeyId, accessKeySecret, securityToken } = emulator.issueTemporaryKey();
  for (const [index, env] of [
    { OSS_ACCESS_KEY_ID: ' emulator', OSS_ACCESS_KEY_SECRET: 'emulator-secret\r\n' },
    {
      ALIBABA_CLOUD_ACCESS_KEY_ID: accessKeyId,
      ALIBABA_CLOUD_ACCESS_KEY_SECRET: accessKeySecret,
      ALIBABA_CLOUD_SECURITY_TOKEN: securityToken,
    },
  ].entries()) {
    t.equal(
      await publish(await open({ env, metadataUrl: service.url }), `${index}`, 'x'),
      'completed',
    );
  }
  t.same(service.issued, []);
});

await t.test('missing keys are named', async (t) => {
  const { open, service, machines } = await setUp(t);
  for (const [machine, message] of [
    [{ env: {} }, /found no OSS credentials; set ALIBABA_CLOUD_ACCESS_KEY_ID/],
    [{ env: { OSS_ACCESS_KEY_ID: 'id' } }, /need OSS_ACCESS_KEY_SECRET/],
    [{ env: { ...machines.oidc.env, ALIBABA_CLOUD_ROLE_ARN: '' } }, /need ALIBABA_CLOUD_ROLE_ARN/],
    [
      { env: { ALIBABA_CLOUD_ECS_METADATA: 'other' }, metadataUrl: service.url },
      /ECS RAM role \(HTTP 40/,
    ],
  ] as const) {
    await t.rejects(open(machine), { code: 'store.no-credentials', message });
  }
});

await t.test("a key service's reply and address stay out of errors", async (t) => {
  const { open, service, machines } = await setUp(t);
  service.intercept = async () => [200, '{"AccessKeySecret":"hunter2"}'];
  const error = await open(machines.uri).catch((error) => error);
  t.match(error, { code: 'store.no-credentials', message: /ALIBABA_CLOUD_CREDENTIALS_URI/ });
  t.notMatch(inspect(error, { depth: null }), /hunter2/);
});

for (const source of ['ecs', 'uri', 'oidc'] as const) {
  await t.test(
    `${source}: a token ends under 8 uploads, with a slow refresh that fails once`,
    async (t) => {
      const { emulator, service, machines, open, tokenFile } = await setUp(t);
      const store = await open(machines[source]);
      const staged = await Promise.all(Array.from({ length: 8 }, (_, n) => stage(store, `${n}`)));
      writeFileSync(tokenFile, 'second-token');
      service.expireAll();
      let refreshes = 0;
      service.intercept = () => sleep(50, refreshes++ === 0 ? [500, 'try later'] : undefined);

      await Promise.all(
        staged.map(async ({ upload }) => {
          const etag = await store.uploadPart(upload, partOf([Buffer.alloc(300_000)]));
          await store.completeUpload(upload, [etag]);
        }),
      );
      t.equal(emulator.objects().length, 8);
      t.equal(service.issued.length, 2, 'one refresh served all');
      if (source === 'oidc') t.equal(service.oidcTokens.at(-1), 'second-token');
      else t.same([...service.hostsAsked], [new URL(service.url).host]);
    },
  );

  await t.test(
    `${source}: keys near their expiry are replaced before OSS refuses any`,
    async (t) => {
      const { emulator, service, machines, open } = await setUp(t);
      service.lifeMs = 10 * MINUTE;
      const timers = t.capture(globalThis, 'setInterval', setInterval);
      const store = await open(machines[source]);
      const [checkKeys] = timers.args().find(([, ms]) => ms === MINUTE)!;
      const signedWithFirst = () =>
        emulator.requests.at(-1)?.headers['x-oss-security-token'] ===
        service.issued[0].securityToken;
      do {
        checkKeys();
        await store.head('key');
      } while (signedWithFirst());
      service.issued[0].expiresAt = 0;
      t.equal(await publish(store, 'part', 'x'), 'completed');
      t.notOk(emulator.requests.some(({ status }) => status === 403));
    },
  );
}

await t.test('an outage of the key service is retryable, and heals', async (t) => {
  const { service, machines, open } = await setUp(t);
  const store = await open(machines.uri);
  service.expireAll();
  service.intercept = async () => [503, ''];
  await t.rejects(store.head('key'), { code: 'store.no-credentials', retryable: true });
  service.intercept = undefined;
  t.equal(await store.head('key'), undefined);
});

await t.test('the region and the endpoint are worked out from what is known', async (t) => {
  const { machines } = await setUp(t);
  const elsewhere = { env: {} };
  const find = async (url: string, settings: object, machine: Machine) => {
    const { region, endpoint } = await findEndpoint(
      parseLocation(url) as BucketLocation,
      settings,
      machine,
    );
    return `${region} ${endpoint}`;
  };
  const [lake, beijing] = ['oss://lake', 'https://oss-cn-beijing.aliyuncs.com'];
  t.equal(
    await find(lake, {}, machines.ecs),
    'cn-hangzhou https://oss-cn-hangzhou-internal.aliyuncs.com',
  );
  t.equal(await find(lake, { region: 'cn-beijing' }, machines.ecs), `cn-beijing ${beijing}`);
  t.equal(await find(lake, { region: 'cn-beijing' }, elsewhere), `cn-beijing ${beijing}`);
  t.equal(await find(lake, { endpoint: beijing }, elsewhere), `cn-beijing ${beijing}`);
  t.equal(
    await find('oss://lake.oss-us-west-1-internal.aliyuncs.com/x', {}, elsewhere),
    'us-west-1 https://oss-us-west-1-internal.aliyuncs.com',
  );
  await t.rejects(find(lake, {}, elsewhere), { code: 'config.store', message: /--oss-region/ });
  t.equal(thisMachine({ ALIBABA_CLOUD_ECS_METADATA_DISABLED: 'TRUE' }).metadataUrl, undefined);
});
