/** The inbox's own script. It keeps the cards up to date, and leaves alone any that a person may be typing in. */
export const INBOX_SCRIPT = String.raw`
const nameField = document.querySelector("#name");
const notice = document.querySelector("#notice");
const many = document.querySelector("#many");
const settled = new Set();

if (nameField) {
  nameField.value = localStorage.getItem("toolloop-name") ?? "";
  nameField.addEventListener("input", () => localStorage.setItem("toolloop-name", nameField.value));
}

const cardsIn = (list) => [...list.querySelectorAll(".card")];
const chosen = () => [...document.querySelectorAll(".chosen:checked")].map((box) => box.form);

function show(list, cards) {
  const wanted = new Set(cards.map(({ key }) => key));
  const present = new Set();
  for (const card of cardsIn(list)) {
    if (wanted.has(card.dataset.key) || card.inert) present.add(card.dataset.key);
    else retire(card, "Settled by someone else.");
  }
  // New cards go at the end, so that nothing moves under a finger.
  for (const { key, html } of cards) if (!present.has(key) && !settled.has(key)) list.insertAdjacentHTML("beforeend", html);
}

// The card keeps its place for a moment, or the next one's button would slide under a second click.
function retire(card, words) {
  settled.add(card.dataset.key);
  card.inert = true;
  card.classList.add("gone");
  card.querySelector(".actions").textContent = words;
  card.querySelector(".chosen")?.remove();
  setTimeout(() => (card.remove(), count()), 1500);
}

function count() {
  document.querySelector("#calm").hidden = cardsIn(document.querySelector("#waiting")).length > 0;
  document.querySelector("#unknown-title").hidden = !cardsIn(document.querySelector("#unknown")).length;
  many.hidden = document.querySelectorAll(".chosen").length < 2;
  many.querySelector("output").textContent = chosen().length + " chosen";
  for (const button of many.querySelectorAll("button")) button.disabled = !chosen().length;
}

async function refresh() {
  try {
    const response = await fetch("api/cards");
    if (response.status === 401) return location.reload();
    const { waiting, unknown, more, error } = await response.json();
    if (error) throw new Error(error);
    show(document.querySelector("#waiting"), waiting);
    show(document.querySelector("#unknown"), unknown);
    notice.textContent = more ? more + " more conversations wait, and appear as these are settled." : "";
    document.title = (waiting.length ? "(" + waiting.length + ") " : "") + "Inbox";
    count();
  } catch (error) {
    notice.textContent = "This page is not up to date: " + error.message;
  }
}

function changesIn(card) {
  const changes = {};
  for (const control of card.querySelectorAll(".change [name]")) {
    if (control.validity.badInput) throw new Error(control.name + " is not a number.");
    const first = control.options?.[0].value ?? control.defaultValue.replace(/\r\n?/g, "\n");
    if (control.value === first) continue;
    if (!control.value && !("required" in control.dataset)) changes[control.name] = null;
    else if (!("json" in control.dataset)) changes[control.name] = control.value;
    else if (control.type === "number" && control.value) changes[control.name] = control.valueAsNumber;
    else {
      try {
        changes[control.name] = JSON.parse(control.value);
      } catch {
        throw new Error(control.name + (control.value ? " is not valid JSON." : " needs a value."));
      }
    }
  }
  return Object.keys(changes).length ? changes : undefined;
}

const DONE = { "approve": "Approved.", "reject": "Rejected.", "done": "Marked as done.", "not-done": "Marked as not done." };

async function act(card, action, sharedReason) {
  const problem = card.querySelector("[role=alert]");
  const about = { session_id: card.dataset.session, call: card.dataset.call, by: nameField?.value.trim() };
  try {
    if (nameField && !about.by) {
      nameField.focus();
      throw new Error("Type your name at the top first. It goes in the record.");
    }
    const isDecision = action === "approve" || action === "reject";
    const details = action === "approve" ? { input: changesIn(card) } : { reason: card.querySelector(".reason")?.value || sharedReason };
    const body = JSON.stringify(isDecision ? { ...about, verdict: action, ...details } : { ...about, done: action === "done" });
    card.inert = true;
    const response = await fetch(isDecision ? "api/decisions" : "api/outcomes", { method: "POST", headers: { "content-type": "application/json" }, body });
    if (response.ok) return problem.hidden = true, retire(card, DONE[action]);
    if (response.status === 409) return retire(card, "Not changed: it was settled by someone else.");
    throw new Error((await response.json()).error);
  } catch (error) {
    card.inert = false;
    problem.textContent = error.message;
    problem.hidden = false;
  }
}

document.addEventListener("submit", (event) => event.target.matches(".card") && event.preventDefault());

document.addEventListener("click", async ({ target }) => {
  const action = target.dataset.do;
  if (target.id === "all") for (const box of document.querySelectorAll(".chosen")) box.checked = target.checked;
  else if (action && target.form) await act(target.form, action);
  else if (action) for (const card of chosen()) await act(card, action, many.querySelector(".reason").value);
  if (many) count();
});

if (many) {
  count();
  (function poll() {
    setTimeout(() => refresh().then(poll), 2000);
  })();
}
`;
