import type { TurnbridgeError } from "../errors.ts";
import type { Plugin } from "../loop/hook-points.ts";

/** Returns how many milliseconds to wait before the next attempt, or undefined to give up. */
export type RetryStrategy = (failure: { attempt: number; error: TurnbridgeError }) => number | undefined;

/** Doubles the wait after each transient fault, with jitter so that throttled runs do not return together. */
export function backoff({ attempts = 3, firstDelayMs = 500, maxDelayMs = 20_000 } = {}): RetryStrategy {
  return ({ attempt, error }) => {
    if (!error.retryable || attempt >= attempts) return undefined;
    return Math.min(firstDelayMs * 2 ** (attempt - 1), maxDelayMs) * (0.5 + Math.random() / 2);
  };
}

export function retry(strategy: RetryStrategy): Plugin {
  return {
    name: "retry",
    afterModel({ attempt, error, shown }, { run }) {
      const delayMs = error && !shown ? strategy({ attempt, error }) : undefined;
      if (delayMs === undefined) return undefined;
      run.session.logger.warn("A model call failed and will be tried again.", { attempt, error });
      return { retry: true, delayMs };
    },
  };
}
