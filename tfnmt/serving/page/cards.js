// A translation on the page. Whatever a user or the model wrote goes in as text, never as markup.
const DOUBTFUL = 0.4;
const REASONS = {
  cut: "It is cut short.",
  wrong_language: "It may be in the wrong language.",
  loop: "It repeats itself.",
  span_fallback: "A number or a tag may be misplaced.",
  omission: "It may leave something out.",
};

export function element(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function drawAlignment(parent, { sourcePieces, targetPieces, weights }) {
  parent.replaceChildren();
  const table = element(parent, "table");
  const top = table.insertRow();
  element(top, "th");
  for (const word of sourcePieces) element(top, "th", { scope: "col", textContent: word });
  targetPieces.forEach((word, i) => {
    const row = table.insertRow();
    element(row, "th", { scope: "row", textContent: word });
    weights[i].forEach((weight, j) => {
      const title = `${word} ← ${sourcePieces[j]}: ${Math.round(100 * weight)}%`;
      element(row, "td", { title }).style.background = `rgb(0 114 178 / ${weight})`;
    });
  });
}

function writeMarked(paragraph, text, sentences) {
  let start = 0;
  for (const { text: sentence, confidence, flags } of sentences) {
    const place = text.indexOf(sentence, start);
    if (place < 0) continue;
    paragraph.append(text.slice(start, place));
    const reasons = flags.map((flag) => REASONS[flag]);
    if (confidence < DOUBTFUL) reasons.push(`Confidence: ${Math.round(100 * confidence)}%.`);
    if (reasons.length) element(paragraph, "mark", { textContent: sentence, title: reasons.join(" ") });
    else paragraph.append(sentence);
    start = place + sentence.length;
  }
  paragraph.append(text.slice(start));
}

// The clipboard's API is only for HTTPS and localhost.
function copy(paragraph) {
  getSelection().selectAllChildren(paragraph);
  return document.execCommand("copy");
}

function offerCorrection(find, correct) {
  find(".correct").hidden = !correct;
  find(".correct").addEventListener("click", () => {
    find(".correction").hidden = false;
    find("textarea").value = find(".translation").textContent;
    find("textarea").focus();
  });
  find(".correction").addEventListener("submit", async (event) => {
    event.preventDefault();
    find(".problem").textContent = await correct(find("textarea").value);
  });
}

// `parts` are one target's translations of the text's parts. If the gateway takes corrections,
// `correct` sends one, and gives any problem.
export function card(name, parts, correct) {
  const section = document.getElementById("result").content.firstElementChild.cloneNode(true);
  const find = (selector) => section.querySelector(selector);
  const sentences = parts.flatMap((part) => part.sentences);
  find(".name").textContent = name;
  find(".badge").hidden = find(".untrained").hidden = !parts[0].zeroShot;
  find(".translation").lang = parts[0].target;
  for (const part of parts) writeMarked(find(".translation"), part.translatedText, part.sentences);
  find(".doubts").hidden = !find("mark");
  find(".remembered").hidden = !parts.every((part) => part.origin === "memory");
  for (const { source, target, similarity } of parts.flatMap((part) => part.nearMatches)) {
    const textContent = `The memory has, ${Math.round(100 * similarity)}% alike: ${source} → ${target}`;
    element(find(".near"), "li", { textContent });
  }
  find(".copy").addEventListener("click", ({ target }) => {
    if (copy(find(".translation"))) target.textContent = "Copied";
  });
  offerCorrection(find, correct);
  find("details").hidden = !sentences.length;

  const choice = find("select");
  sentences.forEach(({ text }, i) => choice.add(new Option(`${i + 1}. ${text.slice(0, 60)}`)));
  choice.hidden = sentences.length < 2;
  const draw = () => drawAlignment(find(".alignment"), sentences[choice.selectedIndex]);
  choice.addEventListener("change", draw);
  find("details").addEventListener("toggle", draw, { once: true });
  return section;
}
