// The page's controls, and its calls to the API.
import { copyWhen } from "./clipboard.js";
import { oncePerPress } from "./presses.js";
import { load, store } from "./storage.js";
import { nodes, show } from "./view.js";

const { pair, swap, undo, key, trained, example, error, state, source, mirror, count } = nodes;
const { result, translation, alternatives, copy } = nodes;

const RETRY_MILLISECONDS = 2000;
const SLOW_MILLISECONDS = 10_000;
let settings, timer, request;
let isAwaited = false; // the text's translation has not arrived, and an earlier one may be shown
let waitingCopy; // settles the promise of a press on Copy that came before the translation
let earlier = []; // the texts and directions that Undo restores, the latest last

// `canPass` tells whether the same call may succeed later.
class Failure extends Error {
  constructor(message, canPass) {
    super(canPass ? `${message} Trying again…` : message);
    this.canPass = canPass;
  }
}

// With `fields`, it is a POST. A slow call is reported and goes on, since a long text takes long.
async function call(path, fields, signal) {
  const body = JSON.stringify({ ...fields, api_key: key.value });
  const post = fields && { method: "POST", headers: { "Content-Type": "application/json" }, body };
  const notice = "The server has not answered for 10 seconds. Still waiting…";
  const slow = setTimeout(report, SLOW_MILLISECONDS, notice, { isError: true, isWaiting: true });
  const response = await fetch(path, { ...post, signal }).catch(() => null);
  const answer = await response?.json().catch(() => null); // a proxy answers in HTML
  clearTimeout(slow);
  if (!response) throw new Failure("The server does not answer.", true);
  if (response.ok && answer) return answer;
  const canPass = [408, 429, 502, 503, 504].includes(response.status);
  const message = `The server is not available (HTTP ${response.status}).`;
  throw new Failure(typeof answer?.error === "string" ? answer.error : message, canPass);
}

function report(message, { isError = false, isWaiting = false } = {}) {
  error.textContent = isError ? message : "";
  state.textContent = isError ? "" : message;
  result.setAttribute("aria-busy", isWaiting);
}

const chosen = () => settings.pairs[pair.selectedIndex];
const indexOf = (from, to) => settings.pairs.findIndex((p) => p.source === from && p.target === to);
const reversed = () => indexOf(chosen().target, chosen().source);

async function translate() {
  request?.abort();
  clearTimeout(timer);
  request = new AbortController();
  const { signal } = request;
  const { source: from, target } = chosen();
  const q = source.value;
  const fields = { q, source: from, target, alternatives: 3, sentences: true };
  try {
    const answer = await call("translate", fields, signal);
    if (signal.aborted) return;
    show(q, answer, `${from} ${target}`);
    report("");
    isAwaited = false;
    waitingCopy?.resolve();
  } catch (failure) {
    if (!signal.aborted) failed(failure);
  }
}

function failed(failure) {
  if (failure.message.includes("API key")) {
    // The server may have been restarted with a key since the page was loaded.
    settings.keyRequired = true;
    key.hidden = false;
    if (!key.value) return changed();
  }
  show(source.value);
  report(failure.message, { isError: true });
  if (failure.canPass) timer = setTimeout(translate, RETRY_MILLISECONDS);
  else waitingCopy?.reject();
}

function changed() {
  request?.abort(); // so that a late answer never replaces a newer one
  clearTimeout(timer);
  waitingCopy?.reject(); // it was meant for another text
  const text = source.value;
  const limit = settings.charLimit;
  store("text", text);
  const size = [...text].length;
  const [shownSize, shownLimit] = [size, limit].map((number) => number.toLocaleString("en"));
  count.textContent = `${shownSize} of ${shownLimit} characters`;
  count.classList.toggle("over", size > limit);
  const needsKey = settings.keyRequired && !key.value;
  isAwaited = Boolean(text.trim()) && size <= limit && !needsKey;
  if (isAwaited) {
    mirror.textContent = text;
    report("Translating…", { isWaiting: true });
    timer = setTimeout(translate, settings.frontendTimeout);
    return;
  }
  show(text);
  if (size > limit) {
    report(`The text has ${shownSize} characters; the limit is ${shownLimit}.`, { isError: true });
  } else {
    report(needsKey ? "This server needs an API key. Enter it above." : "");
  }
}

function setEarlier(steps) {
  earlier = steps;
  store("earlier", steps);
  undo.hidden = !steps.length;
}

function offerUndo() {
  const { source: from, target } = chosen();
  setEarlier([...earlier, { text: source.value, from, target }]);
}

function restore() {
  const { text, from, target } = earlier.at(-1);
  setEarlier(earlier.slice(0, -1));
  pair.selectedIndex = Math.max(indexOf(from, target), 0);
  replaceText(text);
  pairChanged();
}

function pairChanged() {
  const { source: from, target, trainedOn } = chosen();
  history.replaceState(null, "", `?${new URLSearchParams({ source: from, target })}`);
  source.lang = mirror.lang = from;
  translation.lang = alternatives.lang = target;
  trained.textContent = trainedOn ? `The model was trained on ${trainedOn}.` : "";
  example.hidden = !chosen().example;
  swap.hidden = reversed() < 0;
  changed();
}

// Unlike setting `value`, this is an edit that Ctrl+Z undoes.
function replaceText(text) {
  const steps = earlier; // an edit makes Undo forget them
  source.focus();
  source.select();
  if (!document.execCommand("insertText", false, text)) source.value = text;
  setEarlier(steps);
  if (matchMedia("(pointer: coarse)").matches) source.blur(); // or a keyboard would come up
  changed();
}

// The translation becomes the text, unless the text is in the target language already.
async function swapLanguages() {
  const q = source.value;
  const before = chosen();
  if (isAwaited) await translate();
  const translated = isAwaited ? "" : translation.textContent;
  const signal = AbortSignal.timeout(RETRY_MILLISECONDS);
  const [found] = translated ? await call("detect", { q }, signal).catch(() => [{}]) : [];
  if (chosen() !== before) return;
  const text = found && found.language !== before.target && source.value === q ? translated : "";
  offerUndo();
  pair.selectedIndex = reversed();
  if (text) replaceText(text);
  pairChanged();
}

async function copyTranslation() {
  waitingCopy?.reject();
  const ready = new Promise((resolve, reject) => (waitingCopy = { resolve, reject }));
  if (isAwaited) report("Translating… The translation will be copied.", { isWaiting: true });
  else waitingCopy.resolve();
  try {
    const isCopied = await copyWhen(ready, translation);
    report(isCopied ? "Copied." : "Not copied. Press Copy again, or Ctrl+C.");
  } catch {
    // An edit or an error has come first, and has its own message.
  }
}

async function start() {
  let languages;
  try {
    [languages, settings] = await Promise.all([call("languages"), call("frontend/settings")]);
  } catch (failure) {
    report(failure.message, { isError: true });
    if (failure.canPass) setTimeout(start, RETRY_MILLISECONDS);
    return;
  }
  const names = Object.fromEntries(languages.map(({ code, name }) => [code, name]));
  pair.append(...settings.pairs.map((p) => new Option(`${names[p.source]} → ${names[p.target]}`)));
  const asked = new URLSearchParams(location.search);
  pair.selectedIndex = Math.max(indexOf(asked.get("source"), asked.get("target")), 0);
  key.hidden = !settings.keyRequired;
  source.value ||= load("text", "");
  setEarlier(load("earlier", []));
  for (const field of [source, key]) field.addEventListener("input", changed);
  pair.addEventListener("input", pairChanged);
  copy.addEventListener("click", copyTranslation);
  alternatives.addEventListener("click", () => isAwaited || report("")); // no longer "Copied."
  source.addEventListener("input", () => setEarlier([])); // or Undo would discard new text
  example.addEventListener("click", () => {
    if (source.value === chosen().example) return;
    offerUndo();
    replaceText(chosen().example);
  });
  undo.addEventListener("click", restore);
  swap.addEventListener("click", oncePerPress(swapLanguages));
  pairChanged();
}

start();
