import type { JsonSchemaType, JsonSchemaValidator } from "@modelcontextprotocol/sdk/validation";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/sdk/validation/ajv";
import type { JsonObject, JsonSchema } from "../json.ts";
import type { Schema } from "../schema.ts";

/** Checks arguments before anyone is asked to approve them, and passes them on unchanged. */
export function inputSchemaOf(jsonSchema: JsonSchema): Schema<JsonObject> {
  let validator: JsonSchemaValidator<unknown> | undefined;
  function validate(value: unknown) {
    validator ??= compile(jsonSchema);
    const { valid, errorMessage } = validator(value);
    return valid ? { value: value as JsonObject } : { issues: [{ message: errorMessage }] };
  }
  const describe = () => jsonSchema;
  return { "~standard": { version: 1, vendor: "mcp", validate, jsonSchema: { input: describe, output: describe } } };
}

/** A schema that cannot be checked here is left to the server, which must check its input in any case. */
function compile(jsonSchema: JsonSchema): JsonSchemaValidator<unknown> {
  const acceptAll = (data: unknown) => ({ valid: true, data, errorMessage: undefined }) as const;
  if (hasModernTuple(jsonSchema)) return acceptAll;
  try {
    // A validator of its own, because the SDK's would take two schemas with the same `$id` for one.
    // Under `$async` it would answer with a promise that nobody awaits.
    return new AjvJsonSchemaValidator().getValidator({ ...jsonSchema, $async: false } as JsonSchemaType);
  } catch {
    return acceptAll;
  }
}

/** The SDK's validator reads draft 7, where the `items` beside `prefixItems` would apply to the prefix too. */
function hasModernTuple(jsonSchema: JsonSchema): boolean {
  return JSON.stringify(jsonSchema).includes('"prefixItems":');
}
