// A translation on the page. Whatever a user or the model wrote goes in as text, never as markup.
const DOUBTFUL = 0.4;
const REASONS = {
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

// `parts` are one target's translations of the text's parts.
export function card(name, parts) {
  const section = document.getElementById("result").content.firstElementChild.cloneNode(true);
  const find = (selector) => section.querySelector(selector);
  const sentences = parts.flatMap((part) => part.sentences);
  find(".name").textContent = name;
  find(".badge").hidden = find(".untrained").hidden = !parts[0].zeroShot;
  find(".translation").lang = parts[0].target;
  for (const part of parts) writeMarked(find(".translation"), part.translatedText, part.sentences);
  find(".doubts").hidden = !find("mark");
  find("details").hidden = !sentences.length;

  const choice = find("select");
  sentences.forEach(({ text }, i) => choice.add(new Option(`${i + 1}. ${text.slice(0, 60)}`)));
  choice.hidden = sentences.length < 2;
  const draw = () => drawAlignment(find(".alignment"), sentences[choice.selectedIndex]);
  choice.addEventListener("change", draw);
  if (sentences.length) draw();
  return section;
}
