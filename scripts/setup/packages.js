import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { dirname, join } from 'node:path';
import { BUILD_NEEDS } from './needs.js';
import { attempt, inProject, recall, remember, run, say } from './shell.js';
import { requireNone } from './system.js';

const INSTALLED_FROM = 'node_modules/.penstock-lockfile';
const LEFT_OUT = 'node_modules/node-rdkafka/build/.penstock-left-out';
const LIBRDKAFKA = 'node_modules/node-rdkafka/deps/librdkafka';

/** Installs the lockfile's packages unless they are there. `buildAddOns` runs their scripts. */
export async function installPackages() {
  const lockfile = recall('package-lock.json');
  const digest = createHash('sha256').update(lockfile).digest('hex');
  // An install made by hand leaves no digest, and is judged by its versions alone.
  if ((recall(INSTALLED_FROM) ?? digest) === digest && hasVersions(JSON.parse(lockfile))) return;

  say('installing npm packages');
  await run('npm', ['ci', '--ignore-scripts', '--include=dev', '--no-audit', '--no-fund']);
  remember(INSTALLED_FROM, digest);
}

function hasVersions({ packages }) {
  const { dependencies, devDependencies } = packages[''];
  return Object.keys({ ...dependencies, ...devDependencies }).every((name) => {
    const { version } = JSON.parse(recall(`node_modules/${name}/package.json`) ?? '{}');
    return version?.replace(/^v/, '') === packages[`node_modules/${name}`].version;
  });
}

/** Builds each add-on that does not load: it was never built, or was built for another Node. */
export async function buildAddOns(missing) {
  const available = BUILD_NEEDS.filter((need) => need.feature && !missing.includes(need));
  const [kafkaIsCurrent, ...others] = await Promise.all([
    kafkaClientIsCurrent(available),
    unlessItRuns('zstd-napi', "require('zstd-napi')"),
    unlessItRuns('koffi', "require('koffi')"),
    unlessItRuns('esbuild', "require('esbuild').transform('')"),
  ]);
  const broken = others.flat();
  if (kafkaIsCurrent && broken.length === 0) return;
  requireNone(missing.filter((need) => need.onlyToBuild));

  const builds = [];
  if (!kafkaIsCurrent) builds.push(buildKafkaClient(available));
  if (broken.length > 0) {
    say(`building ${broken.join(', ')}`);
    builds.push(rebuild(broken, ''));
  }
  await Promise.all(builds);
}

async function unlessItRuns(name, script) {
  return (await attempt(process.execPath, ['-e', script])).ok ? [] : [name];
}

/** librdkafka leaves out, without a word, whatever it found no headers for when it was built. */
async function inspectKafkaClient(needs) {
  const script = "require('node-rdkafka').features.join()";
  const { ok, output } = await attempt(process.execPath, ['-p', script]);
  const features = output.trim().split(',');
  return { ok, output, leftOut: needs.filter(({ feature }) => !features.includes(feature)) };
}

async function kafkaClientIsCurrent(needs) {
  const { ok, leftOut } = await inspectKafkaClient(needs);
  const triedInVain = recall(LEFT_OUT)?.split('\n') ?? [];
  return ok && leftOut.every(({ feature }) => triedInVain.includes(feature));
}

async function buildKafkaClient(needs) {
  say('compiling librdkafka, which takes a minute or two the first time');
  // Drops the cached answers of an earlier configure run.
  await run('./configure', ['--clean'], { cwd: inProject(LIBRDKAFKA) });
  // node-rdkafka's own build breaks when run in parallel. This reaches only the makes that
  // librdkafka's Makefile starts for its sources, which are most of the work.
  await rebuild(['node-rdkafka'], `MAKE=make\\ -j${availableParallelism()}`);

  const { ok, output, leftOut } = await inspectKafkaClient(needs);
  if (!ok) throw new Error(`node-rdkafka was built, but does not load:\n${output}`);
  for (const { name, without } of leftOut) say(`librdkafka could not use ${name}: ${without}`);
  remember(LEFT_OUT, leftOut.map(({ feature }) => feature).join('\n'));
}

function rebuild(packages, makeFlags) {
  const env = { ...process.env, MAKEFLAGS: makeFlags, JOBS: '1', npm_config_jobs: '1' };
  delete env.GNUMAKEFLAGS;
  // The running Node's own headers need no download. Some distributions ship only part of them.
  const prefix = dirname(dirname(process.execPath));
  if (existsSync(join(prefix, 'include/node/uv.h'))) env.npm_config_nodedir = prefix;
  return run('npm', ['rebuild', '--ignore-scripts=false', ...packages], { env });
}
