// The Message Batches API. Results come in another order than their requests, as they may from the real one.
export class Batches {
  created = [];
  /** How long a batch stays in progress. */
  takesMs = 0;
  /** Called once a batch exists, and before its maker is told. */
  onCreate = () => {};
  #answer;

  /** `answer(params)` gives a request's result. */
  constructor(answer) {
    this.#answer = answer;
  }

  #describe({ id, createdAt, results }, origin) {
    const hasEnded = Date.now() >= createdAt + this.takesMs;
    const counts = { processing: hasEnded ? 0 : results.length, succeeded: 0, errored: 0, expired: 0, canceled: 0 };
    for (const { result } of hasEnded ? results : []) counts[result.type]++;
    return {
      id,
      type: "message_batch",
      created_at: new Date(createdAt).toISOString(),
      processing_status: hasEnded ? "ended" : "in_progress",
      request_counts: counts,
      results_url: hasEnded ? `${origin}/v1/messages/batches/${id}/results` : null,
    };
  }

  async handle({ method, url, headers }, raw, response) {
    const origin = `http://${headers.host}`;
    const reply = (value, status = 200) =>
      response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
    const [id, wantsResults] = url.split("?")[0].split("/").slice(4);
    if (method === "POST") {
      const { requests } = JSON.parse(raw);
      const ids = requests.map(({ custom_id }) => custom_id);
      if (new Set(ids).size < ids.length || ids.some((one) => !/^[\w-]{1,64}$/.test(one))) {
        return reply({ type: "error", error: { type: "invalid_request_error", message: "custom_id" } }, 400);
      }
      const results = [];
      for (const { custom_id, params } of requests) results.unshift({ custom_id, result: await this.#answer(params) });
      this.created.push({ id: `msgbatch_${this.created.length}`, createdAt: Date.now(), results });
      await this.onCreate(response);
      return reply(this.#describe(this.created.at(-1), origin));
    }
    if (!id) {
      return reply({ data: this.created.toReversed().map((batch) => this.#describe(batch, origin)), has_more: false });
    }
    const batch = this.created.find((one) => one.id === id);
    if (!wantsResults) return reply(this.#describe(batch, origin));
    response.writeHead(200, { "content-type": "application/binary" });
    for (const line of batch.results) response.write(`${JSON.stringify(line)}\n`);
    response.end();
  }
}
