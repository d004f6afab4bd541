import { storeContract } from "turnbridge/testing";
import { describe, expect, it } from "vitest";
import { memoryStore } from "../../src/stores/memory.ts";

describe("memoryStore", () => {
  for (const { name, run } of storeContract(memoryStore)) it(name, run);

  it.each([0, -1, 1.5, Number.NaN])("refuses the page limit %d", async (limit) => {
    await expect(memoryStore().list("", { limit })).rejects.toMatchObject({ code: "invalid_request" });
  });
});
