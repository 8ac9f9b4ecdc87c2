// The page's controls, and its calls to the API.
import { forgetPicks, nodes, show } from "./view.js";

const { pair, swap, key, trained, example, error, state, source, mirror, count } = nodes;
const { result, translation, alternatives, copy } = nodes;

const RETRY_MILLISECONDS = 2000;
let settings, timer, request;

// `canPass` tells whether the same call may succeed later.
class Failure extends Error {
  constructor(message, canPass) {
    super(canPass ? `${message} Trying again…` : message);
    this.canPass = canPass;
  }
}

async function call(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Failure("The server does not answer.", true);
  });
  const answer = await response.json().catch(() => null); // a proxy answers in HTML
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
const reversed = () =>
  settings.pairs.findIndex((p) => p.source === chosen().target && p.target === chosen().source);

async function translate() {
  const [q, { source: from, target }] = [source.value, chosen()];
  const { signal } = (request = new AbortController());
  const fields = { q, source: from, target, alternatives: 3, sentences: true, api_key: key.value };
  const [body, headers] = [JSON.stringify(fields), { "Content-Type": "application/json" }];
  try {
    const answer = await call("translate", { method: "POST", headers, body, signal });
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

function pairChanged() {
  const { source: from, target, trainedOn } = chosen();
  source.lang = mirror.lang = from;
  translation.lang = alternatives.lang = target;
  trained.textContent = trainedOn ? `The model was trained on ${trainedOn}.` : "";
  example.hidden = !chosen().example;
  swap.hidden = reversed() < 0;
  forgetPicks();
  changed();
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
  key.hidden = !settings.keyRequired;
  for (const field of [source, key]) field.addEventListener("input", changed);
  pair.addEventListener("input", pairChanged);
  copy.addEventListener("click", copyTranslation);
  example.addEventListener("click", () => {
    source.value = chosen().example;
    changed();
  });
  swap.addEventListener("click", () => {
    const isCurrent = result.getAttribute("aria-busy") !== "true" && translation.textContent;
    if (isCurrent) source.value = translation.textContent;
    pair.selectedIndex = reversed();
    pairChanged();
  });
  pairChanged();
}

start();
