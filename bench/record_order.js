// Writes toolloop.order, which the binary is laid out by. One that is out of date costs only some memory.
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { asToolloop, recordOrder } from "./hosts.js";

const file = join(import.meta.dirname, "toolloop.order");
await recordOrder("main.ts", asToolloop, file);
chmodSync(file, 0o644);
