// The page that says that the server is busy. Without this, its button is pressed by hand.

const again = document.querySelector("[data-press-after]");
if (again) {
  const timer = setTimeout(() => again.click(), again.dataset.pressAfter * 1000);
  // Once only: a second press while the first is under way would send the form twice.
  again.form.addEventListener("submit", () => {
    clearTimeout(timer);
    again.disabled = true;
  });
  // Whoever comes Back to this page has had the form sent already.
  if (performance.getEntriesByType("navigation")[0]?.type === "back_forward") clearTimeout(timer);
}

const reload = document.querySelector("[data-reload]");
if (reload) {
  reload.hidden = false;
  reload.addEventListener("click", () => location.reload());
}
