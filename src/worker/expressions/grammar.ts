export const MAX_DEPTH = 64;

/**
 * For Peggy. A word is a keyword only where no field could stand, so a field may be named `in` or
 * `end`. `options` has the patterns that paths share with the rest of the config.
 */
export const GRAMMAR = String.raw`
{
  let depth = 0;
  const node = (kind, more) => ({ kind, at: range().start, end: range().end, ...more });
  const joined = (kind, parts) => (parts.length > 1 ? node(kind, { parts }) : parts[0]);
  const chain = (first, rest) => rest.length === 0 ? first : node('arithmetic', {
    signs: rest.map(([sign]) => sign),
    parts: [first, ...rest.map(([, part]) => part)],
  });
}

Expression = _ @Or _
Or = parts:And|1.., _ OrWord _| { return joined('or', parts); }
And = parts:Nested|1.., _ AndWord _| { return joined('and', parts); }
Nested = &{ return ++depth <= ${MAX_DEPTH} || error('it nests more than ${MAX_DEPTH} deep'); }
  @tree:Not? &{ depth--; return tree; }
Not = NotWord _ part:Nested { return node('not', { parts: [part] }); }
  / !NotWord @Comparison

Comparison = left:Sum rest:(_ @Operator _ @Sum)? {
  return rest ? node('comparison', { operator: rest[0], parts: [left, rest[1]] }) : left;
}
Sum = first:Product rest:(_ @Plus _ @Product)* { return chain(first, rest); }
Product = first:Signed rest:(_ @Times _ @Signed)* { return chain(first, rest); }
Signed = Term / "-" _ part:Term { return node('minus', { parts: [part] }); }

Term = Constant / List / "(" _ @Or _ ")" / Exists / Cast / Case / Call / Field
List = "[" _ items:Item|.., _ "," _| _ "]" {
  return node('constant', { json: '[' + items.map(({ json }) => json).join() + ']' });
}
Exists = "exists"i _ "(" _ part:Field _ ")" { return node('exists', { parts: [part] }); }
Cast = "cast"i _ "(" _ part:Or _ As _ type:Type sizes:(_ "(" _ @Size|1..2, _ "," _| _ ")")? _ ")" {
  return node('cast', { type, sizes: sizes ?? [], parts: [part] });
}
Case = CaseWord arms:(_ When _ @Or _ Then _ @Or)+ other:(_ Else _ @Or)? _ End {
  return node('case', { parts: [...arms.flat(), ...(other ? [other] : [])] });
}
Call = name:Function _ parts:Or|.., _ "," _| _ ")" { return node('call', { name, parts }); }

Function "a field" = @name:Keyword &{ return /^(?!cast$|exists$)[a-z]\w*$/.test(name); } _ "("
Field "a field" = path:Word &{ return options.isField(path); } { return node('field', { path }); }
Constant "a constant" = json:Word &{ return options.isConstant(json); } { return node('constant', { json }); }
  / text:Quoted { return node('constant', { json: options.jsonOf(text) }); }
Item "a constant" = Constant
  / json:Keyword &{ return options.isConstant(json); } { return { json }; }
Type "a type" = Keyword
Size "a number" = [0-9]+ { return Number(text()); }

Operator "an operator" = "==" / "!=" / "<=" / ">=" / "<" / ">"
  / "not"i WordEnd _ In { return 'not in'; }
  / In
  / @(word:("contains"i / "matches"i) { return word.toLowerCase(); }) WordEnd
  / "startsWith"i WordEnd { return 'startsWith'; }
  / "endsWith"i WordEnd { return 'endsWith'; }
In = "in"i WordEnd (_ "(" { error('write a list in square brackets: [1, 2]'); })? { return 'in'; }
Plus "an operator" = !"--" @[-+]
Times "an operator" = [*/%]
OrWord "an operator" = "||" / "or"i WordEnd
AndWord "an operator" = "&&" / "and"i WordEnd
NotWord "a field" = "!" / "not" WordEnd / "not"i WordEnd !AfterField
AfterField = _ (!. / ")" / Operator / OrWord / AndWord)
CaseWord "a field" = "case"i WordEnd
When "when" = "when"i WordEnd
Then "then" = "then"i WordEnd
Else "else" = "else"i WordEnd
End "end" = "end"i WordEnd
As "as" = "as"i WordEnd

WordEnd = !{ return options.goesOnAt(input, offset()); }
Keyword = word:Word { return word.toLowerCase(); }
Word = length:("" { return options.wordAt(input, offset()); }) &{ return length; } @$.|length|
Quoted = length:("" { return options.quotedAt(input, offset()); }) &{ return length; } @$.|length|
_ "a space" = length:("" { return options.spaceAt(input, offset()); }) .|length|
`;
