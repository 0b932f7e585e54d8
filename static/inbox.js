// Polling, drafts and keys. Without them the inbox still works, a page at a time.

const find = (selector) => document.querySelector(selector);
const pulse = find("#pulse");
const answer = find("#answer-text");
const begunAt = answer?.form.elements.seen;

// Polling

new Worker(pulse.dataset.clock).addEventListener("message", () => htmx.trigger(pulse, "tick"));

pulse.addEventListener("htmx:config:request", (event) => {
  if (!find("#signed-out").hidden && event.detail.ctx.sourceEvent.type !== "wake") event.preventDefault();
  const asked = event.detail.ctx.request.body;
  asked.set("seen", find("#state").dataset.seen);
  if (answer?.value) asked.set("begun", begunAt.value);
});

pulse.addEventListener("htmx:after:request", (event) => {
  const { redirected, ok } = event.detail.ctx.response.raw;
  find("#signed-out").hidden = !redirected;
  find("#offline").hidden = ok;
  if (redirected) event.preventDefault();
});

pulse.addEventListener("htmx:error", () => (find("#offline").hidden = false));

pulse.addEventListener("htmx:after:swap", () => {
  if (answer && !answer.value) begunAt.value = find("#state").elements.seen.value;
  markRead();
});

document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  htmx.trigger(pulse, "wake");
  markRead();
});

function markRead() {
  const state = find("#state");
  if (document.hidden || !Number(state.dataset.unread)) return;
  state.dataset.unread = 0;
  navigator.sendBeacon(state.action, new URLSearchParams(new FormData(state)));
}

// Drafts last as long as the tab. After taking a text, the server leads back to its box.

for (const box of document.querySelectorAll("[data-draft]")) {
  const name = [find(".inbox").dataset.drafts, box.dataset.draft, box.name].join(" ");
  const keep = () => {
    if (box.value) sessionStorage.setItem(name, JSON.stringify([box.value, begunAt.value]));
    else sessionStorage.removeItem(name);
  };
  if (location.hash === `#${box.id}`) {
    history.replaceState(null, "", location.pathname + location.search);
  } else if (!box.value && sessionStorage.getItem(name)) {
    const [text, seen] = JSON.parse(sessionStorage.getItem(name));
    box.value = text;
    if (box === answer) begunAt.value = seen;
  }
  keep();
  box.addEventListener("input", keep);
}

answer?.addEventListener("input", () => {
  if (!answer.value) begunAt.value = find("#state").elements.seen.value;
});

// Canned replies

// As `folded` in services/formats.py.
const PLAIN = { ı: "i", ł: "l", ß: "ss", ς: "σ" };
const folded = (text) =>
  text.toLowerCase().replace(/[ıłßς]/g, (letter) => PLAIN[letter]).normalize("NFKD").replace(/\p{M}/gu, "");

find("#canned input")?.addEventListener("input", ({ target }) => {
  for (const reply of document.querySelectorAll("[data-insert]")) {
    reply.hidden = !folded(reply.textContent + reply.dataset.insert).includes(folded(target.value));
  }
});

document.addEventListener("click", ({ target }) => {
  const reply = target.closest("[data-insert]");
  if (!reply) return;
  find("#canned").hidePopover();
  find("#answering").checked = true;
  answer.focus();
  answer.setRangeText(reply.dataset.insert, answer.selectionStart, answer.selectionEnd, "end");
  answer.dispatchEvent(new Event("input", { bubbles: true }));
});

// Keys

const useKeys = find("#use-keys");
useKeys.checked = !localStorage.getItem("no keys");
useKeys.addEventListener("change", () => localStorage.setItem("no keys", useKeys.checked ? "" : "true"));

const choicesOf = (sheet) => [...sheet.querySelectorAll("input[type=search], button:not([hidden]), a")];

document.addEventListener(
  "toggle",
  ({ target, newState }) => newState === "open" && target.matches(".options") && choicesOf(target)[0].focus(),
  true,
);

function inSheet(sheet, event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const choices = choicesOf(sheet);
  if (step) choices.at((choices.indexOf(event.target) + step) % choices.length).focus();
  else if (event.key === "Enter" && event.target.matches("input")) sheet.querySelector("button:not([hidden])")?.click();
  else return;
  event.preventDefault();
}

function inBox(event) {
  if (event.key === "Escape") event.target.blur();
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.target.form?.requestSubmit();
}

function neighbour(step) {
  const threads = [...document.querySelectorAll("a.thread")];
  const next = threads.findIndex((it) => it.hasAttribute("aria-current")) + step;
  return threads[next] ?? find(`.threads [rel=${step > 0 ? "next" : "prev"}]`);
}

function onPage(event) {
  const step = { j: 1, k: -1 }[event.key];
  const selector = event.key === "/" ? "[name=q]" : `[data-key="${CSS.escape(event.key)}"]`;
  const control = step ? neighbour(step) : find(selector);
  if (!control) return;
  event.preventDefault();
  control.click();
  (document.getElementById(control.dataset.box) ?? (control.matches("input") ? control : null))?.focus();
}

document.addEventListener("keydown", (event) => {
  const sheet = find(".options:popover-open");
  const isPlain = !(event.ctrlKey || event.metaKey || event.altKey || event.repeat);
  if (event.isComposing) return;
  if (sheet) inSheet(sheet, event);
  else if (event.target.matches("textarea, select, input:not([type=radio], [type=checkbox])")) inBox(event);
  else if (isPlain && useKeys.checked) onPage(event);
});

const current = find("a.thread[aria-current]");
if (current) find("#threads").scrollTop = current.offsetTop - find("#threads").clientHeight / 2;
markRead();
