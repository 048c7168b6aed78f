import type { Reply } from '../http/exchange.js';
import { diagnoseCommon, type FailureMeaning } from '../http/failures.js';

const WRONG_REGION = ['AuthorizationHeaderMalformed', 'IllegalLocationConstraintException'];
const TERMS = {
  server: 'the server',
  keyId: 'the access key ID',
  secret: 'the secret access key',
  token: 'the session token',
  hint: '',
};

export function diagnoseS3({ name, message }: Error, reply: Reply, bucket: string): FailureMeaning {
  const { status, headers } = reply;
  if (status === 301 || status === 307 || WRONG_REGION.includes(name)) {
    const region = String(headers['x-amz-bucket-region'] ?? 'another region');
    return ['store.wrong-region', `the bucket is in ${region}; set the region to match`];
  }
  if (name === 'ConditionalRequestConflict' || name === 'OperationAborted') {
    return ['store.unavailable', 'another request for the key is under way', true];
  }
  // A Complete that fails midway has already sent its 200.
  const common = diagnoseCommon(status === 200 ? 500 : status, name, { ...TERMS, bucket });
  if (common) return common;
  if (status === 403) {
    return ['store.denied', 'access is denied; grant what native-config/s3-policy.json lists'];
  }
  return ['store.rejected', message.slice(0, 200)];
}
