import { unescape } from 'node:querystring';
import { errorMaker, PenstockError } from '../../base/errors.js';
import { TOPIC_NAME } from '../../kafka/topic-choice.js';
import { KEPT_BUFFER_BYTES } from '../../base/record-limits.js';
import { HEADER_BYTES } from '../../kafka/batches/layout.js';
import { ByteWriter } from '../../base/bytes/byte-writer.js';
import { type JsonNode, MISSING } from '../../base/json/view.js';
import type { Encoder, OutputRecord } from '../encoder.js';
import { EMPTY_FOLDER, NULL_FOLDER } from '../folder-names.js';
import type { Events } from '../format.js';
import { type Message, NO_KEY, writeFrame } from '../../kafka/produce/frame.js';
import { keyHash } from './key-hash.js';
import { type MessagePlan, TOPIC_PREFIX } from './plan.js';

/** A batch's header, and the most that its first record has before its body. */
const LONE_RECORD_OVERHEAD = HEADER_BYTES + 8;

const badTopic = errorMaker('record.bad-topic', 'The record has no topic to go to: ');

/** `newKey` is there if a transform set the Kafka record's own key. */
type Output = OutputRecord & { newKey?: Buffer | null | undefined };

interface ValueFormat {
  /** Its row, without the line's end, is the value. With none, the value stays as it is. */
  rows: Encoder | undefined;
  /** An untouched value is written as its decoder's JSON, not as it came. */
  writesDecoded: boolean;
  /** Present if values are change events. */
  events: Events | undefined;
}

/** Writes each record as a frame. A frame's variant is its topic. */
export class MessageEncoder implements Encoder {
  readonly keepsTombstones = true;
  private readonly value = new ByteWriter();
  private readonly message: Message = {
    route: NO_KEY,
    timestamp: 0,
    key: null,
    headers: [],
    value: null,
    start: 0,
    end: 0,
  };
  /** The last text that gave a good topic, and that topic. */
  private named: string | undefined;
  private topic = '';

  constructor(
    private readonly plan: MessagePlan,
    private readonly format: ValueFormat,
  ) {}

  encode(record: Output, out: ByteWriter, folder: string): string {
    const { message, plan } = this;
    const events = plan.restores ? undefined : this.format.events;
    const event = events ? events.eventOf(record) : MISSING;
    const topic = this.topicOf(record, event, folder);
    const own = record.newKey === undefined ? events?.keyOf(record, event) : undefined;
    const key = (message.key = own === undefined ? record.key() : own);
    message.route = plan.partitioner === 'source' ? record.partition : key ? keyHash(key) : NO_KEY;
    message.timestamp = record.timestamp;
    message.headers = record.headers();
    this.takeValue(record);
    const size = writeFrame(message, out) + LONE_RECORD_OVERHEAD;
    // An archived record once fitted its topic, and goes back in a batch of its own.
    if (size <= plan.batchBytes || plan.restores) return topic;
    throw new PenstockError(
      'record.too-large',
      `The message takes ${size} bytes, and sink.kafka.batchBytes is ${plan.batchBytes}`,
    );
  }

  private takeValue(record: OutputRecord): void {
    const { message, value } = this;
    const { rows, writesDecoded } = this.format;
    if (record.form === 'tombstone' && !rows?.keepsTombstones) {
      message.value = null;
    } else if (!rows && record.form === 'bytes' && (record.edited || !writesDecoded)) {
      message.value = record.bytes;
      message.start = record.start;
      message.end = record.end;
    } else {
      value.reset(KEPT_BUFFER_BYTES);
      if (rows) rows.encode(record, value, '');
      else record.json.writeText(record.root(), value);
      message.value = value.buffer;
      message.start = 0;
      message.end = rows ? value.length - 1 : value.length;
    }
  }

  private topicOf(record: OutputRecord, event: JsonNode, folder: string): string {
    const { topicFrom } = this.plan;
    const collection =
      topicFrom === 'collection' ? this.format.events?.collectionOf(record, event) : undefined;
    const named = topicFrom === 'template' ? folder : (collection ?? record.topic);
    if (named === this.named) return this.topic;

    const topic = topicFrom === 'template' ? rendered(folder) : named;
    if (!TOPIC_NAME.test(topic)) {
      throw badTopic(`${JSON.stringify(topic.slice(0, 300))} is not a name that Kafka allows`);
    }
    this.named = named;
    return (this.topic = topic);
  }
}

function rendered(folder: string): string {
  if (folder.includes(NULL_FOLDER) || folder.includes(EMPTY_FOLDER)) {
    throw badTopic('a field of its template is missing, null or empty');
  }
  return unescape(folder.slice(TOPIC_PREFIX.length));
}
