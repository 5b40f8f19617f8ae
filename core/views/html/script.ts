/** The viewer's own script: search, keys, failures, and rebuilding a request from the differences when it is opened. */
export const SCRIPT = String.raw`
const search = document.querySelector("nav input");
const tally = document.querySelector("output");
const cycles = [...document.querySelectorAll(".cycle")];
const rows = [...document.querySelectorAll(".row")];
const about = document.querySelector(".about");
const texts = new Map();
let differences;

function requestBody(index) {
  differences ??= JSON.parse(document.getElementById("differences").textContent)
    .map(({ keep, add }) => ({ keep, add: new TextEncoder().encode(add) }));
  const bytes = new Uint8Array(differences.reduce((most, { keep, add }) => Math.max(most, keep + add.length), 0));
  for (const { keep, add } of differences.slice(0, index + 1)) bytes.set(add, keep);
  return new TextDecoder().decode(bytes.subarray(0, differences[index].keep + differences[index].add.length));
}

// Laid out as text, because parsing would round a large integer.
function laidOut(json) {
  let depth = 0;
  const line = () => "\n" + "  ".repeat(depth);
  return json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]/g, (token) => {
    if (token.length > 200 && /^"[\w+/=-]+"$/.test(token)) return '"(' + (token.length - 2) + ' characters of base64)"';
    if (token === "{" || token === "[") return depth++, token + line();
    if (token === "}" || token === "]") return depth--, line() + token;
    return token === "," ? "," + line() : token === ":" ? ": " : token;
  });
}

document.addEventListener("toggle", ({ target }) => {
  if (target.dataset.request) target.lastElementChild.textContent = target.open ? laidOut(requestBody(+target.dataset.request)) : "";
}, true);

function reveal(element) {
  for (let outer = element.closest("details"); outer; outer = outer.parentElement.closest("details")) outer.open = true;
  element.closest(".cycle")?.removeAttribute("hidden");
  element.scrollIntoView({ block: "center" });
}

let failure = -1;
document.addEventListener("click", async (event) => {
  const { target } = event;
  if (target.id === "failures") {
    event.preventDefault();
    const all = document.querySelectorAll("[data-failure]");
    reveal(all[failure = (failure + 1) % all.length]);
  } else if (target.matches("[data-request] > button")) {
    const copying = navigator.clipboard?.writeText(requestBody(+target.parentElement.dataset.request)) ?? Promise.reject();
    target.textContent = await copying.then(() => "Copied", () => "This browser does not allow copying here");
  }
});

const searched = (part) => part === about ? [about] : [...part.querySelectorAll(":scope > :not(.more)")];

function findIn(part, query, ranges) {
  for (const root of searched(part)) {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
    while (ranges.length < 300 && walker.nextNode()) {
      const node = walker.currentNode;
      const at = node.data.toLowerCase().indexOf(query);
      if (at < 0 || at + query.length > node.length) continue;
      const range = new Range();
      range.setStart(node, at);
      range.setEnd(node, at + query.length);
      ranges.push(range);
    }
  }
}

let hits = [];
let hit = 0;

function goToHit(index) {
  const range = hits[hit = index % hits.length];
  if (!range) return;
  const holder = range.startContainer.parentElement;
  reveal(holder);
  // A long result scrolls within its own box.
  holder.scrollTop += range.getBoundingClientRect().top - holder.getBoundingClientRect().top - 60;
}

search.addEventListener("input", () => {
  const query = search.value.trim().toLowerCase();
  const has = (part) => {
    if (!texts.has(part)) texts.set(part, searched(part).map(({ textContent }) => textContent).join("\n").toLowerCase());
    return texts.get(part).includes(query);
  };
  const inCycles = cycles.some(has);
  cycles.forEach((cycle, at) => cycle.hidden = rows[at].hidden = !has(cycle) && (inCycles || !has(about)));
  hits = [];
  if (query.length > 1) for (const part of [...cycles, about].filter(has)) findIn(part, query, hits);
  CSS.highlights?.set("found", new Highlight(...hits));
  tally.textContent = query ? cycles.filter(({ hidden }) => !hidden).length + " of " + cycles.length + " cycles match" : "";
  goToHit(0);
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const isTyping = event.target === search;
  const step = !isTyping && { j: 1, k: -1 }[event.key];
  if (step) {
    const shown = cycles.filter(({ hidden }) => !hidden);
    const next = shown[shown.indexOf(document.activeElement.closest(".cycle")) + step];
    next?.focus({ preventScroll: true });
    next?.scrollIntoView({ block: "start" });
    if (next) history.replaceState(null, "", "#" + next.id);
  } else if (isTyping && event.key === "Enter") goToHit(hit + 1);
  else if (isTyping && event.key === "Escape") search.blur();
  else if (event.key === "/" && !isTyping) search.focus();
  else return;
  event.preventDefault();
});

// The address follows the cycle at the top of the window, so that it can be sent to someone.
let settling;
addEventListener("scroll", () => {
  clearTimeout(settling);
  settling = setTimeout(() => {
    const top = cycles.find((cycle) => !cycle.hidden && cycle.getBoundingClientRect().bottom > 40);
    if (top) history.replaceState(null, "", "#" + top.id);
  }, 100);
});
`;
