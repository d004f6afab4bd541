import { setMaxListeners } from "node:events";
import { onAbort } from "../abort.ts";
import { TurnbridgeError } from "../errors.ts";
import { Ledger } from "../ledger/ledger.ts";
import type { Store } from "../ledger/store.ts";
import { checkAmount, type Limits, resolveLimits } from "../limits.ts";
import { defaultLogger, type Logger, withFields } from "../logger.ts";
import { ABORTED, failed, type Loop } from "../loop/run.ts";
import { sqliteStore } from "../stores/sqlite.ts";
import { Leases, type OnSignal } from "./leases.ts";
import { Repairs } from "./repairs.ts";
import type { Ending, HistoryMode, RunListener, RunRequest } from "./request.ts";
import { runSession } from "./session.ts";

export interface HostOptions {
  /** By default SQLite, in `.turnbridge/` under the working directory. */
  store?: Store | undefined;
  limits?: Partial<Limits> | undefined;
  logger?: Logger | undefined;
}

export interface CloseOptions {
  /** How long runs may go on before they are aborted. By default 20 seconds. */
  graceMs?: number;
}

let defaultStore: Store | undefined;

/** Runs loops on a store's threads, one at a time on each. */
export class Host {
  readonly store: Store;
  readonly history: HistoryMode;
  readonly limits: Limits;
  readonly logger: Logger;
  readonly leases: Leases;
  closing = false;

  readonly #running = new Map<AbortController, Promise<Ending>>();

  constructor(history: HistoryMode, { store, limits, logger = defaultLogger }: HostOptions) {
    if (store && typeof store.acquire !== "function") {
      throw new TurnbridgeError("misconfigured", "store must be a store, such as sqliteStore(path) or memoryStore().");
    }
    if (!store) defaultStore ??= sqliteStore();
    this.store = store ?? (defaultStore as Store);
    this.history = history;
    this.limits = resolveLimits(limits);
    this.logger = withFields(logger, {});
    this.leases = new Leases(this.store, this.limits, this.logger);
  }

  /** Any of the signals aborts the run. Never rejects: a failure is an outcome. */
  async run(
    loop: Loop,
    request: RunRequest,
    listener: RunListener,
    signals: readonly (AbortSignal | undefined)[],
  ): Promise<Ending> {
    const { threadId, runId } = request.caller;
    const logger = withFields(this.logger, { threadId, runId });
    const control = new AbortController();
    // Every running tool and model call listens.
    setMaxListeners(0, control.signal);
    const unlinks = signals.map((signal) => signal && onAbort(signal, () => control.abort()));
    const running = this.#runHeld(loop, request, listener, logger, control).catch((error: unknown) => ({
      outcome: control.signal.aborted && error instanceof DOMException ? ABORTED : failed(error),
    }));
    this.#running.set(control, running);
    const ending = await running;
    this.#running.delete(control);
    for (const unlink of unlinks) unlink?.();
    if (ending.outcome.status === "failed") logger.error("The run failed.", { error: ending.outcome.error });
    return ending;
  }

  /** Takes no new run, and resolves when the last one has ended. The store stays open. */
  async close({ graceMs = 20_000 }: CloseOptions = {}): Promise<void> {
    const abortAll = () => this.#running.forEach((_, control) => void control.abort());
    const timer = setTimeout(abortAll, graceMs === 0 ? 0 : checkAmount("graceMs", graceMs));
    this.closing = true;
    await Promise.all(this.#running.values());
    clearTimeout(timer);
  }

  refuseIfClosing(): void {
    if (this.closing) throw new TurnbridgeError("shutting_down", "The server is shutting down. Try again.");
  }

  async #runHeld(
    loop: Loop,
    request: RunRequest,
    listener: RunListener,
    logger: Logger,
    control: AbortController,
  ): Promise<Ending> {
    this.refuseIfClosing();
    const { store, history, limits } = this;
    const { signal } = control;
    const repairs = new Repairs((repair) => listener.onRepair?.(repair));
    let ledger: Ledger | undefined;
    const onSignal: OnSignal = (told) => (told === "lost" ? ledger?.loseLease() : control.abort());
    const hold = await this.leases.take(request.caller, signal, onSignal);
    try {
      ledger = new Ledger(store, hold.lease, hold.records.splice(0), (error) => control.abort(error));
      const setting = { ledger, signal, history, limits, logger, reportRepair: repairs.report };
      return await runSession(loop, request, listener, setting);
    } finally {
      await hold.release();
      repairs.log(logger);
    }
  }
}
