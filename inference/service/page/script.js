// The page's controls, and its calls to the API.
import { forgetPicks, nodes, show } from "./view.js";

const { pair, swap, undo, key, trained, example, error, state, source, mirror, count } = nodes;
const { result, translation, alternatives, copy } = nodes;

const [RETRY_MILLISECONDS, SLOW_MILLISECONDS] = [2000, 10_000];
let settings, timer, request;
let earlier; // the text and the direction that Undo restores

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
  copy.disabled = isWaiting; // what is shown is the last text's translation
}

const chosen = () => settings.pairs[pair.selectedIndex];
const indexOf = (from, to) => settings.pairs.findIndex((p) => p.source === from && p.target === to);
const reversed = () => indexOf(chosen().target, chosen().source);

async function translate() {
  request?.abort();
  clearTimeout(timer);
  const [q, { source: from, target }] = [source.value, chosen()];
  const { signal } = (request = new AbortController());
  const fields = { q, source: from, target, alternatives: 3, sentences: true };
  try {
    const answer = await call("translate", fields, signal);
    if (signal.aborted) return;
    show(q, answer);
    report("");
  } catch (failure) {
    if (signal.aborted) return;
    show(q);
    report(failure.message, { isError: true });
    if (failure.message.includes("API key")) key.hidden = false;
    if (failure.canPass) timer = setTimeout(translate, RETRY_MILLISECONDS);
  }
}

function changed() {
  request?.abort(); // so that a late answer never replaces a newer one
  clearTimeout(timer);
  const [text, limit] = [source.value, settings.charLimit];
  remember(text);
  const size = [...text].length;
  const [shownSize, shownLimit] = [size, limit].map((number) => number.toLocaleString("en"));
  count.textContent = `${shownSize} of ${shownLimit} characters`;
  count.classList.toggle("over", size > limit);
  const needsKey = settings.keyRequired && !key.value;
  if (text.trim() && size <= limit && !needsKey) {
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

// The text outlasts a reload, but not its tab. A browser may forbid even that.
function remember(text) {
  try {
    if (text !== undefined) sessionStorage.text = text;
    return sessionStorage.text;
  } catch {
    return undefined;
  }
}

function offerUndo() {
  earlier = { text: source.value, index: pair.selectedIndex };
  undo.hidden = false;
}

function restore() {
  pair.selectedIndex = earlier.index;
  replaceText(earlier.text);
  undo.hidden = true;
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
  forgetPicks();
  changed();
}

// Unlike setting `value`, this is an edit that Ctrl+Z undoes.
function replaceText(text) {
  source.focus();
  source.select();
  if (!document.execCommand("insertText", false, text)) source.value = text;
  undo.hidden = false; // the edit has hidden it
  if (matchMedia("(pointer: coarse)").matches) source.blur(); // or a keyboard would come up
  changed();
}

// The translation becomes the text, unless the text is in the target language already.
async function swapLanguages({ detail: clicks }) {
  if (clicks > 1) return; // a double click swaps once
  const [q, before] = [source.value, chosen()];
  if (copy.disabled) await translate(); // what is shown is an earlier text's translation
  const translated = copy.disabled ? "" : translation.textContent;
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
  try {
    await navigator.clipboard.writeText(translation.textContent);
  } catch {
    // Over plain HTTP, only localhost has navigator.clipboard.
    getSelection().selectAllChildren(translation);
    if (!document.execCommand("copy")) return report("Press Ctrl+C to copy.");
  }
  report("Copied.");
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
  source.value ||= remember() ?? "";
  for (const field of [source, key]) field.addEventListener("input", changed);
  pair.addEventListener("input", pairChanged);
  copy.addEventListener("click", copyTranslation);
  alternatives.addEventListener("click", () => copy.disabled || report("")); // no longer "Copied."
  source.addEventListener("input", () => (undo.hidden = true)); // or it would discard new text
  example.addEventListener("click", () => {
    if (source.value === chosen().example) return;
    offerUndo();
    replaceText(chosen().example);
  });
  undo.addEventListener("click", restore);
  swap.addEventListener("click", swapLanguages);
  pairChanged();
}

start();
