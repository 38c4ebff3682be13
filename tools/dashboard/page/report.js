// Reads a report on the sky into values that are safe to draw: see docs/adapt.md.

const isNumber = Number.isFinite;
const isText = (value) => typeof value === 'string';
const isObject = (value) => typeof value === 'object' && value !== null && !Array.isArray(value);
const orNull = (fits) => (value) => value === null || value === undefined || fits(value);
const listOf = (fits) => (value) => Array.isArray(value) && value.every(fits);
const isNumbers = listOf(orNull(isNumber));
const isNamedNumbers = (value) => isObject(value) && isNumbers(Object.values(value));
const isLine = (line) => isObject(line) && isNumber(line.hz) && isNumbers([line.mode, line.open_rms, line.closed_rms]);
const isActuator = (one) => isObject(one) && isText(one.mirror) && isNumber(one.actuator);

const SHAPE = {
  adapt: {
    state: isText, laws: (laws) => isText(laws) && /^[oip]*$/.test(laws), gains: isNumbers,
    improvement: isNumber, fallbacks: isNumber, ncpa_share: isNumber,
  },
  delay_frames: isNumber, optical_gain: isNumber, optical_gains: isNumbers, residual_rms: isNumber,
  flux: isNamedNumbers, stroke_used: isNamedNumbers,
  variances: { open: isNumbers, closed: isNumbers },
  psd: { hz: isNumbers, open: isNumbers, closed: isNumbers },
  lines: listOf(isLine), silent_actuators: listOf(isActuator),
  r0_m: isNumber, seeing_arcsec: isNumber, coherence_time_s: isNumber, strehl: isNumber, wavelength_m: isNumber,
  error_nm: { fitting: isNumber, temporal: isNumber, noise: isNumber, total: isNumber },
};

// Returns every field of SHAPE, with null for what is not known, and the names of those that were unreadable.
export function readReport(body) {
  const unreadable = [];
  const read = (value, shape, name) => {
    const isSection = isObject(shape);
    const fits = (isSection ? isObject : shape)(value);
    if (!fits && value !== null && value !== undefined) unreadable.push(name);
    if (!isSection) return fits ? value : null;
    const fields = Object.entries(shape).map(([key, part]) => [key, read(fits ? value[key] : null, part, name ? `${name}.${key}` : key)]);
    return Object.fromEntries(fields);
  };
  const report = read(body, SHAPE, '');
  const dropUnlessAsLong = (section, key, other) => {
    if (!report[section][key] || !other || report[section][key].length === other.length) return;
    report[section][key] = null;
    unreadable.push(`${section}.${key}`);
  };
  ['open', 'closed'].forEach((key) => dropUnlessAsLong('psd', key, report.psd.hz));
  dropUnlessAsLong('adapt', 'laws', report.adapt.gains);
  return { report, unreadable };
}
