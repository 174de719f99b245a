// Drawing, zooming and panning. All lengths are in screen pixels, so that 100% is exact.

const stage = $("stage");
const MOST_TILES = 40;
// (x, y) is the point of the picture at the middle of each pane.
const view = { x: 0, y: 0, scale: 1, mode: "beside", divider: 0.5, onReference: false, map: false };
// Where the reader asked to look. The view returns there when a pane's edges allow it again.
let aim = [0, 0, 1];
let sceneSet, scene, slice;
// The black and white that the reader has set, by channel.
const levels = new Map();
const ownLevels = () => levels.get(slice.channel);
// What the drawing in progress could not use.
let waiting, broken;

function loaded(name, box, isMap) {
  const entry = file(name);
  waiting ||= !entry.content && !entry.isBroken;
  if (entry.isBroken) broken.add(entry.url.startsWith("data:") ? name : entry.url);
  return entry.content && shaded(entry, box, slice.levels, isMap ? undefined : ownLevels());
}

// The boxes of the reference and the output, as [left, top, width, height].
function panes() {
  const { width, height } = stage;
  if (view.mode !== "beside") return [[0, 0, width, height], [0, 0, width, height]];
  const half = Math.floor(width / 2 - 2 * devicePixelRatio);
  return [[0, 0, half, height], [width - half, 0, half, height]];
}

// Draws one picture of the slice. Returns where its parts land, and if only its preview is used.
function paint(pen, picture, [left, top, width, height], { x, y, scale }) {
  const { tiles, preview, values } = picture;
  const image = (name, place) => loaded(name, place, picture === slice.map);
  const [dx, dy] = [left + Math.round(width / 2 - x * scale), top + Math.round(height / 2 - y * scale)];
  const box = ([x0, y0, x1, y1]) => {
    const [a, b, c, d] = [x0, y0, x1, y1].map((at) => Math.round(at * scale));
    return [dx + a, dy + b, c - a, Math.max(1, d - b)];
  };
  const isSeen = ([a, b, w, h]) => a < left + width && a + w > left && b < top + height && b + h > top;
  const seen = [...tiles, ...(values && ownLevels() ? [values] : [])].filter((tile) => isSeen(box(tile)));
  const isFar = preview && (seen.length > MOST_TILES || pen.canvas !== stage);
  const ready = isFar ? [] : seen.filter((tile) => image(tile[4], tile));
  pen.imageSmoothingQuality = "high";
  if (preview && image(preview)) {
    // Tiles are cut out of the preview, which would show through transparent pixels.
    const rest = new Path2D();
    for (const part of [[0, 0, ...scene.size], ...ready]) rest.rect(...box(part));
    pen.save();
    pen.clip(rest, "evenodd");
    pen.imageSmoothingEnabled = true;
    pen.drawImage(image(preview), ...box([0, 0, ...scene.size]));
    pen.restore();
  }
  pen.imageSmoothingEnabled = scale < 1;
  for (const tile of ready) pen.drawImage(image(tile[4], tile), ...box(tile));
  return { box, isFar };
}

function checkerboard(pen) {
  const side = Math.round(8 * devicePixelRatio);
  const cell = make("canvas", { width: 2 * side, height: 2 * side }).getContext("2d");
  for (const square of [0, 1, 2, 3]) {
    cell.fillStyle = square % 3 ? "#999" : "#ccc";
    cell.fillRect((square % 2) * side, (square >> 1) * side, side, side);
  }
  return pen.createPattern(cell.canvas, "repeat");
}

function outline(pen, box, dashes) {
  pen.lineWidth = 1.5 * devicePixelRatio;
  for (const [colour, pattern] of [["#000", []], ["#fff", dashes]]) {
    pen.strokeStyle = colour;
    pen.setLineDash(pattern);
    pen.strokeRect(box[0] - 1, box[1] - 1, box[2] + 2, box[3] + 2);
  }
}

const isCropped = () => String(slice.box) !== String([0, 0, ...scene.size]);

function draw() {
  const pen = stage.getContext("2d");
  pen.clearRect(0, 0, stage.width, stage.height);
  if (!slice) return void (stage.ariaBusy = isOpening);
  [waiting, broken] = [false, new Set()];
  const cut = Math.round(stage.width * { flip: +view.onReference, divider: view.divider }[view.mode]);
  const clips = view.mode === "beside" ? panes()
    : [[0, 0, cut, stage.height], [cut, 0, stage.width - cut, stage.height]];
  // The hidden side is painted too, so that it is loaded when the reader flips.
  for (const [side, pane] of panes().entries()) {
    const clip = new Path2D();
    clip.rect(...clips[side]);
    pen.save();
    pen.clip(clip);
    const { box, isFar } = paint(pen, side && (view.mode === "flip" || !view.onReference) ? slice.dist : slice.ref, pane, view);
    pen.globalCompositeOperation = "destination-over";
    pen.fillStyle = checkerboard(pen);
    if (!waiting) pen.fillRect(...box([0, 0, ...scene.size]));
    pen.globalCompositeOperation = "source-over";
    if (isCropped()) outline(pen, box(slice.box), [6, 6]);
    pen.globalAlpha = $("opacity").value;
    if (view.map && (side || view.mode === "flip")) paint(pen, slice.map, pane, view);
    pen.restore();
    describeView(isFar);
  }
  drawOverview();
  complain(broken.size ? `What you see is blurred or incomplete: ${[...broken][0]} could not be loaded.` : "");
  stage.ariaBusy = waiting;
}

function drawOverview() {
  const [width, height] = scene.size;
  const scale = Math.min(520 / width, 320 / height);
  const size = { width: Math.ceil(width * scale), height: Math.ceil(height * scale) };
  const pen = Object.assign($("overview"), size).getContext("2d");
  const whole = { x: width / 2, y: height / 2, scale };
  const { box } = paint(pen, slice.map, [0, 0, size.width, size.height], whole);
  const [across, down] = panes()[0].slice(2).map((length) => length / view.scale / 2);
  pen.lineWidth = 3;
  pen.strokeStyle = "#5fe3ff";
  const corner = [Math.max(0, view.x - across), Math.max(0, view.y - down)];
  pen.strokeRect(...box([...corner, Math.min(width, view.x + across), Math.min(height, view.y + down)]));
}

let request;
function redraw() {
  stage.ariaBusy = true;
  cancelAnimationFrame(request);
  request = requestAnimationFrame(draw);
}

function wholeScale() {
  const [, , width, height] = panes()[0];
  const scale = Math.min(width / scene.size[0], height / scene.size[1]);
  return scale > 1 ? Math.floor(scale) : scale; // Whole numbers keep all pixels the same size.
}

// Moves the view, but never off the picture.
function moveView(x, y, scale) {
  if (!slice) return;
  view.scale = Math.max(Math.min(1, wholeScale()), Math.min(scale, Math.max(64, wholeScale())));
  [view.x, view.y] = [x, y].map((at, axis) => {
    const [length, half] = [scene.size[axis], panes()[0][2 + axis] / view.scale / 2];
    return 2 * half >= length ? length / 2 : Math.max(half, Math.min(at, length - half));
  });
  redraw();
}

function lookAt(x, y, scale = view.scale) {
  moveView(x, y, scale);
  aim = [view.x, view.y, view.scale];
  remember(100);
}

function showWhole() {
  if (slice) lookAt(0, 0, wholeScale());
}

function showWorst() {
  if (!slice?.worst) return showWhole();
  const close = Math.round(devicePixelRatio * (stage.clientWidth > 500 ? 2 : 1));
  lookAt(...slice.worst, Math.max(close, wholeScale()));
}

function zoomStep(way) {
  const level = Math.log2(view.scale);
  lookAt(view.x, view.y, 2 ** (way > 0 ? Math.floor(level) + 1 : Math.ceil(level) - 1));
}

// Zooms so that what is under the pointer stays there.
function zoomAt({ offsetX, offsetY }, factor) {
  const [x, y] = [offsetX * devicePixelRatio, offsetY * devicePixelRatio];
  const [left, top, width, height] = panes().findLast((pane) => pane[0] <= Math.max(0, x));
  const { x: oldX, y: oldY, scale } = view;
  lookAt(oldX, oldY, scale * factor);
  const change = 1 / scale - 1 / view.scale;
  lookAt(oldX + (x - left - width / 2) * change, oldY + (y - top - height / 2) * change);
}

const pan = (dx, dy) =>
  lookAt(view.x + (dx * devicePixelRatio) / view.scale, view.y + (dy * devicePixelRatio) / view.scale);

const fingers = new Map();
let travel = 0;
const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);

stage.onpointerdown = (event) => {
  if (event.button) return;
  stage.setPointerCapture(event.pointerId);
  fingers.set(event.pointerId, event);
  travel = fingers.size > 1 ? Infinity : 0;
};
stage.onpointermove = (event) => {
  const last = fingers.get(event.pointerId);
  if (!last) return;
  const other = [...fingers.values()].find((finger) => finger !== last);
  fingers.set(event.pointerId, event);
  travel += distance(event, last);
  if (other) zoomAt(other, distance(event, other) / Math.max(1, distance(last, other)));
  else pan(last.clientX - event.clientX, last.clientY - event.clientY);
};
stage.onpointerup = (event) => fingers.delete(event.pointerId) && travel < 6 && flip();
stage.onpointercancel = (event) => fingers.delete(event.pointerId);
stage.onwheel = (event) => {
  // Until the picture is chosen, the wheel scrolls past it. A pinch on a touchpad sets ctrlKey.
  if (document.activeElement !== stage && !event.ctrlKey) return;
  event.preventDefault();
  zoomAt(event, 2 ** (-Math.max(-50, Math.min(50, event.deltaY)) / 100));
};
$("overview").onclick = ({ offsetX, offsetY, target }) =>
  lookAt(...[offsetX, offsetY].map((at) => (at * scene.size[0]) / target.clientWidth));
// A finger that moves over the small map is scrolling the page.
$("overview").onpointermove = (event) => event.buttons && event.pointerType === "mouse" && event.target.onclick(event);

function moveDivider(share) {
  view.divider = Math.max(0, Math.min(1, share));
  $("divider").style.left = `${100 * view.divider}%`;
  $("divider").ariaValueNow = Math.round(100 * view.divider);
  redraw();
  remember(100);
}
$("divider").onpointerdown = (event) => event.target.setPointerCapture(event.pointerId);
$("divider").onpointermove = ({ target, pointerId, clientX }) => {
  const { left, width } = stage.getBoundingClientRect();
  if (target.hasPointerCapture(pointerId)) moveDivider((clientX - left) / width);
};
$("divider").onkeydown = ({ key }) =>
  moveDivider(view.divider + ({ ArrowLeft: -0.02, ArrowRight: 0.02 }[key] ?? 0));

function resize() {
  const { width, height } = $("frame").getBoundingClientRect();
  for (const [side, length] of Object.entries({ width, height })) {
    stage[side] = Math.floor(length * devicePixelRatio);
    stage.style[side] = `${stage[side] / devicePixelRatio}px`;
  }
  moveView(...aim);
}
addEventListener("resize", resize);
resize();
