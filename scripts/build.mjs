// Builds dist/. The code is joined into a few files, because Node takes far longer to load many small ones.
import { execSync } from "node:child_process";
import { rmSync } from "node:fs";
import { build } from "esbuild";

rmSync("dist", { recursive: true, force: true });
execSync("tsc -p tsconfig.build.json", { stdio: ["ignore", 2, 2] });
await build({
  entryPoints: ["src/entries/*.ts"],
  outdir: "dist/entries",
  chunkNames: "shared-[hash]",
  bundle: true,
  // What entries share exists once, so `instanceof` and the default store hold across them.
  splitting: true,
  packages: "external",
  platform: "node",
  format: "esm",
  target: "node20.19",
});
