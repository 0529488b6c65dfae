// The pages about one set, node or server.
import {h} from './dom.js';
import {nodeStatus, rollout, setBar} from './overview.js';
import {between, card, clock, counted, empty, explained, facts, link, number, pill, problems, rowLink, short, stat, table, tone} from './parts.js';
import {portMap} from './portmap.js';

const title = (kind, name, ...rest) => h('div.title', null, h('span.dim', null, kind), h('h1', null, name), rest);
const namespace = key => key.split('/')[0];
const dial = (address = '', port) => `${address.includes(':') ? `[${address}]` : address}:${port.port}`;
const failed = s => s.actionFailed && explained(s.actionFailed.reason, s.actionFailed.message);
const setOf = s => (s.standalone ? 'None: it stands alone' : s.orphan ? 'None: it is an orphan' : link('set', s.set));

function serverTable(servers, now, column, cell) {
  if (!servers.length) return empty('There are no servers here.');
  return table(['Server', 'Class', 'State', 'For#', 'Address', column, 'Reason'], servers.map(s => [
    rowLink('server', s.key),
    s.class && pill(s.class),
    [s.reason === 'AgentSilent' ? `was ${s.state}` : s.state, s.opsState && s.opsState !== 'None' && h('small.space', null, `opsState ${s.opsState}`)],
    h('span.dim', null, s.since && between(s.since, now)),
    s.ports && dial(s.address, s.ports[0]),
    cell(s),
    h('span.text', null, explained(s.reason, s.message) || s.conflict || failed(s)),
  ]));
}

function timeline(events, now) {
  if (!events.length) return empty('Nothing has been recorded.');
  const latest = events.toReversed();
  return h('ol.timeline', null, latest.map((e, i) => [
    e.run && e.run !== latest[i - 1]?.run && h('li.run', null, `Run ${e.run} on `, link('node', e.node)),
    h(`li.${tone(e.what)}`, null,
      h('time', {datetime: e.time, 'data-tip': e.time}, clock(e.time)),
      h('i.dot'),
      h('p', null, h('b', null, e.what), e.server && link('server', e.server), h('span.text', null, explained(e.reason, e.message))),
      h('small', null, `${between(e.time, now)} ago`)),
  ]));
}

export function setPage({set, time, ...detail}) {
  return [
    title(`Set in ${namespace(set.key)}`, short(set.key)),
    problems(detail.problems),
    h('div.stats', null,
      stat('used', 'In use', number(set.inUse), 'Allocated or Reserved'),
      stat('ready', 'Ready', number(set.ready), 'can be handed out'),
      stat('plain', 'Servers', number(set.replicas), `of ${number(set.target)} wanted${set.extra ? `, and ${number(set.extra)} extra` : ''}`),
      stat('plain', 'Waiting', number(set.waiting), 'callers without a server'),
      stat('plain', 'Unknown', number(set.unknown), 'on silent nodes')),
    h('div.pair', null,
      card('Capacity', null, setBar(set), facts([
        ['Buffer', set.buffer], ['For callers', set.autoscaling?.replicasForCallers && counted(set.autoscaling.replicasForCallers, 'new server')],
        ['Image', set.image], ['Revision', set.revision], ['Working revision', set.workingRevision !== set.revision && set.workingRevision], ['Rollout', rollout(set)],
        ['Failed trials', set.failedTrial && `${number(set.failedTrial.count)}, the next in ${between(time, set.failedTrial.retryTime)}`],
      ])),
      card('Conditions', null, detail.conditions?.length
        ? table(['Type', 'Status', 'Reason'], detail.conditions.map(c => [c.type, c.status, h('span.text', null, explained(c.reason, c.message))]))
        : empty('No coordinator has reported on this set yet.'))),
    card('Servers', null, serverTable(detail.servers, time, 'Node', s => s.node && link('node', s.node)),
      detail.more > 0 && empty(`${counted(detail.more, 'more server')}: search finds each by name.`)),
  ];
}

export function nodePage(detail) {
  const {node, time} = detail;
  const unheard = node.status === 'Silent' || node.status === 'NoAgent';
  const figure = (kind, label, value, note) => (unheard ? stat('plain', label, '?', node.heard && `${number(value)} when last heard`) : stat(kind, label, number(value), note));
  return [
    title('Node', node.name, nodeStatus(node), h('span.dim', null, [node.address, node.closed && `closed: ${node.closed}`].filter(Boolean).join(' · '))),
    problems(detail.problems),
    h('div.stats', null,
      figure('used', 'In use', node.inUse, `of ${counted(node.servers, 'server')}`),
      figure('ready', 'Ready', node.ready, 'can be handed out'),
      figure('plain', 'Free ports', node.freePorts, `of ${number(node.ports)}`),
      stat('plain', 'Last report', node.heard ? [between(node.heard, time), h('small', null, 'ago')] : 'never', detail.agentVersion && `agent ${detail.agentVersion}`)),
    detail.inspectError ? card('Port map', null, empty(`The ports are unknown: ${detail.inspectError}`)) : portMap(detail),
    card('Servers', null, serverTable(detail.servers, time, 'Set', setOf)),
    detail.decisions && card('The agent’s latest decisions', null, timeline(detail.decisions.slice(-50), time)),
  ];
}

export function serverPage({key, server: s, time, ...detail}) {
  const end = s?.lastEnding;
  return [
    title(`Server in ${namespace(key)}`, short(key), pill(s?.state ?? 'Gone')),
    h('p.verdict', null, detail.verdict),
    problems(detail.problems),
    s && card('Now', null, facts([
      ['Class', s.class && pill(s.class)],
      ['Set', setOf(s)],
      ['Node', s.node && link('node', s.node)],
      ...(s.ports ?? []).map(port => [`Port ${port.name}`, h('code', null, dial(s.address, port))]),
      [`${s.state} for`, s.since && between(s.since, time)],
      ['OpsState', s.opsState],
      ['Revision', s.revision],
      ['Deadline', s.windDown?.deadline && `in ${between(time, s.windDown.deadline)}`],
    ])),
    end && card('Last ending', h('span.dim', null, `${between(end.time, time)} ago`), facts([
      ['Reason', end.reason], ['Message', end.message], ['It was', end.formerState], ['Node', end.nodeName && link('node', end.nodeName)],
    ])),
    card('Timeline', h('span.dim', null, 'As this coordinator heard it'), timeline(detail.timeline, time)),
  ];
}
