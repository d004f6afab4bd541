// Module hooks that print each package that turnbridge's own files import.
import { writeSync } from "node:fs";

export function resolve(specifier, context, nextResolve) {
  const isOurs = context.parentURL?.includes("/node_modules/turnbridge/dist/");
  const name = /^(@[^/]+\/)?[^./:]+(?=\/|$)/.exec(specifier)?.[0];
  if (isOurs && name) writeSync(1, `${name}\n`);
  return nextResolve(specifier, context);
}
