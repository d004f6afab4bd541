export type { BedrockAnswer, BedrockException } from "../testing/bedrock/answer.ts";
export { type BedrockEmulator, type BedrockEmulatorOptions, bedrockEmulator } from "../testing/bedrock/emulator.ts";
export { bedrockFrame } from "../testing/bedrock/frame.ts";
export type { BedrockRequest } from "../testing/bedrock/request.ts";
export type { Answer, Block, Failure, Reply } from "../testing/script.ts";
export { type ScriptedModel, type ScriptedModelOptions, scriptedModel } from "../testing/scripted-model.ts";
export { type StoreCheck, storeContract } from "../testing/store-contract.ts";
