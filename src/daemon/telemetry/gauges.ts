// The metrics that are read at the moment of a scrape.
import { SECOND } from '../../base/units.js';
import type { Monitor } from './monitor.js';
import { BOTTLENECKS, type TableStatus } from './status.js';
import type { RuntimeState } from './watched.js';

type Surveyed = ReturnType<Monitor['survey']>[number];

interface GaugeOf<Subject, Value = number> {
  help: string;
  label?: string;
  value: (subject: Subject) => Value;
}

/** One with a label gives a number for each of the label's values. */
export const PIPELINE_GAUGES: Record<
  string,
  GaugeOf<Surveyed, number | Iterable<[string, number]>>
> = {
  lag_records: {
    help: "Offsets of this daemon's partitions that are not yet committed.",
    value: ({ state }) => state.lagRecords,
  },
  lag_seconds: {
    help: 'How long the oldest record that is not yet committed has waited.',
    value: ({ state }) => state.lagSeconds,
  },
  retention_headroom_ratio: {
    help: 'The least share of its retained offsets that a partition has stored. At 0, retention deletes unstored records next.',
    value: ({ state }) => state.headroom.ratio,
  },
  retention_headroom_records: {
    help: 'The stored offsets that the source still has, in that same partition.',
    value: ({ state }) => state.headroom.records,
  },
  checkpoint_age_seconds: {
    help: 'How long the oldest record in the sink has waited for its commit; 0 when idle.',
    value: ({ state }) => state.checkpointAgeSeconds,
  },
  last_commit_age_seconds: {
    help: 'The longest that a partition with records waiting has gone without a commit of data; 0 when none wait.',
    value: ({ state }) => state.commitAgeSeconds,
  },
  checkpoint_interval_seconds: {
    help: 'The `checkpoint` setting.',
    value: ({ state }) => state.checkpointSeconds,
  },
  bottleneck: {
    help: '1 for what holds the pipeline back, while it is behind: `source`, `transform`, `sink`, `scratch` or `neighbour`.',
    label: 'stage',
    value: ({ diagnosis }) => BOTTLENECKS.map((one) => [one, Number(one === diagnosis.bottleneck)]),
  },
  source_up: {
    help: '0 while the source does not say where its partitions end, so that lag is understated.',
    value: ({ state }) => Number(!state.isSourceSilent),
  },
  partitions: {
    help: "This daemon's partitions: `claiming`, `running` or `stopped`.",
    label: 'state',
    value: ({ state }) => Object.entries(state.partitions),
  },
  lane_partitions: {
    help: 'Running partitions, by the lane that fetches them.',
    label: 'lane',
    value: ({ state }) => state.lanes,
  },
  memory_bytes: {
    help: 'Chunks and blocks on their way.',
    value: ({ state }) => state.memoryBytes,
  },
};

/** A value that is not known has no series. */
export const TABLE_GAUGES: Record<string, GaugeOf<TableStatus, number | undefined>> = {
  table_snapshot_age_seconds: {
    help: 'The age of the newest snapshot that this daemon has seen. It also grows while no rows come.',
    value: ({ snapshotAt }) =>
      snapshotAt === undefined
        ? undefined
        : Math.max(0, Date.now() - Date.parse(snapshotAt)) / SECOND,
  },
  table_wait_seconds: {
    help: 'How long a commit has waited for the table; 0 when none does.',
    value: ({ waitingSeconds }) => waitingSeconds,
  },
  table_data_files: { help: 'The data files of that snapshot.', value: ({ files }) => files },
  table_small_files: {
    help: 'Files that wait to be merged, if Penstock does the upkeep.',
    value: ({ smallFiles }) => smallFiles,
  },
};

export const RUNTIME_GAUGES: Record<string, GaugeOf<RuntimeState>> = {
  budget_used_bytes: {
    help: 'The part of the memory budget that holds records, parts that are filling included.',
    value: ({ memory }) => memory.usedBytes,
  },
  budget_limit_bytes: { help: 'The `memory` setting.', value: ({ memory }) => memory.limitBytes },
  worker_threads: { help: 'Worker threads that are alive.', value: ({ threads }) => threads },
};
