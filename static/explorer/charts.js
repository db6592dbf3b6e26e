// A chart reads out the interval under the pointer, takes arrow keys, and zooms to a dragged range.

for (const chart of document.querySelectorAll(".chart:has(.interval)")) {
  const intervals = [...chart.querySelectorAll(".interval")];
  const readout = chart.querySelector(".readout");
  const indexOf = (event) => intervals.indexOf(event.target.closest(".interval"));
  let dragged = null;

  const paint = () =>
    intervals.forEach((interval, index) =>
      interval.classList.toggle("picked", Boolean(dragged) && index >= Math.min(...dragged) && index <= Math.max(...dragged)),
    );

  for (const name of ["pointerover", "focusin"]) {
    chart.addEventListener(name, (event) => {
      const index = indexOf(event);
      readout.textContent = intervals[index]?.ariaLabel ?? "";
      if (dragged && index >= 0) dragged[1] = index;
      paint();
    });
  }
  for (const name of ["pointerleave", "focusout"]) chart.addEventListener(name, () => (readout.textContent = ""));

  chart.addEventListener("mousedown", (event) => {
    if (event.button || indexOf(event) < 0) return;
    event.preventDefault();
    dragged = [indexOf(event), indexOf(event)];
  });
  addEventListener("mouseup", () => {
    if (dragged && dragged[0] !== dragged[1]) {
      const [first, last] = [intervals[Math.min(...dragged)], intervals[Math.max(...dragged)]];
      location.search = new URLSearchParams({ from: first.dataset.from, to: last.dataset.to });
    }
    dragged = null;
    paint();
  });

  // One tab stop a chart, not one an interval.
  chart.addEventListener("keydown", (event) => {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    const next = step && !event.altKey && intervals[indexOf(event) + step];
    if (!next) return;
    event.preventDefault();
    event.target.tabIndex = -1;
    next.tabIndex = 0;
    next.focus();
  });
}
