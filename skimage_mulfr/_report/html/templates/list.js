// The lists of pairs. Names come from users, so they enter the page only as text nodes.

const $ = (id) => document.getElementById(id);

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const run = JSON.parse($("run").textContent);
const pictured = new Set(run.pictured);
const headings = [...$("pairs").tHead.rows[0].cells];
const rows = run.pictures.flatMap((picture, number) => {
  picture.number = number;
  for (const [place, row] of picture.rows.entries()) {
    row.picture = picture;
    row.key = row.id ?? `${number}-${place}`; // An output that was not scored has no id.
    row.words = `${picture.name}\n${row.dist}\n${row.label}`.normalize().toLowerCase();
  }
  return picture.rows;
});

const hasPictures = (row) => Boolean(row.cells) && (Boolean(run.folder) || pictured.has(row.id));
const swatch = (row) => make("i", { className: `swatch method-${row.method}` });

function badges(row) {
  const kind = row.state === "identical" ? "passed" : "failed";
  const flags = (row.flags ?? []).map((flag) =>
    make("span", { className: "badge flag", title: run.flags[flag] }, flag),
  );
  return row.state ? [make("span", { className: `badge ${kind}` }, row.state), ...flags] : flags;
}

function link(row, text) {
  if (hasPictures(row)) return make("a", { href: `#pair-${row.id}`, row }, text);
  return make("span", { title: row.cells ? "Its pictures are not in this file" : "" }, text);
}

// Long lists are built a part at a time, which keeps the page quick for any number of pairs.
// Paper has no "Show more", so for print they are built whole.
const forPrint = new Map();
addEventListener("beforeprint", () => forPrint.forEach((extend) => extend(Infinity)));

function fill(parent, more, items, build, first) {
  const extend = (count) => {
    const start = parent.children.length;
    items.slice(start, start + count).forEach((item, i) => parent.append(build(item, start + i)));
    more.hidden = parent.children.length === items.length;
  };
  parent.replaceChildren();
  forPrint.set(parent, extend);
  more.onclick = () => extend(200);
  extend(first);
}

function listProblems(section, items, name) {
  const build = (row) =>
    make("li", {}, swatch(row), link(row, name(row)), ...badges(row), " ",
      make("span", { className: "reason" }, row.reasons.join("; ")));
  if (section) fill(section.querySelector("ol"), section.querySelector("button"), items, build, 5);
}

const STATES = {
  "": () => true,
  failed: (row) => row.state === "failed",
  flagged: (row) => row.flags,
  unscored: (row) => !row.cells,
  fine: (row) => row.cells && row.state !== "failed",
};
const worstFirst = rows.filter((row) => row.cells && row.reasons).sort((a, b) => a.rank - b.rank);
listProblems($("failures"), worstFirst.filter(STATES.failed), (row) => row.dist);
listProblems($("flagged"), worstFirst.filter(STATES.flagged).filter(STATES.fine), (row) => row.dist);
listProblems($("errors"), rows.filter(STATES.unscored), (row) => row.label);

let sorted = rows;
let listed = rows;

function tableRow(row, place) {
  const starts = listed[place - 1]?.picture !== row.picture;
  const numbers = headings.slice(2).map(({ className }, column) =>
    make("td", { className }, row.cells?.[column] ?? ""),
  );
  const picture = make("td", { className: "name" }, starts ? row.picture.name : "");
  picture.dataset.name = row.picture.name;
  return make("tr", { className: starts ? "starts" : "", title: row.reasons?.join("; ") ?? row.dist },
    picture,
    make("td", { className: "name" }, swatch(row), link(row, row.label), ...badges(row)),
    ...numbers);
}

function showTable() {
  const words = $("search").value.normalize().toLowerCase().split(/\s+/);
  const method = $("method").value;
  listed = sorted.filter(STATES[$("state").value]).filter(
    (row) => (!method || row.method === +method) && words.every((word) => row.words.includes(word)),
  );
  $("count").value = `${listed.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")}`;
  fill($("pairs").tBodies[0], $("more"), listed, tableRow, 100);
  $("pairs").parentElement.scrollTop = 0;
}

// Without an order, the worst pictures come first.
function sortBy(heading, order = null) {
  for (const other of headings) other.ariaSort = other === heading ? order : null;
  const sign = order === "ascending" ? 1 : -1;
  const column = heading?.cellIndex - 2;
  const number = (text = "") => parseFloat(text.replace(/^\[|,(?=\d)/g, "").replace("inf", "Infinity"));
  const key = (row) => (column < 0 ? [row.picture.name, row.label].at(column) : number(row.cells?.[column]));
  const names = new Intl.Collator(undefined, { numeric: true });
  // Missing numbers go last in both directions.
  const compare = ([a], [b]) =>
    column < 0 ? sign * names.compare(a, b) : isNaN(a) - isNaN(b) || sign * ((a > b) - (a < b));
  sorted = heading && order ? rows.map((row) => [key(row), row]).sort(compare).map(([, row]) => row) : rows;
  showTable();
}

const NEXT_ORDER = { null: "ascending", ascending: "descending" };
for (const heading of headings) heading.onclick = () => (sortBy(heading, NEXT_ORDER[heading.ariaSort]), remember());
for (const id of ["search", "method", "state"]) $(id).oninput = () => (showTable(), remember());
