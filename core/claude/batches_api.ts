// The Message Batches endpoints, and finding a batch again when its creation was never confirmed.
import type { BaseAnthropic } from "@anthropic-ai/sdk/client";
import type { MessageBatch } from "@anthropic-ai/sdk/resources/messages/batches";
import { open } from "node:fs/promises";

const PATH = "/v1/messages/batches";
/** Reading is safe to repeat, and the SDK backs off between tries. */
const READING = { maxRetries: 8, timeout: 120_000 };
const CLOCK_SKEW_MS = 600_000;

export const sizeOfBatch = ({ request_counts }: MessageBatch): number =>
  Object.values(request_counts).reduce((sum, count) => sum + count, 0);

export class BatchesApi {
  readonly #client: () => Promise<BaseAnthropic>;

  constructor(client: () => Promise<BaseAnthropic>) {
    this.#client = client;
  }

  /** Never tried again from here: a second batch would be paid for too. */
  async create(body: Uint8Array, betas: string[] | undefined, signal: AbortSignal): Promise<MessageBatch> {
    const headers = { "content-type": "application/json", ...betas && { "anthropic-beta": String(betas) } };
    return await (await this.#client()).post(PATH, {
      body,
      headers,
      signal,
      maxRetries: 0,
      fetchOptions: { once: true } as never,
    });
  }

  async retrieve(id: string, signal: AbortSignal): Promise<MessageBatch> {
    return await (await this.#client()).get(`${PATH}/${encodeURIComponent(id)}`, { ...READING, signal });
  }

  /** The batches that may have been made at this time or later. */
  async since(at: number, signal: AbortSignal): Promise<MessageBatch[]> {
    const found: MessageBatch[] = [];
    while (true) {
      const options = { ...READING, signal, query: { limit: 100, after_id: found.at(-1)?.id } };
      const page = await (await this.#client()).get<{ data: MessageBatch[]; has_more: boolean }>(PATH, options);
      const recent = page.data.filter(({ created_at }) => Date.parse(created_at) >= at - CLOCK_SKEW_MS);
      found.push(...recent);
      if (!page.has_more || recent.length < page.data.length) return found;
    }
  }

  /** Writes the results to a file, a piece at a time. */
  async download(id: string, file: string, signal: AbortSignal): Promise<void> {
    const response = await (await this.#client()).get(`${PATH}/${encodeURIComponent(id)}/results`, {
      ...READING,
      signal,
    }).asResponse();
    const handle = await open(file, "w", 0o600);
    try {
      for await (const chunk of response.body as unknown as AsyncIterable<Uint8Array>) await handle.writeFile(chunk);
      await handle.writeFile("\n");
    } finally {
      await handle.close();
    }
  }
}
