// What happened in a run, seen from outside the engine: table writes, broker traffic, and the machines' own lives.

import { toDelivery } from '../../lib/deliveries/rules/view.ts';
import { toFoundRow } from '../../lib/deliveries/store.ts';

const jsonOrNothing = (text) => {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
};

export function push(map, key, value) {
  if (map.has(key)) map.get(key).push(value);
  else map.set(key, [value]);
}

export function emptyHistory() {
  return {
    /** By delivery id: `{at, doc, due, expiresAtMs, view}` for each write. `view()` is what the API would show. */
    rows: new Map(),
    /** By rollout id: `{at, status}`. */
    rollouts: new Map(),
    /** By delivery id: `{at, kind, machineId, sequence, sentAtMs, hadAgent}`, where the kind is `sent` or `routed`. */
    commands: new Map(),
    /** The deliveries whose place on the outbound queue was given out more than once. */
    wasGivenTwice: new Set(),
    /** By machine: `{at, suffix, body}` for all that it got as far as the broker. */
    said: new Map(),
    /** By machine: `{at, state}`. */
    states: new Map(),
    /** By machine: the times at which its own link lost something. */
    losses: new Map(),
    /** The deliveries whose success reached a gateway. */
    wasHeard: new Set(),
    /** The subjects of the gateways' other messages. */
    replies: [],
    /** `{request, call?, caller, at, answeredAt?, id?, code?}`. */
    requests: [],
    /** By machine: `{at, doc}` for each write of its record. */
    records: new Map(),
    /** `{machineId, usesSdk, tools, disk, from, to?}` for each computer. A clone is a second one with the same id. */
    hosts: [],
    /** The ground truth: `{id, host, disk, type, targetId, sequence, version, at, endedAt?, result?, cutAt?}` for each run. */
    runs: [],
    /** Each is called once, with the computer, as an SDK agent starts a run. */
    onNextRun: [],
    hooks: [],
    logs: [],
    /** `{from, to, what}`: trouble on our side. */
    trouble: [],
    /** In the order of events, as text. Only kept for a replay. */
    trace: undefined,
  };
}

export function record(fleet, history) {
  const now = () => fleet.clock.nowMs();
  const { trace } = history;
  fleet.ports.table.watchers.push(({ pk, sk }, item) => {
    trace?.(`write ${pk} ${sk} ${item?.doc}`);
    if (pk === 'ROLLOUTS') push(history.rollouts, sk, { at: now(), status: JSON.parse(item.doc).status });
    if (pk.startsWith('MACHINES#')) push(history.records, sk, { at: now(), doc: JSON.parse(item.doc) });
    if (!pk.startsWith('M#')) return;
    const { due, expiresAtMs } = item;
    const { id, row } = toFoundRow(item);
    push(history.rows, id, { at: now(), doc: row, due, expiresAtMs, view: () => toDelivery(row) });
  });
  const { outbound } = fleet.queues.byName;
  const take = outbound.take.bind(outbound);
  outbound.take = (most) => {
    const messages = take(most);
    for (const { body } of messages.filter(({ receiveCount }) => receiveCount > 1)) {
      trace?.(`given again ${body}`);
      for (const { id } of JSON.parse(body).entries) history.wasGivenTwice.add(id);
    }
    return messages;
  };
  fleet.broker.watchers.push(({ kind, subject, body: text }) => {
    trace?.(`${kind} ${subject} ${text.slice(0, 240)}`);
    const [root, machineId, ...rest] = subject.split('.');
    const isOwnSuccess = kind === 'heard' && text.includes('"DONE"') && machineId !== 'rogue';
    if (isOwnSuccess) history.wasHeard.add(JSON.parse(text).delivery.dispatchId);
    if (root !== 'machine' || kind === 'heard') return;
    const suffix = rest.join('.');
    const body = jsonOrNothing(text);
    const isFromMachine = /^(heartbeat|delivery\.result|execution\.ack|installed-agent|script-execution\.result)/;
    if (kind === 'routed' && isFromMachine.test(suffix)) push(history.said, machineId, { at: now(), suffix, body });
    else if (body?.delivery) {
      const { dispatchId, sequence, sentAtMs } = body.delivery;
      push(history.commands, dispatchId, {
        at: now(),
        kind,
        machineId,
        sequence,
        sentAtMs,
        hadAgent: fleet.broker.machines.has(machineId),
      });
    } else if (kind === 'sent' && suffix !== 'delivery.control') history.replies.push(subject);
  });
}

export function recordMachine(fleet, history, machine) {
  const now = () => fleet.clock.nowMs();
  push(history.states, machine.id, { at: now(), state: machine.state });
  machine.watchers.push((event) => {
    history.trace?.(`${machine.id} ${event.lost ? `loses ${event.lost} ${event.body.slice(0, 240)}` : event}`);
    if (event.lost) push(history.losses, machine.id, now());
    else push(history.states, machine.id, { at: now(), state: event });
  });
}
