// Commands are imported when they run, so that `--help` and light commands start at once.
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { Command, CommanderError, Option } from 'commander';
import { explainUnbuiltAddon, guardExit } from '../base/addons.js';
import { DEFAULT_ADDRESS } from '../base/address.js';
import { isInArea, toFailure } from '../base/errors.js';
import { printableLines } from '../base/printable.js';
import { conceal } from '../base/secrets.js';
import { adoptCredentials } from '../daemon/config/credentials.js';
import { DEFAULT_CONFIG, JOB_FLAGS, refuse } from './usage.js';

const FAILED = 1;
const BAD_USAGE = 2;

const require = createRequire(import.meta.url);
const { version } = require('../../package.json') as { version: string };

const program = new Command('penstock')
  .description(
    'Lands Kafka topics and databases in Iceberg tables and files on Alibaba Cloud OSS or S3, exactly once.',
  )
  .version(version)
  .configureOutput({
    outputError: (text, write) => write(printableLines(text).replace(/^error:/, 'penstock:')),
  })
  // systemd runs `reload` with the service's variables, but not always with its credentials.
  .hook('preAction', (_, command) => (command.name() === 'reload' ? undefined : adoptCredentials()))
  .exitOverride();

/** An action that loads a module, and gives its function `name` the arguments and the options. */
function lazily<Name extends string>(
  name: Name,
  load: () => Promise<Record<NoInfer<Name>, (...args: never[]) => Promise<void>>>,
): (...args: unknown[]) => Promise<void> {
  // Commander adds the command itself.
  return async (...args) => (await load())[name](...(args.slice(0, -1) as never[]));
}

const CONFIG = 'a YAML file, a directory of them, or a job.ts';
const YES = new Option('-y, --yes', 'do not ask');
const JSON_LINES = new Option('--json', 'print a JSON object on each line');

function withOssFlags(command: Command): Command {
  return command
    .option('--oss-region <region>', "the bucket's region (default: found on ECS)")
    .option('--oss-endpoint <host>', "the OSS endpoint (default: the region's)")
    .option('--oss-addressing <style>', 'where a request names the bucket: virtual, path or cname');
}

/** A command that takes its pipelines from a file, or from the Flink job's flags. */
function jobCommand(name: string, description: string): Command {
  const command = program
    .command(name)
    .description(description)
    .argument('[config]', `${CONFIG} (default: ${DEFAULT_CONFIG})`)
    .hook('preAction', (own) => {
      const hasFlags = JOB_FLAGS.some((flag) => own.getOptionValue(flag) !== undefined);
      if (!hasFlags && existsSync(DEFAULT_CONFIG)) own.processedArgs[0] ??= DEFAULT_CONFIG;
    })
    .option(
      '--outputOssDir <url>',
      'where files go: oss://bucket/prefix, s3://bucket/prefix or file:///directory',
    )
    .option('--kafkaBrokers <hosts>', 'host:port, comma-separated')
    .option('--inputTopic <topic>', 'the topic to read')
    .option('--inputTopicGroup <group>', 'the consumer group');
  return withOssFlags(command);
}

/** A command on a job that has run, or on some of its partitions. */
function operatorCommand(name: string, description: string): Command {
  return jobCommand(name, description)
    .option('--pipeline <name>', 'only this pipeline')
    .option('--topic <name>', 'only this topic')
    .option('--partition <number>', 'only this partition', (text) => {
      if (/^\d{1,10}$/.test(text)) return Number(text);
      refuse('--partition: expected a number, from 0');
    });
}

function logLevel(byDefault: string): Option {
  const option = new Option('--log-level <level>', 'the least level that is logged')
    .choices(['debug', 'info', 'warn', 'error'])
    .default(byDefault);
  const choose = option.parseArg!.bind(option);
  return option.argParser((level, previous) => choose(level.toLowerCase(), previous));
}

jobCommand('run', 'run pipelines')
  .option('--checkpoint <duration>', 'how often files are committed (default: 30s)')
  .option('--drain', 'stop at the end offsets seen at start')
  .option('--dry-run', 'print what would be written; claim and commit nothing')
  .option('--http <host:port>', `where /metrics is served (default: ${DEFAULT_ADDRESS})`)
  .addOption(logLevel('info'))
  .action(lazily('run', () => import('./run.js')));

program
  .command('init')
  .description('write a config to start from')
  .argument('[file]', 'where it goes', DEFAULT_CONFIG)
  .action(lazily('init', () => import('./init.js')));

jobCommand('validate', 'check a config and compile its modules; --connect also tries what it names')
  .option('--connect', 'also prove brokers, topics and the store, and estimate files a day')
  .action(
    // Loading is most of this command's time, and `require` saves each file four trips to libuv.
    lazily('runValidate', async () =>
      process.features.require_module
        ? (require('./validate.js') as typeof import('./validate.js'))
        : import('./validate.js'),
    ),
  );

program
  .command('schema')
  .description("print the config's JSON Schema, for editors")
  .action(async () => {
    const { editorSchema } = await import('../daemon/config/json-schema.js');
    process.stdout.write(`${JSON.stringify(editorSchema(), undefined, 2)}\n`);
  });

/** A command that signals a daemon on this host. */
function signalCommand(name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .option('--http <host:port>', `the daemon's address (default: ${DEFAULT_ADDRESS})`)
    .addOption(new Option('--pid <number>', 'its process ID instead').conflicts('http'))
    .option('--timeout <duration>', 'how long to wait', '2m');
}

signalCommand(
  'reload',
  'have a daemon on this host read its config again, and say how it went',
).action(lazily('runReload', () => import('./status/reload.js')));

signalCommand(
  'stop',
  'ask a daemon on this host for its last checkpoint, and wait for its exit',
).action(lazily('runStop', () => import('./status/stop.js')));

/** A command that asks running daemons. */
function watchCommand(name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .option(
      '--http <host:port,...>',
      `the daemons to ask, comma-separated (default: ${DEFAULT_ADDRESS})`,
    );
}

watchCommand('status', 'show lag, owners and what holds each pipeline back')
  .option('--json', 'print JSON')
  .option('--all', 'list every partition')
  .action(lazily('runStatus', () => import('./status/status.js')));

watchCommand('top', 'the same as status, live').action(
  lazily('runTop', () => import('./status/top.js')),
);

operatorCommand('verify', 'check the log against the files, the tables and Kafka')
  .addOption(JSON_LINES)
  .addOption(
    new Option(
      '--accept <name>',
      'record the changed files and rows as meant, under this name',
    ).conflicts('json'),
  )
  .option('--config <hash>', 'accept only changes to the files that this config wrote')
  .option('--match <text>', 'accept only faults whose line has this, such as a folder or a table')
  .addOption(YES)
  .action(lazily('runVerify', () => import('./verify/verify.js')));

operatorCommand('seek', 'choose where partitions go on')
  .option('--to <place>', 'an offset, a time with its zone, earliest, latest, current or table')
  .option('--take-over', 'take logs from another group; without --to, at the offsets they have')
  .addOption(YES)
  .action(lazily('runSeek', () => import('./seek/seek.js')));

operatorCommand('repair', 'write again the lost files that stop a partition')
  .addOption(YES)
  .action(lazily('runRepair', () => import('./repair/repair.js')));

operatorCommand('replay', 'process a range again, into another prefix or the live table')
  .option('--from <place>', 'an offset, a time with its zone, or earliest')
  .option('--to <place>', 'an offset, a time with its zone, or latest; not included')
  .option('--config <hash>', 'only the offsets that this config stored, as `files` lists it')
  .option('--into <url>', 'where the files go')
  .option('--dead-letters', "only the live sink's dead letters; without --into, into its tables")
  .addOption(
    new Option(
      '--replace',
      "take the range's rows out of the live tables, and add them anew",
    ).conflicts(['into', 'deadLetters']),
  )
  .addOption(logLevel('warn'))
  .action(lazily('runReplay', () => import('./replay/replay.js')));

operatorCommand('files', 'list what was written, and by which config')
  .option('--since <time>', 'a time with its zone, or a duration such as 2h')
  .option('--until <time>', 'the same (default: now)')
  .option('--config <hash>', 'only what this config wrote')
  .addOption(JSON_LINES)
  .addOption(
    new Option('--live', "list the files of a table's current snapshot instead").conflicts([
      'since',
      'until',
      'config',
      'partition',
      'schema',
    ]),
  )
  .option('--table <name>', 'which table, if `table.name` is a template')
  .addOption(
    new Option('--schema [as]', "print the sink's schema instead: as yaml, hive or spark")
      .preset('yaml')
      .conflicts(['since', 'until', 'config', 'json', 'partition']),
  )
  .action(lazily('runFiles', () => import('./files.js')));

operatorCommand('dead-letters', 'count the stored dead letters by reason')
  .option(
    '--since <time>',
    'only those stored since a time with its zone, or a duration such as 2h',
  )
  .addOption(JSON_LINES)
  .action(lazily('countDeadLetters', () => import('./dead-letters/count.js')));

withOssFlags(program.command('cat'))
  .description('print stored files, and the rows of Parquet files and tables as JSON')
  .argument(
    '[url]',
    `a file, a folder, a glob or a table, under oss://, s3:// or file://; or a config, for its sink (default: ${DEFAULT_CONFIG})`,
  )
  .option('--table <name>', 'which table, if there are several')
  .option('--pipeline <name>', 'which pipeline of a config, if there are several')
  .option('--raw', 'print the bytes as they are stored')
  .action(lazily('cat', () => import('./cat.js')));

program
  .command('test')
  .description("run a pipeline's transforms over sample records, with no broker or store")
  .argument('<config>', CONFIG)
  .argument('<samples>', 'a file with one record on each line')
  .option('--expect <file>', 'the lines that should come out (default: print them)')
  .option('--pipeline <name>', 'which pipeline, if there are several')
  .option('--envelopes', 'the samples are envelopes or dead letters; binary values need it')
  .option('--folders', 'start each line with its folder')
  .option('--topic <name>', "the samples' topic")
  .option('--now <time>', 'the processing time, as ISO text')
  .action(lazily('testPipeline', () => import('./test/test.js')));

program
  .command('conduit')
  .description("manage a job's pipelines on Conduit")
  .command('remove')
  .description('stop and delete them')
  .argument('<job>', "the job's file")
  .addOption(YES)
  .action(lazily('removeFromConduit', () => import('./conduit.js')));

program
  .command('demo')
  .description('write files and a table end to end, on a built-in broker and an OSS emulator')
  .action(lazily('demo', () => import('./demo/demo.js')));

function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_USAGE;
  const { code, message } = explainUnbuiltAddon(toFailure(error));
  const detail = code === 'system.unexpected' && error instanceof Error ? error.stack : message;
  process.stderr.write(printableLines(conceal(`penstock: ${detail}\n`)));
  return isInArea(code, 'usage', 'config') ? BAD_USAGE : FAILED;
}

guardExit();
// Node's own report would show secrets: in the message, in causes and in a line of the source.
process.on('uncaughtException', (error) => {
  if (process.listenerCount('uncaughtException') === 1) process.exit(report(error));
});
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') process.exit(report(error));
  // A reader such as `head` has seen enough, but a check or a change that is cut short is not done.
  process.exit(['cat', 'files', 'run'].includes(program.args[0] ?? '') ? 0 : FAILED);
});
const exitCode = await program.parseAsync().then(() => 0, report);
// Threads, and sockets that users' modules left open, would keep the process alive.
process.stdout.write('', () => process.exit(exitCode));
