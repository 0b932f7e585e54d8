// The server refuses a file that is too large as well, but a browser tells so only after the upload.

document.addEventListener("change", ({ target }) => {
  if (!target.dataset.maxBytes) return;
  const isTooLarge = target.files[0]?.size > Number(target.dataset.maxBytes);
  target.setCustomValidity(isTooLarge ? target.dataset.tooLarge : "");
  target.reportValidity();
  if (isTooLarge) target.value = "";
});
