import { createAgent, tool } from "turnbridge";
import { z } from "zod";
import { model } from "./model.ts";

const getWeather = tool({
  name: "get_weather",
  description: "Gives sample weather for a city",
  input: z.object({ city: z.string() }),
  run: ({ city }) => ({ city, celsius: 4, sky: "rain" }),
});

export const agent = createAgent({
  name: "weather",
  model,
  instructions: "You report the weather. Make all the tool calls that you need in one turn.",
  tools: [getWeather],
});
