export interface Api {
  name: string;
  key: number;
  version: number;
}

/** Whether a broker takes a request. */
export type Supports = (api: Api) => boolean;

// Every request that Penstock sends itself. Kafka 2.1 to 4.1 accept these versions, unless one says otherwise.
export const PRODUCE: Api = { name: 'Produce', key: 0, version: 7 };
/** The first version that allows zstd. */
export const FETCH: Api = { name: 'Fetch', key: 1, version: 10 };
/** Since Kafka 2.3. It names the client's rack, and a follower answers it too. */
export const FETCH_NEARBY: Api = { ...FETCH, version: 11 };
export const METADATA: Api = { name: 'Metadata', key: 3, version: 4 };
export const FIND_COORDINATOR: Api = { name: 'FindCoordinator', key: 10, version: 1 };
export const SASL_HANDSHAKE: Api = { name: 'SaslHandshake', key: 17, version: 1 };
/** Every broker since Kafka 0.10 answers this version, even before SASL. */
export const API_VERSIONS: Api = { name: 'ApiVersions', key: 18, version: 0 };
export const CREATE_TOPICS: Api = { name: 'CreateTopics', key: 19, version: 3 };
export const INIT_PRODUCER_ID: Api = { name: 'InitProducerId', key: 22, version: 1 };
export const ADD_PARTITIONS_TO_TXN: Api = { name: 'AddPartitionsToTxn', key: 24, version: 1 };
export const END_TXN: Api = { name: 'EndTxn', key: 26, version: 1 };
export const DESCRIBE_CONFIGS: Api = { name: 'DescribeConfigs', key: 32, version: 1 };
export const SASL_AUTHENTICATE: Api = { name: 'SaslAuthenticate', key: 36, version: 0 };
