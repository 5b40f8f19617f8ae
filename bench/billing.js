// A model of what the API bills for input, in tokens at the base price, with four characters to a token.
const CACHE_WRITE = 1.25, CACHE_READ = 0.05;

const withoutMarkers = (value) => JSON.stringify(value, (key, inner) => key === "cache_control" ? undefined : inner);

/** The prompt in the order that the cache reads it. A deferred tool costs nothing until a search has found it. */
function partsOf({ tools = [], system = [], messages }) {
  const expanded = (block) =>
    block.type !== "tool_search_tool_result"
      ? block
      : block.content.tool_references.map(({ tool_name }) => tools.find(({ name }) => name === tool_name));
  const blocks = messages.flatMap(({ content }) =>
    typeof content === "string" ? [{ type: "text", text: content }] : content.map(expanded)
  );
  return [...tools.filter(({ defer_loading }) => !defer_loading), system, ...blocks].map(withoutMarkers);
}

/** Each request reads from the cache what it shares with the one before, and writes the rest. */
export function billedTokens(bodies) {
  let cached = [], characters = 0;
  for (const body of bodies) {
    if (!JSON.stringify(body).includes('"cache_control"')) throw new Error("A request did not ask for caching");
    const parts = partsOf(body), firstNew = parts.findIndex((part, at) => part !== cached[at]);
    parts.forEach((part, at) => characters += part.length * (at < firstNew ? CACHE_READ : CACHE_WRITE));
    cached = parts;
  }
  return characters / 4;
}
