// Marks the searched words in a large value, in each part as it is loaded.

import { highlight } from "./highlight.js";

const text = document.getElementById("whole-value");
const mark = () => highlight(text, text.dataset.words);

document.addEventListener("htmx:afterSettle", mark);
mark();
