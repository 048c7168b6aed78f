import { hash } from 'node:crypto';
import { TOPIC_NAME } from '../../../kafka/topic-choice.js';

export function deadLetterTopicOf(settings: { deadLetterTopic?: string }, owner: string): string {
  return settings.deadLetterTopic ?? ownTopic('dead-letters', owner);
}

/** A group may be any text, and a topic's name may not. */
export function ownTopic(purpose: string, owner: string): string {
  const name = `penstock-${purpose}-${owner}`;
  if (TOPIC_NAME.test(name)) return name;
  const digest = hash('sha256', owner).slice(0, 8);
  return `${name.replace(/[^\w.-]/g, '-').slice(0, 200)}-${digest}`;
}
