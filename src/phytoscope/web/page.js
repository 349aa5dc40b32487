"use strict";
const find = (selector, within = document) => within.querySelector(selector);
const rows = [];
let waiting = 0;
let queue = Promise.resolve();

function tally() {
  find("#tally").hidden = false;
  const photos = `${rows.length} photo${rows.length === 1 ? "" : "s"}`;
  find("#count").textContent = waiting ? `${photos}, ${waiting} to go` : photos;
}

function show(card, result) {
  const image = find("img", card);
  Object.assign(image, { src: result.picture, alt: result.diagnosis, hidden: false });
  find("h2", card).textContent = result.diagnosis;
  card.classList.toggle("unfamiliar", result.unfamiliar);
  find(".detail", card).textContent = result.unfamiliar
    ? "This is unlike the photos that the model learned from. Try a closer, sharper photo."
    : result.boxes;
  if (result.confidence !== null) {
    find(".confidence", card).hidden = false;
    find("meter", card).value = result.confidence;
    find(".confidence span", card).textContent = `${Math.min(99, Math.round(100 * result.confidence))}% sure`;
  }
  find(".heat", card).hidden = !result.heat;
  find(".heat input", card).onchange = (event) => (image.src = event.target.checked ? result.heat : result.picture);
}

async function diagnose(file, card) {
  try {
    const response = await fetch(`illustrate?name=${encodeURIComponent(file.name)}`, { method: "POST", body: file });
    const result = await response.json();
    if (!response.ok) throw new Error(result.detail);
    show(card, result);
    rows.push(result.row);
  } catch (error) {
    const reason = error instanceof TypeError ? "The server did not answer. Check the connection." : error.message;
    card.classList.add("failed");
    find("h2", card).textContent = "Could not be diagnosed";
    find(".detail", card).textContent = reason;
    const asText = (text) => text.replace(/^(?=\s*[=+@-]|[\t\r])/, "'"); // a spreadsheet would run a formula
    rows.push([asText(file.name), "", "", "", "", "", asText(reason)]);
  }
  waiting -= 1;
  tally();
}

function add(files) {
  const cards = [...files].map((file) => {
    const card = find("#card").content.firstElementChild.cloneNode(true);
    find(".file", card).textContent = file.name;
    waiting += 1;
    queue = queue.then(() => diagnose(file, card));
    return card;
  });
  find("#results").prepend(...cards);
  if (cards.length) tally();
}

for (const input of [find("#camera"), find("#files")]) {
  input.onchange = () => {
    add(input.files);
    input.value = "";
  };
}
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop") add(event.dataTransfer.files);
  });
}
find("#csv").onclick = (event) => {
  const quoted = (value) => `"${String(value).replaceAll('"', '""')}"`;
  const lines = [event.target.dataset.header, ...rows.map((row) => row.map(quoted).join(","))];
  const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "diagnoses.csv" }).click();
};
