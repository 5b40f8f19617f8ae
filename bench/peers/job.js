// What every peer does around its own loop: the benchmark's prompts, from job.json, in a pool of a given size.
import { readFileSync } from "node:fs";

export const { mcpServers, model, prompts, parallel, maxSteps, fullHistory } = JSON.parse(readFileSync("job.json"));

export async function answerAll(answer) {
  const queue = prompts.values();
  await Promise.all(Array.from({ length: parallel }, async () => {
    for (const prompt of queue) console.log(await answer(prompt));
  }));
}
