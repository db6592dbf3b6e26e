// Redraws the sample on the admin page of the assistant's limits as its values are typed.

const PAUSE = 250; // milliseconds without typing
const sample = document.getElementById("sample");
const form = sample.closest("form");
let timer;
let latest;

async function draw() {
  const values = new URLSearchParams(new FormData(form));
  values.delete("csrfmiddlewaretoken");
  const request = (latest = fetch(`${sample.dataset.source}?${values}`, { redirect: "error" }));
  const html = await request.then((response) => response.ok && response.text()).catch(() => false);
  if (request !== latest) return;
  if (html) sample.innerHTML = html;
  else sample.textContent = "The sample could not be loaded. Reload the page to try again.";
}

form.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(draw, PAUSE);
});
draw();
