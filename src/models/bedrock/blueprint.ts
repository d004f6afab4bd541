import type { ConverseStreamCommand } from "@aws-sdk/client-bedrock-runtime";

interface HttpRequest {
  headers: Record<string, string>;
  body: Buffer | undefined;
  clone(): HttpRequest;
}

type Args<Input> = { input: Input; request: HttpRequest };
type Handler<Input> = (args: Args<Input>) => Promise<unknown>;

/**
 * One model's requests differ only in their bodies. So if the stack serves many, the SDK works out the endpoint, the
 * path and the user agent for the first alone. Credentials, trace headers, retries and signing still run for each.
 */
export function reuseFirstRequest<Input>(
  stack: ConverseStreamCommand["middlewareStack"],
  bodyOf: (input: Input) => Buffer,
): void {
  let first: { blueprint: HttpRequest; rest: Handler<Input> } | undefined;

  const keepBlueprint = (rest: Handler<Input>) => (args: Args<Input>) => {
    first = { blueprint: Object.assign(args.request.clone(), { body: undefined }), rest };
    return rest(args);
  };
  const startFromBlueprint = (next: Handler<Input>) => (args: Args<Input>) => {
    if (!first) return next(args);
    const request = first.blueprint.clone();
    request.body = bodyOf(args.input);
    request.headers["content-length"] = String(request.body.length);
    return first.rest({ input: args.input, request });
  };

  stack.addRelativeTo(startFromBlueprint as never, { relation: "after", toMiddleware: "httpAuthSchemeMiddleware" });
  stack.add(keepBlueprint as never, { step: "build" });
}
