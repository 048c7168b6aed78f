import { Frame, frameEnd } from '../../kafka/produce/frame.js';
import { AvroInput } from '../avro/input.js';

/** A line for each frame, for a person: the key, a tab and the value. */
export function describeFrames(frames: Buffer): string {
  // Kafka's records have Avro's varints.
  const input = new AvroInput();
  function nextField(): string {
    const length = input.int();
    return length < 0 ? 'null' : frames.toString('utf8', input.take(length), input.position);
  }

  const lines: string[] = [];
  for (let start = 0; start < frames.length; start = frameEnd(frames, start)) {
    input.open(frames, start + Frame.body, frames.length);
    lines.push(`${nextField()}\t${nextField()}\n`);
  }
  return lines.join('');
}
