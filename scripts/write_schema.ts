// Writes agent.schema.json, which editors use to check an agent file's front matter.
import { writeFileSync } from "node:fs";
import { FRONT_MATTER } from "../core/agent_file/read.ts";

const schema = {
  $schema: "https://json-schema.org/draft/2020-12/schema",
  title: "A toolloop agent",
  ...FRONT_MATTER.schema,
};
writeFileSync(new URL("../agent.schema.json", import.meta.url), `${JSON.stringify(schema, null, 2)}\n`);
