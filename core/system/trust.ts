// What the user has approved in a working folder. An approval is for one folder and one exact content.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { sha256 } from "../base/hash.ts";
import { ToolloopError } from "../base/outcome.ts";
import { userFile, writePrivate } from "./home.ts";

/** Something in the working folder that can start commands or take the API key. */
export interface Risk {
  file: ".mcp.json" | ".env";
  content: string;
}

const markOf = ({ file, content }: Risk): string =>
  userFile("config", "trusted", sha256(JSON.stringify([resolve(file), content])));

export const trust = (risk: Risk): void => writePrivate(markOf(risk), `${resolve(risk.file)}\n`);

export class Untrusted extends ToolloopError {
  readonly risk: Risk;

  constructor(risk: Risk) {
    const danger = risk.file === ".env" ? "sends the API key to another address" : "starts programs";
    super("usage", `This folder's ${risk.file} ${danger}, and is new or changed. Read it, then run "toolloop trust".`);
    this.risk = risk;
  }
}

export function requireTrust(risk: Risk): void {
  if (!existsSync(markOf(risk))) throw new Untrusted(risk);
}
