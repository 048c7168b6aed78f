import { type ErrorCode, PenstockError } from '../../base/errors.js';

/** What a broker's error means for the request, and for its transaction. */
const OUTCOMES = {
  /** The same request may succeed. */
  again: ['kafka.not-yet', true],
  /** It will, at the same broker. */
  busy: ['kafka.busy', true],
  /** Only a new claim can go on. */
  reclaim: ['kafka.transaction-lost', true],
  fenced: ['log.fenced', true],
  tooLarge: ['kafka.too-large', false],
  stop: ['kafka.refused', false],
} satisfies Record<string, [ErrorCode, retryable: boolean]>;

const SUPERSEDED = 'another daemon has claimed the partition, or the transaction took too long';

const ERRORS: Record<number, [keyof typeof OUTCOMES, meaning: string]> = {
  [-1]: ['reclaim', 'the broker failed; see its log'],
  1: ['stop', 'the offset is out of range'],
  2: ['stop', 'a batch is damaged, or has a record without a key for a compacted topic'],
  3: ['again', 'the topic or partition is unknown'],
  5: ['again', 'there is no leader'],
  6: ['again', 'the leader has moved'],
  7: ['again', 'the replicas did not answer in time'],
  8: ['again', 'a broker is not available'],
  9: ['again', 'a replica is not available'],
  10: ['tooLarge', "a record is over the topic's max.message.bytes"],
  13: ['again', 'the brokers cannot reach each other'],
  14: ['busy', 'the coordinator is loading'],
  15: [
    'again',
    'there is no transaction coordinator; see transaction.state.log.replication.factor',
  ],
  16: ['again', 'the coordinator has moved'],
  17: ['stop', 'the topic name is not allowed'],
  18: ['tooLarge', "a record is over the topic's segment.bytes"],
  19: ['again', 'too few replicas are in sync'],
  20: ['again', 'too few replicas are in sync'],
  29: ['stop', 'access to the topic is denied'],
  31: ['stop', 'access to the cluster is denied, or the topic takes no transactions'],
  32: ['stop', "a timestamp is outside the topic's message.timestamp.{before,after}.max.ms"],
  33: ['stop', 'the listener does not offer that SASL mechanism'],
  34: ['stop', 'the listener does not use SASL'],
  35: ['stop', "the broker's version does not allow it"],
  37: ['stop', 'the number of partitions is not allowed'],
  38: ['reclaim', 'too few brokers are up for its replicas'],
  40: ['stop', "the topic's configuration is not allowed"],
  41: ['again', 'the controller has moved'],
  43: ['stop', "the topic's message.format.version is older than 0.11"],
  44: ['stop', "the cluster's policy forbids it"],
  47: ['fenced', SUPERSEDED],
  49: ['reclaim', 'its transactional ID expired while the partition was idle'],
  50: ['stop', 'twice deliveryTimeout is over transaction.max.timeout.ms'],
  51: ['busy', 'the last transaction has not ended'],
  53: ['stop', 'access to transactional IDs that start with "penstock/" is denied'],
  55: ['again', 'another partition was refused'],
  56: ['again', "the broker's disk failed"],
  58: ['stop', 'the login is refused'],
  59: ['reclaim', 'it forgot the producer while the partition was idle'],
  72: ['again', 'the leader does not have this listener yet'],
  74: ['again', 'the leader has moved'],
  75: ['again', 'the leader has moved'],
  76: ['stop', 'the compression is not allowed'],
  78: ['again', 'the new leader has not caught up'],
  87: ['stop', 'a record is not valid there, as one without a key is in a compacted topic'],
  89: ['again', 'a quota is spent'],
  90: ['fenced', SUPERSEDED],
  100: ['again', 'the topic is unknown'],
  103: ['again', 'the topic was created anew'],
};

/** The broker no longer agrees about a sequence, a producer or its transaction. */
const LOST_TRANSACTION = new Set([45, 46, 48, 52, 120]);

function entryOf(errorCode: number): (typeof ERRORS)[number] {
  if (LOST_TRANSACTION.has(errorCode)) return ['reclaim', 'the transaction cannot go on'];
  return ERRORS[errorCode] ?? ['stop', "see the broker's log"];
}

export function meaningOf(errorCode: number): string {
  return entryOf(errorCode)[1];
}

/** `action` continues "Kafka refused to". */
export function refusal(errorCode: number, action: string, detail = ''): PenstockError {
  const [outcome, meaning] = entryOf(errorCode);
  const [code, retryable] = OUTCOMES[outcome];
  const message = `Kafka refused to ${action}: ${detail || meaning} (error ${errorCode})`;
  return new PenstockError(code, message, { retryable });
}

export function check(errorCode: number, action: string): void {
  if (errorCode !== 0) throw refusal(errorCode, action);
}

export const OUT_OF_RANGE = 1;
export const UNKNOWN_TOPIC = 3;
export const NO_LEADER = 5;
export const ALREADY_EXISTS = 36;
export const NOT_ATTEMPTED = 55;
export const LOGIN_REFUSED = 58;
export const QUOTA_SPENT = 89;
