// Conveniences of the cart's page: the total follows a quantity as it is typed, and a link that
// leaves the page first saves what was typed. Without them, every button of the page does both.

const cart = document.getElementById("cart");
const PAUSE_MS = 300;
let timer, saving, isUnsaved = false;

const quantities = (root) => [...root.querySelectorAll("[name=quantity]")];
// A field that is empty or 0 may be half typed. It is left for a button to send.
const isSettled = () => quantities(cart).every((field) => field.validity.valid && field.value > 0);

function stopSaving() {
  clearTimeout(timer);
  saving?.abort();
}

// Returns the cart's page as it then is, or nothing. The buttons send the same fields anyway.
async function save() {
  stopSaving();
  if (!isSettled()) return;
  saving = new AbortController();
  const body = new URLSearchParams(new FormData(cart));
  try {
    const answer = await fetch(cart.dataset.keep, { method: "POST", body, signal: saving.signal });
    if (answer.ok) return new DOMParser().parseFromString(await answer.text(), "text/html");
  } catch {
    return;
  }
}

// Only words and figures are replaced, so no field loses its text and no button a click.
function show(page) {
  if (!page) return;
  const fresh = page.getElementById("cart");
  if (fresh?.dataset.layout !== cart.dataset.layout) {
    return cart.requestSubmit(cart.querySelector("button"));
  }
  for (const part of cart.querySelectorAll("[data-figure]")) {
    part.textContent = page.getElementById(part.id).textContent;
  }
  quantities(cart).forEach((field, place) => {
    const kept = quantities(fresh)[place].value;
    if (Number(field.value) !== Number(kept)) field.value = kept;
  });
  cart.elements.shown.value = fresh.elements.shown.value;
}

cart.addEventListener("input", (event) => {
  isUnsaved = true;
  if (event.target.name === "quantity") {
    stopSaving();
    timer = setTimeout(() => save().then(show), PAUSE_MS);
  }
});

cart.addEventListener("submit", stopSaving);

// Enter presses a form's first button, which is "Update". In the checkout's fields it means "Pay".
cart.addEventListener("keydown", (event) => {
  const pay = document.getElementById("pay");
  if (event.key === "Enter" && pay && event.target.matches("#checkout input")) {
    event.preventDefault();
    cart.requestSubmit(pay);
  }
});

document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[href]:not([target], [href^='#'])");
  if (!link || !isUnsaved || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  await save();
  location.assign(link.href);
});
