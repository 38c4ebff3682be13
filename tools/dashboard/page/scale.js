// The scale of one map, and its colour bar. It is held, so that a loop that has run away cannot look like a good one.
import { element, rounded, show } from './text.js';

const GRADIENT_STOPS = 16;

// The next of 1, 2 and 5 times a power of ten.
export function roundedUp(value) {
  if (!(value > 0)) return 0;
  const decade = 10 ** Math.floor(Math.log10(value));
  return decade * [1, 2, 5, 10].find((factor) => factor * decade >= value);
}

export class Scale {
  constructor(id, redraw) {
    this.id = id;
    this.held = new Map();  // by subject, so that a look at another sensor or loop loses nothing
    this.subject = '';
    this.wantsFit = false;
    element(`${id}-fit`).onclick = () => {
      this.wantsFit = !(this.held.delete(this.subject) && this.hasStandard);
      redraw();
    };
  }

  // Ranges are [low, high]. `standard` follows from the configuration, where one does, and `fitted` from this
  // frame. Without a standard, the first frame that shows anything sets the range.
  range({ standard, fitted, mayWiden }) {
    const before = this.held.get(this.subject);
    if (before && mayWiden) this.held.set(this.subject, [Math.min(before[0], fitted[0]), Math.max(before[1], fitted[1])]);
    if (!before && (this.wantsFit || !standard) && fitted[0] < fitted[1]) this.held.set(this.subject, fitted);
    const held = this.held.get(this.subject);
    [this.wantsFit, this.hasStandard] = [false, Boolean(standard)];
    show(`${this.id}-fit`, held && standard ? 'Reset' : 'Fit');
    return held || standard || [fitted[0] - 1, fitted[0] + 1];
  }

  // `colourAt` takes the share of the range, from 0 to 1.
  showBar([low, high], colourAt, unit = '') {
    const stops = Array.from({ length: GRADIENT_STOPS + 1 }, (_, at) => colourAt(at / GRADIENT_STOPS));
    element(`${this.id}-colours`).style.background = `linear-gradient(to right, ${stops.join(', ')})`;
    show(`${this.id}-low`, rounded(low));
    show(`${this.id}-high`, `${rounded(high)}${unit}`);
    element(`${this.id}-bar`).classList.remove('is-empty');
  }

  hideBar() {
    element(`${this.id}-bar`).classList.add('is-empty');
  }
}
