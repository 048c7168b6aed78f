import type { BuildingContext, GroupBuilder, Grouping } from '../format.js';
import { openBuilder as openParquetBuilder } from '../parquet/builder.js';
import { metricsOf } from './metrics.js';

/** Builds Parquet. The note of a file's last job is its `FileMetrics`. */
export function openBuilder(grouping: Grouping, context: BuildingContext): Promise<GroupBuilder> {
  return openParquetBuilder(grouping, false, context, metricsOf);
}
