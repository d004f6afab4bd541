import type { Model, Usage } from "../models/model.ts";

export interface ModelUsage extends Usage {
  provider: string;
  model: string;
  totalTokens: number;
}

/** A run's tokens for each model, its sub-agents' included. */
export class UsageTally {
  readonly totals: ModelUsage[] = [];

  add({ provider, id: model }: Pick<Model, "provider" | "id">, usage: Usage): void {
    let total = this.totals.find((known) => known.provider === provider && known.model === model);
    if (!total) {
      total = { provider, model, totalTokens: 0 };
      this.totals.push(total);
    }
    for (const [name, count] of Object.entries(usage) as [keyof Usage, number | undefined][]) {
      if (count !== undefined) total[name] = (total[name] ?? 0) + count;
    }
    total.totalTokens = (total.inputTokens ?? 0) + (total.outputTokens ?? 0);
  }
}
