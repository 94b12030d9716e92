// Whatever a user or the model wrote goes in through textContent, never as markup.
const $ = (id) => document.getElementById(id);
const PAUSE_MS = 250;
const DRAWN_SENTENCES = 5;

let languages = [];
let latest = 0;
let timer;

const nameOf = (code) => languages.find((one) => one.code === code)?.name ?? code;
const boxes = () => [...$("targets").querySelectorAll("input")];

function element(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function offerDecoders() {
  const source = languages.find((one) => one.code === $("source").value);
  $("targets").replaceChildren();
  for (const code of source.targets) {
    const label = element($("targets"), "label");
    element(label, "input", { type: "checkbox", value: code, checked: code !== source.code });
    label.append(` ${nameOf(code)} `);
    if (source.zeroShot.includes(code)) {
      element(label, "span", { className: "badge", textContent: "zero-shot" });
    }
  }
}

function drawAlignment(parent, { sourcePieces, targetPieces, weights }) {
  const table = element(parent, "table");
  const top = table.insertRow();
  element(top, "td");
  for (const piece of sourcePieces) element(top, "th", { scope: "col", textContent: piece });
  targetPieces.forEach((piece, i) => {
    const row = table.insertRow();
    element(row, "th", { scope: "row", textContent: piece });
    for (const weight of weights[i]) {
      element(row, "td", { title: weight }).style.background = `rgb(0 114 178 / ${weight})`;
    }
  });
}

function card({ target, zeroShot, translatedText, sentences }) {
  const section = $("result").content.cloneNode(true);
  section.querySelector(".name").textContent = nameOf(target);
  section.querySelector(".badge").hidden = !zeroShot;
  Object.assign(section.querySelector(".translation"), { textContent: translatedText, lang: target });
  for (const sentence of sentences.slice(0, DRAWN_SENTENCES)) {
    drawAlignment(section.querySelector("details"), sentence);
  }
  return section;
}

async function ask(path, body) {
  try {
    const options = { method: "POST", headers: { "Content-Type": "application/json" } };
    const response = await fetch(path, body && { ...options, body: JSON.stringify(body) });
    if (response.status === 403) $("key-field").hidden = false;
    return await response.json();
  } catch {
    return { error: "The gateway does not answer." };
  }
}

async function translate() {
  const number = ++latest;
  const targets = boxes().filter((box) => box.checked).map((box) => box.value);
  const body = { q: $("text").value, source: $("source").value, targets, api_key: $("key").value };
  const reply = body.q.trim() && targets.length ? await ask("align", body) : {};
  if (number !== latest) return;
  $("notice").textContent = reply.error ?? reply.warnings?.join(" ") ?? "";
  $("results").replaceChildren(...(reply.translations ?? []).map(card));
}

document.forms[0].addEventListener("submit", (event) => event.preventDefault());
document.forms[0].addEventListener("input", (event) => {
  if (event.target === $("source")) offerDecoders();
  clearTimeout(timer);
  timer = setTimeout(translate, PAUSE_MS);
});

const listed = await ask("languages");
if (listed.error) {
  $("notice").textContent = listed.error;
} else {
  languages = listed;
  for (const { code, name, targets } of languages) {
    if (targets.length) $("source").add(new Option(name, code));
  }
  offerDecoders();
  translate();
}
