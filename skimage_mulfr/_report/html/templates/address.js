// The address holds what is on the screen, so that a link or Back brings the same again.
// It is like #pair-3&x=120&y=80&zoom=2&mode=flip.

const FILTERS = ["search", "method", "state"];
// A page that was only opened keeps its plain address, which opens at the top.
let isTouched = false;

function address() {
  const sorting = headings.find((heading) => heading.ariaSort);
  const facts = {
    ...(slice && {
      scene: sceneSet.scenes.indexOf(scene), plane: slice.plane.at(-1), channel: slice.channel ?? "all",
      x: +view.x.toFixed(2), y: +view.y.toFixed(2), zoom: +view.scale.toPrecision(6), levels: ownLevels(),
    }),
    mode: view.mode, divider: view.mode === "divider" && view.divider.toFixed(3),
    reference: view.onReference, map: view.map && $("opacity").value,
    ...Object.fromEntries(FILTERS.map((id) => [id, $(id).value])),
    sort: sorting && [sorting.cellIndex, sorting.ariaSort],
  };
  const given = Object.entries(facts).filter(([, value]) => value || value === 0);
  return `#pair-${chosen?.key ?? ""}&${new URLSearchParams(given)}`;
}

// Browsers refuse frequent changes of the address, so a drag or a turn of the wheel waits for a pause.
let pause;
function remember(delay = 0) {
  const write = () => address() === location.hash || history.replaceState(null, "", address());
  clearTimeout(pause);
  if (isTouched && !isOpening) delay ? (pause = setTimeout(write, delay)) : write();
}

// Shows what an address holds, and the page's first state for whatever it lacks.
async function follow(hash) {
  clearTimeout(pause);
  const facts = Object.fromEntries(new URLSearchParams(hash.slice(1)));
  const number = (key) => (isFinite(facts[key]) ? +facts[key] : undefined);
  for (const id of FILTERS) $(id).value = facts[id] ?? "";
  for (const select of [$("method"), $("state")]) select.selectedIndex = Math.max(0, select.selectedIndex);
  const [column, order] = facts.sort?.split(",") ?? [];
  sortBy(headings[column], order);

  const modes = [...$("modes").children].map((mode) => mode.value);
  view.mode = modes.includes(facts.mode) ? facts.mode : stage.clientWidth < 500 ? "flip" : "beside";
  view.map = "map" in facts;
  $("opacity").value = facts.map ?? $("opacity").defaultValue;
  moveDivider(number("divider") ?? 0.5);
  const row = rows.find((each) => `pair-${each.key}` in facts) ?? rows[0];
  if (!row?.cells && !row?.picture.rows[0].cells) return;
  if (!(await openPair(row))) return;
  view.onReference = "reference" in facts;
  show(row, sceneSet?.scenes[facts.scene] ?? scene);
  if (slice && "channel" in facts) stepTo(number("plane"), number("channel") ?? null);
  if (slice && facts.levels) setLevels(facts.levels.split(",").map(Number));
  if (["x", "y", "zoom"].every((key) => number(key) >= 0)) lookAt(+facts.x, +facts.y, +facts.zoom);
  describe();
}

function goToViewer() {
  $("viewer").scrollIntoView();
  stage.focus({ preventScroll: true });
}

for (const kind of ["pointerdown", "keydown", "input", "click"]) addEventListener(kind, () => (isTouched = true), true);
onhashchange = () => follow(location.hash);
// A link to a pair keeps the filters and the mode, and Back returns from it.
addEventListener("click", (event) => {
  const { target, ctrlKey, metaKey, shiftKey } = event;
  if (!target.row || ctrlKey || metaKey || shiftKey) return;
  event.preventDefault();
  remember();
  history.pushState(null, "", target.hash);
  openPair(target.row);
  goToViewer();
});

follow(location.hash);
// After Back or a reload, the browser returns to where the reader had scrolled.
if (location.hash && performance.getEntriesByType("navigation")[0]?.type === "navigate") goToViewer();
