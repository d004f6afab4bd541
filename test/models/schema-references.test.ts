import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import { describe, expect, test } from "vitest";
import { CLAUDE, emulated, NOVA, spec } from "./support.ts";

const city = { type: "object", properties: { city: { type: "string" } } };
const having = (properties) => ({ type: "object", properties });
const to = ($ref) => having({ to: { $ref } });

describe.each([CLAUDE, NOVA])("after a root is flattened for %s", (modelId) => {
  test.each([
    ...["anyOf", "oneOf", "allOf"].map((key) => [
      key,
      { [key]: [having({ from: city }), to(`#/${key}/0/properties/from`)] },
    ]),
    ["a whole branch", { anyOf: [city, to("#/anyOf/0")] }],
    ["an escaped name", { anyOf: [having({ "a b/c": city }), to("#/anyOf/0/properties/a%20b~1c")] }],
    ["a definition", { anyOf: [city, to("#/$defs/original")], $defs: { original: { $ref: "#/anyOf/0" } } }],
    [
      "a merged property",
      {
        ...having({ stops: { items: city } }),
        allOf: [having({ stops: { minItems: 1 } }), to("#/properties/stops/items")],
      },
    ],
  ])("a reference through %s keeps its meaning", async (_, parameters) => {
    const { sent } = await emulated(modelId);
    const { toolConfig } = await sent({ tools: [spec("trip", parameters)] });
    const validate = new AjvJsonSchemaValidator().getValidator(toolConfig.tools[0].toolSpec.inputSchema.json);

    expect(["Oslo", 1].map((city) => validate({ to: { city } }).valid)).toEqual([true, false]);
  });
});

test("a reference that still resolves adds nothing to the schema", async () => {
  const { sent } = await emulated();
  const parameters = having({ from: city, to: { $ref: "#/properties/from" }, next: { $ref: "#" } });
  const { toolConfig } = await sent({ tools: [spec("trip", { $schema: "draft", ...parameters })] });

  expect(toolConfig.tools[0].toolSpec.inputSchema.json).toEqual(parameters);
});
