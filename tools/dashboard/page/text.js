// Whatever comes from a daemon reaches the page through these, and so only ever as text.

export function element(id) {
  return document.getElementById(id);
}

export function make(tag, text = '', className = '') {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

export function show(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

export function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

export function rounded(value) {
  return String(Number(value.toPrecision(3)));
}

export function duration(microseconds) {
  if (microseconds < 999.5) return `${rounded(microseconds)} µs`;
  return microseconds < 999500 ? `${rounded(microseconds / 1e3)} ms` : `${rounded(microseconds / 1e6)} s`;
}

export function span(seconds) {
  if (seconds < 120) return `${Math.floor(seconds)} s`;
  return seconds < 7200 ? `${Math.floor(seconds / 60)} min` : `${Math.floor(seconds / 3600)} h`;
}

// In UTC, as observatories keep their logs.
export function clock(seconds) {
  return new Date(seconds * 1e3).toISOString().slice(11, 19);
}
