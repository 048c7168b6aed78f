import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { MAX_JSON_NODES, MAX_NESTING } from '../../../src/base/record-limits.js';
import { ExactNumber, parseJson, stringifyJson } from '../../../src/index.js';
import { JsonDocument } from '../../../src/base/json/document.js';
import { compareNumbers, shortNumberOf } from '../../../src/base/json/numbers.js';
import { Kind, type JsonNode } from '../../../src/base/json/view.js';
import { jsonText, numberText, objectText, RUNS } from '../../worker/json-text.js';

const json = new JsonDocument();

function accepts(read: () => unknown) {
  try {
    read();
    return true;
  } catch (error) {
    assert(error instanceof SyntaxError || /Not valid JSON/.test(String(error)));
    return false;
  }
}

function rebuild(node: JsonNode): unknown {
  const kind = json.kind(node);
  if (kind !== Kind.Array && kind !== Kind.Object) {
    return JSON.parse(json.bytesOf(node).toString('utf8', json.start(node), json.end(node)));
  }
  const values = Array.from({ length: json.count(node) }, (_, i) => rebuild(json.valueAt(node, i)));
  if (kind === Kind.Array) return values;
  return Object.fromEntries(values.map((value, i) => [rebuild(json.nameAt(node, i)), value]));
}

t.test('the index holds what JSON.parse finds', async () => {
  fc.assert(
    fc.property(jsonText, (text) => {
      assert.deepEqual(rebuild(json.parse(Buffer.from(text))), JSON.parse(text));
    }),
    RUNS,
  );
});

t.test('damaged text is refused just when JSON.parse refuses it, whatever follows', async (t) => {
  const noise = fc.constantFrom(...'{}[]:,"\\ \n\0-+.0eEu1tfn', '');
  let refused = 0;
  fc.assert(
    fc.property(jsonText, fc.nat(), fc.nat(3), noise, noise, (text, at, cut, added, next) => {
      const place = at % (text.length + 1);
      const bytes = Buffer.from(text.slice(0, place) + added + text.slice(place + cut));
      const amid = Buffer.concat([Buffer.from('['), bytes, Buffer.from(`${next}"}]`)]);
      const isValid = accepts(() => JSON.parse(bytes.toString()));
      if (!isValid) refused++;
      return accepts(() => json.parse(amid, 1, 1 + bytes.length)) === isValid;
    }),
    { ...RUNS, numRuns: 10_000 },
  );
  t.ok(refused > 2000 && refused < 9000, `both outcomes occur: ${refused} were refused`);
});

t.test('an object is read and judged alike once its names are known', async () => {
  const noise = fc.constantFrom(...'{}[]:,"\\ \n0a', '');
  const tagsOf = (document: JsonDocument, bytes: Buffer, end: number) => {
    try {
      document.parse(bytes, 0, end);
    } catch (error) {
      return String(error);
    }
    const cells = Array.from({ length: document.size() }, (_, node) =>
      [document.tag(node), document.start(node), document.end(node)].join(),
    );
    return [cells, document.hasSurrogates()];
  };
  fc.assert(
    fc.property(
      objectText,
      fc.nat(),
      fc.nat(2),
      noise,
      fc.nat(9),
      (text, at, cut, added, short) => {
        const taught = new JsonDocument();
        for (let round = 0; round < 3; round++) taught.parse(Buffer.from(text));
        const place = at % (text.length + 1);
        for (const other of [text, text.slice(0, place) + added + text.slice(place + cut)]) {
          const bytes = Buffer.from(other);
          for (const end of [bytes.length, Math.max(bytes.length - short, 0)]) {
            assert.deepEqual(tagsOf(taught, bytes, end), tagsOf(new JsonDocument(), bytes, end));
          }
        }
      },
    ),
    RUNS,
  );
});

t.test(
  'a name that comes again gets an id, and a flood of names leaves others theirs',
  async (t) => {
    const document = new JsonDocument();
    const idsIn = (text: string) => {
      const root = document.parse(Buffer.from(text));
      return Array.from({ length: document.count(root) }, (_, i) =>
        document.idOf(document.nameAt(root, i)),
      );
    };
    for (let i = 0; i < 20_000; i++) idsIn(`{"once${i}":1}`);
    for (let i = 0; i < 30; i++) idsIn('{"a":1,"\\u0061":2, "b":3}');
    const [a, escaped, b, unseen] = idsIn('{"a":1,"\\u0061":2, "b":3,"new":4}');
    t.ok(a && b && a !== b);
    t.same([escaped, unseen], [a, 0]);
    for (let i = 0; i < 5000; i++) for (let round = 0; round < 9; round++) idsIn(`{"often${i}":1}`);
    t.same(idsIn('{"often4999":1}'), [0], 'only so many are kept');
  },
);

t.test('half a character is noticed in a name that was seen before', async (t) => {
  for (const text of ['{"\\ud800":1}', '{"a":"\\uDC00"}', '{"a":"\\u00d8"}']) {
    for (let round = 0; round < 9; round++) json.parse(Buffer.from(text));
    t.equal(json.hasSurrogates(), !text.includes('00d8'), text);
  }
});

t.test('a short number has the value that JavaScript gives it', async () => {
  const digits = fc.bigInt({ min: 0n, max: 10n ** 15n - 1n });
  fc.assert(
    fc.property(digits, fc.nat(15), fc.constantFrom('', '-'), (whole, length, sign) => {
      const text = (sign + whole).slice(0, Math.max(length, 2));
      assert.equal(shortNumberOf(json, json.parse(Buffer.from(text))), Number(text));
    }),
    RUNS,
  );
});

t.test('modules get the text and the ids that JavaScript reads', async () => {
  const byte = fc.constantFrom(
    0x61,
    0x80,
    0x9f,
    0xa0,
    0xbd,
    0xbf,
    0xc1,
    0xc2,
    0xe0,
    0xe4,
    0xed,
    0xef,
    0xf0,
  );
  const piece = fc.oneof(
    byte.map((one) => Buffer.of(one)),
    fc
      .constantFrom('é', '名', '\\u540D', '\\ud83d', '\\ude00', '\\n', '😀')
      .map((text) => Buffer.from(text)),
  );
  const id = fc.bigInt({ min: 10n ** 16n, max: 10n ** 19n + 9n });
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 4 }), id, (pieces, number) => {
      const text = Buffer.concat([Buffer.from('"'), ...pieces, Buffer.from('"')]);
      assert.equal(parseJson(text), JSON.parse(text.toString()));
      for (const one of [number, -number]) assert.equal(parseJson(String(one)), one);
    }),
    { ...RUNS, numRuns: 5000 },
  );
});

t.test('every byte is judged rightly at every place in a word', async () => {
  for (let byte = 0; byte < 256; byte++) {
    for (let place = 0; place < 9; place++) {
      for (const [before, filler, after] of ['"n"', '"\xe9"', '[1]'] as const) {
        const text =
          before +
          filler!.repeat(place) +
          String.fromCharCode(byte) +
          filler!.repeat(8 - place) +
          after;
        const wrapped = `[${text},0]`;
        const isValid = accepts(() => JSON.parse(wrapped));
        assert.equal(
          accepts(() => json.parse(Buffer.from(wrapped, 'latin1'))),
          isValid,
          wrapped,
        );
        if (isValid) assert.equal(json.isAscii(), !/[\x80-\xff]/.test(text), wrapped);
      }
    }
  }
});

t.test('an error says what was expected and where', async (t) => {
  t.throws(() => json.parse(Buffer.from('{"a":1 "b"}')), /expected "," or "}" at byte 8/);
  t.throws(() => json.parse(Buffer.from('{"a":"b')), /closing quote but the value ends/);
});

t.test('escapes are undone', async () => {
  fc.assert(
    fc.property(fc.string({ unit: 'binary' }), (text) => {
      const units = text
        .split('')
        .map((c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);
      for (const spelling of [JSON.stringify(text), `"${units.join('')}"`]) {
        assert.equal(json.text(json.parse(Buffer.from(spelling))), text);
      }
    }),
    RUNS,
  );
});

t.test('numbers compare as exact fractions do', async () => {
  function scaled(text: string) {
    const [, whole, fraction = '', exponent = 0] = /^(-?\d+)(?:\.(\d+))?(?:e(.+))?$/i.exec(text)!;
    return BigInt(whole + fraction) * 10n ** BigInt(400 + Number(exponent) - fraction.length);
  }
  const neighbours = fc.bigInt().map((n) => [`${n}`, `${n + 1n}`]);
  const respelled = fc.bigInt().map((n) => [`${n}`, `${n}.0`]);
  fc.assert(
    fc.property(fc.oneof(fc.tuple(numberText, numberText), neighbours, respelled), ([a, b]) => {
      const pair = json.parse(Buffer.from(`[${a},${b}]`));
      const order = compareNumbers(json, json.valueAt(pair, 0), json.valueAt(pair, 1));
      return Math.sign(order) === Math.sign(Number(scaled(a!) - scaled(b!)));
    }),
    { ...RUNS, numRuns: 3000 },
  );
});

t.test('nesting and the number of values have limits', async (t) => {
  const nested = (depth: number) => Buffer.from('['.repeat(depth) + ']'.repeat(depth));
  t.equal(json.kind(json.parse(nested(MAX_NESTING))), Kind.Array);
  t.throws(() => json.parse(nested(MAX_NESTING + 1)), { code: 'record.too-deep' });
  t.throws(() => json.parse(nested(1e6)), { code: 'record.too-deep' });
  const zeros = (count: number) => Buffer.from(`[${'0,'.repeat(count - 1)}0]`);
  t.equal(json.count(json.parse(zeros(MAX_JSON_NODES - 1))), MAX_JSON_NODES - 1);
  t.throws(() => json.parse(zeros(MAX_JSON_NODES)), { code: 'record.too-large' });
});

t.test('the public helpers round no number', async (t) => {
  const text = '{"id":9007199254740993,"price":0.1,"rate":0.12345678901234567890123}';
  const value = parseJson(text);
  t.strictSame(value, {
    id: 9007199254740993n,
    price: 0.1,
    rate: new ExactNumber('0.12345678901234567890123'),
  });
  t.equal(stringifyJson(value), text);
  t.equal(stringifyJson(['a', { toJSON: () => stringifyJson([1n]) }]), '["a","[1]"]');
  t.throws(() => new ExactNumber('1,"admin":true'), TypeError);
});

t.test('an added number is spelt as String spells it', async () => {
  const decimal = fc
    .tuple(fc.oneof(fc.integer(), fc.maxSafeInteger()), fc.nat(8))
    .map(([units, scale]) => Number(`${units}e-${scale}`));
  const edge = fc.constantFrom(-0, 1e-4, 1e-7, 0.1 + 0.2, 1.005, 1e15 - 1, 1e15, 1e21, 5e-324);
  const any = fc.double({ noNaN: true, noDefaultInfinity: true });
  fc.assert(
    fc.property(fc.oneof(decimal, edge, any), (value) => {
      json.reset();
      const node = json.addNumber(value);
      assert.equal(json.text(node), String(value));
      assert.equal(json.isInteger(node), /^-?\d+$/.test(String(value)));
    }),
    { ...RUNS, numRuns: 10_000 },
  );
});
