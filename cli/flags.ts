// Each command's flags. Its handler's type comes from here, so the two cannot disagree.
import { oneOf } from "../core/base/kinds.ts";
import {
  checked,
  count,
  type Flag,
  type FlagsOf,
  list,
  numberIn,
  pairs,
  refuseValue,
  text,
  toggle,
  under,
} from "./flag.ts";
import { settingFlags } from "./setting_flags.ts";

const agent = { agent: text("--agent <file>", "the agent file; a flag overrides its key, and rules add up") };
const vars = { vars: pairs("--var <NAME=VALUE>", "a variable, for the prompt, the rules and fixed arguments") };
const key = { key: text("--key <key>", "names the job: the same key again goes on with it, or gives its result") };
const attach = { attach: list("--attach <file>", "an image, a PDF or a text file, to go with the prompt") };
const noStdin = { noStdin: toggle("--no-stdin", "do not read standard input") };
const parallel = (what: string) => ({ parallel: count("--parallel <n>", `how many ${what}`) });
const economy = { economy: toggle("--economy", "use Message Batches: half the price, and it may take hours") };
const junit = under("Output:", { junit: text("--junit <file>", "also write a JUnit report") });
const cluster = under("Cluster:", {
  cluster: text("--cluster <url>", "run on the Restate cluster with this ingress address"),
});
const host = { host: text("--host <address>", "the address to listen on (default: 127.0.0.1)") };

const servers = under("Servers:", {
  mcpConfig: list("--mcp-config <file>", "read servers from this file, and not from the usual ones"),
  stdio: list("--stdio <command>", "start this command as a server"),
  env: pairs("--env <NAME=VALUE>", "a variable for each --stdio"),
  url: list("--url <url>", "use this remote server"),
  headers: pairs("--header <NAME: VALUE>", "a header for each --url", /\s*[:=]\s*/),
  trace: toggle("--trace", "print each JSON-RPC message, with secrets masked"),
  ...settingFlags("servers"),
});

const record = settingFlags("record");
const optionalRecord = { ...record, ...under("The record:", { noLog: toggle("--no-log", "keep no record") }) };
const job = { ...servers, ...settingFlags("permissions", "model", "api", "limits") };

const sessions = under("Sessions:", {
  continue: toggle("-c, --continue", "go on with the latest conversation"),
  resume: text("-r, --resume <id>", "go on with this conversation"),
});

const decisions = under("Decisions:", {
  approve: toggle("--approve", "run the calls that wait"),
  reject: {
    ...text("--reject [why]", "refuse the calls that wait, and tell Claude why"),
    read: (why: string) => why ?? "",
  },
  call: list("--call <id>", "settle only this call"),
  edit: text("--edit <json>", "with --approve: changes to one call's input"),
  by: text("--by <name>", "who decides (default: the system's user)"),
});

function formats<const Format extends string>(...names: Format[]): { format: Flag<"text" | "json" | Format> } {
  const kind = oneOf<"text" | "json" | Format>("text", "json", ...names);
  const json: Flag<"json"> = { usage: "--json", about: "short for --output-format json", read: () => "json" };
  const about = `${["text", "json", ...names].join(", ")}: what standard output carries`;
  return {
    format: {
      usage: "--output-format <format>",
      about,
      group: "Output:",
      read: (given) => checked(kind, given),
      also: [json],
    },
  };
}

const json = formats();
const reading = { ...agent, ...json, ...record };
const period = {
  since: text("--since <when>", "only since this date or age, such as 2027-01-31 or 7d"),
  until: text("--until <when>", "only up to this date or age"),
};

export const FLAGS = {
  demo: { offline: toggle("--offline", "use the scripted model even when there is a key"), ...record },
  run: {
    ...agent,
    ...vars,
    ...key,
    ...attach,
    ...noStdin,
    ...job,
    ...formats("stream-json"),
    ...settingFlags("output"),
    ...under("Output:", { save: text("--save <file>", "keep a copy of the journal, as a test for replay or eval") }),
    ...sessions,
    ...decisions,
    ...optionalRecord,
    ...cluster,
  },
  chat: { ...agent, ...vars, ...key, ...attach, ...job, ...sessions, ...optionalRecord },
  batch: {
    ...agent,
    input: text("--input <file>", "a CSV, TSV or JSON Lines file"),
    outputFile: text("--output <file>", "the file to write: .csv for a spreadsheet, or JSON Lines"),
    idField: text("--id-field <field>", "the field that names each row (default: a hash of the fields in use)"),
    key: text("--key <template>", "each row's key, such as ticket-{{id}}: no key runs twice, whatever the output"),
    attach: list("--attach <template>", "a file for each row's prompt, such as {{photo}}"),
    ...vars,
    ...parallel("rows run at once (default: 8)"),
    limit: count("--limit <n>", "do only the first n rows"),
    maxErrors: count("--max-errors <n>", "start no more rows once this many have failed"),
    ...economy,
    ...job,
    ...settingFlags("output"),
    ...decisions,
    ...under("Decisions:", {
      row: list("--row <id>", "settle only this row"),
      listing: count("--listing <n>", "settle only the calls that had been shown by this listing"),
    }),
    ...optionalRecord,
    ...cluster,
  },
  serve: {
    agents: list("--agent <file>", "an agent to serve as a tool"),
    port: count("--port <n>", "serve HTTP, with the inbox, in place of stdio; 0 takes a free port", 0),
    ...host,
    publicUrl: text("--public-url <url>", "behind a proxy: the address that people use"),
    userHeader: text("--user-header <name>", "behind a proxy: the header that has the approver's name"),
    askHost: toggle("--ask-host", "on stdio: put calls that wait to the host's user"),
    ...parallel("runs go at once (default: 16)"),
    ...job,
    ...optionalRecord,
  },
  tools: {
    ...agent,
    servers: toggle("--servers", "show each server's protocol, instructions, prompts and resources"),
    ...servers,
    ...settingFlags("permissions"),
    ...json,
  },
  call: {
    ...agent,
    ...vars,
    dryRun: toggle("--dry-run", "only say what the rules would do with this call"),
    isPrompt: toggle("--prompt", "the name is of a server's prompt, to fetch"),
    isResource: toggle("--resource", "the name is a resource's URI, to read"),
    ...noStdin,
    ...servers,
    ...settingFlags("permissions"),
    ...json,
    ...record,
  },
  logs: {
    tool: text("--tool <glob>", "only those that called this tool"),
    outcome: text("--outcome <kind>", 'only those that ended so: success, waiting, "error" for any failure, and more'),
    ...period,
    limit: count("-n, --limit <n>", "how many to list (default: 20 on a terminal, else all)"),
    ...reading,
  },
  show: {
    cycle: count("--cycle <n>", "show this cycle in full, counting from 1"),
    showsRequest: toggle("--request", "print the cycle's request body, byte for byte"),
    attempt: count("--attempt <n>", "with --request: which attempt (default: the last)"),
    ...reading,
  },
  view: { outputFile: text("--output <file>", "where to write it (default: in the log folder)"), ...reading },
  export: { outputFile: text("--output <file>", "where to write it (default: standard output)"), ...agent, ...record },
  why: reading,
  cost: {
    groupBy: {
      usage: "--by <what>",
      about: "agent, model, tool or day (default: day)",
      read: (given: string) => checked(oneOf("agent", "model", "tool", "day"), given),
    },
    ...period,
    ...reading,
  },
  prune: {
    olderThan: text("--older-than <when>", "an age or a date (default: 30d)"),
    dryRun: toggle("--dry-run", "only say what would be removed"),
    ...reading,
  },
  fetch: { ...agent, ...record, ...cluster },
  replay: {
    ...agent,
    liveTools: toggle("--live-tools", "send Claude's recorded calls to today's servers, and compare"),
    ignore: list("--ignore <path-or-pattern>", "with --live-tools: a JSON path or a pattern that may change"),
    update: toggle("--update", "with --live-tools: accept the changes, and write them into the journals"),
    liveModel: toggle("--live-model", "ask Claude again, on one journal's results; a prompt after it replaces its own"),
    from: count("--from <n>", "with --live-model: the first cycle to ask again (default: 1)"),
    ...job,
    ...json,
    ...junit,
    ...optionalRecord,
  },
  eval: {
    ...agent,
    repeat: count("--repeat <n>", "trials of each case on each model (default: 1)"),
    minPass: {
      usage: "--min-pass <share>",
      about: "exit with 6 if a model passes less than this share (default: 1)",
      read(given: string) {
        if (numberIn(given) >= 0 && numberIn(given) <= 1) return Number(given);
        throw refuseValue("must be from 0 to 1, such as 0.9");
      },
    },
    baseline: text("--baseline <file>", "compare with this earlier --json report"),
    judgeModel: text("--judge-model <name>", "the model for judge expectations (default: sonnet)"),
    ...parallel("trials run at once (default: 8)"),
    ...economy,
    ...job,
    model: { ...list("-m, --model <name>", "a model to try"), group: "Model:" },
    ...json,
    ...junit,
    ...optionalRecord,
  },
  worker: {
    ...agent,
    ...host,
    port: count("--port <n>", "the port to listen on (default: 9080)", 0),
    identityKeys: list("--identity-key <key>", "take only requests that Restate signed with this key"),
    ...servers,
    ...settingFlags("permissions", "api"),
    store: record.store,
  },
  mcpServer: {
    db: text("--db <file>", "the shop's SQLite file (default: shop.db in the user's data folder)"),
    baseUrl: text("--base-url <url>", "weather: where Open-Meteo's two APIs are"),
    timeout: count("--timeout <seconds>", "weather: how long to wait for them (default: 10)"),
  },
  login: { ...agent, ...servers },
  trust: {},
};

export type Flags<Command extends keyof typeof FLAGS> = FlagsOf<typeof FLAGS[Command]>;

/** All that goes into making an agent. */
export type AgentFlags = FlagsOf<typeof agent & typeof job & typeof optionalRecord> & Pick<Flags<"run">, "output">;

export type DecisionFlags = FlagsOf<typeof decisions>;
export type SessionFlags = FlagsOf<typeof sessions & typeof key & typeof vars & typeof cluster>;
