// The sensor's image, its slopes and the mirror. y runs upward, as in a FITS viewer. Each returns its caption.
import { roundedUp } from './scale.js';
import { colour, rounded } from './text.js';

const ARROW_COLOURS = 16;

// Clears the canvas, and makes its units those of a picture of this size in its middle.
function frame(canvas, width, height) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const ctx = canvas.getContext('2d');
  const scale = Math.min(canvas.width / width, canvas.height / height);
  ctx.setTransform(scale, 0, 0, -scale, (canvas.width - scale * width) / 2, (canvas.height + scale * height) / 2);
  ctx.lineWidth = Math.max(1, canvas.height / 400) / scale;
  return ctx;
}

export function clear(canvas) {
  frame(canvas, 1, 1);
}

function range(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  return low <= high ? [low, high] : [0, 0];
}

function largest(values) {
  return Math.max(...range(values).map(Math.abs));
}

function rms(values) {
  return Math.sqrt(values.reduce((sum, value) => sum + value * value, 0) / values.length);
}

// From 0 at the low end of a range to 1 at its high end, and no further.
function shareOf(value, [low, high]) {
  const share = (value - low) / (high - low);
  return Number.isNaN(share) ? 0.5 : Math.min(1, Math.max(0, share));
}

function around(most) {
  return [-most, most];
}

function beyond(values, [low, high]) {
  const count = values.filter((value) => value < low || value > high).length;
  return count > 0 ? `; ${count} beyond the scale` : '';
}

function blend(from, to, part) {
  return `rgb(${from.map((start, at) => Math.round(start + part * (to[at] - start)))})`;
}

// From blue through grey to orange, which leaves red for saturation.
function signed(share) {
  return blend([52, 60, 72], share < 0.5 ? [70, 160, 255] : [255, 190, 70], Math.abs(2 * share - 1));
}

// From blue to orange, both of which show on a light and on a dark page.
function heat(share) {
  return blend([60, 150, 255], [255, 130, 20], share);
}

function grey(share) {
  return blend([0, 0, 0], [255, 255, 255], Math.sqrt(share));
}

// The bars rise and fall from the middle of the range.
function drawBars(canvas, values, span, fill = (at) => signed(shareOf(values[at], span))) {
  const height = values.length * canvas.clientHeight / canvas.clientWidth;
  const ctx = frame(canvas, values.length, height);
  values.forEach((value, at) => {
    ctx.fillStyle = fill(at);
    ctx.fillRect(at + 0.1, height / 2, 0.8, (shareOf(value, span) - 0.5) * height);
  });
  ctx.fillStyle = colour('faint');
  ctx.fillRect(0, height / 2, values.length, ctx.lineWidth);
}

// For values whose unit the page cannot know. The room is for their ordinary changes.
function roomFor(values) {
  return around(roundedUp(2 * largest(values)));
}

export function drawPixels(canvas, sensor, { width, height, step, values }, scale) {
  const [low, high] = range(values);
  const caption = `${sensor.width} × ${sensor.height}, from ${rounded(low)} to ${rounded(high)}`;
  if (height === 1) {
    const span = scale.range({ fitted: roomFor(values) });
    drawBars(canvas, values, span);
    scale.showBar(span, signed);
    return caption + beyond(values, span);
  }
  // A star that fades must look dimmer, but one that appears must not turn the image white.
  const span = scale.range({ fitted: [low, high], mayWiden: true });
  scale.showBar(span, grey);
  const picture = Object.assign(document.createElement('canvas'), { width, height });
  const image = new ImageData(width, height);
  values.forEach((value, at) => {
    image.data.fill(255 * Math.sqrt(Number.isFinite(value) ? shareOf(value, span) : 0), 4 * at, 4 * at + 3);
    image.data[4 * at + 3] = 255;
  });
  picture.getContext('2d').putImageData(image, 0, 0);
  const ctx = frame(canvas, sensor.width, sensor.height);
  ctx.imageSmoothingEnabled = width > canvas.height;
  ctx.drawImage(picture, 0, 0, width * step, height * step);
  if (sensor.scrambled) return `${caption}; in the camera's own order, so without boxes`;
  const outlines = [...sensor.boxes, ...sensor.pupils];
  ctx.strokeStyle = outlines.length > 2000 ? '#3ecf8e40' : '#3ecf8ea0';
  ctx.beginPath();
  outlines.forEach((box) => ctx.rect(...box));
  ctx.stroke();
  return sensor.boxes.length > 0 ? `${caption}; ${sensor.boxes.length} boxes` : caption;
}

// A slope at the top of the scale, or beyond it, is drawn as long as its box is wide.
function drawArrows(canvas, sensor, pairAt, scale) {
  const lengths = sensor.boxes.map((_, at) => Math.hypot(...pairAt(at)));
  const narrowest = range(sensor.boxes.map(([, , width]) => width))[0];
  const span = scale.range({ standard: [0, narrowest / 10], fitted: [0, roundedUp(largest(lengths))] });
  scale.showBar(span, heat, ' px');
  const ctx = frame(canvas, sensor.width, sensor.height);
  const dots = new Path2D();
  const linesByColour = Array.from({ length: ARROW_COLOURS + 1 }, () => new Path2D());
  sensor.boxes.forEach(([x0, y0, width, height], at) => {
    const [x, y, stretch] = [x0 + width / 2, y0 + height / 2, width / Math.max(span[1], lengths[at])];
    const [dx, dy] = pairAt(at);
    dots.rect(x - width / 16, y - width / 16, width / 8, width / 8);
    const lines = linesByColour[Math.round(ARROW_COLOURS * shareOf(lengths[at], span))];
    lines.moveTo(x, y);
    lines.lineTo(x + dx * stretch, y + dy * stretch);
  });
  ctx.fillStyle = colour('faint');
  ctx.fill(dots);
  ctx.lineWidth *= 1.5;
  linesByColour.forEach((lines, at) => {
    ctx.strokeStyle = heat(at / ARROW_COLOURS);
    ctx.stroke(lines);
  });
  return beyond(lengths, span);
}

export function drawSlopes(canvas, sensor, { values }, scale) {
  const pairs = values.length / 2;
  const pairAt = (at) => (sensor.slope_order === 'xxyy' ? [values[at], values[pairs + at]] : [values[2 * at], values[2 * at + 1]]);
  const caption = `rms ${rounded(rms(values))}`;
  if (sensor.boxes.length > 0) return `${caption} px${drawArrows(canvas, sensor, pairAt, scale)}`;
  const side = sensor.pupils.length > 0 ? sensor.pupils[0][2] : 0;
  // A pyramid's slopes saturate near 1.
  const span = scale.range(side > 0 ? { standard: around(1), fitted: around(roundedUp(largest(values))) } : { fitted: roomFor(values) });
  scale.showBar(span, signed);
  if (sensor.height === 1 || sensor.type === 'vector') {
    drawBars(canvas, values, span);
    return `${caption}, largest ${rounded(largest(values))}${beyond(values, span)}`;
  }
  const ctx = side > 0 ? frame(canvas, 2 * side + 1, side) : frame(canvas, sensor.width, sensor.height);
  sensor.points.forEach((point, at) => {
    (side > 0 ? pairAt(at) : [values[at]]).forEach((value, axis) => {
      ctx.fillStyle = signed(shareOf(value, span));
      ctx.fillRect(point % sensor.width + axis * (side + 1), Math.floor(point / sensor.width), 1.05, 1.05);
    });
  });
  return `${side > 0 ? 'x and y; ' : ''}${caption}${beyond(values, span)}`;
}

// The points of a square grid that are nearest its centre, row by row, which is how most mirrors are made.
function discOf(count) {
  const discs = [0, 1].map((extra) => {
    const side = Math.round(2 * Math.sqrt(count / Math.PI)) + extra;
    const distance = (pixel) => Math.hypot(pixel % side - (side - 1) / 2, Math.floor(pixel / side) - (side - 1) / 2);
    const nearest = [...Array(side * side).keys()].sort((one, other) => distance(one) - distance(other));
    const isWhole = count === nearest.length || distance(nearest[count]) > distance(nearest[count - 1]) + 1e-9;
    return { width: side, height: side, pixels: nearest.slice(0, count).sort((one, other) => one - other), isWhole };
  });
  return discs.find((disc) => disc.isWhole) || discs[0];
}

export function drawCommands(canvas, mirror, { values }, scale) {
  // One that is locked between equal limits does not count, as in the daemon.
  const isSaturated = (at) => (values[at] <= mirror.min[at]) !== (values[at] >= mirror.max[at]);
  const saturated = values.filter((_, at) => isSaturated(at)).length;
  const limits = [range(mirror.min)[0], range(mirror.max)[1]];
  const middle = (limits[0] + limits[1]) / 2;
  const reach = roundedUp(largest(values.map((value) => value - middle)));
  const span = scale.range({ standard: limits, fitted: [middle - reach, middle + reach] });
  scale.showBar(span, signed);
  const fill = (at) => (isSaturated(at) ? '#ff2d20' : signed(shareOf(values[at], span)));
  const caption = `${saturated} of ${values.length} saturated (red)${beyond(values, span)}`;
  if (!mirror.map && values.length < 12) {
    drawBars(canvas, values, span, fill);
    return `${caption}: ${Array.from(values, rounded).join(', ')}`;
  }
  mirror.places = mirror.places || mirror.map || discOf(mirror.min.length);
  const { width, height, pixels } = mirror.places;
  const ctx = frame(canvas, width, height);
  pixels.forEach((pixel, at) => {
    ctx.fillStyle = fill(at);
    if (pixel >= 0) ctx.fillRect(pixel % width + 0.04, Math.floor(pixel / width) + 0.04, 0.92, 0.92);
  });
  return `${caption}${mirror.map ? '' : '; places guessed'}`;
}
