// Runs a command with POSTGRES_URL set to a throwaway server: node scripts/postgres.mjs npm test
import { spawn } from "node:child_process";
import { once } from "node:events";
import { startPostgres } from "./postgres-server.mjs";

const [command, ...args] = process.argv.slice(2);
if (!command) {
  console.error("Usage: node scripts/postgres.mjs COMMAND...");
  process.exit(2);
}

let child;
// A signal's default action would skip the exit handler that removes the server.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => (child ? child.kill(signal) : process.exit(1)));
}

const { url } = await startPostgres();
child = spawn(command, args, { stdio: "inherit", env: { ...process.env, POSTGRES_URL: url } });
const [code] = await once(child, "exit");
process.exitCode = code ?? 1;
