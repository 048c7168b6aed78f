import { isInArea } from '../../base/errors.js';
import { sourceTypeOf } from '../../ingest/sources/list.js';
import type { Diagnosis, Stage } from './status.js';
import { type PipelineState, type Wait, WAITS } from './watched.js';

/** In a pipeline that keeps up, a record reaches the sink in well under a second. */
const UNREAD_LIMIT_SECONDS = 5;
/** A thread that is busier than this has no time to spare. */
const SATURATED = 0.85;

/** A pipeline now, and over the last few seconds. */
export interface PipelineFacts {
  name: string;
  state: PipelineState;
  /** Seconds spent waiting for each. */
  waits: Record<Wait, number>;
  /** How many workers were on its tasks, on average. */
  workersHeld: number;
  recordsPerSecond: number;
  /** The change in offsets that have not reached the sink. */
  unreadGrowth: number;
}

export interface DaemonFacts {
  busy: Record<Stage, number>;
  /** How many workers were running code rather than awaiting, on average. */
  workersActive: number;
  pipelines: PipelineFacts[];
}

type Explanation = Required<Pick<Diagnosis, 'bottleneck' | 'cause' | 'advice'>>;

const SCRATCH_CAUSES = {
  failing: 'Files could not be built in the scratch directory.',
  short: 'Files end early, for lack of room in the scratch directory.',
  refusing: 'Work in the scratch directory has failed lately.',
};
const SCRATCH_ADVICE = 'Check the free space and limits there, or put `scratch` on a larger disk.';

/** Some stage is always the slowest, so one is named only while records wait for too long. */
export function diagnosePipeline(pipeline: PipelineFacts, daemon: DaemonFacts): Diagnosis {
  const { state, unreadGrowth, recordsPerSecond } = pipeline;
  if (!state.hasJoined) {
    const cause = 'The group has not yet given out its partitions.';
    return { health: 'joining', cause, advice: 'If this lasts a minute, check the brokers.' };
  }
  const isStuck = state.isCommitLate || state.isSourceSilent || state.scratch === 'failing';
  const isBehind = isStuck || state.unreadSeconds > UNREAD_LIMIT_SECONDS;
  const isOverdue = isBehind && state.commitAgeSeconds > state.checkpointSeconds;
  const finding = isBehind && {
    ...findCause(pipeline, daemon),
    ...(isOverdue && { commitAgeSeconds: state.commitAgeSeconds }),
  };

  if (state.partitions.stopped > 0) return { health: 'stopped', ...finding };
  if (finding) {
    return { health: unreadGrowth < 0 && !isStuck ? 'catching-up' : 'behind', ...finding };
  }
  if (state.partitions.running + state.partitions.claiming === 0) {
    const cause =
      'It has no partition: the group is rebalancing, or has more members than it needs.';
    return { health: 'standby', cause };
  }
  const scratch = scratchOf(state);
  if (scratch) {
    return { health: 'short-of-scratch', cause: SCRATCH_CAUSES[scratch], advice: SCRATCH_ADVICE };
  }
  return { health: recordsPerSecond > 0 || state.lagRecords > 0 ? 'keeping-up' : 'idle' };
}

/** A table tries its keys and its upkeep again by itself, so no partition fails for them. */
function scratchOf({ scratch, reported }: PipelineState): keyof typeof SCRATCH_CAUSES | undefined {
  return scratch ?? (reported.trouble?.code === 'system.scratch' ? 'refusing' : undefined);
}

function findCause(pipeline: PipelineFacts, daemon: DaemonFacts): Explanation {
  const { reported, isCommitLate } = pipeline.state;
  const scratch = scratchOf(pipeline.state);
  const finding = FINDINGS[decisiveWait(pipeline)](pipeline, daemon);
  if (!scratch) return finding;
  // A store that is down fills the scratch directory too.
  const isCause = scratch === 'failing' || (scratch === 'refusing' && isCommitLate);
  if (isCause && !(reported.trouble && isInArea(reported.trouble.code, 'store'))) {
    return { bottleneck: 'scratch', cause: SCRATCH_CAUSES[scratch], advice: SCRATCH_ADVICE };
  }
  return { ...finding, cause: `${finding.cause} ${SCRATCH_CAUSES[scratch]}` };
}

/** A late commit or a silent source needs no statistics, which would still show the time before. */
function decisiveWait({ state, waits }: PipelineFacts): Wait {
  if (state.isCommitLate) return waits.seal > waits.sink ? 'seal' : 'sink';
  if (state.isSourceSilent) return 'source';
  return WAITS.reduce((a, b) => (waits[b] > waits[a] ? b : a));
}

const FINDINGS: Record<Wait, (pipeline: PipelineFacts, daemon: DaemonFacts) => Explanation> = {
  source: slowSource,
  transform: slowTransform,
  sink: slowSink,
  seal: () => ({
    bottleneck: 'transform',
    cause: 'Commits wait for the workers to build Parquet or zstd files.',
    advice: 'Raise `workers` if cores are free, put `scratch` on a faster disk, or add daemons.',
  }),
  workers(pipeline, daemon) {
    const neighbour = greatestNeighbour(pipeline, daemon, ({ workersHeld }) => workersHeld);
    if (!neighbour) return slowTransform(pipeline, daemon);
    return {
      bottleneck: 'neighbour',
      cause: `Its records wait for workers, which pipeline "${neighbour.name}" is using.`,
      advice: `Raise \`workers\` if cores are free, or give "${neighbour.name}" its own daemon.`,
    };
  },
  memory(pipeline, daemon) {
    const neighbour = greatestNeighbour(pipeline, daemon, ({ state }) => state.memoryBytes);
    if (!neighbour) return slowSink(pipeline, daemon);
    return {
      bottleneck: 'neighbour',
      cause: `Its output waits for memory, which pipeline "${neighbour.name}" is holding.`,
      advice: `Mend what holds "${neighbour.name}" back, or raise \`memory\`.`,
    };
  },
};

function slowSource({ state }: PipelineFacts, { busy }: DaemonFacts): Explanation {
  const bottleneck = 'source';
  const own = [...state.lanes.keys()].map((lane) => sourceTypeOf(lane)?.advice).find(Boolean);
  if (state.isSourceSilent) {
    const cause = 'The source is not answering, so the true lag may be greater.';
    return { bottleneck, cause, advice: own ?? 'Check the brokers and the network to them.' };
  }
  if (busy.ingest > SATURATED) {
    const cause = "The daemon's one thread for reading is fully busy.";
    const advice = state.lanes.get('librdkafka')
      ? 'The express lane reads far faster: set `fetch: auto`, or see in the log why it is off.'
      : own
        ? 'Give this pipeline a daemon of its own.'
        : 'Add daemons.';
    return { bottleneck, cause, advice };
  }
  return {
    bottleneck,
    cause: 'The source delivers records slowly, while the workers and the sink have room.',
    advice:
      own ??
      "Check the brokers' load, this client's quota and the network. More workers won't help.",
  };
}

function slowTransform({ workersHeld }: PipelineFacts, daemon: DaemonFacts): Explanation {
  const bottleneck = 'transform';
  // Threads are shared, so their activity gives only bounds on this pipeline's part of it.
  const othersHeld = daemon.pipelines.reduce((sum, one) => sum + one.workersHeld, -workersHeld);
  if (daemon.workersActive < workersHeld / 2) {
    return {
      bottleneck,
      cause: 'The transforms are slow: they spend their time awaiting something, not computing.',
      advice: 'Give the module `concurrency`, or cache or speed up what it awaits.',
    };
  }
  const isComputing = daemon.workersActive - othersHeld > workersHeld / 2;
  return {
    bottleneck,
    cause: `The transforms are slow${isComputing ? ': they keep the workers computing' : ''}.`,
    advice: 'Make them cheaper, raise `workers` if cores are free, or add daemons.',
  };
}

function slowSink(_: PipelineFacts, { busy }: DaemonFacts): Explanation {
  const bottleneck = 'sink';
  if (busy.sink > SATURATED) {
    const cause = "The daemon's one thread for writing is fully busy.";
    return { bottleneck, cause, advice: 'Compress, write to fewer folders, or add daemons.' };
  }
  return {
    bottleneck,
    cause: 'The sink is slow or down: output waits for the store or destination to take it.',
    advice: 'Check its health and throttling, the credentials, and the network to it.',
  };
}

/** The other pipeline that has the most of something, if that is more than this one has. */
function greatestNeighbour(
  pipeline: PipelineFacts,
  { pipelines }: DaemonFacts,
  amountOf: (pipeline: PipelineFacts) => number,
): PipelineFacts | undefined {
  const greatest = pipelines.reduce((a, b) => (amountOf(b) > amountOf(a) ? b : a), pipeline);
  return greatest === pipeline ? undefined : greatest;
}
