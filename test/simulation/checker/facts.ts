// The checker imports nothing from lib. It knows the wire protocol, the stored field names and the promises.

export const OFFLINE_AFTER_MS = 150_000;

export const hasResult = ({ status, reason }) => status === 'DONE' || reason === 'AGENT_ERROR';
export const wasInterrupted = ({ lastError }) => !!lastError?.startsWith('Interrupted');
export const isOpen = ({ status }) => status === 'PENDING' || status === 'ACKED';
export const machineOf = (id) => id.slice(21);
export const inRange = (at, from, to) => at >= from && at <= to;

const endingOf = (doc) => `${doc?.status} ${doc?.reason}`;
/** The row as it was stored at that time. */
export const docAt = ({ writes }, at) => writes.findLast((write) => write.at <= at)?.doc;

/** One delivery's whole story. */
function storyOf(facts, id, writes) {
  const machineId = machineOf(id);
  const first = writes[0];
  const { type, targetId, overrides = {} } = first.doc;
  const commands = facts.commands.get(id) ?? [];
  const said = facts.said.get(machineId) ?? [];
  const version = first.doc.payload?.json?.version;
  const signalOf = ({ suffix, body }) =>
    (suffix === 'execution.acknowledge' &&
      (body.executionId ?? (body.type === type && body.targetId)) === targetId &&
      'ACKED') ||
    (suffix === 'installed-agent' && body.agentType === targetId && body.version === version && 'DONE') ||
    (suffix === 'script-execution.result' && body.execution_id === targetId && (body.exit_code ? 'FAILED' : 'DONE'));
  const hosts = facts.hosts.filter((host) => host.machineId === machineId);
  const bySignals = hosts.some(({ usesSdk }) => !usesSdk);
  const allRuns = facts.runs.filter((run) => run.id === id);
  const answers = said.flatMap((message) => {
    const result = message.body?.delivery?.dispatchId === id ? message.body.result : signalOf(message);
    return result ? { at: message.at, result } : [];
  });
  const skips = overrides.offlineBehavior === 'SKIP';
  const { skipWindowSeconds, reconnectWindowSeconds } = facts.rules;
  return {
    id,
    machineId,
    type,
    targetId,
    writes,
    first,
    last: writes.at(-1),
    /** The writes that gave it a final status. */
    verdicts: writes.filter(({ doc }, index) => !isOpen(doc) && endingOf(doc) !== endingOf(writes[index - 1]?.doc)),
    sends: commands.filter(({ kind }) => kind === 'sent'),
    routed: commands.filter(({ kind }) => kind === 'routed'),
    /** A signal names no dispatch, so with two deliveries to one target it may be the other's. */
    hasTwin:
      bySignals &&
      [...facts.rows].filter(([other, [{ doc }]]) => machineOf(other) === machineId && doc.targetId === targetId)
        .length > 1,
    bySignals,
    version,
    wasCloned: hosts.length > 1,
    allRuns,
    said,
    answers,
    /** By the SDK. */
    runs: bySignals ? [] : allRuns,
    skips,
    windowMs: 1000 * (skips ? skipWindowSeconds : (overrides.reconnectWindowSeconds ?? reconnectWindowSeconds)),
    endMs: first.doc.windowEndsAtMs,
  };
}

export const storiesOf = (facts) => [...facts.rows].map(([id, writes]) => storyOf(facts, id, writes));

/** Whether the machine was off or asleep at any time in the span. */
export function wasAway({ states }, machineId, from, to) {
  const own = states.get(machineId) ?? [{ at: 0, state: 'OFF' }];
  return own.some(({ at, state }, index) => state !== 'ON' && at <= to && (own[index + 1]?.at ?? Infinity) >= from);
}

/** Whether it was away, or its own link lost something. */
export const hadOwnTrouble = (facts, machineId, from, to) =>
  wasAway(facts, machineId, from, to) || (facts.losses.get(machineId) ?? []).some((at) => inRange(at, from, to));

/** No message of the machine's, and none of ours, can have been lost. */
export const wasUntroubled = (facts, { machineId, first }) =>
  facts.isCalm && !hadOwnTrouble(facts, machineId, first.at - 200_000, Infinity);

/** How far two of our clocks may differ. */
export const skewOf = ({ faults }) => 2 * (faults.clockSkewMs ?? 0);

/** The longest that a message is on its way between a machine and the broker. */
export const hopOf = ({ faults }) => 20 + (faults.delay ? faults.delayMs : 0);
