// The chat: sending with Enter, telling it what the page shows, and keeping its place while a turn redraws.

const byId = (id) => document.getElementById(id);
const opened = new Set();
let followsEnd = true;
let pendingQuestion;

function lookingAt() {
  const { filter = "", traceId = "", spanId = "", session = "" } = byId("main").dataset;
  return { filter, trace_id: traceId, span_id: spanId, session };
}

function showLookingAt() {
  if (!byId("chat-form")) return;
  const { filter, trace_id, span_id, session } = lookingAt();
  const what = span_id ? "this span" : trace_id ? "this trace" : session ? "this session" : filter ? "this filter" : "";
  byId("chat-sees").textContent = what && `Sees ${what}`;
  byId("chat-explain").hidden = !trace_id;
}

function ask(question) {
  pendingQuestion = byId("chat-form") ? undefined : question;
  if (pendingQuestion) return;
  byId("chat-question").value = question;
  byId("chat-form").requestSubmit();
}

function restore() {
  for (const id of opened) byId(id)?.setAttribute("open", "");
  if (followsEnd && byId("chat-log")) byId("chat-log").scrollTop = byId("chat-log").scrollHeight;
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-ask]");
  if (button) ask(button.dataset.ask);
});

document.addEventListener("keydown", (event) => {
  if (event.target.id === "chat-question" && event.key === "Enter" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    byId("chat-form").requestSubmit();
  }
});

document.addEventListener("toggle", ({ target }) => {
  if (target.matches(".step")) opened[target.open ? "add" : "delete"](target.id);
}, true);

document.addEventListener("scroll", ({ target }) => {
  if (target.id === "chat-log") followsEnd = target.scrollHeight - target.scrollTop - target.clientHeight < 40;
}, true);

document.addEventListener("htmx:configRequest", ({ detail }) => {
  if (detail.elt.id === "chat-form") Object.assign(detail.parameters, lookingAt());
});

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (detail.requestConfig?.elt.id !== "chat-form" || detail.xhr.status !== 200) return;
  byId("chat-question").value = "";
  byId("chat-problem").replaceChildren();
  followsEnd = true;
});

document.addEventListener("htmx:afterSettle", ({ target }) => {
  showLookingAt();
  if (target.closest("#chat, #subagent")) restore();
  if (pendingQuestion) ask(pendingQuestion);
});

document.addEventListener("htmx:sseMessage", restore);
// "Another turn is running" holds only until that turn's stream is done.
document.addEventListener("htmx:sseClose", ({ detail }) => {
  if (detail.type === "message") byId("chat-problem")?.replaceChildren();
});
new MutationObserver(showLookingAt).observe(byId("main"), { attributes: true });
