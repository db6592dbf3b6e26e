// Applies the remembered theme and chat column. It blocks the first paint, so that neither flashes.

for (const name of ["theme", "chat"]) {
  const value = localStorage.getItem(name);
  if (value) document.documentElement.dataset[name] = value;
}
