import type { PenstockError } from '../base/errors.js';
import { nameOf, type TopicPartition } from '../base/partition.js';

/** A commit fails with this code when repeating it could only set another owner back. */
export const NOT_OWNER = 'kafka.not-owner';

export interface MembershipListener {
  /** Called after every rebalance, with the partitions that are new; there may be none. */
  assigned(partitions: TopicPartition[]): void;
  /** The partitions may have another owner already. The rebalance waits for the promise. */
  revoked(partitions: TopicPartition[]): Promise<void>;
  /** The group will not have this member. */
  refused(error: PenstockError): void;
}

/** Decides which partitions are this daemon's, and mirrors its progress. */
export interface Membership {
  /** May be called again with more partitions. */
  join(partitions: TopicPartition[], listener: MembershipListener): void;
  groupOffset(partition: TopicPartition): Promise<number | undefined>;
  /** One attempt. Success proves that this daemon is still a member. */
  commit(partition: TopicPartition, offset: number): Promise<void>;
  leave(): Promise<void>;
}

/** Reads every partition alone, and changes no group. Without one, offsets end with the process. */
export function alone(groupOffset?: Membership['groupOffset']): Membership {
  const known = new Set<string>();
  const stored = new Map<string, number>();
  return {
    join(partitions, listener) {
      const added = partitions.filter((partition) => !known.has(nameOf(partition)));
      for (const partition of added) known.add(nameOf(partition));
      if (added.length > 0) listener.assigned(added);
    },
    groupOffset: groupOffset ?? ((partition) => Promise.resolve(stored.get(nameOf(partition)))),
    commit: (partition, offset) => Promise.resolve(void stored.set(nameOf(partition), offset)),
    leave: () => Promise.resolve(),
  };
}
