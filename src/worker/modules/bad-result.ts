import { errorMaker } from '../../base/errors.js';

/** For what a user's code returned, as opposed to what it threw. */
export const badResult = errorMaker('transform.bad-result');
