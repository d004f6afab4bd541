import { unlessAborted } from "../../abort.ts";
import { TurnbridgeError } from "../../errors.ts";
import { conform } from "../../loop/shapes.ts";
import type { Model, ModelDelta, ModelFinish, ModelRequest } from "../model.ts";
import { AnswerReader } from "./answer.ts";
import { brokenStream, explain } from "./errors.ts";
import { type AiSdkOptions, optionsShape } from "./options.ts";
import { renderCall } from "./request.ts";
import type { LanguageModel, StreamPart } from "./spec.ts";

/** Any AI SDK language model of specification V3 or V4, such as `openai("gpt-5")`. */
export function aiSdk(languageModel: LanguageModel, options: AiSdkOptions = {}): Model {
  checkVersion(languageModel);
  conform("The options of aiSdk()", optionsShape, options);
  const name = `${languageModel.provider} ${languageModel.modelId}`;

  const model: Model = {
    // The AI SDK names the API too, as in "openai.responses".
    provider: languageModel.provider.toLowerCase().replace(/\..*/, ""),
    id: languageModel.modelId,
    async generate(request, onDelta, signal) {
      signal.throwIfAborted();
      const stopper = new AbortController();
      const onLiveDelta = (delta: ModelDelta): void => {
        signal.throwIfAborted();
        onDelta(delta);
      };
      try {
        return await unlessAborted(signal, stream(request, onLiveDelta, stopper.signal));
      } catch (error) {
        stopper.abort();
        throw error;
      }
    },
  };

  async function stream(
    request: ModelRequest,
    onDelta: (delta: ModelDelta) => void,
    abortSignal: AbortSignal,
  ): Promise<ModelFinish> {
    const { call, names, warnings } = await renderCall(request, model, languageModel, options);
    const answer = new AnswerReader(name, names, onDelta);
    const parts = await open({ ...call, abortSignal });
    // Cancelling reaches a model that ignores its signal. It fails only on a stream that has failed already.
    const cancel = (): void => void parts.cancel().catch(() => {});
    if (abortSignal.aborted) cancel();
    abortSignal.addEventListener("abort", cancel);
    for (;;) {
      const { done, value } = await parts.read().catch(failToRead);
      if (done) break;
      answer.read(value as StreamPart);
    }
    const finish = answer.finish();
    return { ...finish, warnings: [...warnings, ...finish.warnings] };
  }

  async function open(call: object): Promise<ReadableStreamDefaultReader<unknown>> {
    try {
      return (await languageModel.doStream(call as never)).stream.getReader();
    } catch (error) {
      throw explain(error, name);
    }
  }

  function failToRead(error: unknown): never {
    throw brokenStream(name, String(error), error);
  }

  return model;
}

function checkVersion(languageModel: LanguageModel): void {
  const version: unknown = languageModel?.specificationVersion;
  if (version !== "v3" && version !== "v4") {
    const given = version
      ? `This one is ${version}: update its provider package.`
      : 'Pass one such as openai("gpt-5").';
    throw new TurnbridgeError("misconfigured", `aiSdk() takes a language model of specification v3 or v4. ${given}`);
  }
}
