import { folderRisk } from "../../core/mcp/config/sources.ts";
import { baseUrlRisk } from "../../core/system/environment.ts";
import { trust } from "../../core/system/trust.ts";
import { indent } from "../../core/views/format.ts";
import { print } from "../ui/report.ts";

export function trustFolder(): number {
  const risks = [folderRisk(), baseUrlRisk()].filter((risk) => risk !== undefined);
  if (!risks.length) print("There is nothing to trust: this folder has no .mcp.json, and no base URL in .env.");
  for (const risk of risks) {
    trust(risk);
    print(`Trusted in ${risk.file}, until it changes:\n\n${indent(risk.content.trim())}\n`);
  }
  return 0;
}
