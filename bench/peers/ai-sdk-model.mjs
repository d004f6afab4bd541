import { createAmazonBedrock } from "@ai-sdk/amazon-bedrock";
import { MODEL_ID } from "../shared.mjs";

export const model = createAmazonBedrock({ baseURL: process.env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME })(MODEL_ID);
