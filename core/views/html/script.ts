/** The page's own script: search, keys, and rebuilding a request from the differences when it is opened. */
export const SCRIPT = String.raw`
const search = document.querySelector("input"), tally = document.querySelector("output");
const cycles = [...document.querySelectorAll(".cycle")], rows = [...document.querySelectorAll(".row")];
const texts = new Map();
let differences;

function requestBody(index) {
  differences ??= JSON.parse(document.getElementById("differences").textContent)
    .map(({ keep, add }) => ({ keep, add: new TextEncoder().encode(add) }));
  const bytes = new Uint8Array(differences.reduce((most, { keep, add }) => Math.max(most, keep + add.length), 0));
  for (const { keep, add } of differences.slice(0, index + 1)) bytes.set(add, keep);
  return new TextDecoder().decode(bytes.subarray(0, differences[index].keep + differences[index].add.length));
}

document.addEventListener("toggle", ({ target }) => {
  if (!target.dataset.request) return;
  target.lastElementChild.textContent = target.open ? JSON.stringify(JSON.parse(requestBody(+target.dataset.request)), null, 2) : "";
}, true);

function highlight(cycle, query, ranges) {
  const walker = document.createTreeWalker(cycle, NodeFilter.SHOW_TEXT);
  while (ranges.length < 300 && walker.nextNode()) {
    const node = walker.currentNode, at = node.data.toLowerCase().indexOf(query);
    if (at < 0 || at + query.length > node.length) continue;
    ranges.push(new StaticRange({ startContainer: node, startOffset: at, endContainer: node, endOffset: at + query.length }));
    node.parentElement.closest(".call > pre")?.parentElement.setAttribute("open", "");
  }
}

search.addEventListener("input", () => {
  const query = search.value.trim().toLowerCase(), ranges = [];
  cycles.forEach((cycle, at) => {
    if (!texts.has(cycle)) texts.set(cycle, [...cycle.querySelectorAll(":scope > :not(.more)")].map((part) => part.textContent).join("\n").toLowerCase());
    cycle.hidden = rows[at].hidden = !texts.get(cycle).includes(query);
    if (query.length > 1 && !cycle.hidden) highlight(cycle, query, ranges);
  });
  CSS.highlights?.set("found", new Highlight(...ranges));
  tally.textContent = query ? cycles.filter(({ hidden }) => !hidden).length + " of " + cycles.length + " cycles match" : "";
});

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const typing = event.target === search, shown = cycles.filter(({ hidden }) => !hidden);
  const step = typing ? { Enter: 1 }[event.key] : { j: 1, k: -1 }[event.key];
  if (step) {
    const next = shown[shown.indexOf(document.activeElement.closest(".cycle")) + step];
    next?.focus({ preventScroll: true });
    next?.scrollIntoView({ block: "start" });
  } else if (event.key === "/" && !typing) search.focus();
  else return;
  event.preventDefault();
});
`;
