// The translation, sentence by sentence. Users' text enters the page only as text nodes.
import { oncePerPress } from "./presses.js";
import { load, store } from "./storage.js";

export const nodes = Object.fromEntries(
  [...document.querySelectorAll("[id]")].map((node) => [node.id, node]),
);
const { mirror, translation, details, overall, doubt, origin } = nodes;
const { more, which, alternatives, hint } = nodes;

let sentences = []; // the answer's, each with its `text`, two elements and `picked` translation
let current; // the sentence whose alternatives are listed
// The user's choices by their sentences' `key`, which outlasts edits elsewhere, a swap and a reload.
const picks = new Map(load("picks", []));
const sourcesOf = new WeakMap(); // a word's element, and those of its source words

function element(name, properties) {
  return Object.assign(document.createElement(name), properties);
}

// Fills `box` with `text`, and returns a function that gives the element of each of `spans`.
// The API counts code points, where JavaScript's strings count UTF-16 units.
function fill(box, text, spans) {
  const characters = [...text];
  const elements = new Map();
  const parts = document.createDocumentFragment();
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
  current = sentence;
  current.to.classList.add("current");
  const { confidence, warnings } = sentence.picked;
  const place = `${sentences.indexOf(sentence) + 1} of ${sentences.length}`;
  const label = sentences.length > 1 ? `Sentence ${place}: confidence` : "Confidence";
  overall.textContent = sentences.length > 1 ? summary() : "";
  doubt.textContent = [`${label} ${Math.round(100 * confidence)}%`, ...warnings].join(" · ");
  doubt.classList.toggle("doubtful", sentence.picked.doubtful);
  which.textContent = sentences.length > 1 ? `Alternatives for sentence ${place}` : "Alternatives";
  alternatives.replaceChildren(...sentence.translations.map((each) => listItem(sentence, each)));
  more.hidden = sentence.translations.length < 2;
}

// The picked translation keeps its place in the list, so that a pick moves no other one.
function listItem(sentence, offered) {
  const item = element("li");
  if (offered === sentence.picked) {
    item.setAttribute("aria-current", "true");
    item.textContent = offered.text;
    return item;
  }
  const button = element("button", { textContent: offered.text });
  button.addEventListener("click", oncePerPress(() => choose(sentence, offered)));
  item.append(button);
  return item;
}

function choose(sentence, offered) {
  picks.set(sentence.key, offered);
  store("picks", [...picks]);
  pick(sentence, offered);
  select(sentence);
  sentence.to.firstElementChild?.focus();
}

// Returns the translation that the user has picked, even if the server no longer offers it.
function preferred({ key, translations }) {
  const picked = picks.get(key);
  if (!picked) return translations[0];
  const offered = translations.find(({ text }) => text === picked.text);
  if (!offered) translations.push(picked);
  return offered ?? picked;
}

export function show(text, { translatedText = "", sentences: answered = [] } = {}, direction = "") {
  const place = sentences.indexOf(current);
  const focused = document.activeElement;
  const hadFocus = focused.matches("#translation *, #alternatives *");
  const wordAt = [...(current?.to.children ?? [])].indexOf(focused);
  const seen = new Map(); // how often each source sentence has come so far
  const from = fill(mirror, text, answered.map(({ source }) => source));
  const to = fill(translation, translatedText, answered.map(({ target }) => target));
  sentences = answered
    .map((each) => ({ ...each, from: from(each.source), to: to(each.target) }))
    .filter((each) => each.from && each.to);
  for (const sentence of sentences) {
    sentence.text = sentence.from.textContent;
    seen.set(sentence.text, (seen.get(sentence.text) ?? 0) + 1);
    sentence.key = `${direction} ${seen.get(sentence.text)} ${sentence.text}`;
    pick(sentence, preferred(sentence));
  }
  more.hidden = true;
  for (const node of [overall, doubt, origin]) node.textContent = "";
  // The user's sentence stays chosen. If there is none, the first doubtful one shows its reasons.
  const doubtful = !hadFocus && sentences.find(({ picked }) => picked.doubtful);
  if (sentences.length) select(doubtful || sentences[place] || sentences[0]);
  const words = sentences.length ? current.to.children : [];
  if (hadFocus) (words[wordAt] ?? words[0] ?? translation).focus({ preventScroll: true });
  details.hidden = !translatedText;
  hint.hidden = !sentences.length;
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
