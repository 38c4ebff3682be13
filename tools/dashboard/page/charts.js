// The histograms, and the percentiles over time.
import { clock, colour, duration, element } from './text.js';

const BINS_PER_DECADE = 16;
const SHORTEST_US = 1;
const PERCENTILES = [['p50', 'first'], ['p99', 'second'], ['p99.9', 'third'], ['max', 'fourth']];

const deadlineLine = {
  id: 'deadline',
  afterDatasetsDraw(chart, _, { axis, valueUs }) {
    if (!valueUs) return;
    const { ctx, chartArea: area } = chart;
    const at = chart.scales[axis].getPixelForValue(valueUs);
    const upright = axis === 'x';
    const gap = Chart.defaults.font.size / 3;
    ctx.save();
    ctx.strokeStyle = ctx.fillStyle = colour('fault');
    ctx.lineWidth = gap / 2.5;
    ctx.setLineDash([gap * 1.5, gap]);
    ctx.beginPath();
    ctx.moveTo(upright ? at : area.left, upright ? area.top : at);
    ctx.lineTo(upright ? at : area.right, upright ? area.bottom : at);
    ctx.stroke();
    ctx.font = `${Chart.defaults.font.size}px system-ui, sans-serif`;
    ctx.textBaseline = upright ? 'top' : 'bottom';
    ctx.textAlign = upright ? 'right' : 'left';
    const label = [`deadline ${duration(valueUs)}`, upright ? at - gap : area.left + gap, upright ? area.top + gap : at - gap];
    Object.assign(ctx, { strokeStyle: colour('panel'), lineWidth: gap, lineJoin: 'round' });  // clears the curves behind it
    ctx.setLineDash([]);
    ctx.strokeText(...label);
    ctx.fillText(...label);
    ctx.restore();
  },
};

export function logAxis(label, title) {
  return {
    type: 'logarithmic',
    title: { display: Boolean(title), text: title, padding: 0 },
    ticks: { callback: label, maxRotation: 0 },
    afterBuildTicks(axis) {
      axis.ticks = [];
      for (let decade = Math.ceil(Math.log10(axis.min)); 10 ** decade <= axis.max; ++decade) axis.ticks.push({ value: 10 ** decade });
    },
  };
}

// Whole decades around the values, with room for the deadline's label.
function spanDecades(axis, values) {
  axis.min = 10 ** Math.floor(Math.log10(Math.max(SHORTEST_US, Math.min(...values))));
  axis.max = 10 ** Math.ceil(Math.log10(2 * Math.max(SHORTEST_US, ...values)));
}

function makeChart(id, datasets, scales, deadlineAxis) {
  const size = Chart.defaults.font.size;
  return new Chart(element(id), {
    type: 'line',
    data: { datasets },
    plugins: [deadlineLine],
    options: {
      animation: false, maintainAspectRatio: false, parsing: false, events: [], scales,
      elements: { point: { radius: 0 }, line: { borderWidth: size / 8 } },
      plugins: { legend: { labels: { boxWidth: size, boxHeight: size / 4, padding: size / 2 } }, deadline: { axis: deadlineAxis } },
    },
  });
}

function makeHistogram(id) {
  const series = (label, name, fill) => ({ label, data: [], stepped: true, fill, borderColor: colour(name), backgroundColor: `${colour(name)}44` });
  const counts = { ...logAxis((count) => count.toLocaleString('en', { notation: 'compact' }), 'frames'), min: 0.5 };
  return makeChart(id, [series('last interval', 'second', false), series('since start', 'first', 'start')], { x: logAxis(duration), y: counts }, 'x');
}

// The daemon's bins are too narrow to see. An empty one lies below the axis.
function steps(histogram) {
  const counts = new Map();
  for (const [edgeUs, count] of histogram.bins) {
    const bin = Math.floor(BINS_PER_DECADE * Math.log10(Math.max(edgeUs, SHORTEST_US)));
    counts.set(bin, (counts.get(bin) || 0) + count);
  }
  const bins = [...counts.keys()];
  const points = [];
  for (let bin = Math.min(...bins) - 1; bin <= Math.max(...bins) + 1; ++bin)
    points.push({ x: 10 ** (bin / BINS_PER_DECADE), y: counts.get(bin) || 0.1 });
  return points;
}

function fillHistogram(chart, histogram, deadlineUs) {
  const [recent, total] = histogram ? [steps(histogram), steps(histogram.total)] : [[], []];
  [chart.data.datasets[0].data, chart.data.datasets[1].data] = [recent, total];
  spanDecades(chart.options.scales.x, [deadlineUs || 1000, ...total.map((point) => point.x)]);
  chart.options.scales.y.max = 10 ** Math.ceil(Math.log10(Math.max(10, ...total.map((point) => 2 * point.y))));
}

function fillHistory(chart, history, status) {
  chart.data.datasets.forEach((dataset, at) => {
    dataset.data = history.map((point) => ({ x: point[0], y: Math.max(SHORTEST_US, point[at + 1]) }));
    dataset.spanGaps = status ? 2 * status.interval_s + 2 : false;  // seconds; a longer silence is a gap
  });
  const now = status ? status.time_ns / 1e9 : Date.now() / 1e3;
  const oldest = history.length > 0 ? history[0][0] : now;
  Object.assign(chart.options.scales.x, { min: Math.max(now - 600, Math.min(oldest, now - 60)), max: now });
  spanDecades(chart.options.scales.y, [status ? status.deadline_us : 1000, ...history.flatMap((point) => point.slice(1))]);
}

export class Charts {
  // They take their colours and sizes from the page as it is now.
  constructor() {
    Chart.defaults.font.size = 0.9 * parseFloat(getComputedStyle(document.documentElement).fontSize);
    Chart.defaults.font.family = 'system-ui, sans-serif';
    Chart.defaults.color = colour('faint');
    Chart.defaults.borderColor = colour('line');
    const lines = PERCENTILES.map(([label, name]) => ({ label, data: [], borderColor: colour(name), backgroundColor: colour(name) }));
    Object.assign(lines[3], { showLine: false, pointRadius: Chart.defaults.font.size / 7, order: -1 });  // it often equals p99.9
    const times = { type: 'linear', ticks: { callback: clock, maxRotation: 0, maxTicksLimit: 6, includeBounds: false } };
    this.all = [...['latency', 'jitter', 'applied'].map(makeHistogram), makeChart('history', lines, { x: times, y: logAxis(duration) }, 'y')];
  }

  show(detail, status) {
    const [latency, jitter, applied, history] = this.all;
    const deadlineUs = status ? status.deadline_us : 0;
    fillHistogram(latency, detail.latency, deadlineUs);
    fillHistogram(jitter, detail.jitter, deadlineUs);
    fillHistogram(applied, detail.applied, 0);
    fillHistory(history, detail.history, status);
    for (const chart of this.all) {
      chart.options.plugins.deadline.valueUs = chart === applied ? 0 : deadlineUs;  // which covers only the daemon's part
      chart.update();
    }
  }

  destroy() {
    this.all.forEach((chart) => chart.destroy());
  }
}
