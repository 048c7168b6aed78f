import { Command } from 'commander';
import { startKafka } from '../test/support/kafka.js';

const { args } = new Command('npm run kafka --')
  .description('Runs one real broker until it is interrupted.')
  .argument('[topics...]', 'to create, as name[:partitions]')
  .parse();
const topics = args.length > 0 ? args : ['kafka-test-topic:3'];

try {
  const kafka = await startKafka({ properties: { 'auto.create.topics.enable': 'true' } });
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => void kafka.stop());
  for (const topic of topics) {
    const [name = topic, partitions = '1'] = topic.split(':');
    await kafka.createTopic(name, Number(partitions));
  }
  console.log(`Kafka is at ${kafka.brokers}, with ${topics.join(', ')}.`);
  console.log('Ctrl-C stops it and deletes its data.');
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}
