// Installs the dependencies of the package in the given folder (default: this one) unless they are there.
import { execSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";

const folder = process.argv[2] ?? ".";
const { dependencies, devDependencies } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
const isMissing = (name) => !existsSync(join(folder, "node_modules", name));

if (Object.keys({ ...dependencies, ...devDependencies }).some(isMissing)) {
  // Scripts stay off because `prepare` calls this file. npm's output goes to stderr, clear of `npm pack --json`.
  execSync("npm ci --include=dev --ignore-scripts --no-dry-run", { cwd: folder, stdio: ["ignore", 2, 2] });
}
