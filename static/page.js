// Conveniences only: every page works without them.

document.addEventListener("click", async (event) => {
  if (event.target.closest("[data-print]")) window.print();

  const button = event.target.closest("[data-copy]");
  if (!button || button.dataset.label) return;
  await copy(button.dataset.copy);
  const label = button.querySelector("span");
  button.dataset.label = label.textContent;
  label.textContent = button.dataset.copied;
  setTimeout(() => {
    label.textContent = button.dataset.label;
    delete button.dataset.label;
  }, 1500);
});

async function copy(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A shop that is served without TLS has no clipboard API.
  const holder = Object.assign(document.createElement("textarea"), { value: text });
  document.body.append(holder);
  holder.select();
  document.execCommand("copy");
  holder.remove();
}

// The server takes a form once. But a browser shows the answer to the last click, not the first.
const PATIENCE_MS = 3000;
let sentAt = -Infinity;
window.addEventListener("pageshow", () => (sentAt = -Infinity));

document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (event.timeStamp - sentAt < PATIENCE_MS || (question && !window.confirm(question))) {
    event.preventDefault();
  } else {
    sentAt = performance.now();
  }
});

document.querySelector("[data-focus]")?.focus();

// The sign-in page is no answer to a script's question, and must not land inside another page.
document.addEventListener("htmx:after:request", (event) => {
  const { redirected, url } = event.detail.ctx.response.raw;
  if (redirected && new URL(url).pathname.endsWith("/sign-in")) event.preventDefault();
});
