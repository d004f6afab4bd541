import { fileURLToPath } from "node:url";
import { defineConfig } from "vitest/config";

const entries = fileURLToPath(new URL("src/entries", import.meta.url));

export default defineConfig({
  resolve: {
    alias: [
      { find: /^turnbridge$/, replacement: `${entries}/index.ts` },
      { find: /^turnbridge\/(.+)$/, replacement: `${entries}/$1.ts` },
    ],
  },
  test: {
    include: ["test/**/*.test.ts"],
    testTimeout: 60_000,
    hookTimeout: 60_000,
    // No test may reach AWS, whatever the developer's shell holds.
    env: {
      AWS_ENDPOINT_URL_BEDROCK_RUNTIME: "http://127.0.0.1:9",
      AWS_ACCESS_KEY_ID: "test",
      AWS_SECRET_ACCESS_KEY: "test",
      AWS_REGION: "us-east-1",
      AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED: "true",
      AWS_EC2_METADATA_DISABLED: "true",
      COPILOTKIT_TELEMETRY_DISABLED: "true",
    },
  },
});
