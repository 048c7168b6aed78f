import { generateKeyPairSync, verify } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { conceal, keepSettingsSecret } from '../../src/base/secrets.js';
import { loadConfig } from '../../src/daemon/config/load.js';
import { requireSupport } from '../../src/kafka/librdkafka/support.js';
import {
  connectionOptions,
  type Properties,
  whyUnsupported,
} from '../../src/kafka/wire/properties.js';
import { temporaryDirectory, until, writeConfig } from '../support/daemon.js';
import { Issuer } from '../support/kafka/issuer.js';

const SASL = { 'security.protocol': 'sasl_plaintext' };
const JWT_BEARER = 'urn:ietf:params:oauth:grant-type:jwt-bearer';
const issuer = await Issuer.start(t);
const oidc = issuer.properties('client');

/** Returns a function that logs in, at a broker that gives `answer`, and returns what was sent. */
function loginWith(properties: Properties) {
  const { sasl } = connectionOptions({ ...SASL, ...properties });
  return async (answer = '') => {
    let sent = '';
    const step = async (message: Buffer | string) => (
      (sent = String(message)),
      Buffer.from(answer)
    );
    await sasl!.run(step, { host: '127.0.0.1', timeoutMs: 60_000 });
    return sent;
  };
}

const partOf = (jwt: string, index: number) =>
  JSON.parse(Buffer.from(jwt.split('.')[index]!, 'base64url').toString());

t.test('connections share a token, and send it with the extensions', async (t) => {
  const before = issuer.tokens.length;
  const logIn = loginWith({
    ...oidc,
    'sasl.oauthbearer.scope': 'read%20write api://kafka',
    'sasl.oauthbearer.extensions': 'cluster=a\\,b, pool=p=1',
  });
  const sent = await Promise.all([logIn(), logIn()]);
  const token = issuer.tokens[before]!;
  const message = `n,,\x01auth=Bearer ${token}\x01cluster=a,b\x01pool=p=1\x01\x01`;
  t.strictSame([...sent, await logIn()], [message, message, message]);
  t.strictSame(issuer.requests.at(-1), {
    client: 'client',
    form: { grant_type: 'client_credentials', scope: 'read write api://kafka' },
  });
  t.equal(conceal(`a ${token}`), 'a ***');
});

t.test(
  'a refusal is final at first, but once a login has worked a new token is tried',
  async (t) => {
    const refusal = '{"status":"invalid_token"}';
    await t.rejects(loginWith(oidc)(refusal), {
      code: 'kafka.authentication',
      message: /invalid_token/,
    });
    const logIn = loginWith(oidc);
    const first = await logIn();
    await t.rejects(logIn(refusal), { code: 'kafka.connection', retryable: true });
    t.not(await logIn(), first);
  },
);

t.test('a token is renewed halfway, and outlasts an outage of its issuer', async (t) => {
  let now = Date.now();
  t.capture(Date, 'now', () => now);
  t.teardown(() => void (issuer.answer = undefined));
  const logIn = loginWith(oidc);
  const first = await logIn();
  const asked = issuer.requests.length;
  issuer.answer = [503, {}];
  now += 40 * 60_000;
  t.equal(await logIn(), first);
  await until('a renewal', () => issuer.requests.length > asked);
  now += 19 * 60_000;
  await t.rejects(logIn(), { retryable: true, message: /HTTP 503/ });
  issuer.answer = undefined;
  now += 2000;
  t.not(await logIn(), first);
});

t.test("the issuer's failures are named", async (t) => {
  t.teardown(() => void (issuer.answer = undefined));
  const final = (message: RegExp) => ({ code: 'kafka.authentication', message });
  const wrong = loginWith({ ...oidc, 'sasl.oauthbearer.client.secret': 'hunter2' });
  await t.rejects(wrong(), final(/^(?!.*hunter2).*HTTP 401, invalid_client/));
  const stranger = await Issuer.start(t);
  const trusting = { 'https.ca.location': stranger.properties('')['https.ca.location']! };
  await t.rejects(loginWith({ ...oidc, ...trusting })(), /SELF_SIGNED/);
  const replies: [unknown, RegExp][] = [
    ['<html>', /with no token/],
    [{ access_token: 'a\x01auth=b' }, /with no token/],
    [{ access_token: `e30.${btoa('{"exp":1}')}.` }, /has expired/],
  ];
  for (const [body, message] of replies) {
    issuer.answer = [200, body];
    await t.rejects(loginWith(oidc)(), final(message));
  }
});

t.test('an assertion is signed, or read from a file', async (t) => {
  const prefix = 'sasl.oauthbearer.assertion';
  const grant = { ...oidc, 'sasl.oauthbearer.grant.type': JWT_BEARER };
  const file = join(temporaryDirectory(t), 'file');
  writeFileSync(file, JSON.stringify({ header: { kid: 'k' }, payload: { sub: 'old', own: 1 } }));
  const pairs = {
    RS256: generateKeyPairSync('rsa', { modulusLength: 2048 }),
    ES256: generateKeyPairSync('ec', { namedCurve: 'P-256' }),
  };
  for (const [alg, { privateKey, publicKey }] of Object.entries(pairs)) {
    await loginWith({
      ...grant,
      [`${prefix}.algorithm`]: alg,
      [`${prefix}.private.key.pem`]: String(privateKey.export({ type: 'pkcs8', format: 'pem' })),
      [`${prefix}.jwt.template.file`]: file,
      [`${prefix}.claim.sub`]: 'new',
    })();
    const jwt = issuer.requests.at(-1)!.form.assertion!;
    const { iat, ...claims } = partOf(jwt, 1);
    t.strictSame(partOf(jwt, 0), { kid: 'k', alg, typ: 'JWT' });
    t.strictSame(claims, { sub: 'new', own: 1, exp: iat + 300, nbf: iat - 60 });
    const [signed, signature] = jwt.split(/\.(?=[^.]*$)/);
    const key = { key: publicKey, dsaEncoding: 'ieee-p1363' } as const;
    t.ok(verify('sha256', Buffer.from(signed!), key, Buffer.from(signature!, 'base64url')));
  }

  writeFileSync(file, 'made.else.where\n');
  await loginWith({ ...grant, [`${prefix}.file`]: file })();
  t.strictSame(issuer.requests.at(-1), {
    client: undefined,
    form: { grant_type: JWT_BEARER, assertion: 'made.else.where', scope: 'kafka' },
  });
});

t.test('an unsecured token says what its config does', async (t) => {
  const sent = await loginWith({
    'sasl.mechanisms': 'OAUTHBEARER',
    'enable.sasl.oauthbearer.unsecure.jwt': 'true',
    'sasl.oauthbearer.config': 'principal=admin scope=a,b lifeSeconds=60 extension_trace=7',
  })();
  const [, auth, extension] = sent.split('\x01');
  const { iat, ...claims } = partOf(auth!, 1);
  t.strictSame(
    [claims, extension],
    [{ sub: 'admin', scope: ['a', 'b'], exp: iat + 60 }, 'trace=7'],
  );
});

t.test('what cannot be honoured is named', async (t) => {
  const cases: [Properties, RegExp][] = [
    [{ ...oidc, 'sasl.oauthbearer.client.id': '' }, /without sasl.oauthbearer.client.id/],
    [{ ...oidc, 'sasl.oauthbearer.token.endpoint.url': 'file:///t' }, /token.endpoint.url/],
    [{ ...oidc, 'sasl.oauthbearer.extensions': 'auth=x' }, /extensions/],
    [{ ...oidc, 'sasl.oauthbearer.grant.type': JWT_BEARER }, /assertion.file/],
    [{ 'sasl.kerberos.kinit.cmd': 'kinit %{sasl.kerberos.keytab}' }, /is not set/],
  ];
  for (const [properties, why] of cases) t.match(whyUnsupported({ ...SASL, ...properties }), why);
});

t.test('a password that is piped into kinit is hidden', async (t) => {
  for (const command of ['echo hunter3 | kinit %{sasl.kerberos.principal}', 'true']) {
    keepSettingsSecret({ 'sasl.kerberos.kinit.cmd': command });
  }
  t.equal(conceal('true: echo hunter3 | kinit user'), 'true: ***| kinit user');
});

t.test('an install that cannot log in says what it lacks', async (t) => {
  const keytab = { ...SASL, 'sasl.kerberos.keytab': 'k' };
  t.throws(() => requireSupport(SASL, ['oidc']), /without Kerberos.*libsasl2-dev/);
  t.throws(() => requireSupport({ ...SASL, ...oidc }, ['sasl_gssapi']), /without OIDC.*libcurl/);
  t.intercept(process, 'env', { value: { PATH: temporaryDirectory(t) } });
  t.throws(() => requireSupport(keytab, ['sasl_gssapi']), /kinit.*krb5-user/);
  t.doesNotThrow(() => requireSupport(SASL, ['sasl_gssapi']));
});

t.test("a daemon's sources have one Kerberos principal", async (t) => {
  const pipeline = (principal: string, index: number) => {
    const properties = {
      ...SASL,
      'sasl.kerberos.keytab': 'k',
      'sasl.kerberos.principal': principal,
    };
    const kafka = { brokers: '127.0.0.1:1', topics: [`t${index}`], group: 'g', properties };
    return [`p${index}`, { source: { kafka }, sink: { url: `file:///x${index}` } }];
  };
  const load = (...principals: string[]) =>
    loadConfig(writeConfig(t, { pipelines: Object.fromEntries(principals.map(pipeline)) }));
  t.equal((await load('a', 'a')).pipelines.length, 2);
  await t.rejects(load('a', 'b'), /p1.source.kafka.properties: pipeline "p0" .* principal a/);
});
