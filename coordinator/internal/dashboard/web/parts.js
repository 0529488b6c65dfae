// The pieces that pages share. Ages are measured against the coordinator's clock, not the viewer's.
import {h} from './dom.js';

const numbers = new Intl.NumberFormat('en', {maximumFractionDigits: 1});
const clocks = new Intl.DateTimeFormat('en-GB', {timeStyle: 'medium'});

export const number = n => numbers.format(n);
export const clock = time => clocks.format(new Date(time));
export const counted = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
export const short = key => key.slice(key.indexOf('/') + 1);
export const explained = (...parts) => parts.filter(Boolean).join(': ');

export function between(from, to) {
  const s = Math.max(0, Math.floor((new Date(to) - new Date(from)) / 1000));
  if (s < 120) return `${s} s`;
  if (s < 7200) return `${Math.floor(s / 60)} min`;
  return s < 172800 ? `${Math.floor(s / 3600)} h` : `${Math.floor(s / 86400)} d`;
}

export const href = (kind, key) => `#/${kind}s/${key.split('/').map(encodeURIComponent).join('/')}`;
export const link = (kind, key, text = short(key)) => h('a', {href: href(kind, key)}, text);
// A row's link is what j and k step through.
export const rowLink = (kind, key) => h('a.row', {href: href(kind, key)}, short(key));

const tones = {
  Ready: 'ready', Open: 'ready', Allocated: 'used', Reserved: 'used', Rolling: 'used', Trial: 'used',
  Allocatable: 'ready', InUse: 'used', Failing: 'critical', Deleting: 'warning', Orphans: 'warning',
  Unhealthy: 'critical', Silent: 'critical', Stalled: 'critical', 'Port conflict': 'critical',
  Draining: 'warning', Paused: 'warning', Withheld: 'warning', 'Asked to finish': 'warning', Restarted: 'warning',
};
export const tone = word => (Object.hasOwn(tones, word) ? tones[word] : 'quiet');
export const pill = word => h(`span.pill.${tone(word)}`, null, word === 'NoAgent' ? 'No agent' : word === 'InUse' ? 'In use' : word);
export const flag = severity => severity && severity !== 'note' && h(`i.dot.${severity}`, {role: 'img', 'aria-label': severity, 'data-tip': `Worst problem: ${severity}`});
export const empty = text => h('p.empty', null, text);
export const legend = items => h('div.legend', null, items.map(([kind, text]) => h('span', null, h(`i.${kind}`), text)));
export const card = (title, aside, ...body) => h('section.card', null, h('div.head', null, h('h2', null, title), aside), body);
export const stat = (kind, label, value, note) => h(`div.stat.${kind}`, null, h('span', null, label), h('b', {'data-stat': label}, value), h('small', null, note));
export const facts = pairs => h('dl.facts', null, pairs.filter(([, value]) => value).map(([name, value]) => h('div', null, h('dt', null, name), h('dd', null, value))));

// A heading that ends in # is a column of numbers.
export function table(heads, rows) {
  const cell = (tag, i, content) => h(heads[i].endsWith('#') ? `${tag}.num` : tag, null, content);
  return h('div.scroll', null, h('table', null,
    h('thead', null, h('tr', null, heads.map((head, i) => cell('th', i, head.replace('#', ''))))),
    h('tbody', null, rows.map(row => h('tr', null, row.map((content, i) => cell('td', i, content)))))));
}

// bar draws [kind, count, name] parts against a total.
export function bar(total, parts) {
  const shown = parts.filter(([, count]) => count > 0);
  const text = shown.map(([, count, name]) => `${number(count)} ${name}`).join(', ') || 'None';
  return h('div.bar', {role: 'img', 'aria-label': text, 'data-tip': text},
    shown.map(([kind, count]) => h(`i.${kind}`, {style: {width: `${100 * count / Math.max(total, 1)}%`}})));
}

const prose = text => text.split('`').map((part, i) => (i % 2 ? h('code', null, part) : part));

function problem(p) {
  const named = [...(p.servers ?? []).map(key => link('server', key)), ...(p.nodes ?? []).map(name => link('node', name))];
  return h(`li.problem.${p.severity}`, {'data-code': p.code},
    h('div.what', null,
      h('b', null, p.code, h('small', null, p.severity)),
      p.subject ? h('a.row', {href: href(p.kind, p.subject)}, p.subject) : h('span', null, 'cluster')),
    h('div', null,
      h('p.cause', null, p.cause),
      h('p.next', null, prose(p.next))),
    h('div.named', null, named, p.affected > named.length && h('span', null, `+${number(p.affected - named.length)}`)));
}

export const problems = list => h('ul.problems', null, list.map(problem));
