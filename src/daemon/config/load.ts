import { readdir, stat } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { keepSettingsSecret } from '../../base/secrets.js';
import { CONNECTION_SECTIONS } from '../../formats/settings.js';
import { describeSource } from '../../ingest/sources/list.js';
import { targetOf } from '../../sink/targets/list.js';
import { daemonSettings, type Config, type PipelineConfig } from '../settings.js';
import { findConflicts } from './conflicts.js';
import { rememberFile } from './places.js';
import { formatProblem, invalidConfig, type Path, type Problem } from './problem.js';
import { findProfile, readProfile } from './profile.js';
import { SettingShape } from './shape.js';
import { readTextFile, unreadable } from '../../base/text-file.js';
import { validate } from './validate.js';
import { type Environment, expandVariables } from './variables.js';
import { YamlReader } from './yaml-reader.js';
import { YamlSource } from './yaml-source.js';

/** One file of a directory may hold only the daemon's own settings. */
export const configFileSettings = daemonSettings.partial({ pipelines: true });

/** Reads a YAML file, or every one in a directory, into checked settings. */
export async function loadConfig(path: string, env: Environment = process.env): Promise<Config> {
  const shape = SettingShape.of(configFileSettings);
  const config: Config = { ...daemonSettings.parse({ pipelines: {} }), pipelines: [] };
  /** The one file that each pipeline and each daemon setting comes from. */
  const origins = new Map<string, YamlReader>();
  const originOf = (at: Path): YamlReader | undefined => origins.get(at.slice(0, 2).join('/'));
  const setOnce = (at: Path, yaml: YamlReader): void => {
    const earlier = originOf(at)?.placeOf(at);
    if (earlier) throw refusal([{ path: at, message: `already set at ${earlier}` }], () => yaml);
    origins.set(at.join('/'), yaml);
  };

  for (const file of await configFiles(path)) {
    const baseDir = resolve(dirname(file));
    const source = new YamlSource(file, await readTextFile(file));
    const yaml = new YamlReader(source, shape, (text) => expandVariables(text, env, baseDir));
    if (yaml.problems.length > 0) throw invalidConfig(yaml.problems);
    const { pipelines = {}, ...daemon } = validate(configFileSettings, yaml.data, (problems) =>
      refusal(problems, () => yaml),
    );
    if (daemon.scratch !== undefined) daemon.scratch = resolve(baseDir, daemon.scratch);

    for (const [key, value] of Object.entries(daemon).filter(([key]) => yaml.has([key]))) {
      if (origins.has(key) && isDeepStrictEqual(Reflect.get(config, key), value)) continue;
      setOnce([key], yaml);
      Object.assign(config, { [key]: value });
    }
    for (const [name, settings] of Object.entries(pipelines)) {
      setOnce(['pipelines', name], yaml);
      const cluster = describeSource(settings.source).reads?.cluster;
      if (cluster?.profile !== undefined) {
        const profile = await readProfile(findProfile(cluster.profile, baseDir), env);
        cluster.properties = { ...profile, ...cluster.properties };
      }
      config.pipelines.push({ ...settings, name, baseDir });
      rememberFile(config.pipelines.at(-1)!, yaml);
    }
  }

  if (config.pipelines.length === 0) {
    throw invalidConfig([`${path}: expected at least one pipeline, under \`pipelines:\``]);
  }
  config.pipelines.forEach(keepSecretsOf);
  const conflicts = findConflicts(config.pipelines);
  if (conflicts.length > 0) throw refusal(conflicts, originOf);
  return config;
}

/** Those that are written out, and so came through no variable or secret file. */
export function keepSecretsOf(config: PipelineConfig): void {
  const sections = [
    describeSource(config.source).reads?.cluster?.properties,
    ...(targetOf(config.sink).secrets ?? []),
    ...CONNECTION_SECTIONS.map((name) => Reflect.get(config, name) as object | undefined),
  ];
  for (const settings of sections) keepSettingsSecret(settings ?? {});
}

/** Hidden entries are skipped: editors and Kubernetes volumes keep copies under such names. */
async function configFiles(path: string): Promise<string[]> {
  try {
    if (!(await stat(path)).isDirectory()) return [path];
    const names = (await readdir(path)).filter((name) => /^[^.].*\.ya?ml$/i.test(name));
    return names.sort().map((name) => join(path, name));
  } catch (error) {
    throw unreadable(path, error);
  }
}

function refusal(problems: Problem[], fileOf: (path: Path) => YamlReader | undefined): Error {
  return invalidConfig(
    problems.map((problem) =>
      formatProblem(fileOf(problem.path)?.placeOf(problem.path) ?? '', problem),
    ),
  );
}
