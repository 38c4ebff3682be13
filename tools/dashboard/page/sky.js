// The words and numbers of the view of the sky.
import { element, make, rounded, show, span } from './text.js';

const UNKNOWN = '–';
const MOST_LINES = 4;
const MOST_ACTUATORS = 12;
const STATES = new Map([
  ['measuring', ['measuring', 'open']],
  ['adapting', ['adapting', 'closed']],
  ['fallen_back', ['fallen back', 'hold']],
  ['operator', ["operator's law", 'open']],
]);

function figure(value, unit = '', scale = 1) {
  return Number.isFinite(value) ? `${rounded(value * scale)}${unit}` : UNKNOWN;
}

// Of several sensors or mirrors, the heading has room only for the one that `pick` chooses. The chart has all.
function showWorst(field, numbers, pick, text) {
  const known = Object.entries(numbers || {}).filter(([, value]) => value !== null);
  const worst = pick(...known.map(([, value]) => value));
  show(`${field}-now`, text(worst));
  show(`${field}-more`, known.length > 1 ? known.find(([, value]) => value === worst)[0] : '');
}

function counts(value) {
  return Number.isFinite(value) ? value.toLocaleString('en', { notation: 'compact', maximumSignificantDigits: 3 }) : UNKNOWN;
}

// `sky` is the overview's: null before the first report.
export function showSkyAge(sky) {
  const isStale = Boolean(sky) && sky.stale;
  element('sky').classList.toggle('is-absent', !sky);
  element('sky').classList.toggle('is-old', isStale);
  let note = '';
  if (!sky) note = 'No report on the sky yet. To get one, close the loop and run: aortc adapt CONFIG';
  if (isStale) {
    const since = sky.of_another_run ? 'since the daemon restarted' : `for ${span(sky.age_s)}`;
    note = `STALE: no report ${since}. Is aortc adapt running, and the loop closed?`;
  }
  element('sky-note').hidden = !note;
  show('sky-note', note);
}

function showAdapt({ adapt, silent_actuators: silent }, unreadable) {
  const [words, className] = STATES.get(adapt.state) || [adapt.state || UNKNOWN, 'stale'];
  show('adapt-state', words);
  element('adapt-panel').className = className;
  show('adapt-improvement', figure(adapt.improvement, ' ×'));
  show('adapt-fallbacks', adapt.fallbacks === null ? UNKNOWN : String(adapt.fallbacks));
  show('adapt-ncpa', figure(adapt.ncpa_share, '%', 100));

  const names = (silent || []).slice(0, MOST_ACTUATORS).map(({ mirror, actuator }) => `${mirror} ${actuator}`);
  if (silent && silent.length > names.length) names.push(`and ${silent.length - names.length} more`);
  show('silent', silent ? names.join(', ') || 'none' : UNKNOWN);
  element('silent').className = names.length > 0 ? 'error' : '';

  element('sky-unreadable').hidden = unreadable.length === 0;
  show('sky-unreadable', `Left out, since the report has them in an unexpected form: ${unreadable.join(', ')}`);
}

function showTrendFigures(report) {
  show('residual_rms-now', figure(report.residual_rms));
  show('strehl-now', report.strehl === null ? UNKNOWN : report.strehl.toFixed(2));
  show('strehl-more', report.wavelength_m === null ? '' : `at ${figure(report.wavelength_m, ' µm', 1e6)}`);
  show('seeing_arcsec-now', figure(report.seeing_arcsec, '″'));
  show('seeing_arcsec-more', report.r0_m === null ? '' : `r0 ${figure(report.r0_m, ' cm', 100)}`);
  show('coherence_time_s-now', figure(report.coherence_time_s, ' ms', 1e3));
  show('optical_gain-now', figure(report.optical_gain));
  show('delay_frames-now', figure(report.delay_frames, ' frames'));
  showWorst('flux', report.flux, Math.min, counts);
  showWorst('stroke_used', report.stroke_used, Math.max, (share) => figure(share, '%', 100));
}

function showBudget(errorsNm) {
  const mostNm = Math.max(...Object.values(errorsNm));
  element('budget').replaceChildren(...Object.entries(errorsNm).flatMap(([term, nm]) => {
    const bar = make('i', '', term);
    bar.style.width = `${nm > 0 ? 100 * nm / mostNm : 0}%`;
    return [make('span', term), bar, make('b', figure(nm, ' nm'))];
  }));
}

function showLines(lines) {
  if (!lines || lines.length === 0) {
    element('lines').replaceChildren(make('span', lines ? 'none' : UNKNOWN));
    return;
  }
  const rows = lines.slice(0, MOST_LINES).map((line) => [
    figure(line.hz), Number.isFinite(line.mode) ? String(line.mode) : UNKNOWN, figure(line.open_rms), figure(line.closed_rms),
  ]);
  element('lines').replaceChildren(
    ...['Hz', 'mode', 'open', 'closed'].map((head) => make('span', head, 'faint')),
    ...rows.flat().map((cell) => make('span', cell)));
}

export function showSky(report, unreadable) {
  showAdapt(report, unreadable);
  showTrendFigures(report);
  showBudget(report.error_nm);
  showLines(report.lines);
}
