import { errorMaker } from '../../../base/errors.js';
import { TOPIC_NAME } from '../../../kafka/topic-choice.js';
import { TOPIC_PREFIX } from '../../../formats/messages/plan.js';
import { parseTemplate } from '../../../worker/fields/template.js';

const GO_ACTION = /\{\{-?\s*(.*?)\s*-?\}\}/g;
const GO_FIELD = /^\.(Operation|Metadata|Key|Payload\.(?:Before|After))((?:\.\w+)*)$/;
const GO_INDEX = /^index\s+(\S+)\s+("[^"\\]*")$/;

const refusal = errorMaker('config.template', 'sink.kafka.topic: ');

/** The `topic` setting as a template for the router. Go's ways of naming a field work too. */
export function topicTemplate(topic: string): string {
  const template = topic.replace(GO_ACTION, (_, action: string) => `{${fieldOf(action)}}`);
  const outline = parseTemplate(template).map((part) => ('literal' in part ? part.literal : 'x'));
  if (!TOPIC_NAME.test(outline.join(''))) {
    throw refusal('expected a name of up to 249 letters, digits, ".", "_" and "-"');
  }
  return TOPIC_PREFIX + template;
}

function fieldOf(action: string): string {
  const [, indexed = action, name] = GO_INDEX.exec(action) ?? [];
  const [, part, steps] = GO_FIELD.exec(indexed) ?? [];
  if (part) return `record:value.${part.toLowerCase()}${steps}${name ? `[${name}]` : ''}`;
  throw refusal(
    'of Go templates, only fields work, as in {{ .Payload.After.region }} and ' +
      '{{ index .Metadata "opencdc.collection" }}. Compute anything else in a transform',
  );
}
