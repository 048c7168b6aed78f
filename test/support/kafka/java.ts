import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, readFile, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const CACHE = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'penstock');

/** Runs a program of the JDK, or Maven, to its end. */
export async function runJavaTool(program: string, args: string[]) {
  try {
    return await promisify(execFile)(program, args, { maxBuffer: 64 << 20 });
  } catch (cause) {
    const { code, stdout, stderr } = cause as { code: unknown; stdout: string; stderr: string };
    throw new Error(
      code === 'ENOENT'
        ? `A real Kafka broker needs a JDK (17 or later) and Maven, but \`${program}\` is not on PATH. ` +
            'Install them: `apt-get install default-jdk-headless maven`, or `dnf install java-17-openjdk-devel maven`.'
        : `${program} failed:\n${stdout}${stderr}`,
      { cause },
    );
  }
}

/** Kafka's jars and our own classes, fetched and compiled on first use. */
export const kafkaClassPath = () => classPathOf('kafka', new URL('.', import.meta.url));

/** The class path of what a folder's `pom.xml` names. */
export async function jarsOf(name: string, folder: URL) {
  const pom = fileURLToPath(new URL('pom.xml', folder));
  await runJavaTool('java', ['-version']);
  const jars = await cached(`${name}-jars`, [pom], async (directory) => {
    const repository = join(directory, 'repository');
    await runJavaTool('mvn', [
      ...['--batch-mode', '--quiet', '--file', pom, 'dependency:copy-dependencies'],
      // Maven's shared local repository is not safe for two downloads at once.
      ...[`-Dmaven.repo.local=${repository}`, `-DoutputDirectory=${directory}`],
    ]);
    await rm(repository, { recursive: true });
  });
  return join(jars, '*');
}

/** The class path of a folder that holds a `pom.xml`, and sources under `java/`. */
export async function classPathOf(name: string, folder: URL, moreSources: URL[] = []) {
  const pom = fileURLToPath(new URL('pom.xml', folder));
  const sourceFolder = fileURLToPath(new URL('java', folder));
  const libraries = await jarsOf(name, folder);
  const sources = (await readdir(sourceFolder)).sort().map((file) => join(sourceFolder, file));
  sources.push(...moreSources.map((source) => fileURLToPath(source)));
  const classes = await cached(`${name}-classes`, [pom, ...sources], (directory) =>
    runJavaTool('javac', ['--release', '17', '-cp', libraries, '-d', directory, ...sources]),
  );
  return [classes, libraries].join(delimiter);
}

/** A directory named after its inputs. It appears whole, by a rename, so callers may race. */
async function cached(name: string, inputs: string[], fill: (into: string) => Promise<unknown>) {
  const hash = createHash('sha256');
  for (const input of inputs) hash.update(await readFile(input));
  const directory = join(CACHE, `${name}-${hash.digest('hex').slice(0, 12)}`);
  if (existsSync(directory)) return directory;

  await mkdir(CACHE, { recursive: true });
  const draft = await mkdtemp(`${directory}.draft-`);
  try {
    await fill(draft);
    await rename(draft, directory);
  } catch (error) {
    if (!existsSync(directory)) throw error;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  return directory;
}
