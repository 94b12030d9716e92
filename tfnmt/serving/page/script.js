// The form: its choices, and the requests that follow from them.
import { Failure, alignInParts, ask } from "./api.js";
import { card, element } from "./cards.js";

const $ = (id) => document.getElementById(id);
const PAUSE_MS = 250;
const RETRY_MS = 2000;
const FILE_TIMEOUT_MS = 600_000;
const KEPT = ["source", "text", "glossary", "key"];

let languages = [];
let typing = new AbortController();
let uploading = new AbortController();

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const nameOf = (code) => languages.find((one) => one.code === code)?.name ?? code;
const ticked = () => [...$("targets").querySelectorAll(":checked")].map((box) => box.value);

function show({ status = "", notice = "" }) {
  $("status").textContent = status;
  $("notice").textContent = notice;
}

function explain(failure) {
  if (!(failure instanceof Failure)) throw failure;
  if (failure.status !== 403) return failure.message;
  $("key-field").hidden = false;
  return $("key").value ? "That API key is wrong." : "This gateway needs an API key. Enter it above.";
}

function offerTargets(wanted) {
  const source = $("source").value;
  const every = [...new Set(languages.flatMap((one) => one.targets))];
  const others = every.filter((code) => code !== source);
  const kept = others.filter((code) => wanted.includes(code));
  const chosen = kept.length ? kept : others.slice(0, 3);
  $("targets").replaceChildren();
  for (const code of every) {
    const label = element($("targets"), "label");
    element(label, "input", { type: "checkbox", value: code, checked: chosen.includes(code) });
    label.append(` ${nameOf(code)}`);
  }
}

function glossaryFor(target) {
  const lines = target === ticked()[0] ? $("glossary").value.split("\n") : [];
  const pairs = lines.map((line) => line.match(/^\s*(.+?)\s*[=\t]\s*(.+?)\s*$/)?.slice(1));
  return Object.fromEntries(pairs.filter(Boolean));
}

async function translateText(signal) {
  const [q, api_key] = [$("text").value, $("key").value];
  let [source, targets, status] = [$("source").value, ticked(), ""];
  if (source === "auto") {
    [{ language: source }] = await ask("detect", { body: { q: q.slice(0, 2000), api_key }, signal });
    status = `Detected: ${nameOf(source)}`;
    if (targets.length > 1) targets = targets.filter((code) => code !== source);
  }
  const warnings = new Set();
  const translateInto = async (target) => {
    const fields = { source, targets: [target], glossary: glossaryFor(target), api_key };
    const parts = [];
    for await (const reply of alignInParts(q, fields, signal)) {
      parts.push(reply.translations[0]);
      for (const warning of reply.warnings ?? []) warnings.add(warning.replace(/^Sentence \d+:/, "Somewhere,"));
    }
    return card(nameOf(target), parts);
  };
  const cards = await Promise.all(targets.map(translateInto));
  signal.throwIfAborted();
  $("results").replaceChildren(...cards);
  show({ status, notice: [...warnings].join(" ") });
}

// What is shown always belongs to what the form holds now.
async function refresh() {
  typing.abort();
  const { signal } = (typing = new AbortController());
  $("results").replaceChildren();
  if (!$("text").value.trim() || !ticked().length) return show({});
  show({ status: "Translating…" });
  await sleep(PAUSE_MS);
  while (!signal.aborted) {
    try {
      return await translateText(signal);
    } catch (failure) {
      if (signal.aborted) return;
      show({ notice: explain(failure), status: failure.mayPass ? "Trying again…" : "" });
      if (!failure.mayPass) return;
      await sleep(RETRY_MS);
    }
  }
}

async function translateFile() {
  uploading.abort();
  const { signal } = (uploading = new AbortController());
  const [file] = $("file").files;
  $("downloads").textContent = file ? "Translating…" : "";
  if (!file) return;
  const links = document.createDocumentFragment();
  await sleep(PAUSE_MS);
  for (const target of ticked()) {
    const body = new FormData();
    const glossary = JSON.stringify(glossaryFor(target));
    const fields = { file, source: $("source").value, target, glossary, api_key: $("key").value };
    for (const [name, value] of Object.entries(fields)) body.append(name, value);
    try {
      const reply = await ask("translate_file", { body, signal, timeout: FILE_TIMEOUT_MS });
      const href = `download_file/${reply.translatedFileUrl.split("/").pop()}`;
      element(links, "a", { href, textContent: `Download ${nameOf(target)}` });
    } catch (failure) {
      if (signal.aborted) return;
      element(links, "span", { className: "problem", textContent: `${nameOf(target)}: ${explain(failure)}` });
    }
  }
  if (!signal.aborted) $("downloads").replaceChildren(links);
}

function onInput({ target }) {
  if (target === $("source")) offerTargets(ticked());
  const choices = Object.fromEntries(KEPT.map((id) => [id, $(id).value]));
  sessionStorage.setItem("choices", JSON.stringify({ ...choices, targets: ticked() }));
  if (target !== $("text")) translateFile();
  if (target !== $("file")) refresh();
}

async function askUntilAnswered(path) {
  for (;;) {
    try {
      return await ask(path);
    } catch (failure) {
      show({ notice: failure.message, status: "Trying again…" });
      await sleep(RETRY_MS);
    }
  }
}

document.forms[0].addEventListener("submit", (event) => event.preventDefault());
const kept = JSON.parse(sessionStorage.getItem("choices") ?? "{}");
for (const id of KEPT) $(id).value ||= kept[id] ?? "";

languages = await askUntilAnswered("languages");
const settings = await askUntilAnswered("frontend/settings");
$("key-field").hidden = !settings.keyRequired;
$("file").accept = settings.supportedFilesFormat.join();
const sources = languages.filter((one) => one.targets.length);
if (sources.length > 1) $("source").add(new Option("Detect the language", "auto"));
for (const { code, name } of sources.sort((a, b) => a.name.localeCompare(b.name))) {
  $("source").add(new Option(name, code, false, code === kept.source));
}
offerTargets(kept.targets ?? []);
document.forms[0].addEventListener("input", onInput);
refresh();
