import { whole } from '../../../bench/figures.js';
import type { Engine } from '../../support/iceberg/engines.js';

const KEEP_SNAPSHOTS = 3;

/** Spark's own procedures for a table's upkeep, and what came of them. */
export class SparkUpkeep {
  private readonly done = {
    rewrites: 0,
    refused: 0,
    filesIn: 0,
    filesOut: 0,
    manifests: 0,
    snapshots: 0,
    deleted: 0,
  };

  constructor(
    private readonly spark: Engine,
    private readonly table: string,
  ) {}

  /** Each partition is committed by itself, since Penstock's upkeep may take one first. */
  async compact(where: string) {
    const options = `map('rewrite-all', 'true', 'partial-progress.enabled', 'true')`;
    const { done } = this;
    const count = await this.call(
      'rewrite_data_files',
      `where => '${where}', options => ${options}`,
    );
    if (count('rewritten_data_files') > count('added_data_files')) done.rewrites++;
    if (count('failed_data_files') > 0) done.refused++;
    done.filesIn += count('rewritten_data_files');
    done.filesOut += count('added_data_files');
  }

  async mergeManifests() {
    const count = await this.call('rewrite_manifests', 'use_caching => false');
    this.done.manifests += count('rewritten_manifests');
  }

  /** It deletes their files at once, while daemons may still be reading them. */
  async expire() {
    const count = await this.call(
      'expire_snapshots',
      `older_than => TIMESTAMP '${new Date().toISOString()}', retain_last => ${KEEP_SNAPSHOTS}`,
    );
    this.done.snapshots += count('deleted_manifest_lists');
    this.done.deleted += count('deleted_data_files');
  }

  /** A run in which Spark achieved nothing has not shown what it should. */
  findings() {
    const { rewrites, refused, filesIn, filesOut, manifests, snapshots, deleted } = this.done;
    return {
      faults: [
        ...(rewrites === 0 ? ['Spark never compacted the table'] : []),
        ...(deleted === 0 ? ['Spark never deleted an expired data file'] : []),
      ],
      summary: [
        `Spark compacted ${rewrites} times, ${whole(filesIn)} files into ${whole(filesOut)}, and was refused ${refused} times`,
        `Spark merged ${whole(manifests)} manifests, expired ${whole(snapshots)} snapshots and deleted ${whole(deleted)} data files`,
      ],
    };
  }

  private async call(procedure: string, args: string) {
    const [row] = await this.spark.sql(
      `CALL lake.system.${procedure}(table => '${this.table}', ${args})`,
    );
    return (name: string) => Number(row![`${name}_count`]);
  }
}
