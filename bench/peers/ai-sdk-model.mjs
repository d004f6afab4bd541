import { createAmazonBedrock } from "@ai-sdk/amazon-bedrock";
import { MODEL_ID } from "../common.mjs";

export const model = createAmazonBedrock({ baseURL: process.env.AWS_ENDPOINT_URL_BEDROCK_RUNTIME })(MODEL_ID);
