import { z } from 'zod';
import { kafkaSettings } from '../../../kafka/settings.js';
import { storeSettings } from '../../../stores/settings.js';
import { sourceType } from '../../source.js';

export const archiveSource = sourceType({
  settings: storeSettings
    .omit({ encryption: true, encryptionKeyId: true, storageClass: true })
    .extend({
      url: storeSettings.shape.url.describe('The URL of the sink that wrote the archive.'),
      topics: kafkaSettings.shape.topics.describe('Topics to restore. By default, all.'),
      allowLoss: z
        .boolean()
        .default(false)
        .describe('Only warn of files that the log names, and that are gone or have lost lines.'),
    })
    .describe('Files that `format: envelope` wrote.'),
  advice: "Check the archive's store, the credentials and the network to it.",
  topicConfigs: { 'retention.ms': -1 },
  describe: ({ url, topics }) => ({
    name: 'the archive',
    topics: { topics },
    reads: { url },
    restores: true,
    whyNoReplay: 'an archive is read again by another pipeline with the same source',
  }),
});

export type ArchiveSettings = z.output<typeof archiveSource.settings>;
