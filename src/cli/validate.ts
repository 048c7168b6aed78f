import { withTemporaryFolder } from '../base/temporary-folder.js';
import type { FlinkFlags } from './flink-flags.js';
import { forEachPipeline } from '../daemon/lifecycle/each-pipeline.js';
import { planPipeline } from '../daemon/lifecycle/plan-pipeline.js';
import type { PipelineConfig } from '../daemon/settings.js';
import { clientProperties } from '../kafka/librdkafka/properties.js';
import { counted, print } from '../base/terminal.js';
import { configOf, isJobFile, jobPlanOf } from './config-of.js';
import { describeSource } from '../ingest/sources/list.js';

export async function runValidate(
  path: string | undefined,
  options: FlinkFlags & { connect?: boolean },
): Promise<void> {
  const job = isJobFile(path) ? await jobPlanOf(path, options) : undefined;
  const config = job?.config ?? (await configOf(path, options));
  const { pipelines } = config;
  await withTemporaryFolder('validate', (scratchDir) =>
    forEachPipeline(pipelines, async (pipeline) => {
      await planPipeline(pipeline, scratchDir);
      await checkKafkaProperties(pipeline);
    }),
  );
  const names = pipelines.map(({ name }) => name).join(', ');
  await print(`${path ?? 'The job'} is valid: ${counted(pipelines.length, 'pipeline')} (${names})`);
  if (!options.connect) return;
  if (job) await (await import('../job/preflight.js')).preflightJob(job);
  else await (await import('../daemon/preflight.js')).preflight(config);
}

/** Only librdkafka knows its properties. A client that is made but not connected opens no socket. */
async function checkKafkaProperties({ source }: PipelineConfig): Promise<void> {
  const kafka = describeSource(source).reads?.cluster;
  if (!kafka || Object.keys(kafka.properties).length === 0) return;
  const { Client } = await import('../kafka/librdkafka/client.js');
  new Client(clientProperties(kafka), () => {});
}
