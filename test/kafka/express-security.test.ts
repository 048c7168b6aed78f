import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { TlsOptions } from 'node:tls';
import t from 'tap';
import { ExpressLane } from '../../src/kafka/fetch/express-lane.js';
import { connectionOptions, whyUnsupported } from '../../src/kafka/wire/properties.js';
import { scram } from '../../src/kafka/sasl/password.js';
import { buildBatch } from '../support/batches.js';
import { TestMemory } from './chunk-helpers.js';
import { reportToTaps, TestTap, until } from './lane-helpers.js';
import { ScriptedBroker, serving } from './scripted-broker.js';

const directory = t.testdir();
const PASSPHRASE = 'loopback-only';

function selfSigned(name: string, altName: string) {
  const [certPath, keyPath] = [join(directory, `${name}.crt`), join(directory, `${name}.key`)];
  execFileSync(
    'openssl',
    [
      ...['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1'],
      ...['-subj', `/CN=${name}`, '-addext', `subjectAltName=${altName}`],
      ...['-out', certPath, '-keyout', keyPath, '-passout', `pass:${PASSPHRASE}`],
    ],
    { stdio: 'pipe' },
  );
  const [cert, key] = [readFileSync(certPath, 'utf8'), readFileSync(keyPath, 'utf8')];
  return { certPath, keyPath, cert, key, passphrase: PASSPHRASE };
}

const local = selfSigned('local', 'IP:127.0.0.1');
const other = selfSigned('other', 'DNS:other.invalid');

/** 'read' if a record larger than any TLS record arrives whole, else the failure's message. */
async function connect(server: TlsOptions, properties: Record<string, string>) {
  const value = 'secure '.repeat(100_000);
  const broker = new ScriptedBroker(server);
  broker.script = serving([[buildBatch([value])]]);
  const leader = await broker.start();
  const memory = new TestMemory();
  const lane = new ExpressLane({
    connection: connectionOptions({ 'security.protocol': 'SSL', ...properties }),
    memory,
    leaderOf: async () => leader,
    ...reportToTaps,
  });
  const tap = new TestTap(memory);
  lane.add(tap, 0);
  await until(() => tap.to ?? tap.failure);
  await Promise.all([lane.close(), broker.stop()]);
  return tap.values()[0] === value ? 'read' : tap.failure?.message;
}

t.test("the broker's certificate and name are verified", async (t) => {
  t.equal(await connect(local, { 'ssl.ca.location': local.certPath }), 'read');
  t.equal(await connect(local, { 'ssl.ca.pem': other.cert + local.cert }), 'read');
  t.match(await connect(local, { 'ssl.ca.pem': other.cert }), /self.signed/);
  t.match(await connect(other, { 'ssl.ca.pem': other.cert }), /does not match/);
});

t.test("with no authority named, only the system's are trusted", async (t) => {
  t.intercept(process, 'env', {
    value: { SSL_CERT_FILE: local.certPath, NODE_TLS_REJECT_UNAUTHORIZED: '0' },
  });
  t.equal(await connect(local, {}), 'read');
  t.match(await connect(other, {}), /self.signed/);
});

t.test('each check is dropped only by its own property', async (t) => {
  const anyName = { 'ssl.endpoint.identification.algorithm': 'none' };
  t.equal(await connect(other, { ...anyName, 'ssl.ca.pem': other.cert }), 'read');
  t.match(await connect(other, { ...anyName, 'ssl.ca.pem': local.cert }), /self.signed/);
  t.equal(await connect(other, { 'enable.ssl.certificate.verification': 'false' }), 'read');
});

t.test('a client certificate is presented', async (t) => {
  const server = { ...local, requestCert: true, ca: other.cert };
  const base = { 'ssl.ca.pem': local.cert, 'ssl.key.password': PASSPHRASE };
  const files = { 'ssl.certificate.location': other.certPath, 'ssl.key.location': other.keyPath };
  t.equal(await connect(server, { ...base, ...files }), 'read');
  t.equal(
    await connect(server, { ...base, 'ssl.certificate.pem': other.cert, 'ssl.key.pem': other.key }),
    'read',
  );
  t.match(await connect(server, base), /connection to .* failed/);
  t.match(await connect(server, { ...base, ...files, 'ssl.key.password': 'wrong' }), /decrypt/);
});

t.test('what the lane cannot honour turns it off', async (t) => {
  const sasl = {
    'security.protocol': 'sasl_plaintext',
    'sasl.username': 'user',
    'sasl.password': 'hunter2',
  };
  t.equal(whyUnsupported({ 'session.timeout.ms': '45000' }), undefined);
  t.equal(whyUnsupported({ ...sasl, 'sasl.mechanism': 'SCRAM-SHA-512' }), undefined);
  t.equal(whyUnsupported({ ...sasl, 'client.rack': 'zone-a' }), undefined);
  const cases: [Record<string, string>, RegExp][] = [
    [{ ...sasl, 'sasl.mechanisms': 'AWS_MSK_IAM' }, /AWS_MSK_IAM/],
    [{ ...sasl, 'sasl.mechanisms': 'OAUTHBEARER' }, /OAUTHBEARER without .*method=oidc/],
    [{ ...sasl, 'sasl.mechanisms': 'PLAIN', 'sasl.mechanism': 'SCRAM-SHA-256' }, /two SASL/],
    [{ 'security.protocol': 'ssl', 'ssl.crl.location': 'revoked.pem' }, /ssl.crl.location/],
    [{ 'security.protocol': 'ssl', 'ssl.ca.location': directory }, /unless it is a file/],
    [{ 'security.protocol': 'ssl', 'ssl.keystore.password': 'hunter2' }, /ssl.keystore.password/],
    [{ 'security.protocol': 'constructor' }, /security.protocol/],
    [{ 'plugin.library.paths': 'decrypt' }, /plugin/],
  ];
  for (const [properties, reason] of cases) {
    t.match(whyUnsupported(properties), reason);
    t.notMatch(whyUnsupported(properties), /hunter2/);
  }
});

t.test('SCRAM gives the example of RFC 7677, and refuses a broker that cannot', async (t) => {
  const clientNonce = 'rOprNGfwEbeRWgbNEkqO';
  const nonce = `${clientNonce}%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0`;
  const challenge = `r=${nonce},s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096`;
  const verdict = 'v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=';
  const sent: string[] = [];
  const run = (answers: string[], username = 'user') =>
    scram(
      { mechanism: 'SCRAM-SHA-256', username, password: 'pencil' },
      async (message) => (sent.push(message), answers.shift()!),
      clientNonce,
    );

  await run([challenge, verdict]);
  t.strictSame(sent.splice(0), [
    `n,,n=user,r=${clientNonce}`,
    `c=biws,r=${nonce},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=`,
  ]);
  await t.rejects(run([challenge, verdict], 'a=b,c'), /did not prove/);
  t.match(sent[0], 'n=a=3Db=2Cc,');
  await t.rejects(run([challenge, '']), /did not prove/);
  await t.rejects(run([challenge.replace('rOpr', 'xxxx')]), /nonce/);
  await t.rejects(run([challenge.replace('4096', '1')]), /iterations/);
});
