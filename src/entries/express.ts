export { type AguiOptions, agui } from "../http/express.ts";
