// Asks for an overview four times a second, and for the rest only when that says it has changed.
import { Charts } from './charts.js';
import { disableControls, showControls } from './controls.js';
import { showFaultShapes, showLastFault } from './fault.js';
import { clear, drawCommands, drawPixels, drawSlopes } from './maps.js';
import { readReport } from './report.js';
import { Scale } from './scale.js';
import { showSky, showSkyAge } from './sky.js';
import { SkyCharts } from './sky_charts.js';
import { showEvents, showFigures, showLoops, showLost, showRanks, showState } from './status.js';
import { element, make, show, span } from './text.js';

const POLL_MS = 250;
const PATIENCE_MS = 3000;
const MAPS = [
  { id: 'pixels', of: 'sensor', draw: drawPixels },
  { id: 'slopes', of: 'sensor', draw: drawSlopes },
  { id: 'commands', of: 'mirror', draw: drawCommands },
].map((map) => ({ ...map, scale: new Scale(map.id, () => { shown = new Map(); }) }));

const query = new URLSearchParams(location.search);
let charts = null;
let skyCharts = null;
let chosen = 0;
let shown = new Map();  // the revision of each thing on the page
let layout = null;
let answeredMs = performance.now();
const captions = new Map();

async function ask(what, read = (response) => response.json()) {
  const response = await fetch(`loops/${chosen}/${encodeURIComponent(what)}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Error(`${what}: status ${response.status}`);
  return read(response);
}

async function readArray(response) {
  const numbers = new Float32Array(await response.arrayBuffer());
  return { width: numbers[0], height: numbers[1], step: numbers[2], values: numbers.subarray(3) };
}

async function whenChanged(name, revision, update) {
  const revisions = shown;  // which a redraw may replace meanwhile
  if (revisions.get(name) === revision) return;
  await update();
  revisions.set(name, revision);
}

function offerChoices(kind) {
  const select = element(`${kind}-choice`);
  const names = layout ? layout[`${kind}s`].map((entry) => entry.name) : [];
  const before = select.value;
  select.replaceChildren(...names.map((name) => Object.assign(make('option', name), { value: name, selected: name === before })));
  select.hidden = names.length === 0;
}

async function updateMap({ id, of, draw, scale }, loop) {
  const entry = layout && layout[`${of}s`].find(({ name }) => name === element(`${of}-choice`).value);
  const topic = entry && `${id}.${entry.name}`;
  const array = entry && loop.arrays[topic];
  const size = `${element(id).clientWidth} ${element('events-panel').clientHeight}`;  // which a fault changes
  await whenChanged(id, array ? `${topic} ${array.revision} ${loop.layout_revision} ${size}` : loop.layout_revision, async () => {
    const values = array && await ask(topic, readArray);
    const drawable = values && values.width > 0;
    clear(element(id));
    scale.hideBar();
    scale.subject = `${loop.label} ${topic}`;
    const lacksBoxes = id === 'slopes' && entry && entry.boxes.length + entry.points.length === 0;
    captions.set(id, drawable && !lacksBoxes ? draw(element(id), entry, values, scale) : lacksBoxes ? 'no boxes or pupils are set' : 'nothing yet');
  });
  // The daemon may be alive while its camera is not.
  const isOld = Boolean(array && loop.status) && array.age_s > 2 * loop.status.interval_s + 1;
  show(`${id}-note`, `${isOld ? `${span(array.age_s)} OLD: ` : ''}${captions.get(id)}`);
  element(id).classList.toggle('is-old', isOld);
}

async function updateSky({ sky }) {
  showSkyAge(sky);
  await whenChanged('sky', sky && sky.revision, async () => {
    const detail = await ask('sky');
    const { report, unreadable } = readReport(detail.report);
    showSky(report, unreadable);
    skyCharts.show(report, detail.history);
  });
}

async function update() {
  const loops = await ask('overview');
  const number = Math.max(0, loops.findIndex((loop) => [loop.label, encodeURIComponent(loop.label)].includes(location.hash.slice(1))));
  if (number !== chosen) [chosen, shown] = [number, new Map()];
  const loop = loops[chosen];
  showLoops(loops, chosen, (clicked) => { location.hash = encodeURIComponent(loops[clicked].label); });
  showState(loop);
  showLastFault(loop);
  showControls(loops, chosen);
  await whenChanged('detail', loop.revision, async () => {
    const detail = await ask('detail');
    showFigures(loop.status, detail);
    showRanks(loop.status);
    charts.show(detail, loop.status);
    showEvents(detail.events);
  });
  await whenChanged('layout', loop.layout_revision, async () => {
    layout = await ask('layout');
    ['sensor', 'mirror'].forEach(offerChoices);
    element('no-matrix').hidden = !layout || layout.has_matrix;
  });
  // Banners change the panels' height, so it counts as a change of the shapes.
  await whenChanged('fault', `${loop.has_fault_shapes && loop.last_fault.time_ns} ${element('events-panel').clientHeight}`, async () => {
    showFaultShapes(loop.last_fault, loop.has_fault_shapes && await ask('fault'));
  });
  if (query.get('view') === 'sky') await updateSky(loop);
  else for (const map of MAPS) await updateMap(map, loop);
}

async function poll() {
  try {
    await update();
    answeredMs = performance.now();
  } catch (error) {
    [chosen, shown] = [0, new Map()];  // the next server may know other loops
    disableControls();
    showLost(`no usable answer from the dashboard's server for ${span((performance.now() - answeredMs) / 1e3)} (${error.message})`);
  }
  setTimeout(poll, POLL_MS);
}

function redraw() {
  const isSky = query.get('view') === 'sky';
  document.documentElement.classList.toggle('light', query.get('theme') === 'light');
  document.querySelector('main').classList.toggle('of-sky', isSky);
  element('view-loop').setAttribute('aria-pressed', !isSky);
  element('view-sky').setAttribute('aria-pressed', isSky);
  if (charts) [charts, skyCharts].forEach((old) => old.destroy());
  [charts, skyCharts] = [new Charts(), new SkyCharts()];
  shown = new Map();
}

// The address keeps the choice, for a bookmark or a reload.
function choose(name, value) {
  if (value) query.set(name, value);
  else query.delete(name);
  const search = query.toString();
  history.replaceState(null, '', `${search ? `?${search}` : location.pathname}${location.hash}`);
  redraw();
}

addEventListener('resize', redraw);
addEventListener('hashchange', disableControls);  // until the page shows the newly chosen loop
element('theme').onclick = () => choose('theme', query.get('theme') === 'light' ? '' : 'light');
element('view-loop').onclick = () => choose('view', '');
element('view-sky').onclick = () => choose('view', 'sky');
redraw();
poll();
