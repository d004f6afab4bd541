export { bedrock } from "../models/bedrock/model.ts";
export type { BedrockOptions } from "../models/bedrock/options.ts";
