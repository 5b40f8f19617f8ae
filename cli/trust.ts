import { baseUrlRisk } from "../core/environment.ts";
import { folderRisk } from "../core/mcp/config.ts";
import { trust } from "../core/trust.ts";
import { indent } from "../core/views/format.ts";
import { print } from "./report.ts";

export function trustFolder(): number {
  const risks = [folderRisk(), baseUrlRisk()].filter((risk) => risk !== undefined);
  if (!risks.length) print("There is nothing to trust: this folder has no .mcp.json, and no base URL in .env.");
  for (const risk of risks) {
    trust(risk);
    print(`Trusted in ${risk.file}, until it changes:\n\n${indent(risk.content.trim())}\n`);
  }
  return 0;
}
