// Builds dist/. The code is joined into a few files, because Node takes far longer to load many small ones.
import { execSync } from "node:child_process";
import { readdirSync, rmSync } from "node:fs";
import { build } from "rolldown";

rmSync("dist", { recursive: true, force: true });
execSync("tsc -p tsconfig.build.json", { stdio: ["ignore", 2, 2] });
// What entries share exists once, so `instanceof` and the default store hold across them.
await build({
  input: readdirSync("src/entries").map((name) => `./src/entries/${name}`),
  external: /^[@a-z][^:]+$|^node:/,
  platform: "node",
  output: { dir: "dist", entryFileNames: "entries/[name].js", chunkFileNames: "chunks/[name]-[hash].js" },
});
