import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { RE2JS } from 're2js';
import t from 'tap';
import { unlessThrown } from '../../src/base/errors.js';
import { BUILTINS } from '../../src/worker/expressions/functions/list.js';
import { quickPattern } from '../../src/worker/expressions/quick-patterns.js';
import { openPipeline, planOf, processRecords, type Settings } from '../support/process.js';

const settingsOf = (expr: string): Settings => ({
  decode: 'json',
  transforms: [{ set: { out: { expr } } }, { keep: 'out' }],
  sink: { timezone: 'Asia/Shanghai' },
});

const unwrapped = (line: string) => line.slice('{"out":'.length, -1);

const RECORD = String.raw`{"price":24.49,"qty":10,"id":9007199254740993,"zero":0,"n":"12.50","e":1.5e3,
"s":" Caf\u00e9 😀 ","host":"WWW.Example.com","nil":null,"yes":true,"l":[1,2,3],"user-id":7,"end":3,
"url":"https://ann:pw@Shop.example.com:8443/a/b?xq=0&q=caf%C3%A9+au&e=#top","blank":"",
"ms":1714579445123,"sec":1714579445,"iso":"2024-05-01T16:04:05.123Z","log":"01/May/2024:16:04:05 +0000"}`;

// prettier-ignore
const RESULTS: Record<string, string> = {
  'price * qty': '244.90', '0.1 + 0.2': '0.3', '1 + 2 * 3 - 4': '3', '(1 + 2) * -qty': '-30', 'qty -1': '9',
  'id + 1': '9007199254740994', 'id * id': '81129638414606699710187514626049', 'id % 10': '3',
  'id / 1000': '9007199254740.993', 'qty / 4': '2.50', 'n * 2': '25.00', 'e + 1': '1501', '0 - 0.05': '-0.05',
  'qty / 3': '3.3333333333333335', '20 / qty': '2.0', 'qty / 3 * 3': '10.0', 'floor(id / 3)': '3002399751580331',
  'round(qty / 3, 20)': '3.33333333333333333333', '-7 % 3': '-1', 'mod(price, 2)': '0.49',
  'round(2.5)': '3', 'round(-2.5)': '-3', 'round(1.005, 2)': '1.01', 'round(qty, 2)': '10.00', 'round(1250, -2)': '1300',
  'floor(-price)': '-25', 'ceil(price)': '25', 'truncate(-price, 1)': '-24.4', 'abs(-price)': '24.49',
  'least(price, qty)': '10.00', 'greatest(1, qty, 3)': '10', 'cardinality(l)': '3', 'value["user-id"] + end': '10',
  'none * 2': 'null', 'nil + 1': 'null', none: 'null', l: '[1,2,3]', 'greatest(1, none)': 'null',
  'qty / zero': 'record.cannot-compute', 'qty / nullif(zero, 0)': 'null', 'host * 2': 'record.wrong-type',
  'yes + 1': 'record.wrong-type', 'lower(l)': 'record.wrong-type', 'qty * 1e999': 'record.cannot-compute',
  "nullif(qty, '')": '10', "nullif(blank, '')": 'null', "lower(coalesce(none, nil, host, 'x'))": '"www.example.com"',
  'if(zero != 0, qty / zero, 0)': '0.0', 'if(yes, 1 / 3, 0) * 100': '33.33333333333333',
  "CASE WHEN qty > 99 THEN 'big' WHEN qty > 9 AND NOT nil THEN 'fair' ELSE 'small' END": '"fair"',
  'case when none then 1 end': 'null', 'price * qty > 244.89': 'true', '5 < qty': 'true', '2 in l': 'true',
  'price * 2 > qty': 'true', "lower(host) matches '^www'": 'true', 'length(none) == null': 'true',
  'UPPER(trim(s))': '"CAFÉ 😀"', 'ltrim(s)': '"Café 😀 "', 'rtrim(s)': '" Café 😀"', 'length(s)': '8', 'length(id)': '16',
  'substring(s, 5, 3)': '"é 😀"', 'substring(host, -3)': '"com"', 'left(host, 3)': '"WWW"', 'right(s, 2)': '"😀 "',
  'left(host, price)': 'record.cannot-compute', "lpad(qty, 5, '0')": '"00010"', "rpad(host, 2, '.')": '"WW"',
  "lpad(s, 1e12, ' ')": 'record.too-large', "concat(host, ':', price)": '"WWW.Example.com:24.49"', 'concat(host, nil)': 'null',
  "concat_ws('-', nil, qty, yes)": '"10-true"', "replace(host, '.', '$&')": '"WWW$&Example$&com"', "instr(s, '😀')": '7',
  "split_index(host, '.', 1)": '"Example"', "split_index(host, '.', 3)": 'null', "md5('a')": '"0cc175b9c0f1b6a831c399e269772661"',
  [String.raw`regexp_extract(url, ':(\d+)/', 1) + 1`]: '8444', "regexp_extract(host, 'z')": 'null',
  [String.raw`regexp_replace(host, '(\w)\w*', '$1\$')`]: '"W$.E$.c$"', "regexp_replace('ab', 'x*', '-')": '"-a-b-"',
  "parse_url(url, 'HOST')": '"Shop.example.com"', "parse_url(url, 'path')": '"/a/b"', "parse_url(url, 'REF')": '"top"',
  "url_decode(parse_url(url, 'QUERY', 'q'))": '"café au"', "parse_url(url, 'QUERY', 'e')": '""',
  "parse_url(url, 'QUERY', 'z')": 'null', "parse_url('/a?b=1', 'HOST')": 'null', "parse_url('//[::1]:80', 'HOST')": '"[::1]"',
  'to_timestamp(ms)': '"2024-05-01T16:04:05.123Z"', 'to_timestamp(sec)': 'record.bad-time', 'to_timestamp(host)': 'record.bad-time',
  'to_timestamp_ltz(sec, 0)': '"2024-05-01T16:04:05.000Z"', 'from_unixtime(ms)': 'record.cannot-compute',
  "to_timestamp(log, 'dd/MMM/yyyy:HH:mm:ss Z')": '"2024-05-01T16:04:05.000Z"', 'to_date(iso)': '"2024-05-02"',
  "to_date(19600102, 'yyyyMMdd')": '"1960-01-02"', "unix_timestamp('2024-05-02 00:04:05')": '1714579445',
  'from_unixtime(sec)': '"2024-05-02 00:04:05"', 'hour(iso) + day(iso) + year(ms)': '2026', 'now()': '"2025-06-01T12:00:00.000Z"',
  [`date_format(ms, "EEE, d MMM yy 'at' h:mm:ss.SSS a XXX")`]: '"Thu, 2 May 24 at 12:04:05.123 AM +08:00"',
  "to_timestamp(iso) > '2024-05-02'": 'true', "to_date(ms) == '2024-05-02'": 'true',
  'cast(price as string)': '"24.49"', 'cast(n as decimal(4, 1))': '12.5', 'cast(price as decimal(2, 1))': 'record.bad-cast',
  'cast(e as bigint)': '1500', 'cast(price as int)': 'record.bad-cast', 'cast(qty as double)': '10.0', 'cast(zero as boolean)': 'false',
  'cast(id * id as bigint)': 'record.bad-cast', '0 - 1 / 1024': '-0.0009765625', '9007199254740990 + 1': '9007199254740991',
  'if(yes, TRUE, FALSE)': 'true', 'coalesce(NULL, False)': 'false', 'yes == TRUE': 'true', 'nil in [1, NULL]': 'true',
  'if(yes, 1, 0.25)': '1.00', 'if(yes, e, 0)': '1.5e3', 'if(yes, 1, l.a)': '1', "if(yes, 'a', 0.5)": '"a"',
  "coalesce(nil, to_timestamp(iso)) > '2024-05-02'": 'true', "if(yes, to_date(iso), null) == '2024/05/02'": 'true',
  "nullif(to_date(iso), nil) == '2024/05/02'": 'true',
};

t.test('each operator and function', async (t) => {
  for (const [expr, expected] of Object.entries(RESULTS)) {
    const { lines, codes } = await processRecords(settingsOf(expr), [RECORD]);
    t.equal(codes[0] ?? unwrapped(lines[0]!), expected, expr);
  }
});

t.test('a pattern keeps nothing of the record before', async (t) => {
  const expr =
    "concat(regexp_replace(s, '[0-9]', '#'), coalesce(regexp_extract(s, '[0-9]+'), '?'))";
  const values = ['long 12 text', '3', '', 'a'].map((s) => JSON.stringify({ s }));
  const { lines } = await processRecords(settingsOf(expr), values);
  t.same(lines.map(unwrapped), ['"long ## text12"', '"#3"', '"?"', '"a?"']);
});

t.test("JavaScript's engine finds what RE2 finds, in the patterns that it is given", async (t) => {
  const piece = fc.constantFrom(
    ...String.raw`a b 😀 - . \. \- \d \D \w \W \s \S \n \b ^ $ | ( ) (a) (b|) (?:a|ab) * + ? *? +? ?? {2} {1,} {1,2}
      [a-c] [^a] [\s-a] [^\s] [\w-.] [a\]] [\S] [[:alpha:]] []a] (?i) \pL \_ \\ /`.split(/\s+/),
  );
  const letter = fc.constantFrom(...'aab1 _-./]\\\n\r\v\u00a0\u2028é😀');
  const joined = (one: fc.Arbitrary<string>) =>
    fc.array(one, { maxLength: 6 }).map((list) => list.join(''));
  let compared = 0;
  const property = fc.property(joined(piece), fc.array(joined(letter)), (source, texts) => {
    const quick = quickPattern(source);
    const slow = unlessThrown(() => RE2JS.compile(RE2JS.translateRegExp(source)));
    if (!quick || !slow) return;
    compared++;
    for (const text of texts) {
      const [matcher, found] = [slow.matcher(text), [] as unknown[]];
      const groups = [...Array(slow.groupCount() + 1).keys()];
      while (matcher.find()) {
        found.push([matcher.start(), ...groups.map((at) => matcher.group(at) ?? undefined)]);
      }
      const own = [...text.matchAll(quick.pattern)].map((match) => [match.index, ...match]);
      assert.deepEqual(own, found);
    }
  });
  fc.assert(property, { seed: 1, numRuns: Number(process.env.FUZZ_RUNS ?? 1000) });
  t.ok(compared > 200);

  for (const source of ['(a+)+$', '(a|a)*b', `${'a?'.repeat(30)}a{30}`]) {
    t.equal(quickPattern(source), undefined, source);
  }
  const expr = "regexp_replace(s, '(a*)a*a*b', '<$1$0>')";
  const values = ['aab', `${'a'.repeat(5000)} aab`].map((s) => JSON.stringify({ s }));
  const { lines } = await processRecords(settingsOf(expr), values);
  t.same(lines.map(unwrapped), ['"<aaaab>"', `"${'a'.repeat(5000)} <aaaab>"`]);
});

t.test('the manual has every function', async (t) => {
  const manual = readFileSync(new URL('../../docs/expressions.md', import.meta.url), 'utf8');
  t.same(
    Object.keys(BUILTINS).filter((usage) => !manual.includes(`\`${usage}\``)),
    [],
  );
});

t.test('a mistake is refused at start, with its cure', async (t) => {
  // prettier-ignore
  const refusals: Record<string, RegExp> = {
    "type = 'buy'": /write == to compare/, 'a === 1': /write ==/, 'a <> 1': /write !=/, 'a IS NULL': /== null/,
    "a like 'x%'": /contains/, '1 < a < 5': /join two/, "a in ('x')": /square brackets/, 'a ? 1 : 2': /write if/,
    'price-tax': /spaces around/, 'a * 05': /no number/, "a + ' ' + b": /use concat/, "a || ' '": /use concat/,
    'lowr(a)': /nearest is lower\(text\)/, 'lower(a, b)': /write lower\(text\)/, 'constructor(a)': /no function constructor\. There are abs, /,
    'a / 0': /divides by zero/, 'round(a, b)': /whole number from/, 'cast(a as blob)': /a cast is to/, 'a b': /found b/,
    'if(a * 2, 1, 0)': /not true or false/, '"a" == 1': /both sides/, 'lower(a) == b': /write 'b' for text/,
    "regexp_extract(a, '(b)', 2)": /from 0 to 1/, "regexp_extract(a, '(b)')": /which group/, "parse_url(a, 'x')": /parts of a URL/,
    "date_format(a, 'YYYY')": /Write yyyy/, "date_format(a, 'yyyy-mm-dd')": /MM for the month/, 'now() - 1': /unix_timestamp/,
    "now() > 'soon'": /not a time/, 'case when a then 1': /end/, [`${'cast('.repeat(60)}a`]: /it ends/,
    CURRENT_TIMESTAMP: /Write now/, 'a * b -- total': /no comments/, "'it''s'": /quote in text/, 'a > 1 == true': /brackets/,
    "case a when 1 then 'x' end": /case when a == 1/, 'extract(year from a)': /with commas/, "a + interval '1' day": /in seconds/,
    [String.raw`regexp_replace(a, '(b)', '\1')`]: /as \$1/, "regexp_replace(a, '(?<n>b)', '${n}')": /as \$1/,
  };
  for (const [expr, message] of Object.entries(refusals)) {
    await t.rejects(planOf(settingsOf(expr)), { code: 'config.condition', message }, expr);
  }
});

t.test('a field may have the name of a keyword', async (t) => {
  const value = '{"and":1,"in":2,"case":true,"NOT":true,"not-x":3,"exists":4,"TRUE":0,"2-1":6}';
  const filter =
    'and == 1 and in in [2] and case and NOT and not-x == 3 and exists == 4 and 2-1 == 6' +
    ' and not TRUE and TRUE == 0';
  const { lines } = await processRecords({ decode: 'json', transforms: [{ filter }] }, [value]);
  t.same(lines, [value]);
});

t.test('arithmetic agrees with fractions of big integers', async () => {
  const units = fc.oneof(fc.bigInt(-999n, 999n), fc.bigInt(-(2n ** 54n), 2n ** 54n), fc.bigInt());
  const operand = fc.tuple(units, fc.integer({ min: 0, max: 6 }));
  const written = ([value, scale]: [bigint, number]) => {
    const digits = String(value < 0n ? -value : value).padStart(scale + 1, '0');
    const point = digits.length - scale;
    return `${value < 0n ? '-' : ''}${digits.slice(0, point)}${scale ? '.' : ''}${digits.slice(point)}`;
  };
  const expr = "concat_ws(' ', a * b, a + b, a % b, round(a / b, 3))";
  const { run } = await openPipeline(settingsOf(expr));
  const property = fc.asyncProperty(operand, operand, async ([a, p], [b, q]) => {
    fc.pre(b !== 0n);
    const scale = Math.max(p, q);
    const [x, y] = [a * 10n ** BigInt(scale - p), b * 10n ** BigInt(scale - q)];
    const halves = (2000n * x) / y;
    const expected: [bigint, number][] = [
      [a * b, p + q],
      [x + y, scale],
      [x % y, scale],
      [(halves + (halves < 0n ? -1n : 1n)) / 2n, 3],
    ];
    const { lines } = await run([`{"a":${written([a, p])},"b":${written([b, q])}}`]);
    assert.equal(unwrapped(lines[0]!), `"${expected.map(written).join(' ')}"`);
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
});

t.test('any text is refused with a place, or runs with no fault of the chunk', async () => {
  const pieces = Object.keys(RESULTS).map((expr) => expr.match(/'[^']*'|[\w.]+|\s+|./gu)!);
  const piece = fc.oneof(
    fc.constantFrom(...pieces.flat()),
    fc.string({ unit: 'binary', maxLength: 2 }),
  );
  const edit = fc.tuple(fc.nat(), fc.nat(1), piece);
  const text = fc
    .tuple(fc.constantFrom(...pieces), fc.array(edit, { minLength: 1, maxLength: 2 }))
    .map(([tokens, edits]) => {
      const edited = [...tokens];
      for (const [at, count, fresh] of edits) edited.splice(at % tokens.length, count, fresh);
      return edited.join('');
    });
  const property = fc.asyncProperty(text, async (expr) => {
    const pipeline = await openPipeline(settingsOf(expr)).catch((error) => {
      assert.match(error.code, /^config\.(condition|field)$/, error);
    });
    for (const line of (await pipeline?.run([RECORD, '{}']))?.lines ?? []) JSON.parse(line);
  });
  await fc.assert(property, { seed: 1, numRuns: Number(process.env.FUZZ_RUNS ?? 200) });
});

t.test('a dead letter names its expression, and the whole value cannot become null', async (t) => {
  const { deadLetters } = await processRecords(settingsOf('a * 2'), ['{"a":"x"}']);
  t.match(deadLetters[0]!.reason, /^In `a \* 2`, a is text/);
  const transforms = [{ set: { value: { expr: 'coalesce(after, before)' } } }];
  const values = ['{"before":{"a":1}}', '{}'];
  const { lines, codes } = await processRecords({ decode: 'json', transforms }, values);
  t.same([lines, codes], [['{"a":1}'], ['record.missing-field']]);
  const masked = [...transforms, { mask: 'a' }];
  const sink = { path: '{before.a}' };
  await t.rejects(planOf({ decode: 'json', transforms: masked, sink }), /shown in clear/);
});

t.test('outputs that share a large field share what is computed of it', async (t) => {
  const transforms = [{ split: 'l' }, { set: { s: { expr: 'upper(s)' } } }, { filter: 'l == 0' }];
  const value = JSON.stringify({ s: 'a'.repeat(1e6), l: [...Array(1000).keys()] });
  const { lines } = await processRecords({ decode: 'json', transforms }, [value]);
  t.ok(lines[0] === `{"s":"${'A'.repeat(1e6)}","l":0}`, 'a thousand copies would be too large');
});
