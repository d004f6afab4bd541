import { isObject } from "../json.ts";
import type { Hook, HookContext, HookEvent, HookPoint, Plugin } from "./hook-points.ts";

type BeforePoint = Extract<HookPoint, `before${string}`>;

/** Calls the hooks of a fixed, ordered list of plugins. */
export class Hooks<Values> {
  readonly #plugins: readonly Plugin<Values>[];

  constructor(plugins: readonly Plugin<Values>[]) {
    this.#plugins = plugins;
  }

  has(point: HookPoint): boolean {
    return this.#plugins.some((plugin) => plugin[point]);
  }

  /** Stops at the first hook that cancels or throws. */
  async before<Point extends BeforePoint>(
    point: Point,
    event: HookEvent<Point, Values>,
    ctx: HookContext<Point, Values>,
  ): Promise<HookEvent<Point, Values>> {
    for (const plugin of this.#plugins) {
      if (plugin[point]) await consult(plugin, point, event, ctx);
      if (event.cancel === "") event.cancel = true;
      if (event.cancel) break;
    }
    return event;
  }

  /** Calls every hook, even after one has thrown, since each may have something to clean up. */
  async after<Point extends Exclude<HookPoint, BeforePoint>>(
    point: Point,
    event: HookEvent<Point, Values>,
    ctx: HookContext<Point, Values>,
  ): Promise<HookEvent<Point, Values>> {
    const errors: unknown[] = [];
    for (const plugin of this.#plugins.toReversed()) {
      if (plugin[point]) await consult(plugin, point, event, ctx).catch((error) => errors.push(error));
    }
    if (errors.length > 0) throw errors[0];
    return event;
  }
}

async function consult<Point extends HookPoint, Values>(
  plugin: Plugin<Values>,
  point: Point,
  event: HookEvent<Point, Values>,
  ctx: HookContext<Point, Values>,
): Promise<void> {
  const decision = await (plugin[point] as Hook<Point, Values>).call(plugin, event, ctx);
  if (!isObject(decision)) return;
  for (const [name, value] of Object.entries(decision)) if (value !== undefined) Reflect.set(event, name, value);
}
