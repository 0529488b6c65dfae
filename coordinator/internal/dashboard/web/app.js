// Routing, polling and the keyboard.
import {get, Missing} from './api.js';
import {nodePage, serverPage, setPage} from './details.js';
import {h, morph} from './dom.js';
import {nodesPage, overview, problemsPage, setsPage} from './overview.js';
import {clock, empty} from './parts.js';
import {movePort} from './portmap.js';
import {openSearch} from './search.js';

const period = 1000;
const byId = id => document.getElementById(id);
const [page, pulse, stale, tip] = ['page', 'pulse', 'stale', 'tip'].map(byId);
const lists = new Map([['problems', problemsPage], ['sets', setsPage], ['nodes', nodesPage]]);
const details = new Map([['sets', setPage], ['nodes', nodePage], ['servers', serverPage]]);

async function load() {
  const [path, query] = location.hash.slice(2).split('?');
  const [section, ...names] = path.split('/').filter(Boolean);
  if (!section) return overview(...await Promise.all([get('overview'), get('charts')]));
  if (names.length && details.has(section)) return details.get(section)(await get([section, ...names].join('/')));
  if (lists.has(section)) return lists.get(section)(await get('overview'), Number(new URLSearchParams(query).get('page')));
  throw new Missing('there is no such page');
}

let timer;
// turn counts refreshes, so that a slow reply cannot overwrite a later page.
let turn = 0;
let lastHeard;

async function refresh() {
  clearTimeout(timer);
  const mine = ++turn;
  if (document.hidden) return;
  let content, failure;
  try {
    content = await load();
  } catch (error) {
    if (error instanceof Missing) content = [h('div.title', null, h('h1', null, 'Not found')), empty(error.message)];
    else failure = error;
  }
  if (mine !== turn) return;
  timer = setTimeout(refresh, period);
  document.body.classList.toggle('offline', Boolean(failure));
  stale.hidden = !failure;
  say(pulse, failure ? 'Offline' : 'Live');
  if (failure) {
    say(stale, `The coordinator does not answer (${failure.message}). ${lastHeard ? `Nothing here is newer than ${clock(lastHeard)}. ` : ''}Still trying.`);
    return;
  }
  lastHeard = Date.now();
  morph(page, h('div', null, content));
  document.title = `${page.querySelector('h1, h2').textContent} · Berth`;
  showTip(tipped);
}

// say leaves an unchanged text alone, or a screen reader would read it each second.
function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

function navigate() {
  const section = `#/${location.hash.slice(2).split(/[/?]/)[0]}`;
  for (const a of document.querySelectorAll('header nav a')) a.ariaCurrent = a.hash === section ? 'page' : null;
  page.replaceChildren();
  page.focus({preventScroll: true});
  showTip(null);
  refresh();
}

let tipped;
function showTip(element) {
  tipped = element?.isConnected && element.dataset.tip ? element : null;
  tip.hidden = !tipped;
  if (!tipped) return;
  tip.textContent = tipped.dataset.tip;
  const box = tipped.getBoundingClientRect();
  const above = box.top - tip.offsetHeight - 8;
  tip.style.left = `${Math.max(8, Math.min(box.left + (box.width - tip.offsetWidth) / 2, innerWidth - tip.offsetWidth - 24))}px`;
  tip.style.top = `${above > 0 ? above : box.bottom + 8}px`;
}

function switchTheme() {
  const root = document.documentElement;
  const dark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  root.dataset.theme = dark ? 'light' : 'dark';
  try {
    localStorage.theme = root.dataset.theme;
  } catch {
    // Storage is turned off: the choice lasts for this visit.
  }
}

function moveRow(step) {
  const rows = [...page.querySelectorAll('a.row')];
  rows[Math.max(0, rows.indexOf(document.activeElement) + step)]?.focus();
}

const go = hash => () => { location.hash = hash; };
const showKeys = () => byId('keys').showModal();
const keys = new Map(Object.entries({
  '/': openSearch, '?': showKeys, t: switchTheme, o: go('#/'), s: go('#/sets'), n: go('#/nodes'),
  j: () => moveRow(1), k: () => moveRow(-1), Escape: () => showTip(null),
}));

addEventListener('keydown', event => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector('dialog[open]')) return;
  if (movePort(event.target, event.key) || keys.has(event.key)) event.preventDefault();
  keys.get(event.key)?.();
});
for (const type of ['pointerover', 'focusin']) addEventListener(type, event => showTip(event.target.closest('[data-tip]')));
addEventListener('scroll', () => showTip(tipped), {passive: true});
addEventListener('hashchange', navigate);
document.addEventListener('visibilitychange', refresh);
byId('find').addEventListener('click', openSearch);
byId('theme').addEventListener('click', switchTheme);
byId('help').addEventListener('click', showKeys);
for (const dialog of document.querySelectorAll('dialog')) dialog.addEventListener('click', event => event.target === dialog && dialog.close());
navigate();
