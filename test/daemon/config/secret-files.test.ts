import { join } from 'node:path';
import t from 'tap';
import { adoptCredentials } from '../../../src/daemon/config/credentials.js';
import { expandVariables } from '../../../src/daemon/config/variables.js';

t.test('${file:path}', async (t) => {
  const folder = t.testdir({
    plain: 'one\n',
    windows: Buffer.from('\ufeff two \r\n', 'utf16le'),
    pem: 'a\nb\n',
    literal: '${HOME}$&',
    huge: 'x'.repeat(2 ** 20 + 1),
  });
  const expand = (text: string) => expandVariables(text, { DIR: folder }, folder);
  t.equal(expand('${file:plain}|${file:windows}|${file:${DIR}/pem}'), 'one| two |a\nb');
  t.equal(expand('${file:literal}'), '${HOME}$&');
  t.equal(expand('${UNSET:-${file:plain}}'), 'one');
  t.equal(expand('${file:-default}'), 'default', 'a variable may be called file');
  t.throws(() => expand('${file:absent}'), { message: /absent: cannot be read: no such file/ });
  t.throws(() => expand('${file:.}'), { message: /not a regular file/ });
  t.throws(() => expand('${file:huge}'), { code: 'config.too-large' });
});

t.test('credentials become variables', async (t) => {
  const folder = t.testdir({
    KAFKA_PASSWORD: 'from a file\n',
    KEYTAB: Buffer.from([5, 2, 0xff]),
    'ca.pem': 'text',
  });
  const env = { CREDENTIALS_DIRECTORY: folder, KAFKA_PASSWORD: 'from the environment' };
  adoptCredentials(env);
  t.strictSame(env, { CREDENTIALS_DIRECTORY: folder, KAFKA_PASSWORD: 'from a file' });
  t.throws(() => adoptCredentials({ CREDENTIALS_DIRECTORY: join(folder, 'absent') }), {
    code: 'config.unreadable',
  });
});
