// The form: its choices, and the requests that follow from them.
import { Failure, alignInParts, ask, download } from "./api.js";
import { card, element } from "./cards.js";

const $ = (id) => document.getElementById(id);
const PAUSE_MS = 250;
const RETRY_MS = 2000;
const FILE_TIMEOUT_MS = 600_000;
const KEPT = ["source", "text", "glossary", "key"];

const TERM = /^\s*(.+?)\s*(?:=>|->|→|=|\t|:\s)\s*(.+?)\s*$/;

let languages = [];
let settings = {};
let wanted = []; // the targets that were ticked, also one that is the source for now
let glossaryTarget; // if it was chosen
let typing = new AbortController();
let uploading = new AbortController();

const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const nameOf = (code) => languages.find((one) => one.code === code)?.name ?? code;
const key = () => $("key").value.trim();
const ticked = () => [...$("targets").querySelectorAll(":checked")].map((box) => box.value);

function show({ status = "", notice = "" }) {
  $("status").textContent = status;
  $("notice").textContent = notice;
}

function explain(failure) {
  if (!(failure instanceof Failure)) throw failure;
  if (failure.status !== 403) return failure.message;
  $("key-field").hidden = false;
  return key() ? "That API key is wrong." : "This gateway needs an API key. Enter it above.";
}

function offerTargets() {
  const source = $("source").value;
  const every = [...new Set(languages.flatMap((one) => one.targets))];
  const others = every.filter((code) => code !== source);
  const kept = others.filter((code) => wanted.includes(code));
  if (!wanted.length) wanted = every.slice(0, 3);
  const chosen = kept.length ? kept : others.slice(0, 3);
  $("targets").replaceChildren();
  for (const code of every) {
    const label = element($("targets"), "label");
    element(label, "input", { type: "checkbox", value: code, checked: chosen.includes(code) });
    label.append(` ${nameOf(code)}`);
  }
}

function offerGlossaryTargets(source) {
  const others = ticked().filter((code) => code !== source);
  const option = (code) => new Option(nameOf(code), code, false, code === glossaryTarget);
  $("glossary-target").replaceChildren(...others.map(option));
}

function glossaryFor(target) {
  const lines = $("glossary").value.split("\n").filter((line) => line.trim());
  const unclear = lines.find((line) => !TERM.test(line));
  $("glossary-problem").textContent = unclear ? `“${unclear}” is not used. Write it as: term = translation` : "";
  const pairs = lines.map((line) => line.match(TERM)?.slice(1)).filter(Boolean);
  return Object.fromEntries(target === $("glossary-target").value ? pairs : []);
}

async function suggest(body) {
  try {
    await ask("suggest", { body: { ...body, api_key: key() } });
    refresh();
    return "";
  } catch (failure) {
    return explain(failure);
  }
}

async function translateText(signal) {
  const [q, api_key] = [$("text").value, key()];
  let [source, targets, status] = [$("source").value, ticked(), ""];
  if (source === "auto") {
    [{ language: source }] = await ask("detect", { body: { q: q.slice(0, 2000), api_key }, signal });
    if (source === "und") throw new Failure("The text is in none of the model's languages.", 400);
    status = `Detected: ${nameOf(source)}`;
    if (targets.length > 1) targets = targets.filter((code) => code !== source);
    offerGlossaryTargets(source);
  }
  const warnings = new Set();
  let done = 0;
  const translateInto = async (target) => {
    const fields = { source, targets: [target], glossary: glossaryFor(target), api_key };
    const parts = [];
    for await (const reply of alignInParts(q, fields, signal)) {
      parts.push(reply.translations[0]);
      done += reply.length / q.length / targets.length;
      if (!signal.aborted) show({ status: `Translating… ${Math.floor(100 * done)}%` });
      for (const warning of reply.warnings ?? []) warnings.add(warning.replace(/^Sentence \d+:/, "Somewhere,"));
    }
    return card(nameOf(target), parts, settings.suggestions && ((s) => suggest({ q, s, source, target })));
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
    const fields = { file, source: $("source").value, target, glossary, api_key: key() };
    for (const [name, value] of Object.entries(fields)) body.append(name, value);
    try {
      const reply = await ask("translate_file", { body, signal, timeout: FILE_TIMEOUT_MS });
      const link = await download(reply.translatedFileUrl, signal);
      element(element(links, "p"), "a", { ...link, textContent: `Download ${nameOf(target)}` });
      for (const textContent of reply.warnings ?? []) element(links, "p", { className: "hint", textContent });
    } catch (failure) {
      if (signal.aborted) return;
      element(links, "p", { className: "problem", textContent: `${nameOf(target)}: ${explain(failure)}` });
    }
  }
  if (!signal.aborted) $("downloads").replaceChildren(links);
}

function onInput({ target }) {
  if (target.type === "checkbox") wanted = ticked();
  if (target === $("source")) offerTargets();
  if (target === $("glossary-target")) glossaryTarget = target.value;
  if (target.type === "checkbox" || target === $("source")) offerGlossaryTargets($("source").value);
  const choices = Object.fromEntries(KEPT.map((id) => [id, $(id).value]));
  sessionStorage.setItem("choices", JSON.stringify({ ...choices, targets: wanted }));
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
settings = await askUntilAnswered("frontend/settings");
$("key-field").hidden = !settings.keyRequired;
$("file").accept = settings.supportedFilesFormat.join();
const sources = languages.filter((one) => one.targets.length);
if (sources.length > 1) $("source").add(new Option("Detect the language", "auto"));
for (const { code, name } of sources.sort((a, b) => a.name.localeCompare(b.name))) {
  $("source").add(new Option(name, code, false, code === kept.source));
}
wanted = kept.targets ?? [];
offerTargets();
offerGlossaryTargets($("source").value);
document.forms[0].addEventListener("input", onInput);
refresh();
