export type { PostgresPool } from "../stores/postgres/database.ts";
export { postgresStore } from "../stores/postgres.ts";
