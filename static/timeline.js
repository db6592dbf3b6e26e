// The timeline: moving by keyboard, clicking a chart, and keeping one's place while a running turn redraws it.

const byId = (id) => document.getElementById(id);
let disclosed = [];
let followsEnd = false;

const isPoll = ({ requestConfig }) => requestConfig?.elt.id === "timeline";

function move(by) {
  const stepper = byId(by > 0 ? "later-call" : "earlier-call");
  if (stepper) return stepper.click();
  const calls = [...document.querySelectorAll("a.call")].filter((call) => !call.closest("details:not([open])"));
  const at = calls.indexOf(document.activeElement);
  (at < 0 ? calls.at(by > 0 ? 0 : -1) : calls[at + by])?.focus();
}

function reveal(element) {
  if (element?.matches("details")) element.open = true;
  (element?.querySelector(":scope > summary") ?? element)?.focus();
  element?.scrollIntoView({ block: "center" });
}

function showColumn({ turn, call }) {
  const id = call ? `call-${call}` : `turn-${turn}`;
  if (byId(id)) return reveal(byId(id));
  const address = new URL(location);
  address.searchParams.set("turn", turn);
  address.hash = id;
  location.assign(address);
}

document.addEventListener("keydown", (event) => {
  if (event.target.closest("input, textarea, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "j" || event.key === "k") move(event.key === "j" ? 1 : -1);
});

document.addEventListener("click", ({ target }) => {
  if (target.matches(".slot")) showColumn(target.dataset);
  if (target.matches("[data-item]")) reveal(byId(`item-${target.dataset.item}`));
});

// The server answers a poll with 204 while nothing has changed.
document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.elt.id === "timeline") detail.headers["X-Seen"] = detail.elt.dataset.version;
  // What if's address names only what was changed.
  if (detail.elt.matches("#what-if")) for (const [name, value] of [...detail.formData]) if (!value) detail.formData.delete(name);
});

document.addEventListener("htmx:responseError", ({ detail }) => {
  const isGone = isPoll(detail) && detail.xhr.status === 404;
  if (isGone) detail.elt.addEventListener("htmx:beforeRequest", (event) => event.preventDefault());
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.target.id !== "timeline") return;
  disclosed = [...detail.target.querySelectorAll("details[id]")].map(({ id, open }) => [id, open]);
  followsEnd = isPoll(detail) && scrollY > 0 && scrollY + innerHeight > document.documentElement.scrollHeight - 40;
});

document.addEventListener("htmx:afterSwap", ({ target }) => {
  if (target.id !== "timeline") return;
  for (const [id, open] of disclosed) byId(id)?.toggleAttribute("open", open);
  if (followsEnd) scrollTo(0, document.documentElement.scrollHeight);
});

if (location.hash.startsWith("#item-")) reveal(byId(location.hash.slice(1)));
