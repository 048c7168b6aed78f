import t from 'tap';
import { penstock, temporaryDirectory } from '../support/daemon.js';
import { put } from '../support/reload.js';

t.test('the help names tables and S3, and what validate can reach', async (t) => {
  const help = async (...command: string[]) =>
    (await penstock(t, [...command, '--help'])).stdout.replace(/\s+/g, ' ');
  const overview = await help();
  t.match(overview, /Iceberg tables and files on Alibaba Cloud OSS or S3/);
  t.notMatch(overview, /offline/);
  t.match(await help('run'), /--outputOssDir <url> [^-]*s3:\/\//);
});

t.test('cat takes pipelines.yaml, as the other commands do', async (t) => {
  const cwd = temporaryDirectory(t);
  t.match(await penstock(t, ['cat'], { cwd }), { exit: 2, stderr: /no pipelines.yaml here/ });
  const source = { kafka: { brokers: '127.0.0.1:1', topics: ['a'], group: 'g' } };
  put(cwd, {
    'pipelines.yaml': { pipelines: { a: { source, sink: { url: 'file:out' } } } },
    'out/part-0': 'one\n',
  });
  t.match(await penstock(t, ['cat'], { cwd }), { exit: 0, stdout: 'one' });
});
