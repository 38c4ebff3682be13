// The buttons of --control. The token stays in this tab's session storage, and travels only in a header.
import { clock, element, rounded, show } from './text.js';

const TOKEN_KEY = 'aortc-token';
const ORDER_PATIENCE_MS = 3000;
const OUTCOMES = {
  waiting: ['waiting for the daemon', ''],
  done: ['done', 'closed'],
  refused: ['refused', 'error'],
  unanswered: ['no reply', 'warning'],
};

let target = null;  // the loop that the page shows now, with its number
let awaited = null;  // this page's last order
let confirmed = '';  // the change of gain that the operator has been asked about
let posting = Promise.resolve();

function say(text, className = '') {
  show('order-outcome', text);
  element('order-outcome').className = className;
}

function showLock() {
  const isUnlocked = sessionStorage.getItem(TOKEN_KEY) !== null;
  element('unlock-form').hidden = isUnlocked;
  element('orders').hidden = !isUnlocked;
}

function lock() {
  sessionStorage.removeItem(TOKEN_KEY);
  showLock();
}

// An answer with an error becomes an exception that has `isRefusal`.
async function post(path, token, body, signal) {
  const headers = { Authorization: `Bearer ${token}`, 'Content-Type': 'application/json' };
  const response = await fetch(path, { method: 'POST', headers, body: JSON.stringify(body), signal });
  if (response.status === 401) lock();
  if (!response.ok) throw Object.assign(new Error((await response.text()).trim()), { isRefusal: true });
  return response.json();
}

async function unlock(event) {
  event.preventDefault();
  const token = element('token').value.trim();
  element('token').value = '';
  awaited = null;
  try {
    await post('unlock', encodeURIComponent(token), {}, AbortSignal.timeout(ORDER_PATIENCE_MS));
    sessionStorage.setItem(TOKEN_KEY, token);
    say('');
    showLock();
  } catch (error) {
    say(`Not unlocked: ${error.message}`, 'error');
  }
}

function forgetQuestion() {
  confirmed = '';
  show('set-gain', 'Set');
}

// Each order waits for the one before it, so that they reach the server in the order of the clicks.
function give(op, name, fields = {}) {
  const { number: loop, label, status, control } = target;
  const order = { label, title: `${clock(Date.now() / 1e3)} ${label}, ${name}` };
  const signal = AbortSignal.timeout(ORDER_PATIENCE_MS);
  const body = { op, run: status.run, shown_ms: control.shown_ms, ...fields };
  awaited = order;
  forgetQuestion();
  say(`${order.title}: ${OUTCOMES.waiting[0]}`);
  posting = posting.then(async () => {
    try {
      order.number = (await post(`loops/${loop}/order`, sessionStorage.getItem(TOKEN_KEY), body, signal)).number;
    } catch (error) {
      const why = error.isRefusal ? `refused: ${error.message}` : 'no answer from the dashboard, so check the state';
      if (awaited === order) say(`${order.title}: ${why}`, 'error');
    }
  });
}

// Why a new gain deserves a second look, if it does.
function questionAbout(gain, { status, control }) {
  if (status.adapted) return 'This overrules aortc adapt until the gain is set back, or adapt is restarted.';
  const present = control.gain && control.gain.largest;
  if (Math.abs(gain) > (present ? 2 * Math.abs(present) : 1)) return `${gain} is far above the present gain.`;
  return '';
}

function setGain(event) {
  event.preventDefault();
  const gain = element('gain').valueAsNumber;
  const question = questionAbout(gain, target);
  if (question && confirmed !== `${gain} ${question}`) {
    [awaited, confirmed] = [null, `${gain} ${question}`];
    show('set-gain', 'Set anyway');
    say(question, 'warning');
    return;
  }
  element('gain').value = '';
  give('gain', `gain ${gain}`, { gain, overrules_adapt: Boolean(target.status.adapted) });
}

function gainText({ status, control: { gain } }) {
  const value = gain ? rounded(gain.largest) : '–';
  const text = gain && gain.count > 1 ? `Largest of ${gain.count} gains ${value}` : `Gain ${value}`;
  return status && status.adapted ? `${text}, under adapt` : text;
}

// For when the page may not be showing the loop that the operator means.
export function disableControls() {
  element('order-buttons').disabled = true;
}

export function showControls(loops, number) {
  const loop = loops[number];
  element('controls').hidden = !loop.control;
  if (!loop.control) return;
  if (target && target.label !== loop.label) {
    element('gain').value = '';
    if (confirmed) say('');
    forgetQuestion();
  }
  target = { ...loop, number };
  element('order-buttons').disabled = !loop.status;
  show('order-target', loop.label);
  show('gain-now', gainText(loop));
  const ordered = awaited && loops.find(({ label }) => label === awaited.label);
  const order = ordered && ordered.control.orders.find((one) => one.number === awaited.number);
  if (!order) return;
  const [word, className] = OUTCOMES[order.outcome];
  say(`${awaited.title}: ${word}${order.message ? `: ${order.message}` : ''}`, className);
  if (order.outcome === 'done' || order.outcome === 'refused') awaited = null;
}

for (const op of ['close', 'open', 'flatten']) element(`order-${op}`).onclick = () => give(op, op);
element('unlock-form').onsubmit = unlock;
element('gain-form').onsubmit = setGain;
element('set-gain').onclick = (event) => event.detail < 2;  // a double click must not answer its own question
element('gain-form').onkeydown = (event) => !(event.repeat && event.key === 'Enter');  // nor may a held key
element('gain').oninput = forgetQuestion;
element('lock').onclick = lock;
showLock();
