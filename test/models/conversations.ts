/** Generates requests that keep the `ValidTurn` contract and are otherwise as awkward as possible. */
import fc from "fast-check";
import { assistant, call, file, link, madeBy, mp4, pdf, png, reasoning, spec, text, user } from "./support.ts";

const awkward = fc.oneof(
  fc.constantFrom("", "lookup", "call_1", "a.b", "a b", "9", "__proto__", "abcDEF123", "x".repeat(70), "\ud83d"),
  fc.string({ unit: "grapheme", maxLength: 6 }),
);
const said = awkward.map((tail) => text(`said ${tail}`));
const attachment = fc.oneof(
  awkward.map((name) => pdf(name)),
  fc
    .constantFrom(
      png,
      mp4,
      () => png({ width: 9000 }),
      () => link("image", "s3://b/k.png"),
    )
    .map((make) => make()),
  fc.uint8Array().map((bytes) => file("document", bytes, "text/plain")),
);
const content = fc.array(fc.oneof(said, said, attachment), { minLength: 1, maxLength: 4 });
const thought = fc
  .constantFrom(undefined, { signature: "s" }, { redactedContent: "AAEC" })
  .map((native) => reasoning("hm", native));
const anyCall = (runBy?) =>
  fc
    .tuple(awkward, awkward, content, fc.boolean())
    .map(([id, name, content, isError]) => call(id, { name, content, isError, runBy }));
const answer = fc.array(fc.oneof(said, thought, anyCall("provider")), { minLength: 1, maxLength: 3 });
const calling = fc.tuple(
  fc.array(fc.oneof(said, thought), { maxLength: 2 }),
  anyCall(),
  fc.array(fc.oneof(said, thought, anyCall()), { maxLength: 3 }),
);
const exchange = fc.record({
  question: content,
  steps: fc.array(calling, { maxLength: 2 }),
  answer,
  interrupted: fc.boolean(),
  own: fc.boolean(),
});

const { schema } = fc.letrec((tie) => ({
  schema: fc.record(
    {
      type: fc.constantFrom("object", "string", ["object", "null"]),
      properties: fc.dictionary(awkward, fc.oneof({ maxDepth: 1 }, fc.constant({}), tie("schema")), { maxKeys: 2 }),
      required: fc.array(awkward, { maxLength: 2 }),
      $ref: fc.constantFrom("#", "#/anyOf/0", "#/nowhere", "other.json"),
      anyOf: fc.oneof({ maxDepth: 1 }, fc.constant([]), fc.array(tie("schema"), { maxLength: 2 })),
    },
    { requiredKeys: [] },
  ),
}));
const tools = fc.uniqueArray(
  fc.tuple(awkward, fc.option(schema, { nil: undefined }), awkward).map((args) => spec(...args)),
  { selector: (tool) => tool.name, maxLength: 4 },
);

export function requestsTo(model) {
  const turns = fc.array(exchange, { minLength: 1, maxLength: 5 }).map((exchanges) =>
    exchanges.flatMap(({ question, steps, answer, interrupted, own }, index) => {
      const isAnswered = index < exchanges.length - 1 && !(interrupted && steps.length > 0);
      const replies = [...steps.map((step) => step.flat()), ...(isAnswered ? [answer] : [])].map((parts) =>
        assistant(...parts),
      );
      return [user(...question), ...replies.map((turn) => (own ? madeBy(model, turn) : turn))];
    }),
  );
  const optional = fc.option(awkward, { nil: undefined });
  return fc.record({
    instructions: awkward,
    turns: turns.map(numbered),
    tools,
    forceTool: optional,
    pageContext: optional,
  });
}

/** Marks each text as `<n>`, and gives each call's input and result the same `[n]`, so that a test can trace them. */
function numbered(turns) {
  let count = 0;
  const mark = (part) => {
    if (part.type === "text") return text(`<${count++}>${part.text}`);
    if (part.type !== "call") return part;
    const tag = `[${count++}]`;
    return { ...part, input: { tag }, result: { ...part.result, content: [text(tag), ...part.result.content] } };
  };
  return turns.map((turn) => ({ ...turn, parts: turn.parts.map(mark) }));
}

export const marksOf = (value) => JSON.stringify(value).match(/<\d+>said/g);
