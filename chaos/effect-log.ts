/** The file in which the tools of all processes write down their effects. */
import { readFileSync } from "node:fs";
import type { Effect } from "./simulation/agent.ts";

export interface EffectLine extends Effect {
  moment: "began" | "ended";
  pid: number;
}

export interface TimedEffect extends EffectLine {
  /** Infinity if its process died first. */
  endedAt: number;
}

export function readEffects(file: string): TimedEffect[] {
  const effects = new Map<string, TimedEffect>();
  for (const text of readFileSync(file, "utf8").split("\n").filter(Boolean)) {
    const line: EffectLine = JSON.parse(text);
    const begun = effects.get(line.receipt);
    if (begun) begun.endedAt = line.at;
    else effects.set(line.receipt, { ...line, endedAt: Number.POSITIVE_INFINITY });
  }
  return [...effects.values()];
}
