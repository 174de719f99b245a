// Loading the scenes' pictures, and redrawing them for another black and white.

const files = new Map();

function loadScript(src) {
  const script = make("script", { src });
  const { promise, resolve, reject } = Promise.withResolvers();
  Object.assign(script, { resolve, onerror: reject, onload: reject });
  document.head.append(script);
  return promise.finally(() => script.remove());
}

// Each script in a report's folder calls this with what it holds.
const receive = (content) => document.currentScript.resolve(content);

function loadImage(src) {
  return new Promise((resolve, onerror) => make("img", { onload: (event) => resolve(event.target), onerror, src }));
}

// Values are stored as the three high bytes of float32, one byte after the other, deflated.
async function loadValues(url) {
  const { body } = await fetch(run.folder ? await loadScript(url) : url);
  const bytes = new Uint8Array(await new Response(body.pipeThrough(new DecompressionStream("deflate"))).arrayBuffer());
  const count = bytes.length / 3;
  const bits = new Uint32Array(count).map((_, i) => (bytes[i] << 24) | (bytes[count + i] << 16) | (bytes[2 * count + i] << 8));
  return new Float32Array(bits.buffer);
}

// Returns a file's entry, which gets `content` or `isBroken`. The stage is drawn again when it does.
function file(name) {
  if (!files.has(name)) {
    const entry = { url: sceneSet.urls[name] };
    files.set(name, entry);
    (name.endsWith(".bin") ? loadValues : loadImage)(entry.url)
      .then((content) => (entry.content = content), () => (entry.isBroken = true))
      .then(redraw);
  }
  return files.get(name);
}

function fromValues(values, [left, top, right, bottom], black, white) {
  const pixels = new ImageData(right - left, bottom - top);
  values.forEach((value, i) => {
    pixels.data.fill((255 * (value - black)) / (white - black), 4 * i, 4 * i + 3);
    pixels.data[4 * i + 3] = 255;
  });
  const canvas = make("canvas", { width: pixels.width, height: pixels.height });
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

// Blending does the arithmetic, since a page on file:// may not read the pixels of a picture.
function fromBytes(image, black, white) {
  const pen = make("canvas", { width: image.width, height: image.height }).getContext("2d");
  const blend = (operation, level) => {
    pen.globalCompositeOperation = operation;
    pen.fillStyle = `rgb(${level} ${level} ${level})`;
    pen.fillRect(0, 0, image.width, image.height);
  };
  const gain = 255 / (white - black);
  pen.drawImage(image, 0, 0);
  blend("difference", 255);
  blend("lighter", Math.max(0, black));
  blend("difference", 255);
  if (gain > 1) blend("color-dodge", Math.min(254, 255 - 255 / gain));
  else blend("multiply", 255 * gain);
  blend("lighter", Math.max(0, -black) * gain);
  pen.globalCompositeOperation = "destination-in";
  pen.drawImage(image, 0, 0);
  return pen.canvas;
}

// Returns a loaded file as something to draw. `stored` are its own levels, and `box` its place.
function shaded(entry, box, stored, levels) {
  if (!levels) return entry.content;
  if (entry.levels !== String([stored, levels])) {
    const above = levels.map((level) => level - stored[0]);
    entry.levels = String([stored, levels]);
    entry.canvas = entry.content instanceof Float32Array ? fromValues(entry.content, box, ...above)
      : fromBytes(entry.content, ...above.map((level) => (255 * level) / (stored[1] - stored[0])));
  }
  return entry.canvas;
}
