import { TurnbridgeError } from "../errors.ts";
import { withFields } from "../logger.ts";
import type { Loop } from "../loop/run.ts";
import { Host, type HostOptions } from "../thread/host.ts";
import type { HistoryMode, RunRequest } from "../thread/request.ts";
import { connect } from "./connect.ts";
import { downgraded } from "./downgrade.ts";
import { Encoder } from "./encoder.ts";
import type { Input } from "./input.ts";
import type { Send } from "./streams.ts";
import { Threads } from "./threads.ts";

export interface BridgeOptions extends HostOptions {
  /** Who keeps the conversation. By default the client. */
  history?: HistoryMode | undefined;
  /** What becomes of a run when its client goes away. By default it is aborted. */
  onDisconnect?: "abort" | "continue" | undefined;
  /** Sends native call ids and history repairs as custom events, for a developer's eyes. */
  inspect?: boolean | undefined;
}

/** One client's request for a stream of events. */
export interface Exchange {
  input: Input;
  scope: string;
  values: unknown;
  send: Send;
  /** Aborts when the client goes away. */
  left: AbortSignal;
  /** Aborts when the client asks for the run to stop. */
  stopped?: AbortSignal;
}

/** AG-UI in, AG-UI out. Express, fetch and rxjs all stand on this. */
export class Bridge {
  readonly loop: Loop;
  readonly host: Host;
  readonly threads: Threads;
  readonly outlivesClient: boolean;
  readonly #inspect: boolean;

  constructor(loop: Loop, options: BridgeOptions) {
    const { history = "client", onDisconnect = "abort" } = options;
    if (typeof loop?.serve !== "function") throw misconfigured("The first argument must be an agent from createAgent.");
    if (history !== "client" && history !== "server") throw misconfigured('history must be "client" or "server".');
    if (onDisconnect !== "abort" && onDisconnect !== "continue") {
      throw misconfigured('onDisconnect must be "abort" or "continue".');
    }
    this.loop = loop;
    this.host = new Host(history, options);
    this.threads = new Threads(this.host);
    this.outlivesClient = onDisconnect === "continue";
    this.#inspect = options.inspect === true;
  }

  /** Whatever reads a thread back by its id alone must know whose thread it is. */
  refuseUnscoped(): void {
    if (this.host.history === "server") throw misconfigured('history: "server" needs a scope that names the caller.');
    if (this.loop.needsScope) throw misconfigured("preserveContext needs a scope that names the caller.");
  }

  /** Resolves after the last event, and never rejects. */
  async run(exchange: Exchange): Promise<void> {
    const { input, scope, values, left, stopped } = exchange;
    const send = this.#sendFor(exchange);
    const { threadId, runId, forwardedProps, messages, resume, tools, state, pageContext } = input;
    const caller = { scope, threadId, runId, forwardedProps, values };
    const request: RunRequest = { caller, messages, resume, frontendTools: tools, state, pageContext };
    const encoder = new Encoder(input, send, { history: this.host.history, inspect: this.#inspect });
    const signals = [this.outlivesClient ? undefined : left, stopped];
    encoder.end(await this.host.run(this.loop, request, encoder, signals));
  }

  connect(exchange: Exchange): Promise<void> {
    return connect(this.host, exchange.scope, exchange.input, this.#sendFor(exchange), exchange.left);
  }

  #sendFor({ input: { legacy, threadId, runId }, send }: Exchange): Send {
    return legacy ? downgraded(send, withFields(this.host.logger, { threadId, runId })) : send;
  }
}

function misconfigured(message: string): TurnbridgeError {
  return new TurnbridgeError("misconfigured", message);
}
