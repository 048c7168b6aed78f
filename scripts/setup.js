// Brings a checkout up to date: system packages, npm packages, native add-ons and dist/.
// It runs before anything is installed, so it is plain JavaScript with no dependencies.
import { parseArgs } from 'node:util';
import { buildSources, buildTap } from './setup/build.js';
import { buildAddOns, installPackages } from './setup/packages.js';
import { BUILD_NEEDS, BUNDLE_NEEDS, JAVA_NEEDS, PEER_NEEDS } from './setup/needs.js';
import { say } from './setup/shell.js';
import { provide } from './setup/system.js';

try {
  const { values } = parseArgs({
    options: { java: { type: 'boolean' }, peers: { type: 'boolean' }, bundle: { type: 'boolean' } },
  });
  const missing = await provide([
    ...BUILD_NEEDS,
    ...(values.bundle ? BUNDLE_NEEDS : []),
    ...(values.java ? JAVA_NEEDS : []),
    ...(values.peers ? PEER_NEEDS : []),
  ]);
  await installPackages();
  // Nothing is left running when one of them fails.
  const outcomes = await Promise.allSettled([buildAddOns(missing), buildSources(), buildTap()]);
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
} catch (error) {
  say(error.message);
  process.exitCode = 1;
}
