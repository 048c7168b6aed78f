import { existsSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import t, { type Test } from 'tap';
import { numbered, type PipelineSpec, sideBySide, Site } from '../daemon/site.js';
import { penstock, temporaryDirectory, writeConfig } from '../support/daemon.js';
import { put } from '../support/reload.js';

const site = await Site.start(t);
const { kafka, oss } = site;

function validate(t: Test, specs: Record<string, PipelineSpec>, args: string[] = [], files = {}) {
  const config = writeConfig(t, { pipelines: site.pipelines(specs) }, files);
  return penstock(t, ['validate', config, ...args], { env: oss.env });
}

await sideBySide(t, {
  async 'init writes a config that validates, with its options too, and never overwrites'(t) {
    const cwd = temporaryDirectory(t);
    t.match(await penstock(t, ['validate'], { cwd }), {
      exit: 2,
      stderr: /no pipelines.yaml here/,
    });
    t.equal((await penstock(t, ['init'], { cwd })).exit, 0);
    const written = readFileSync(join(cwd, 'pipelines.yaml'), 'utf8');
    const [head, body] = written.split(/(?=^# memory)/m);
    put(cwd, { 'all.yaml': head + body!.replace(/^( *)# (?=\w+: |transforms:| +- )/gm, '$1') });
    const env = { KAFKA_USERNAME: 'user', KAFKA_PASSWORD: 'password' };
    for (const file of [[], ['all.yaml']]) {
      t.has(await penstock(t, ['validate', ...file], { cwd, env }), { exit: 0, stderr: '' });
    }
    const edited = readFileSync(join(cwd, 'all.yaml'), 'utf8');
    t.match(edited, /^ +compression: gzip/m);
    t.match(await penstock(t, ['init', 'all.yaml'], { cwd }), { exit: 2, stderr: /already there/ });
    t.equal(readFileSync(join(cwd, 'all.yaml'), 'utf8'), edited);
  },

  async 'a directory is read without what editors and deploy tools leave in it'(t) {
    const directory = temporaryDirectory(t);
    const litter = [
      'a.yaml~',
      '.a.yaml.swp',
      '#a.yaml#',
      'a.yaml.bak',
      'a.yaml.dpkg-old',
      'a.yaml.orig',
      'README.md',
      'old/a.yaml',
    ];
    put(directory, {
      'a.yaml': { pipelines: site.pipelines({ a: {} }) },
      '..data/b.yml': { pipelines: site.pipelines({ b: {} }) },
      'daemon.yaml': { memory: '64MiB' },
      'disabled.yaml': '# pipelines:\n',
      ...Object.fromEntries(litter.map((name) => [name, 'not: [a config'])),
    });
    symlinkSync('..data/b.yml', join(directory, 'b.yml'));
    symlinkSync('someone@host.1234', join(directory, '.#a.yaml'));
    t.match(await penstock(t, ['validate', directory]), { exit: 0, stdout: '2 pipelines (a, b)' });

    put(directory, { 'a copy.yaml': { pipelines: site.pipelines({ a: {} }) } });
    t.match(await penstock(t, ['validate', directory]), {
      exit: 2,
      stderr: /already set at .*a copy/,
    });
  },

  async 'offline, it finds what a start would, and touches nothing'(t) {
    const marker = join(temporaryDirectory(t), 'ran');
    const files = {
      'good.ts': `import fs from 'node:fs'; fs.writeFileSync('${marker}', ''); export default (r) => r;`,
      'bad.ts': 'export default (',
    };
    const mistakes: [PipelineSpec, RegExp][] = [
      [{ transforms: [{ module: './bad.ts' }] }, /bad\.ts:1:17/],
      [{ kafka: { properties: { 'sesion.timeout.ms': 1 } } }, /sesion\.timeout\.ms/],
      [{ sink: { compression: 'snappy' } }, /only for Parquet, Iceberg/],
      [{ sink: { encryptionKeyId: 'k' } }, /needs encryption: KMS/],
    ];
    for (const [offline, stderr] of mistakes) {
      t.match(await validate(t, { offline }, [], files), { exit: 2, stderr });
    }
    t.equal(
      (await validate(t, { offline: { transforms: [{ module: './good.ts' }] } }, [], files)).exit,
      0,
    );
    t.notOk(existsSync(marker), 'no module is run');
    t.notOk(oss.requests.some(({ key }) => key.startsWith('offline')));
  },

  async 'a job file is checked too'(t) {
    const cwd = temporaryDirectory(t);
    const job = (count: string) => `import { job } from 'penstock';
      export default job('j')
        .source('generator', { ${count}: 1, 'format.type': 'raw', 'format.options.id': 'int' })
        .sink('file', { path: 'out.jsonl' });`;
    put(cwd, { 'good.ts': job('recordCount'), 'bad.ts': job('recordCuont') });
    t.match(await penstock(t, ['validate', 'good.ts', '--connect'], { cwd }), {
      exit: 0,
      stdout: 'can be read',
    });
    t.match(await penstock(t, ['validate', 'bad.ts'], { cwd }), { exit: 2, stderr: 'recordCuont' });
    t.notOk(existsSync(join(cwd, 'out.jsonl')));
  },

  async '--connect proves and estimates, and leaves nothing behind'(t) {
    await kafka.produce('proven', numbered(10));
    const run = await validate(t, { proven: { checkpoint: '1m', kafka: { start: 'latest' } } }, [
      '--connect',
    ]);
    t.has(run, { exit: 0, stderr: '' });
    t.match(run.stdout, '4 partitions of proven');
    t.match(run.stdout, 'every partition busy: about 5,760 files and 34,560 requests');
    t.strictSame([site.keys('proven'), oss.uploads('proven/')], [[], []]);
    t.equal(await site.groupOffset('proven'), 0);
  },

  async '--connect reports each pipeline that would not run'(t) {
    const operations = [
      'PutObject',
      'HeadObject',
      'DeleteObject',
      'UploadPart',
      'AbortMultipartUpload',
    ] as const;
    for (const operation of operations) {
      oss.inject(
        { type: 'fail', status: 403, code: 'AccessDenied' },
        { operation, key: `${operation}/` },
      );
    }
    const specs: Record<string, PipelineSpec> = {
      ...Object.fromEntries(operations.map((operation) => [operation, {}])),
      unstarted: { kafka: { start: 'committed' } },
      unloadable: { transforms: [{ module: './step.ts' }] },
      topicless: { kafka: { topics: undefined, pattern: 'nothing' } },
    };
    await Promise.all([...Object.keys(specs), 'fine'].map((name) => kafka.createTopic(name)));
    const files = { 'step.ts': 'throw new Error("no"); export default (r) => r;' };
    const run = await validate(t, { ...specs, fine: {} }, ['--connect'], files);
    t.equal(run.exit, 1);
    const named = [...run.stderr.matchAll(/pipelines\.(\w+):/g)].map(([, name]) => name);
    t.strictSame(named, Object.keys(specs));
    t.match(run.stdout, /^fine\n.*source.*\n.*sink/m);
  },
});
