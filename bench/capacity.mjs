// How many paced streams one core holds. Needs Linux, for `taskset`, and two cores.
import { execFileSync } from "node:child_process";
import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { post, user } from "./client.mjs";
import { DELTA_GAP_MS, now, times } from "./common.mjs";
import { median, quantile, table } from "./figures.mjs";
import { model, withServer } from "./launch.mjs";

const STREAM_MS = 10_000;
const STEP = 100;
const MAX_P99_MS = 50;
/** The model writes the time into each delta. */
const SENT_AT = /\d+\.\d(?= )/g;

const pin = (pid, cores) => execFileSync("taskset", ["--all-tasks", "--cpu-list", "--pid", cores, String(pid)]);

/** Streams begin evenly over one stream's length, and each is followed by another. Then one length is measured. */
async function delaysWith(streams, { url, pid }) {
  pin(pid, "0");
  const delays = [];
  const from = now() + STREAM_MS;

  function note(chunk) {
    const arrivedAt = now();
    for (const sentAt of (chunk.match(SENT_AT) ?? []).map(Number)) {
      if (sentAt >= from && sentAt < from + STREAM_MS) delays.push(arrivedAt - sentAt);
    }
  }
  async function converse(index) {
    await sleep((index / streams) * STREAM_MS);
    while (now() < from + STREAM_MS) await post(url, { messages: [user(`paced ${STREAM_MS / DELTA_GAP_MS}`)] }, note);
  }
  await Promise.all(times(streams, converse));
  return delays;
}

export async function capacity() {
  const otherCores = `1-${availableParallelism() - 1}`;
  for (const { pid } of [process, model]) pin(pid, otherCores);
  const row = table("Streams", "Deltas a second", "Median delay (ms)", "p99 delay (ms)");
  for (let streams = STEP, p99 = 0; p99 < MAX_P99_MS; streams += STEP) {
    const delays = await withServer("turnbridge", (server) => delaysWith(streams, server));
    p99 = quantile(delays, 0.99);
    row(streams, delays.length / (STREAM_MS / 1000), median(delays), p99);
  }
}
