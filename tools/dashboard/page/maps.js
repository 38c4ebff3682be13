// The sensor's image, its slopes and the mirror. y runs upward, as in a FITS viewer. Each returns its caption.
import { colour, rounded } from './text.js';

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

// From blue at -1 through grey to orange at 1, which leaves red for saturation.
function signed(share) {
  const end = share < 0 ? [70, 160, 255] : [255, 190, 70];
  const part = Math.min(1, Math.abs(share) || 0);
  return `rgb(${[52, 60, 72].map((middle, at) => Math.round(middle + part * (end[at] - middle)))})`;
}

function drawBars(canvas, values, fill = () => colour('first')) {
  const height = values.length * canvas.clientHeight / canvas.clientWidth;
  const ctx = frame(canvas, values.length, height);
  const scale = height / 2 / (largest(values) || 1);
  values.forEach((value, at) => {
    ctx.fillStyle = fill(at);
    ctx.fillRect(at + 0.1, height / 2, 0.8, value * scale);
  });
  ctx.fillStyle = colour('faint');
  ctx.fillRect(0, height / 2, values.length, ctx.lineWidth);
}

export function drawPixels(canvas, sensor, { width, height, step, values }) {
  const [low, high] = range(values);
  const caption = `${sensor.width} × ${sensor.height}, from ${rounded(low)} to ${rounded(high)}`;
  if (height === 1) {
    drawBars(canvas, values);
    return caption;
  }
  const picture = Object.assign(document.createElement('canvas'), { width, height });
  const image = new ImageData(width, height);
  values.forEach((value, at) => {
    image.data.fill(255 * Math.sqrt((value - low) / (high - low)), 4 * at, 4 * at + 3);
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

function drawArrows(canvas, sensor, pairAt, longest) {
  const ctx = frame(canvas, sensor.width, sensor.height);
  const [dots, lines] = [new Path2D(), new Path2D()];
  sensor.boxes.forEach(([x0, y0, width, height], at) => {
    const [x, y, scale] = [x0 + width / 2, y0 + height / 2, width / longest];
    const [dx, dy] = pairAt(at);
    dots.rect(x - width / 12, y - width / 12, width / 6, width / 6);
    lines.moveTo(x, y);
    lines.lineTo(x + dx * scale, y + dy * scale);
  });
  ctx.fillStyle = colour('faint');
  ctx.fill(dots);
  ctx.strokeStyle = colour('first');
  ctx.lineWidth *= 1.5;
  ctx.stroke(lines);
}

export function drawSlopes(canvas, sensor, { values }) {
  const most = largest(values) || 1;
  const pairs = values.length / 2;
  const pairAt = (at) => (sensor.slope_order === 'xxyy' ? [values[at], values[pairs + at]] : [values[2 * at], values[2 * at + 1]]);
  const caption = `rms ${rounded(rms(values))}`;
  if (sensor.boxes.length > 0) {
    drawArrows(canvas, sensor, pairAt, most);
    return `${caption} px; the longest line is about ${rounded(most)} px`;
  }
  if (sensor.height === 1 || sensor.type === 'vector') {
    drawBars(canvas, values);
    return `${caption}, largest ${rounded(most)}`;
  }
  const side = sensor.pupils.length > 0 ? sensor.pupils[0][2] : 0;
  const ctx = side > 0 ? frame(canvas, 2 * side + 1, side) : frame(canvas, sensor.width, sensor.height);
  sensor.points.forEach((point, at) => {
    (side > 0 ? pairAt(at) : [values[at]]).forEach((value, axis) => {
      ctx.fillStyle = signed(value / most);
      ctx.fillRect(point % sensor.width + axis * (side + 1), Math.floor(point / sensor.width), 1.05, 1.05);
    });
  });
  return `${side > 0 ? 'x and y; ' : ''}${caption}; colours span ±${rounded(most)}`;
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

export function drawCommands(canvas, mirror, { values }) {
  // One that is locked between equal limits does not count, as in the daemon.
  const isSaturated = (at) => (values[at] <= mirror.min[at]) !== (values[at] >= mirror.max[at]);
  const saturated = values.filter((_, at) => isSaturated(at)).length;
  const most = largest(values);
  const fill = (at) => (isSaturated(at) ? '#ff2d20' : signed(values[at] / most));
  const caption = `${saturated} of ${values.length} saturated (red)`;
  if (!mirror.map && values.length < 12) {
    drawBars(canvas, values, fill);
    return `${caption}: ${Array.from(values, rounded).join(', ')}`;
  }
  mirror.places = mirror.places || mirror.map || discOf(mirror.min.length);
  const { width, height, pixels } = mirror.places;
  const ctx = frame(canvas, width, height);
  pixels.forEach((pixel, at) => {
    ctx.fillStyle = fill(at);
    if (pixel >= 0) ctx.fillRect(pixel % width + 0.04, Math.floor(pixel / width) + 0.04, 0.92, 0.92);
  });
  return `${caption}; ${most > 0 ? `colours span ±${rounded(most)}` : 'all 0'}${mirror.map ? '' : '; places guessed'}`;
}
