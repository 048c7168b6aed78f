import t from 'tap';
import { load, pipeline, refusal } from './fixtures.js';

const setting = (set: string) => pipeline({ rest: `transforms:\n  - set: ${set}` });
const each = (texts: string) => texts.trim().split(/ {2,}|\n */);

const COMPUTED = {
  '{ expr: price * qty }': each(String.raw`
    price * qty    price*qty    a + b    price+tax    qty+1    price - discount    total / count
    cents/100    id % 10    (a + b) * 2    -a * 2.5    60 * 60    单价 * 数量    Price * Qty
    a || b    a ?? 'none'    a && b    first + ' ' + last    a == 1    amount > 100    a ? b : c
    value.price * value.qty    items[0].price * 2    =price*qty    upper(name)    UPPER(name)
    Upper(name)    now()    Date.now()    new Date()    name.toUpperCase()    concat(a, '-', b)    round(a, 2)
    $price * $qty    .price * .qty    price × qty    2 * qty    2*qty    r => r.id
    now() - 1000    1 + len(a)    CAST(a AS int)    CURRENT_TIMESTAMP    case when a then 1 end`),
  "{ template: '{topic}-{id}' }": each(String.raw`
    {topic}-{id}    order {user.id}    {headers["a.b"]}    {time:yyyy}    {{ .Payload.x }}    {{id}}
    %{host}    #{id}    $HOSTNAME    $(date)    <%= id %>    ${'$${id}'}`),
  '{ from: user.id }': each(String.raw`
    $.a.b    $['a']    value.id    value["a b"]    headers.x    headers.trace-id    key.id
    record.offset    record.value.id    .Payload.After.id    items[0].sku`),
};

const ORDINARY = each(String.raw`
  eu-west-1    a/b    N/A    C++    C#    A+    2024-05-01    2024/05/01    2024-05-01T00:00:00+08:00
  text/plain    image/*    */*    application/ld+json    image/svg+xml    text/html; charset=utf-8
  https://example.com/a?b=1&c=2+3    oss://bucket/a/*    *    ***    *.log    logs-*    4111****1111
  Hello (world)    Tom - Jerry    北京 - 上海    北京(朝阳)    read/write    Yes / No    Home > Garden
  50%    100% sure    a@b.com    a+b@c.com    v1.2.3    1.0.0+build5    UTC+8    utc+8    GMT+08:00
  0 * * * *    */5 * * * *    0 0 12 * * ?    1920*1080    10 - 20    24/7    http/2    <100    >=18
  3* hotel    iPhone(128GB)    item(s)    decimal(10,2)    rgb(0, 0, 0)    Windows(R)    R&D    a|b    a=b    a:b    a->b    <none>
  example.com    user.created    record.created    key.pem    .json    $5    US$    kafka    value
  {}    {"a":{"b":1}}    {3F2504E0-4F89-11D3-9A0C-0305E82C3301}    ^\d{3}\p{L}+$    [redacted]
  +86 138 0000 0000    YWJj+ZGVm/Zw==    yyyy-MM-dd    rock and roll    Is it so? Yes.
  git+ssh    postgresql+psycopg2    gzip+base64    tcp+tls    v1+build5    kafka(prod)
  Paid in full - thank you    See the manual (page 3) for more.    Buy 2 + get 1 free`);

t.test('text that is meant to be computed is refused, and a literal keeps it', async (t) => {
  for (const [advice, texts] of Object.entries(COMPUTED)) {
    for (const text of texts) {
      const message = await refusal(setting(`{ a: ${JSON.stringify(text)} }`)).catch(String);
      t.ok(message.includes(advice) && message.includes('{ literal: … }'), `${text}: ${message}`);
    }
  }
  const { pipelines } = await load(setting('{ a: { literal: price * qty } }'));
  t.same(pipelines[0]!.transforms[0]!.set, { a: { literal: 'price * qty' } });
});

t.test('unquoted, in a list or from a variable too', async (t) => {
  t.match(
    await refusal(setting('{ total: price * qty }')),
    /^p.yaml:12:23: pipelines.orders.transforms\[0\].set.total: would be stored as it is written/,
  );
  for (const set of ['{ a: [x, [a * b]] }', '{ a: [{ from: b }] }', '{ a: "${A}" }']) {
    t.match(await refusal(setting(set), { A: 'now()' }), /`module`|expr: /, set);
  }
  for (const set of ['{ a: {id} }', '{ a: {topic}-{id} }', '{ a: x-{id} }', '{ a: {{ .id }} }']) {
    t.match(await refusal(setting(set)), /write \{ template: /, set);
  }
  t.match(await refusal(setting("{ a: { template: '{{ .Key }}' } }")), /single braces/);
});

t.test('ordinary constants stay as they are', async (t) => {
  for (const text of ORDINARY) {
    const quoted = JSON.stringify(text);
    const set = await load(setting(`{ a: ${quoted}, b: [${quoted}], c: "\${C}" }`), {
      C: text,
    }).then(({ pipelines }) => pipelines[0]!.transforms[0]!.set, String);
    t.strictSame(set, { a: text, b: [text], c: text }, text);
  }
});
