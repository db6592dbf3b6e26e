// Folds a step's difference away and back, once htmx has loaded it.

document.addEventListener("click", ({ target }) => {
  if (!target.matches(".steps button")) return;
  const below = target.closest("tr").nextElementSibling;
  const isLoaded = below?.matches(".difference");
  if (isLoaded) below.hidden = !below.hidden;
  target.ariaExpanded = !isLoaded || !below.hidden;
});
