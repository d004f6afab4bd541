import { join } from "node:path";
import type { Store } from "turnbridge";
import { postgresStore } from "turnbridge/postgres";
import { sqliteStore } from "turnbridge/sqlite";
import { startPostgres } from "../scripts/postgres-server.mjs";

export interface Database {
  /** A file's path, or a URL. */
  address: string;
  /** Crashes the server and waits for it to recover. SQLite has none. */
  restart?(): Promise<void>;
  stop?(): void;
}

export const DATABASES: Record<string, (folder: string) => Promise<Database>> = {
  sqlite: async (folder) => ({ address: join(folder, "threads.db") }),
  async postgres() {
    const { url, restart, stop } = await startPostgres();
    return { address: url, restart, stop };
  },
};

export function openStore(address: string): Store {
  return address.startsWith("postgres://") ? postgresStore(address) : sqliteStore(address);
}
