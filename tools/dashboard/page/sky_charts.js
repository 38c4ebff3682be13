// The charts of the view of the sky: the figures over time, the spectra, and the variances and laws by mode.
import { logAxis } from './charts.js';
import { clock, colour, element, rounded } from './text.js';

const HISTORY_S = 1800;
const LONGEST_GAP_S = 15;  // as long as a report stays fresh
const MOST_DECADES = 8;
const MOST_MARKS = 4;
const PALETTE = ['first', 'second', 'third', 'fourth'];
const LAWS = [['p', 'predictor', 'second'], ['i', 'integrator', 'first'], ['o', 'operator', 'third']];
// By the report's field: the factor to the unit on the page, and the least top of the axis.
const TRENDS = {
  residual_rms: {}, strehl: { top: 1 }, seeing_arcsec: { top: 1 }, coherence_time_s: { factor: 1e3 },
  optical_gain: { top: 1 }, delay_frames: { top: 3 }, flux: {}, stroke_used: { factor: 100, top: 100 },
};

const lineMarks = {
  id: 'lineMarks',
  afterDatasetsDraw({ ctx, chartArea: area, scales }, _, { hz = [] }) {
    const size = Chart.defaults.font.size;
    ctx.save();
    Object.assign(ctx, { strokeStyle: colour('fourth'), fillStyle: colour('fourth'), textBaseline: 'top', font: `${size}px system-ui, sans-serif` });
    ctx.setLineDash([size / 3, size / 4]);
    hz.forEach((one, rank) => {
      const [x, y] = [scales.x.getPixelForValue(one), area.top + 1.2 * size * rank];
      if (!(x >= area.left && x <= area.right)) return;
      ctx.beginPath();
      ctx.moveTo(x, y);
      ctx.lineTo(x, area.bottom);
      ctx.stroke();
      const side = x > area.right - 4 * size ? -1 : 1;
      ctx.textAlign = side > 0 ? 'left' : 'right';
      ctx.fillText(`${rounded(one)} Hz`, x + side * size / 3, y);
    });
    ctx.restore();
  },
};

const emptyNote = {
  id: 'emptyNote',
  afterDraw({ ctx, chartArea: area, data }) {
    if (data.datasets.some((dataset) => dataset.data.some((point) => Number.isFinite(point.y)))) return;
    ctx.save();
    Object.assign(ctx, { fillStyle: colour('faint'), textAlign: 'center', font: `${Chart.defaults.font.size}px system-ui, sans-serif` });
    ctx.fillText('not known', (area.left + area.right) / 2, (area.top + area.bottom) / 2);
    ctx.restore();
  },
};

function makeChart(id, scales, plugins = []) {
  const size = Chart.defaults.font.size;
  return new Chart(element(id), {
    type: 'line',
    data: { datasets: [] },
    plugins: [emptyNote, ...plugins],
    options: {
      animation: false, maintainAspectRatio: false, parsing: false, events: [], scales,
      elements: { point: { radius: 0 }, line: { borderWidth: size / 8 } },
      plugins: { legend: { labels: { boxWidth: size / 1.5, boxHeight: size / 3, padding: size / 2 } }, lineMarks: {} },
    },
  });
}

function series(label, name, data, more = {}) {
  return { label, data, borderColor: colour(name), backgroundColor: colour(name), ...more };
}

function shortNumber(value) {
  if (value !== 0 && Math.abs(value) < 1e-3) return Number(value.toPrecision(2)).toExponential();
  return value.toLocaleString('en', { notation: 'compact', maximumSignificantDigits: 3 });
}

function modeAxis() {
  const ticks = { precision: 0, maxRotation: 0, maxTicksLimit: 6, includeBounds: false };
  return { type: 'linear', min: 0, title: { display: true, text: 'mode', padding: 0 }, ticks };
}

// Ticks at round times of day, at most three of them.
function placeTimes(axis) {
  const stepS = [30, 60, 120, 300, 600].find((step) => 3 * step >= axis.max - axis.min) || HISTORY_S;
  axis.ticks = [];
  for (let value = Math.ceil(axis.min / stepS) * stepS; value <= axis.max; value += stepS) axis.ticks.push({ value });
}

function makeTrend(field) {
  return makeChart(field, {
    x: { type: 'linear', afterBuildTicks: placeTimes, ticks: { callback: clock, maxRotation: 0 } },
    y: { beginAtZero: true, suggestedMax: TRENDS[field].top, ticks: { callback: shortNumber, maxTicksLimit: 4 } },
  });
}

function fillTrend(chart, field, history) {
  const names = [...new Set(history.flatMap((point) => Object.keys(point[field] || {})))];
  const curve = (name, at) => {
    const data = history.flatMap((point, index) => {
      const value = names.length > 0 ? point[field][name] : point[field];
      const dot = { x: point.time_s, y: Number.isFinite(value) ? value * (TRENDS[field].factor || 1) : NaN };
      return index > 0 && point.time_s - history[index - 1].time_s > LONGEST_GAP_S ? [{ x: dot.x, y: NaN }, dot] : [dot];
    });
    // A point without neighbours would otherwise not show.
    const isAlone = (index) => [data[index - 1], data[index + 1]].every((dot) => !dot || Number.isNaN(dot.y));
    return series(name, PALETTE[at % PALETTE.length], data, { pointRadius: data.map((_, index) => (isAlone(index) ? 2 : 0)) });
  };
  chart.data.datasets = (names.length > 0 ? names : ['']).map(curve);
  chart.options.plugins.legend.display = names.length > 1;
  chart.options.plugins.legend.position = 'right';
  const now = history.length > 0 ? history.at(-1).time_s : Date.now() / 1e3;
  const oldest = history.length > 0 ? history[0].time_s : now;
  Object.assign(chart.options.scales.x, { min: Math.max(now - HISTORY_S, Math.min(oldest, now - 60)), max: now });
}

// A logarithmic axis has no place for a value of 0 or less, such as a variance that is under the noise.
function fillOpenAndClosed(chart, { open, closed }, xAt) {
  const points = (values) => (values || []).map((y, at) => ({ x: xAt(at), y: y > 0 ? y : NaN })).filter(({ x }) => x !== null);
  chart.data.datasets = [series('open', 'third', points(open)), series('closed', 'second', points(closed))];
  const decades = chart.data.datasets.flatMap(({ data }) => data.map(({ y }) => Math.log10(y))).filter(Number.isFinite);
  const top = decades.length > 0 ? Math.floor(Math.max(...decades)) + 1 : 0;
  const bottom = Math.max(top - MOST_DECADES, Math.floor(Math.min(top - 2, ...decades)));
  Object.assign(chart.options.scales.y, { min: 10 ** bottom, max: 10 ** top });
}

function fillSpectra(chart, { psd, lines }) {
  const hz = psd.hz || [];
  fillOpenAndClosed(chart, psd, (at) => (hz[at] > 0 ? hz[at] : null));
  const positive = hz.filter((one) => one > 0);
  const [min, max] = positive.length > 1 ? [Math.min(...positive), Math.max(...positive)] : [1, 1000];
  Object.assign(chart.options.scales.x, { min, max });
  chart.options.plugins.lineMarks.hz = (lines || []).slice(0, MOST_MARKS).map((line) => line.hz);
}

function fillLaws(chart, { adapt: { laws, gains }, optical_gains: opticalGains }) {
  const points = (values) => (values || []).map((y, x) => ({ x, y: y === null ? NaN : y }));
  const dots = { showLine: false, pointRadius: Chart.defaults.font.size / (gains && gains.length > 300 ? 12 : 6) };
  const ofLaw = ([letter, label, name]) => {
    const modes = [...laws].filter((law) => law === letter).length;
    return modes > 0 ? [series(`${modes} ${label}`, name, points(gains).filter(({ x }) => laws[x] === letter), dots)] : [];
  };
  chart.data.datasets = laws ? LAWS.flatMap(ofLaw) : [series('law not known', 'faint', points(gains), dots)];
  if (opticalGains) chart.data.datasets.push(series('optical gain', 'fourth', points(opticalGains), { stepped: 'middle' }));
}

function spanModes(chart) {
  const last = chart.data.datasets.map(({ data }) => (data.length > 0 ? data.at(-1).x : 0));
  chart.options.scales.x.max = Math.max(1, ...last);
}

export class SkyCharts {
  // Make them after Charts, which sets the colours and sizes.
  constructor() {
    this.trends = Object.keys(TRENDS).map(makeTrend);
    this.spectra = makeChart('psd', { x: logAxis(shortNumber, 'Hz'), y: logAxis(shortNumber) }, [lineMarks]);
    this.variances = makeChart('variances', { x: modeAxis(), y: logAxis(shortNumber) });
    this.laws = makeChart('laws', { x: modeAxis(), y: { beginAtZero: true, suggestedMax: 1 } });
    this.all = [...this.trends, this.spectra, this.variances, this.laws];
  }

  show(report, history) {
    Object.keys(TRENDS).forEach((field, at) => fillTrend(this.trends[at], field, history));
    fillSpectra(this.spectra, report);
    fillOpenAndClosed(this.variances, report.variances, (mode) => mode);
    fillLaws(this.laws, report);
    [this.variances, this.laws].forEach(spanModes);
    this.all.forEach((chart) => chart.update());
  }

  destroy() {
    this.all.forEach((chart) => chart.destroy());
  }
}
