import { execFileSync } from 'node:child_process';
import { generateKeyPairSync, sign } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import { type Ending, temporaryDirectory } from '../daemon.js';
import type { Authority } from './security.js';

export const CLIENT_SECRET = 'client/Secret+7d21';
const AUDIENCE = 'kafka';

/** An OIDC token endpoint over HTTPS on loopback. Brokers refuse the tokens of the client `nameless`. */
export class Issuer implements Authority {
  readonly mechanism = 'OAUTHBEARER';
  readonly javaFlag: string;
  readonly listenerProperties: Record<string, string>;
  readonly tokens: string[] = [];
  readonly requests: { client: string | undefined; form: Record<string, string> }[] = [];
  lifeSeconds = 3600;
  /** Given in place of a token. */
  answer: [status: number, body: unknown] | undefined;
  private readonly keys = generateKeyPairSync('rsa', { modulusLength: 2048 });
  private readonly certificate: string;
  private readonly server: https.Server;

  private constructor(directory: string) {
    const [keySet, key] = [join(directory, 'keys.json'), join(directory, 'tls.key')];
    const publicKey = this.keys.publicKey.export({ format: 'jwk' });
    writeFileSync(keySet, JSON.stringify({ keys: [{ ...publicKey, kid: 'only', alg: 'RS256' }] }));
    const keySetUrl = pathToFileURL(keySet).href;
    this.javaFlag = `-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=${keySetUrl}`;
    const classes = 'org.apache.kafka.common.security.oauthbearer';
    this.listenerProperties = {
      'sasl.jaas.config': `${classes}.OAuthBearerLoginModule required;`,
      'sasl.server.callback.handler.class': `${classes}.OAuthBearerValidatorCallbackHandler`,
      'sasl.oauthbearer.jwks.endpoint.url': keySetUrl,
      'sasl.oauthbearer.expected.audience': AUDIENCE,
      'sasl.oauthbearer.clock.skew.seconds': '0',
    };

    this.certificate = join(directory, 'tls.crt');
    const request =
      'req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=issuer';
    const files = ['-out', this.certificate, '-keyout', key];
    const name = ['-addext', 'subjectAltName=IP:127.0.0.1'];
    execFileSync('openssl', [...request.split(' '), ...name, ...files], { stdio: 'pipe' });
    const identity = { cert: readFileSync(this.certificate), key: readFileSync(key) };
    this.server = https.createServer(identity, async (request, response) => {
      const [status, body] = await this.grant(request);
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    });
  }

  static async start(t: Ending) {
    const issuer = new Issuer(temporaryDirectory(t));
    await once(issuer.server.listen(0, '127.0.0.1'), 'listening');
    t.teardown(() => issuer.server.close().closeAllConnections());
    return issuer;
  }

  /** Those of a client with this ID. Its scope is also its tokens' audience. */
  properties(client: string): Record<string, string> {
    const { port } = this.server.address() as AddressInfo;
    return {
      'sasl.mechanisms': 'OAUTHBEARER',
      'sasl.oauthbearer.method': 'oidc',
      'sasl.oauthbearer.token.endpoint.url': `https://127.0.0.1:${port}/token`,
      'sasl.oauthbearer.client.id': client,
      'sasl.oauthbearer.client.secret': CLIENT_SECRET,
      'sasl.oauthbearer.scope': AUDIENCE,
      'https.ca.location': this.certificate,
    };
  }

  private async grant(request: IncomingMessage): Promise<[number, unknown]> {
    const form = Object.fromEntries(new URLSearchParams(await text(request)));
    const basic = request.headers.authorization?.replace('Basic ', '');
    const [client, secret] = basic ? atob(basic).split(':') : [];
    this.requests.push({ client, form });
    if (this.answer) return this.answer;
    if (!form.assertion && secret !== CLIENT_SECRET) return [401, { error: 'invalid_client' }];
    const iat = Math.floor(Date.now() / 1000);
    const sub = client === 'nameless' ? undefined : (client ?? 'asserted');
    const claims = { sub, aud: form.scope, iat, exp: iat + this.lifeSeconds };
    const signed = [
      { alg: 'RS256', kid: 'only' },
      { ...claims, jti: `${this.tokens.length}` },
    ]
      .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
      .join('.');
    const signature = sign('sha256', Buffer.from(signed), this.keys.privateKey);
    this.tokens.push(`${signed}.${signature.toString('base64url')}`);
    return [200, { access_token: this.tokens.at(-1), token_type: 'Bearer' }];
  }
}
