import { isObject, type JsonObject, type JsonSchema } from "../../json.ts";

/** References can double a schema at each level, so only this many values are copied out of their targets. */
const MAX_INLINED_VALUES = 2000;
const MAX_ROOT_DEPTH = 16;

/** Providers want `type: "object"` at the root, with `properties` and without a union, reference, `enum` or `not`. */
export function objectRooted(schema: JsonSchema | undefined): JsonSchema {
  const root = isObject(schema) ? schema : {};
  const { $schema, $ref, oneOf, anyOf, allOf, not, enum: _enum, items, required: _required, ...rest } = root;
  const { properties, required } = shapeOf(root, root, new Map(), 0);
  return {
    ...rest,
    type: "object",
    properties: Object.fromEntries(properties),
    ...(required.size > 0 && { required: [...required] }),
  };
}

interface Shape {
  properties: Map<string, unknown>;
  required: Set<string>;
}

const NO_SHAPE: Shape = { properties: new Map(), required: new Set() };

/** Flattens a schema into one object shape that admits whatever any of its branches admits. */
function shapeOf(schema: unknown, root: JsonSchema, known: Map<unknown, Shape>, depth: number): Shape {
  if (!isObject(schema) || depth > MAX_ROOT_DEPTH) return NO_SHAPE;
  const seen = known.get(schema);
  if (seen) return seen;
  known.set(schema, NO_SHAPE);
  const shapesOf = (list: unknown): Shape[] => [
    ...new Set(listOf(list).map((s) => shapeOf(s, root, known, depth + 1))),
  ];
  const own = {
    properties: new Map(isObject(schema.properties) ? Object.entries(schema.properties) : []),
    required: new Set(listOf(schema.required).filter((name) => typeof name === "string")),
  };
  const unions = [schema.oneOf, schema.anyOf].map((branches) => combine(shapesOf(branches), "anyOf"));
  const shape = combine([own, ...shapesOf([targetOf(schema, root)]), ...shapesOf(schema.allOf), ...unions], "allOf");
  known.set(schema, shape);
  return shape;
}

function combine(candidates: Shape[], keyword: "anyOf" | "allOf"): Shape {
  const shapes = keyword === "anyOf" ? candidates : candidates.filter((s) => s.properties.size + s.required.size > 0);
  if (shapes.length < 2) return shapes[0] ?? NO_SHAPE;
  const variants = new Map<string, Map<string, unknown>>();
  const demands = new Map<string, number>();
  for (const { properties, required } of shapes) {
    for (const [name, schema] of properties) {
      variants.set(name, (variants.get(name) ?? new Map()).set(JSON.stringify(schema), schema));
    }
    for (const name of required) demands.set(name, (demands.get(name) ?? 0) + 1);
  }
  const joined = (schemas: unknown[]): unknown => (schemas.length === 1 ? schemas[0] : { [keyword]: schemas });
  return {
    properties: new Map([...variants].map(([name, schemas]) => [name, joined([...schemas.values()])])),
    required: new Set([...demands.keys()].filter((name) => keyword === "allOf" || demands.get(name) === shapes.length)),
  };
}

/** Copies each local reference's target into its place. One that is recursive or past the budget admits anything. */
export function inlineReferences(schema: unknown, root: JsonSchema): unknown {
  const open = new Set<unknown>();
  let budget = MAX_INLINED_VALUES;

  function copy(value: unknown): unknown {
    if (open.size > 0) budget--;
    if (Array.isArray(value)) return value.map(copy);
    if (!isObject(value)) return value;
    const isReference = typeof value.$ref === "string";
    const members = Object.entries(value).filter(([key]) => !(isReference && key === "$ref"));
    const own = Object.fromEntries(members.map(([key, member]) => [key, copy(member)]));
    const target = targetOf(value, root);
    if (!target || open.has(target) || budget <= 0) return own;
    open.add(target);
    const inlined = copy(target) as JsonObject;
    open.delete(target);
    return { ...inlined, ...own };
  }

  return copy(schema);
}

function targetOf({ $ref }: JsonSchema, root: JsonSchema): JsonSchema | undefined {
  if (typeof $ref !== "string" || !/^#(\/|$)/.test($ref)) return undefined;
  let target: unknown = root;
  for (const token of $ref.split("/").slice(1)) {
    target = (target as JsonObject | undefined)?.[token.replaceAll("~1", "/").replaceAll("~0", "~")];
  }
  return isObject(target) ? target : undefined;
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}
