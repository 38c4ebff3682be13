// The parts of the page that are words and numbers.
import { clock, duration, element, make, rounded, show, span } from './text.js';

function stateOf(loop) {
  return loop.stale ? 'stale' : loop.status.state;
}

function showAlarm(text) {
  element('alarm').hidden = !text;
  show('alarm', text);
  document.body.classList.toggle('is-stale', Boolean(text));
}

// What an operator should act on, whatever the state.
function noticesOf(status) {
  const unknown = (all) => Object.keys(all).filter((name) => all[name].position === 'unknown');
  const notices = [
    ...unknown(status.mirrors).map((name) => `Position of ${name} unknown: aortc ctl CONFIG flatten --from SHAPE`),
    ...unknown(status.offloads).map((name) => `Position of ${name} unknown: aortc ctl CONFIG close ${name} --from SHAPE`),
  ];
  if (status.rate_off_nominal) notices.push(`Frame rate ${rounded(status.measured_rate_hz)} Hz, far from the nominal ${status.rate_hz} Hz`);
  if (status.diverging) notices.push('Diverging: the residual or the stroke in use has grown several times over');
  if (Number.isInteger(status.late_rank)) notices.push(`Rank ${status.late_rank} on ${status.ranks[status.late_rank].host} is late`);
  if (status.unsaved && status.unsaved.length > 0) notices.push(`Unsaved: ${status.unsaved.join(', ')}`);
  return notices;
}

function showNotices(notices) {
  element('notices').hidden = notices.length === 0;
  show('notices', notices.join('\n'));
}

// For when the page itself has no news.
export function showLost(why) {
  document.title = 'STALE · aortc';
  showAlarm(`STALE: ${why}`);
  showNotices([]);
  show('state', 'stale');
  element('state-panel').className = 'stale';
  element('remedy').hidden = true;
  element('loops').replaceChildren();
}

export function showLoops(loops, chosen, choose) {
  const buttons = element('loops').children;
  while (buttons.length > loops.length) buttons[0].remove();
  loops.forEach((loop, number) => {
    const button = buttons[number] || element('loops').appendChild(make('button'));
    const text = `${loop.label}: ${stateOf(loop)}`;
    if (button.textContent !== text) button.textContent = text;  // a click needs its target to stay
    button.className = stateOf(loop);
    button.setAttribute('aria-pressed', number === chosen);
    button.onclick = () => choose(number);
  });
}

export function showState(loop) {
  const { status } = loop;
  document.title = `${stateOf(loop).toUpperCase()} · ${loop.label} · aortc`;
  element('state-panel').className = stateOf(loop);
  show('state', stateOf(loop));
  showNotices(loop.stale ? [] : noticesOf(status));
  if (!status) {
    showAlarm(`NO DATA: waiting for a daemon at ${loop.endpoint}`);
    ['cause', 'about'].forEach((id) => show(id, ''));
  } else {
    const since = `${clock(status.time_ns / 1e9)} UTC, ${span(loop.silent_s)} ago`;
    showAlarm(loop.stale ? `STALE: nothing from ${loop.label} since ${since}` : '');
    const remarks = [loop.stale ? `last seen ${status.state}` : status.explanation || status.cause];
    const apart = Object.entries(status.mirrors).filter(([, mirror]) => mirror.state !== status.state);
    remarks.push(...apart.map(([name, mirror]) => `${name} is ${mirror.state}`));
    element('cause').className = apart.length > 0 ? 'apart' : '';
    if (!status.attached) remarks.push('a mirror is not attached');
    if (Object.values(status.offloads).some((offload) => !offload.attached)) remarks.push('an offload is not attached');
    if (status.attached && !status.settled) remarks.push('ramping');
    if (status.gpu_neighbours > 0) remarks.push('the GPU is shared');
    show('cause', remarks.join('; '));
    show('about', `${status.name} · ${status.engine} · ${status.rate_hz} Hz · up ${span(status.uptime_s)}`);
  }
}

export function showFigures(status, { latency, applied }) {
  const timed = (name, key) => {
    if (!latency || latency.count === 0) return [name, '–'];
    return [name, duration(latency[key]), latency[key] > status.deadline_us];
  };
  const reported = (name, key) => [name, applied && applied.count > 0 ? duration(applied[key]) : '–'];
  const counted = (name) => {
    const count = name === 'late' ? status.frames.late : Object.values(status.sensors).reduce((sum, sensor) => sum + sensor.frames[name], 0);
    return [`${name} so far`, count.toLocaleString('en'), count > 0];
  };
  const figures = !status ? [] : [
    ['frames a second', Number.isFinite(status.measured_rate_hz) ? rounded(status.measured_rate_hz) : '–', status.rate_off_nominal],
    timed('latency p50 now', 'p50_us'), timed('p99 now', 'p99_us'), timed('maximum now', 'max_us'),
    reported('applied p50 now', 'p50_us'),
    ...['late', 'skipped', 'lost', 'rejected'].map(counted),
    reported('applied p99 now', 'p99_us'),
  ];
  element('figures').replaceChildren(...figures.map(([name, text, worrying]) => {
    const figure = make('div', '', worrying ? 'warning' : '');
    figure.append(make('span', name), make('b', text));
    return figure;
  }));
}

export function showRanks(status) {
  const ranks = (status && status.ranks) || [];
  element('ranks').hidden = ranks.length === 0;
  element('ranks').replaceChildren(...ranks.map(({ host, engine, late, latency }, rank) => {
    const times = latency.count > 0 ? `${duration(latency.p50_us)}, p99 ${duration(latency.p99_us)}` : '–';
    const figure = make('div', '', rank === status.late_rank ? 'warning' : '');
    figure.append(make('span', `rank ${rank} · ${host} · ${engine} · ${late.toLocaleString('en')} late`), make('b', times));
    return figure;
  }));
}

export function showEvents(events) {
  const list = element('events');
  const key = JSON.stringify(events);
  if (list.shown === key) return;  // which keeps a selection, and the place scrolled to
  list.shown = key;
  list.replaceChildren(...events.slice().reverse().map((event) => {
    const line = make('li', '', event.severity);
    line.append(make('time', clock(event.time_ns / 1e9)), make('span', event.message));
    return line;
  }));
  if (events.length === 0) list.append(make('li', 'none since the dashboard started', 'stale'));
}
