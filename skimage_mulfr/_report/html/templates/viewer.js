// Choosing what the stage shows, and saying what that is.

let chosen;
// A picture's outputs keep the order of the ranking, so that a key means one method throughout.
const outputs = () => [...chosen.picture.rows].sort((a, b) => a.method - b.method);

function complain(text) {
  Object.assign($("problem"), { textContent: text, hidden: !text });
}

// Returns whether the reader is still there once the pictures have come.
let isOpening = false;
async function openPair(row) {
  const { number } = row.picture;
  chosen = row;
  sceneSet = scene = slice = undefined;
  view.onReference = false;
  isOpening = true;
  for (const cache of [files, levels]) cache.clear();
  complain("");
  describe();
  const src = `${run.folder}/${number}/scenes.js`;
  const missing = { scenes: [], homes: {}, problem: `${src} is missing. Keep the report's folder whole.` };
  const received = await (run.folder ? loadScript(src).catch(() => missing) : readSceneSet(number));
  if (chosen.picture !== row.picture) return false;
  [sceneSet, isOpening] = [received, false];
  show(chosen);
  return true;
}

async function readSceneSet(number) {
  // Only the first scene set comes before this script.
  if (number && document.readyState === "loading") await new Promise((done) => addEventListener("DOMContentLoaded", done));
  return JSON.parse($(`scenes-${number}`)?.textContent ?? null);
}

const slices = () => scene?.layers[chosen.id]?.slices ?? [];
const planeOf = (each) => each.plane.at(-1) ?? 0;

// Returns the chosen output's slice of this channel that is nearest to this plane.
function nearest(plane, channel) {
  const own = slices().filter((each) => each.channel === channel);
  return own.sort((a, b) => Math.abs(planeOf(a) - plane) - Math.abs(planeOf(b) - plane))[0] ?? slices()[0];
}

// Shows another output in the same place, or else in the scene that it has.
function show(row, wanted = scene) {
  const before = scene;
  chosen = row;
  scene = wanted?.layers[row.id] ? wanted : (sceneSet?.scenes[sceneSet.homes[row.id]] ?? scene);
  slice = scene === before && slice ? nearest(planeOf(slice), slice.channel) : slices()[0];
  const cause = sceneSet?.problem ?? sceneSet?.problems[row.id] ?? "they are not in this file. A report folder has every pair.";
  complain(slice || isOpening ? "" : `No pictures: ${row.cells ? cause : row.reasons[0]}`);
  if (scene !== before) showWorst();
  describe();
}

function stepTo(plane = 0, channel = slice.channel) {
  slice = nearest(plane, channel);
  describe();
}

const channels = () => [...new Set(slices().map((each) => each.channel))].sort((a, b) => (a ?? -1) - (b ?? -1));
const stepPlane = (way) => slice && stepTo(planeOf(slice) + way);
const stepChannel = (way) =>
  slice && stepTo(planeOf(slice), channels().at((channels().indexOf(slice.channel) + way) % channels().length));

function setLevels([black, white]) {
  if (black < white && isFinite(white - black)) levels.set(slice.channel, [black, white]);
  else levels.delete(slice.channel);
  describe();
}

function change(settings) {
  Object.assign(view, settings);
  moveView(...aim);
  describe();
}

const flip = () => change({ mode: "flip", onReference: !view.onReference });
const showReference = () => change({ onReference: true });
const setMode = (mode) => change({ mode, onReference: view.onReference && mode === "flip" });

function showOutput(row) {
  view.onReference = false;
  show(row ?? chosen);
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
  $("locator").hidden = !slice;

  // Every name is laid out and one is shown, so that flipping never moves the picture.
  const reference = () => make("span", {}, "Reference");
  const names = [reference(), ...outputs().map((row) => make("span", {}, swatch(row), row.label, ...badges(row)))];
  names[view.onReference ? 0 : 1 + outputs().indexOf(chosen)].className = "shown";
  $("captions").replaceChildren(...(view.mode === "flip" ? [] : [reference()]), make("div", {}, ...names));

  const key = (place) => make("kbd", { className: "keys" }, place > 9 ? "" : place);
  refill($("outputs"), [
    button(view.onReference, showReference, key(0), make("span", {}, "Reference")),
    ...outputs().map((row, place) =>
      button(row === chosen && !view.onReference, () => showOutput(row), key(place + 1),
        make("span", {}, swatch(row), row.label, ...badges(row)), make("b", {}, row.cells?.[0] ?? ""))),
  ]);

  // Each scene is the worst place of some output, which its button names.
  const scenes = (sceneSet?.scenes ?? []).filter((each) => each.layers[chosen.id]);
  const name = (each, place) => {
    const owner = [chosen, ...outputs()].find((row) => each.layers[row.id]?.reason);
    const whose = owner === chosen ? "" : ` of ${owner.label}`;
    return `${placeOf(each, each.layers[owner.id].slices[0]) || `close-up ${place + 1}`}: ${each.layers[owner.id].reason}${whose}`;
  };
  refill($("scenes"), scenes.length < 2 && !(slice && placeOf(scene, slices()[0])) ? [] : scenes.map((each, place) =>
    button(each === scene && slice === slices()[0], () => ((slice = undefined), show(chosen, each)), name(each, place))));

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
  $("adjust").hidden = !slice;
  if (slice) describeSlice();
  redraw();
  remember();
}

function placeOf({ frame }, { plane, channel }) {
  const places = Object.entries({ frame, plane: plane.join(", ") || null, channel });
  return places.filter(([, at]) => at !== null).map((both) => both.join(" ")).join(", ");
}

const short = (level) => +level.toPrecision(7);

function describeSlice() {
  const planes = slices().filter((each) => each.channel === slice.channel).map(planeOf);
  Object.assign($("plane"), { min: Math.min(...planes), max: Math.max(...planes), value: planeOf(slice) });
  $("plane").nextElementSibling.value = slice.plane.join(", ");
  $("plane").parentElement.hidden = planes.length < 2;
  $("channel").replaceChildren(...channels().map((each) => new Option(each ?? "all", each, false, each === slice.channel)));
  $("channel").parentElement.hidden = channels().length < 2;
  for (const [side, id] of ["black", "white"].entries()) {
    // What is being typed stays, though it may be no level yet.
    if (document.activeElement !== $(id)) $(id).value = short((ownLevels() ?? slice.levels)[side]);
  }
  $("reset").disabled = !ownLevels();
}

function describeView(isFar) {
  $("zoom").textContent = `${Math.round(100 * view.scale)}%`;
  const [black, white] = (ownLevels() ?? slice.levels).map(short);
  const place = placeOf(scene, slice);
  const [left, top, right, bottom] = slice.ref.values ?? [];
  const isDeep = right - left === scene.size[0] && bottom - top === scene.size[1];
  $("shown").textContent = [
    place && `${place[0].toUpperCase()}${place.slice(1)}.`,
    `${scene.size.join(" × ")} pixels, centred on x ${Math.floor(view.x) + slice.corner[0]}, y ${Math.floor(view.y) + slice.corner[1]}.`,
    isCropped() && "The exact pixels are those inside a dashed line, around the worst region; the rest is a preview.",
    isCropped() && !run.folder && "A report folder has more of them.",
    isFar && "This is a preview; zoom in for the exact pixels.",
    (ownLevels() || !slice.isAsStored) && `Shown in 8 bits, with ${black} as black and ${white} as white.`,
    ownLevels() && !slice.isAsStored && !isDeep && `${slice.ref.values ? "Away from the worst region, that" : "That"} ` +
      `stretches 256 steps from ${slice.levels.map(short).join(" to ")}, not the values themselves.`,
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
  worst: showWorst,
  reset: () => setLevels([]),
  map: () => change({ map: !view.map }),
};
for (const [id, action] of Object.entries(ACTIONS)) $(id).onclick = () => (action(), remember());
for (const mode of $("modes").children) mode.onclick = () => setMode(mode.value);
$("opacity").oninput = () => (redraw(), remember(100));
$("plane").oninput = ({ target }) => stepTo(+target.value);
$("channel").oninput = ({ target }) => stepTo(planeOf(slice), channels()[target.selectedIndex]);
$("black").oninput = $("white").oninput = () => {
  const [black, white] = [$("black").valueAsNumber, $("white").valueAsNumber];
  if (black < white) setLevels([black, white]);
};

const KEYS = {
  p: ACTIONS.previous, n: ACTIONS.next, "/": ACTIONS.find, m: ACTIONS.map,
  "-": ACTIONS.out, "+": ACTIONS.in, "=": ACTIONS.in, a: showWhole, w: ACTIONS.worst,
  f: flip, 0: showReference, s: () => setMode("beside"), d: () => setMode("divider"),
  ",": () => stepPlane(-1), ".": () => stepPlane(1), c: () => stepChannel(1),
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
  if (!chosen || ctrlKey || metaKey || altKey || target.matches("#search, select, [type=number]")) return;
  const action = KEYS[key.toLowerCase()] ?? (target === stage && STAGE_KEYS[key]);
  if (!action) return;
  event.preventDefault();
  action();
  remember(event.repeat ? 100 : 0);
};
