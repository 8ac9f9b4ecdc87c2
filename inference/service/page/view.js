// The translation, sentence by sentence. Users' text enters the page only as text nodes.
export const nodes = Object.fromEntries(
  [...document.querySelectorAll("[id]")].map((node) => [node.id, node]),
);
const { mirror, translation, details, overall, doubt, origin } = nodes;
const { more, which, alternatives, hint } = nodes;

let sentences = []; // the answer's, each with its `text`, two elements and `picked` translation
let current; // the sentence whose alternatives are listed
let picks = new Map(); // a picked text by its sentence's `key`, which outlasts edits elsewhere
const sourcesOf = new WeakMap(); // a word's element, and those of its source words

function element(name, properties) {
  return Object.assign(document.createElement(name), properties);
}

// Fills `box` with `text`, and returns a function that gives the element of each of `spans`.
// The API counts code points, where JavaScript's strings count UTF-16 units.
function fill(box, text, spans) {
  const [characters, elements, parts] = [[...text], new Map(), document.createDocumentFragment()];
  const slice = (start, end) => characters.slice(start, end).join("");
  let done = 0;
  for (const [start, end] of [...spans].sort((a, b) => a[0] - b[0])) {
    if (start < done || elements.has(start)) continue;
    elements.set(start, element("span", { textContent: slice(start, end) }));
    parts.append(slice(done, start), elements.get(start));
    done = end;
  }
  box.replaceChildren(parts, slice(done));
  return ([start]) => elements.get(start);
}

function pick(sentence, picked) {
  const { words, links } = picked;
  const sourceWord = fill(sentence.from, sentence.text, picked.sourceWords);
  const word = fill(sentence.to, picked.text, words);
  for (const node of sentence.to.children) {
    node.tabIndex = -1;
    sourcesOf.set(node, []);
  }
  for (const [from, to] of links) {
    sourcesOf.get(word(words[to]))?.push(sourceWord(picked.sourceWords[from]));
  }
  sentence.picked = picked;
  sentence.to.classList.add("sentence");
  sentence.to.classList.toggle("doubtful", picked.doubtful);
  sentence.to.title = picked.warnings.join("\n");
}

// Describes the whole text. Its confidence is the sentences' mean, weighted by their lengths.
function summary() {
  const sum = (of) => sentences.reduce((total, each) => total + of(each), 0);
  const mean = sum((s) => s.picked.confidence * s.text.length) / sum((s) => s.text.length);
  const count = sum((s) => s.picked.doubtful);
  const doubts = count ? ` · ${count} of ${sentences.length} doubtful` : "";
  return `Whole text: confidence ${Math.round(100 * mean)}%${doubts}`;
}

// Lists a sentence's alternatives, and makes one of its words the translation's only tab stop.
function select(sentence, word = sentence.to.firstElementChild) {
  for (const node of translation.querySelectorAll('[tabindex="0"]')) node.tabIndex = -1;
  if (word) word.tabIndex = 0;
  current?.to.classList.remove("current");
  (current = sentence).to.classList.add("current");
  const { confidence, warnings } = sentence.picked;
  const place = `${sentences.indexOf(sentence) + 1} of ${sentences.length}`;
  const label = sentences.length > 1 ? `Sentence ${place}: confidence` : "Confidence";
  overall.textContent = sentences.length > 1 ? summary() : "";
  doubt.textContent = [`${label} ${Math.round(100 * confidence)}%`, ...warnings].join(" · ");
  doubt.classList.toggle("doubtful", sentence.picked.doubtful);
  which.textContent = sentences.length > 1 ? `Alternatives for sentence ${place}` : "Alternatives";
  const others = sentence.translations.filter((each) => each !== sentence.picked);
  alternatives.replaceChildren(...others.map((other) => alternative(sentence, other)));
  more.hidden = !others.length;
}

function alternative(sentence, other) {
  const [item, button] = [element("li"), element("button", { textContent: other.text })];
  button.addEventListener("click", () => {
    picks.set(sentence.key, other.text);
    pick(sentence, other);
    select(sentence);
    sentence.to.firstElementChild?.focus();
  });
  item.append(button);
  return item;
}

export function show(text, { translatedText = "", sentences: answered = [] } = {}) {
  const [place, focused] = [sentences.indexOf(current), document.activeElement];
  const hadFocus = focused.matches("#translation *, #alternatives *");
  const wordAt = [...(current?.to.children ?? [])].indexOf(focused);
  const seen = new Map(); // how often each source sentence has come so far
  const from = fill(mirror, text, answered.map(({ source }) => source));
  const to = fill(translation, translatedText, answered.map(({ target }) => target));
  sentences = answered
    .map((each) => ({ ...each, from: from(each.source), to: to(each.target) }))
    .filter((each) => each.from && each.to);
  for (const sentence of sentences) {
    const { translations } = sentence;
    sentence.text = sentence.from.textContent;
    seen.set(sentence.text, (seen.get(sentence.text) ?? 0) + 1);
    sentence.key = `${seen.get(sentence.text)} ${sentence.text}`;
    const picked = translations.find(({ text }) => text === picks.get(sentence.key));
    pick(sentence, picked ?? translations[0]);
  }
  [more.hidden, overall.textContent, doubt.textContent, origin.textContent] = [true, "", "", ""];
  // The user's sentence stays chosen. If there is none, the first doubtful one shows its reasons.
  const doubtful = !hadFocus && sentences.find(({ picked }) => picked.doubtful);
  if (sentences.length) select(doubtful || sentences[place] || sentences[0]);
  const words = sentences.length ? current.to.children : [];
  if (hadFocus) (words[wordAt] ?? words[0] ?? translation).focus({ preventScroll: true });
  details.hidden = !translatedText;
  hint.hidden = !sentences.length;
}

export function forgetPicks() {
  picks = new Map();
}

function light(word) {
  document.querySelectorAll(".lit").forEach((node) => node.classList.remove("lit"));
  const sources = sourcesOf.get(word) ?? [];
  if (sources.length) [word, ...sources].forEach((node) => node?.classList.add("lit"));
}

function enter({ target }) {
  // Only a word pins the details. If their own buttons did, they would move away from a press.
  details.classList.add("pinned");
  const sentence = sentences.find(({ to }) => to.contains(target));
  if (sentence) select(sentence, sourcesOf.has(target) ? target : undefined);
  light(target);
  // The lit source word may be off the screen, so the details name it too.
  const words = (sourcesOf.get(target) ?? []).map((node) => node?.textContent).join(" ");
  const source = element("mark", { textContent: words, dir: "auto" });
  origin.replaceChildren(...(words ? [`“${target.textContent}” translates `, source] : []));
}

function move(event) {
  const forward = getComputedStyle(translation).direction === "rtl" ? -1 : 1;
  const byWord = { ArrowRight: forward, ArrowLeft: -forward }[event.key];
  const bySentence = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const words = [...translation.querySelectorAll("[tabindex]")];
  const next = byWord
    ? words[words.indexOf(event.target) + byWord]
    : sentences[sentences.indexOf(current) + bySentence]?.to.firstElementChild;
  if (!next) return;
  event.preventDefault();
  next.focus();
}

translation.addEventListener("click", enter);
nodes.source.addEventListener("input", () => details.classList.remove("pinned"));
nodes.source.addEventListener("click", () => details.classList.remove("pinned"));
// The details have just come up from the bottom of the screen, and may cover the word.
nodes.result.addEventListener("click", () => {
  if (sourcesOf.has(document.activeElement)) document.activeElement.scrollIntoView({ block: "nearest" });
});
translation.addEventListener("focusin", enter);
translation.addEventListener("pointerover", (event) => light(event.target));
translation.addEventListener("pointerleave", () => light(document.activeElement));
translation.addEventListener("focusout", () => light(null));
translation.addEventListener("keydown", move);
