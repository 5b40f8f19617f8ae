#!/usr/bin/env node
import process from "node:process";
import { runProgram } from "./cli/program.ts";

// A reader that leaves early, such as `head`, must not stop a run in the middle of a write.
const streams = [process.stdout, process.stderr].map((stream) => stream.on("error", () => {}));
const code = await runProgram(process.argv.slice(2));
await Promise.all(streams.map((stream) => new Promise((flushed) => stream.write("", flushed))));
process.exit(code);
