import { fixedText, URL_TAKES_NO_TEMPLATE } from '../../../base/fixed-text.js';
import { SECOND } from '../../../base/units.js';
import { writingOf } from '../../../formats/settings.js';
import { isVisibleWithin } from '../../../stores/location.js';
import { checkStoreSettings, storeSettings } from '../../../stores/settings.js';
import { DEAD_LETTER_FOLDER } from '../../commit/file-name.js';
import type { TargetType } from '../../target.js';

const settings = fixedText(storeSettings.shape.url, URL_TAKES_NO_TEMPLATE);

export const files: TargetType<typeof settings> = {
  settings,
  usesStore: true,
  describe(url, common) {
    const store = { ...common, url };
    return {
      store,
      secrets: [writingOf(store).connection],
      checkpointMs: writingOf(store).checkpointMs ?? 30 * SECOND,
      deadLetterPlace: () => `${url.replace(/\/+$/, '')}/${DEAD_LETTER_FOLDER}/`,
      feeds: (reads) => (reads.url && isVisibleWithin(url, reads.url) ? ['url'] : undefined),
      plan() {
        checkStoreSettings(store);
        return { output: store };
      },
      async open(request) {
        if (request.dryRun) return (await import('./dry-run.js')).openDryRun(store, request);
        const { plan, owner, checkpointMs, retentionMs, maxErrorRatio, scratchDir } = request;
        const { deadLetterPlace } = request;
        const policy = { checkpointMs, retentionMs, maxErrorRatio, deadLetterPlace };
        return request.thread().open({ settings: store, plan, owner, policy, scratchDir }, request);
      },
    };
  },
};
