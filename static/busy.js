// The page that says that the server is busy. Without this, its button is pressed by hand.

const again = document.querySelector("[data-press-after]");
if (again) {
  // Whoever comes Back to this page has had the form sent already.
  const cameBack = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
  const timer = cameBack ? null : setTimeout(() => again.click(), again.dataset.pressAfter * 1000);
  document.querySelector("[data-by-itself]").hidden = cameBack;
  // Once only: a second press while the first is under way would send the form twice.
  again.form.addEventListener("submit", () => {
    clearTimeout(timer);
    again.disabled = true;
  });
}

const reload = document.querySelector("[data-reload]");
if (reload) {
  reload.hidden = false;
  reload.addEventListener("click", () => location.reload());
}
