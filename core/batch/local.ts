import { systemClock } from "../base/abort.ts";
import { Conversation, type ConversationOptions, type RunOptions } from "../loop/conversation.ts";
import type { Ports } from "../loop/ports.ts";
import type { View } from "../loop/recorder.ts";
import { openRecording } from "../recording.ts";
import { lostRecord, type RowRunner } from "./batch.ts";

export interface LocalOptions extends Pick<Ports, "model" | "tools"> {
  logDir: string;
  defaultModel?: string;
  conversation: ConversationOptions;
  run: RunOptions;
  warn(text: string): void;
}

/** Runs rows in this process, on one client and one set of servers. The caller locks their journals. */
export function localRunner({ model, tools, logDir, defaultModel, warn, ...options }: LocalOptions): RowRunner {
  return async ({ sessionId, prompt, begun, decision, budget, signal, onBegun, onCost, onResponse }) => {
    const watch: View = (entry, { pricedUsd }) => {
      if (entry.type === "warning") warn(entry.text);
      if (entry.type === "request") onBegun();
      if (entry.type !== "response") return;
      onCost(pricedUsd);
      const hopeless = [401, 402, 403, 404].includes(entry.http.status!) ||
        entry.failure?.kind === "fatal" && entry.http.status === 429;
      onResponse(hopeless ? { kind: "api_error", message: entry.failure!.message } : undefined);
    };
    const { journal, views, past, release } = openRecording(sessionId, logDir, warn, { locked: true });
    try {
      const ports = { model, tools, journal, clock: systemClock };
      const conversation = new Conversation(
        { id: sessionId, ports, past, views: [...views, watch], defaultModel },
        options.conversation,
      );
      const resumed = conversation.history.length > 0, run = { ...options.run, maxBudgetUsd: budget, signal };
      if (begun && !resumed) throw lostRecord(`in ${logDir}`);
      if (resumed) onCost(conversation.costUsd ?? 0);
      const result = await conversation.run(resumed ? undefined : prompt, { ...run, decision });
      // The calls were settled some other way since they were listed.
      return decision && result.exit_code === 2 ? await conversation.run(undefined, run) : result;
    } finally {
      await release();
    }
  };
}
