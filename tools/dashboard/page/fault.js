// The panel of the last fault, and the banner that says what to do in a hold or a fault.
import { drawCommands } from './maps.js';
import { clock, element, make, show, span } from './text.js';

// A fault's shape is always drawn from the lowest limit to the highest, and has no colour bar.
const LIMITS_SCALE = { range: ({ standard }) => standard, showBar: () => {} };

function withoutState(message) {
  return message.replace(/^fault: /, '');
}

export function showLastFault({ status, stale, last_fault: fault, silent_s: silentS }) {
  element('fault-panel').className = fault ? 'fault' : '';
  show('last-fault', fault ? withoutState(fault.message) : status ? 'none' : '–');
  // By the daemon's own clock, which may not be the browser's.
  const ago = fault && span(Math.max(0, (status.time_ns - fault.time_ns) / 1e9 + silentS));
  show('last-fault-time', fault ? `${clock(fault.time_ns / 1e9)} UTC, ${ago} ago` : '');
  // A daemon whose engine has failed exits, so that advice must outlast it.
  const remedy = status && (!stale || status.cause === 'engine_failure') && status.remedy;
  element('remedy').hidden = !remedy;
  element('remedy').className = remedy ? status.state : '';
  show('remedy', remedy ? `What to do: ${remedy}` : '');
}

// Draws the mirrors that caused the fault, or all of them if its cause lay elsewhere.
export function showFaultShapes(fault, shapes) {
  element('shape-panel').hidden = !shapes;
  document.querySelector('main').classList.toggle('has-shapes', Boolean(shapes));
  if (!shapes) return;
  const mirrors = shapes.mirrors.filter(({ name, shape }) => shape && (fault.mirrors.length === 0 || fault.mirrors.includes(name)));
  show('shape-time', `${clock(fault.time_ns / 1e9)} UTC`);
  show('shape-note', fault.shape);
  const canvases = mirrors.map(() => make('canvas'));
  element('shapes').replaceChildren(...mirrors.map(({ name }, at) => {
    const figure = make('figure');
    const plot = make('div', '', 'plot');
    canvases[at].id = `shape-of-${name}`;
    plot.append(canvases[at]);
    figure.append(plot, make('figcaption', name));
    return figure;
  }));
  mirrors.forEach((mirror, at) => {
    drawCommands(canvases[at], mirror, { values: mirror.shape }, LIMITS_SCALE);
  });
}
