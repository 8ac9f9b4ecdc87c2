// Users' text enters the page only as text nodes, never as HTML.
const { pair, key, source, mirror, count, translation, error, hint, more, alternatives } =
  Object.fromEntries([...document.querySelectorAll("[id]")].map((node) => [node.id, node]));

const HINT = "Point at a word to see its source, or go there with Tab and the arrow keys.";
let settings, pairs, timer, request;
let shown = { sources: [], words: [], links: [] }; // the words' elements, and pairs of their places

async function call(path, options) {
  const response = await fetch(path, options);
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function element(name, textContent) {
  return Object.assign(document.createElement(name), { textContent });
}

// Fills `box` with `text`, and gives an element for each of `words`, which come in its order.
function showWords(box, text, words) {
  const parts = document.createDocumentFragment();
  let done = 0;
  const spans = words.map((word) => {
    const [found] = [word, word.normalize("NFD")].filter((form) => text.includes(form, done));
    const span = element("span", found);
    const at = found ? text.indexOf(found, done) : done;
    parts.append(text.slice(done, at), span);
    done = at + span.textContent.length;
    return span;
  });
  box.replaceChildren(parts, text.slice(done));
  return spans;
}

function show(text, answer, message = "") {
  const { sourceWords = [], words = [], links = [] } = answer.alignments ?? {};
  shown = {
    sources: showWords(mirror, text, sourceWords),
    words: showWords(translation, answer.translatedText ?? "", words),
    links,
  };
  shown.words.forEach((word, at) => (word.tabIndex = at ? -1 : 0)); // one stop for Tab
  alternatives.replaceChildren(...(answer.alternatives ?? []).map((text) => element("li", text)));
  more.hidden = !alternatives.children.length;
  hint.textContent = links.length ? HINT : "";
  error.textContent = message;
}

function light(word) {
  document.querySelectorAll(".lit").forEach((node) => node.classList.remove("lit"));
  for (const [from, to] of shown.links) {
    if (shown.words[to] !== word) continue;
    for (const node of [word, shown.sources[from]]) node?.classList.add("lit");
  }
}

async function translate() {
  const [from, to] = pairs[pair.selectedIndex];
  const q = source.value;
  source.lang = mirror.lang = from;
  translation.lang = alternatives.lang = to;
  if (!q.trim()) return show(q, {});
  const { signal } = (request = new AbortController());
  const body = { q, source: from, target: to, alternatives: 3, alignments: true, api_key: key.value };
  const headers = { "Content-Type": "application/json" };
  try {
    show(q, await call("translate", { method: "POST", headers, body: JSON.stringify(body), signal }));
  } catch (failure) {
    const message = failure instanceof TypeError ? "The server does not answer." : failure.message;
    if (!signal.aborted) show(q, {}, message);
  }
}

function changed() {
  request?.abort(); // so that a late answer never replaces a newer one
  clearTimeout(timer);
  timer = setTimeout(translate, settings.frontendTimeout);
  mirror.textContent = source.value;
  const sizes = [[...source.value].length, settings.charLimit];
  count.textContent = `${sizes.map((size) => size.toLocaleString("en")).join(" of ")} characters`;
}

function move(event) {
  const forward = getComputedStyle(translation).direction === "rtl" ? -1 : 1;
  const step = { ArrowRight: forward, ArrowLeft: -forward }[event.key];
  shown.words[shown.words.indexOf(event.target) + step]?.focus();
}

const languages = await call("languages");
const names = Object.fromEntries(languages.map(({ code, name }) => [code, name]));
settings = await call("frontend/settings");
pairs = languages.flatMap(({ code, targets }) => targets.map((target) => [code, target]));
pair.append(...pairs.map(([from, to]) => new Option(`${names[from]} → ${names[to]}`)));
key.hidden = !settings.keyRequired;
for (const field of [source, pair, key]) field.addEventListener("input", changed);
for (const kind of ["pointerover", "focusin"]) {
  translation.addEventListener(kind, (event) => light(event.target));
}
translation.addEventListener("pointerleave", () => light(document.activeElement));
translation.addEventListener("focusout", () => light(null));
translation.addEventListener("keydown", move);
changed();
