import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t, { type Test } from 'tap';

const PROGRAMS = {
  'c++': '',
  make: '',
  python3: '',
  cc: 'case "$*" in *zstd.h*) test -e libzstd-dev;; esac',
  sudo: 'shift; exec "$@"',
  'apt-get': 'for last; do :; done; echo "$last" >> apt.log; : > "$last"',
  npm: 'echo "$* [$MAKEFLAGS] [$JOBS]" >> npm.log',
};

/** A checkout that is installed, but whose librdkafka lacks zstd. PATH holds stand-ins only. */
function checkout(t: Test, programs: Record<string, string | undefined> = {}) {
  const manifest = { 'package.json': '{ "version": "v1.0.0" }' };
  const root = t.testdir({
    bin: {},
    src: { 'main.ts': '' },
    'tsconfig.json': '{}',
    'package.json': '{ "type": "module" }',
    'package-lock.json': JSON.stringify({
      packages: {
        '': { dependencies: { 'node-rdkafka': '1' } },
        'node_modules/node-rdkafka': { version: '1.0.0' },
      },
    }),
    node_modules: {
      'node-rdkafka': {
        ...manifest,
        'index.js': "exports.features = ['ssl', 'gzip', 'oidc', 'sasl_gssapi'];",
        deps: { librdkafka: { configure: t.fixture('symlink', '/bin/true') } },
      },
      'zstd-napi': { ...manifest, 'index.js': '' },
      koffi: { ...manifest, 'index.js': '' },
      esbuild: { ...manifest, 'index.js': 'exports.transform = () => {};' },
    },
  });
  cpSync(new URL('../../scripts', import.meta.url), join(root, 'scripts'), { recursive: true });
  symlinkSync('/usr/bin/env', join(root, 'bin/env'));
  for (const [name, script] of Object.entries({ ...PROGRAMS, ...programs })) {
    if (script === undefined) continue;
    writeFileSync(join(root, 'bin', name), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  }
  const env = { PATH: join(root, 'bin'), JOBS: '8', MAKEFLAGS: '-j8' };
  return {
    root,
    setUp: (...flags: string[]) =>
      spawnSync(process.execPath, ['scripts/setup.js', ...flags], {
        cwd: root,
        env,
        encoding: 'utf8',
      }),
    log: (name: string) =>
      existsSync(join(root, name)) ? readFileSync(join(root, name), 'utf8') : '',
  };
}

t.test('installs missing headers, then compiles librdkafka again without -j', async (t) => {
  const { setUp, log } = checkout(t);
  t.match(setUp(), { status: 0, stderr: 'librdkafka could not use the zstd headers' });
  t.match(log('apt.log'), /^update\nlibzstd-dev\n/);
  t.match(log('npm.log'), /^rebuild .*node-rdkafka \[MAKE=make\\ -j\d+\] \[1\]$/m);
  t.notMatch(log('npm.log'), /^ci/m, 'the packages were current');
  t.notMatch(setUp().stderr, 'compiling', 'a build that did not help is not repeated');
});

t.test('names a package that it cannot install, goes on, and repeats no work', async (t) => {
  const { setUp, log, root } = checkout(t, { 'apt-get': undefined });
  const { status, stderr } = setUp();
  t.equal(status, 0);
  t.match(stderr, 'missing the zstd headers: zstd topics cannot be read');
  t.match(stderr, /apt-get install libzstd-dev.*\n.*dnf install libzstd-devel/);

  const builds = () => log('npm.log').trim().split('\n');
  setUp();
  t.match(builds(), { length: 1, 0: /^run --silent build/ });
  writeFileSync(join(root, 'src/main.ts'), '// changed');
  setUp();
  t.equal(builds().length, 2);
});

t.test('stops before a build that has no compiler, or a suite that has no Java', async (t) => {
  const { setUp, log } = checkout(t, { 'apt-get': undefined, 'c++': undefined, cc: '' });
  t.match(setUp(), { status: 1, stderr: /install g\+\+.*cannot go on without a C\+\+ compiler/s });
  t.notMatch(log('npm.log'), 'rebuild');
  t.match(setUp('--java'), { status: 1, stderr: /cannot go on without a JDK.*Maven/ });
});

t.test("builds tap's plugins before the first run, and when its settings change", async (t) => {
  const { setUp, log, root } = checkout(t);
  const buildsWith = (settings: string) => {
    writeFileSync(join(root, '.taprc'), settings);
    setUp();
    return log('npm.log').match(/tap build/g)?.length;
  };
  t.same(['jobs: 1', 'jobs: 1', 'jobs: 2'].map(buildsWith), [1, 1, 2]);
});
