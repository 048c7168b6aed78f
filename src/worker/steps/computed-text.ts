// Tells text that its author expects to be computed or filled in from an ordinary constant.
import { QUOTED } from '../fields/field-path.js';

/** Longer text is a document, not a slip. This also bounds the patterns' work. */
const MAX_LENGTH = 1000;

const NAME = String.raw`[\p{L}_][\p{L}\p{N}_]*`;
const STEP = String.raw`(?:\.${NAME}|\[(?:\d+|${QUOTED})\])`;
const PATH = `${NAME}${STEP}*`;
const TERM = String.raw`[(!-]*(?:[$@.]?${PATH}|\d+(?:\.\d+)?|${QUOTED})\)*`;
const OPERATOR = String.raw`(?: *(?:\*\*?|\|\||&&|\?\?|[=!]==?|[<>]=?|[-+/%?:×÷]|=>) *| +(?:and|or|AND|OR) +)`;
/** Not the plural in `item(s)`, nor the sizes in `decimal(10,2)` and `disk(1TB)`. */
const CALL = String.raw`(?:[a-z_]\w*|[A-Z_\d]{2,}|\w+(?:\.\w+)+)\((?!e?s\)|[\d\s.,%]+[a-zA-Z]*(?:\)|$))|\w+\(\)`;

const pattern = (source: string): RegExp => new RegExp(source, 'u');

const ARITHMETIC = pattern(`^${TERM}(?:${OPERATOR}${TERM})+$`);
const ONLY_IN_CODE =
  /\p{L}.*\*|\*(?! ).*\p{L}| [*+%?] |\p{L} [×÷] \p{L}|\|\||&&|\?\?|[=!<>]=|=>|[<>] *-?\d/u;
/** These also join ordinary words, so they count only between names that look like fields. */
const ALSO_IN_PROSE = / [-/] |[+<>]|\p{L}\)?\/10{2,}$/u;
const PROSE = /(?<![\p{L}\p{N}_.])[^\P{L}a-z]|\p{L}[-/:]\p{L}|^(utc|gmt)\b|^\P{L}*$/u;

const FUNCTION = String.raw`(?:upper|lower|trim|len|length|abs|round|floor|ceil|md5|sha\d*|hash|date|year|month|day|hour|str|string|int|float|number|sum|count|(?:to|parse|get)\w+)`;
/** Such as `kafka(prod)`, `git+ssh` and `v1+build5`. */
const LABEL = new RegExp(
  String.raw`^(?!${FUNCTION}\()[a-z]+\([a-z]+\)$|^(?=[\w+]+$).*\b(?:git|ssh|tcp|tls|ssl|https?|json|xml|gzip|base64|\w*sql\w*|v\d+)\b`,
  'i',
);

const CODE = [
  new RegExp(String.raw`^${FUNCTION}\([a-z_][\w.]*\w\)$`, 'i'),
  pattern(`^(?:${TERM}${OPERATOR})*[(!-]*(?:new )?(?:${CALL})`),
  /^(current_(timestamp|date|time)|case when .* end)$/i,
];
const FIELDS = [
  pattern(String.raw`^\$(?:\.[\p{L}_*.]|\[)`),
  /^\.(Payload|Metadata|Key|Operation|Position)\b/,
  /^record[.:](topic|partition|offset|timestamp)$/,
  // `key.pem` is a file.
  pattern(
    String.raw`^(?:record[.:]|this\.)?(?:value|key|headers)(?!\.(?:pem|der|p12|jks|json|txt|csv|ya?ml)$)(?:-\w+|${STEP})*${STEP}(?:-\w+)*$`,
  ),
  pattern(String.raw`^${PATH}\[\d+\]${STEP}*$`),
];
const PLACEHOLDERS = [
  // Not JSON, a GUID, or the `\p{L}` and `x{3}` of a regular expression.
  pattern(
    String.raw`(?<!\\[pP])\{(?![\da-fA-F]{8}-) *(?:time:|[\p{L}_$.](?:[^{}"':,;=]|\[(?:${QUOTED})\])*\})`,
  ),
  /\{\{.*\}\}|[$%]\{.+\}|<%=.*%>|^\$[A-Za-z_]\w*$|\$\([a-z]/,
];

/** What to write instead, if a constant would be stored as it is against its author's wish. */
export function adviceOnComputed(constant: unknown): string | undefined {
  if (Array.isArray(constant)) {
    const isComputed = constant.some((item) => isInstruction(item) || adviceOnComputed(item));
    return isComputed ? 'To fill a list, use a `module` step' : undefined;
  }
  if (typeof constant !== 'string' || constant.length > MAX_LENGTH) return undefined;
  // A spreadsheet's formula starts with `=`.
  const text = constant.trim().replace(/^= */, '');
  const matches = (candidate: RegExp): boolean => candidate.test(text);
  if (matches(LABEL)) return undefined;
  if (PLACEHOLDERS.some(matches)) return "To fill in fields, write { template: '{topic}-{id}' }";
  if (FIELDS.some(matches)) return 'To copy a field, write { from: user.id }';
  const isArithmetic =
    matches(ARITHMETIC) && (matches(ONLY_IN_CODE) || (matches(ALSO_IN_PROSE) && !matches(PROSE)));
  if (isArithmetic || CODE.some(matches)) return 'To compute a value, write { expr: price * qty }';
  return undefined;
}

function isInstruction(item: unknown): boolean {
  return item instanceof Object && /^(from|expr|template)$/.test(Object.keys(item).join());
}
