// Choosing what the stage shows, and saying what that is.

let chosen;
// A picture's outputs keep the order of the ranking, so that a key means one method throughout.
const outputs = () => [...chosen.picture.rows].sort((a, b) => a.method - b.method);

function complain(text) {
  Object.assign($("problem"), { textContent: text, hidden: !text });
}

function openPair(row) {
  const { number } = row.picture;
  chosen = row;
  album = scene = layer = undefined;
  images.clear();
  complain("");
  describe();
  if (!run.folder) {
    const read = () => receiveAlbum(number, JSON.parse($(`album-${number}`)?.textContent ?? null));
    // Only the first album comes before this script.
    return number && document.readyState === "loading" ? addEventListener("DOMContentLoaded", read) : read();
  }
  const src = `${run.folder}/${number}/album.js`;
  const onerror = () => complain(`No pictures: ${src} is missing. Keep the report's folder whole.`);
  document.head.append(make("script", { src, onerror, onload: ({ target }) => target.remove() }));
}

// The scripts in a folder call this, perhaps after the reader has moved on.
function receiveAlbum(number, received) {
  if (number !== chosen.picture.number) return;
  album = received;
  view.onReference = false;
  show(chosen, album?.scenes[album.homes[chosen.id]]);
}

// Shows another output in the same place, or else in the scene that it has.
function show(row, wanted = scene) {
  const before = scene;
  chosen = row;
  scene = wanted?.layers[row.id] ? wanted : (album?.scenes[album.homes[row.id]] ?? scene);
  layer = scene?.layers[row.id];
  const cause = album?.problems[row.id] ?? "they are not in this file. A report folder has every pair.";
  complain(layer ? "" : `No pictures: ${row.cells ? cause : row.reasons[0]}`);
  if (scene !== before) showWorst();
  describe();
}

function change(settings) {
  Object.assign(view, settings);
  if (view.mode !== "flip") view.onReference = false;
  lookAt(view.x, view.y);
  describe();
}

const flip = () => change({ mode: "flip", onReference: !view.onReference });
const showReference = () => change({ mode: "flip", onReference: true });

function showOutput(row) {
  view.onReference = false;
  if (row) show(row);
}

function step(way) {
  const firsts = new Map();
  for (const row of listed) if (hasPictures(row) && !firsts.has(row.picture)) firsts.set(row.picture, row);
  const place = [...firsts.keys()].indexOf(chosen.picture);
  const row = [...firsts.values()].at((place < 0 ? Math.min(0, way) : place + way) % firsts.size);
  if (row) openPair(row);
}

const button = (isOn, onclick, ...children) =>
  make("button", { type: "button", ariaPressed: isOn, onclick }, ...children);

// Replaces a set of buttons without losing the keyboard's place among them.
function refill(parent, buttons) {
  const focused = [...parent.children].indexOf(document.activeElement);
  parent.replaceChildren(...buttons);
  buttons[focused]?.focus({ preventScroll: true });
}

function describe() {
  $("picture").textContent = chosen.picture.name;
  $("viewer").dataset.mode = view.mode;
  for (const mode of $("modes").children) mode.ariaPressed = mode.value === view.mode;
  $("map").ariaPressed = view.map;
  $("opacity").hidden = !view.map;
  $("locator").hidden = !layer;

  const reference = make("span", {}, "Reference");
  const output = make("span", {}, swatch(chosen), chosen.label, ...badges(chosen));
  const captions = view.mode !== "flip" ? [reference, output] : [view.onReference ? reference : output];
  $("captions").replaceChildren(...captions);

  const key = (place) => make("kbd", { className: "keys" }, place > 9 ? "" : place);
  refill($("outputs"), [
    button(view.onReference, showReference, key(0), make("span", {}, "Reference")),
    ...outputs().map((row, place) =>
      button(row === chosen && !view.onReference, () => showOutput(row), key(place + 1),
        make("span", {}, swatch(row), row.label, ...badges(row)), make("b", {}, row.cells?.[0] ?? ""))),
  ]);

  // Each scene is the worst place of some output, which its button names.
  const scenes = (album?.scenes ?? []).filter((each) => each.layers[chosen.id]);
  const name = (each, place) => {
    const owner = [chosen, ...outputs()].find((row) => each.layers[row.id]?.reason);
    const whose = owner === chosen ? "" : ` of ${owner.label}`;
    return `${each.name || `close-up ${place + 1}`}: ${each.layers[owner.id].reason}${whose}`;
  };
  refill($("scenes"), scenes.length < 2 && !scene?.name ? [] : scenes.map((each, place) =>
    button(each === scene, () => show(chosen, each), name(each, place))));

  const numbers = (chosen.cells ?? []).map((cell, column) => {
    const { textContent, title } = headings[column + 2];
    return make("span", { title }, `${textContent} `, make("b", {}, cell));
  });
  const flags = (chosen.flags ?? []).filter((flag) => run.flags[flag]);
  $("facts").replaceChildren(
    make("p", { className: "numbers" }, make("b", {}, chosen.dist), ...numbers),
    ...(chosen.reasons ?? []).map((reason) => make("p", { className: "why" }, reason)),
    ...flags.map((flag) => make("p", {}, `Flagged ${flag}: ${run.flags[flag]}.`)),
  );
  $("shown").textContent = "";
  redraw();
}

function describeView(isFar) {
  $("zoom").textContent = `${Math.round(100 * view.scale)}%`;
  const [black, white] = layer.levels ?? [];
  $("shown").textContent = [
    scene.name && `${scene.name[0].toUpperCase()}${scene.name.slice(1)}.`,
    `${scene.size.join(" × ")} pixels, centred on x ${Math.floor(view.x)}, y ${Math.floor(view.y)}.`,
    isCropped() && "This file has exact pixels around the worst region, inside a dashed line, " +
      "and a preview of the rest. A report folder has them all.",
    isFar && "This is a preview; zoom in for the exact pixels.",
    layer.levels && `Shown in 8 bits, with ${black} as black and ${white} as white.`,
  ].filter(Boolean).join(" ");
}

const ACTIONS = {
  previous: () => step(-1),
  next: () => step(1),
  find: () => $("search").focus(),
  out: () => zoomStep(-1),
  in: () => zoomStep(1),
  zoom: () => lookAt(view.x, view.y, 1),
  whole: showWhole,
  worst: () => (show(chosen, album?.scenes[album.homes[chosen.id]]), showWorst()),
  map: () => change({ map: !view.map }),
};
for (const [id, action] of Object.entries(ACTIONS)) $(id).onclick = action;
for (const mode of $("modes").children) mode.onclick = () => change({ mode: mode.value });
$("opacity").oninput = redraw;

const KEYS = {
  p: ACTIONS.previous, n: ACTIONS.next, "/": ACTIONS.find, m: ACTIONS.map,
  "-": ACTIONS.out, "+": ACTIONS.in, "=": ACTIONS.in, a: showWhole, w: ACTIONS.worst,
  f: flip, 0: showReference, s: () => change({ mode: "beside" }), d: () => change({ mode: "divider" }),
};
for (let place = 1; place <= 9; place++) KEYS[place] = () => showOutput(outputs()[place - 1]);
// These scroll the page, unless the picture has the focus.
const STAGE_KEYS = {
  " ": flip,
  ArrowLeft: () => pan(-60, 0), ArrowRight: () => pan(60, 0),
  ArrowUp: () => pan(0, -60), ArrowDown: () => pan(0, 60),
};
onkeydown = (event) => {
  const { key, target, ctrlKey, metaKey, altKey } = event;
  if (!chosen || ctrlKey || metaKey || altKey || target.matches("#search, select")) return;
  const action = KEYS[key.toLowerCase()] ?? (target === stage && STAGE_KEYS[key]);
  if (!action) return;
  event.preventDefault();
  action();
};

function follow(hash) {
  const row = rows.find((each) => each.cells && hash === `#pair-${each.id}`);
  if (!row) return false;
  openPair(row);
  $("viewer").scrollIntoView();
  stage.focus({ preventScroll: true });
  return true;
}
onhashchange = () => follow(location.hash);
// Links are followed at once, and also when the page already has their address.
addEventListener("click", (event) => {
  const { target, ctrlKey, metaKey, shiftKey } = event;
  if (!target.hash || ctrlKey || metaKey || shiftKey) return;
  event.preventDefault();
  history.pushState(null, "", target.hash);
  follow(target.hash);
});

if (stage.clientWidth < 500) view.mode = "flip";
if (rows[0]?.cells && !follow(location.hash)) openPair(rows[0]);
