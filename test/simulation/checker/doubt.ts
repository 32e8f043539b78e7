// Promise 17, from both sides: no run goes unsaid, and no doubt is idle.
import {
  docAt,
  hasResult,
  inRange,
  isOpen,
  OFFLINE_AFTER_MS,
  skewOf,
  wasAway,
  wasInterrupted,
  wasUntroubled,
} from './facts.ts';

/** Why a TIMEOUT with no doubt is too sure of itself. */
function* plainTimeout(facts, { machineId, allRuns, verdicts, said, bySignals, last }) {
  const isOutage = ({ what, from, to }) =>
    what === 'the broker stops' && allRuns.some((run) => !run.host.usesSdk && inRange(run.endedAt, from, to));
  if (facts.trouble.some(isOutage)) yield 'lost its result in our outage';
  const [from, to] = [verdicts[0].at - 2 * OFFLINE_AFTER_MS, verdicts[0].at];
  const isWiped = ({ host, disk }) => host.wipedAt[disk] < from;
  if (allRuns.length > 0 && allRuns.every(isWiped)) yield "lost its agent's journal";
  const isGone =
    wasAway(facts, machineId, from, from) && !facts.states.get(machineId).some(({ at }) => inRange(at, from, to));
  const isStillThere = ({ host }) => host.isClone && !(host.to < from);
  if (facts.isCalm && isGone && !allRuns.some(isStillThere)) yield 'lost its machine';
  const lastWordAt = last.doc.progressAtMs ?? last.doc.ackedAtMs;
  const hasReconnected = said.some(({ at, body }) => body?.connected && inRange(at, lastWordAt + 1, to - 1000));
  if (facts.isCalm && bySignals && hasReconnected) yield 'may have sent its result into a broken link';
}

/** If two agents are never heard in turn, one's word that it has not run a send looks like the whole machine's. */
function wasDeclinedBesideAnUnknownClone(facts, { machineId, wasCloned, allRuns, last: { doc } }) {
  const records = facts.records.get(machineId) ?? [];
  const [from, to] = [allRuns[0].at, doc.finishedAtMs + OFFLINE_AFTER_MS - skewOf(facts)];
  const wasKnown =
    docAt({ writes: records }, from)?.conflict || records.some(({ at, doc }) => doc.conflict && inRange(at, from, to));
  return wasCloned && doc.declined?.notRun.length > 0 && !wasKnown;
}

const ranAgainAfterAWipe = ({ runs }) => runs.some((a) => runs.some((b) => a.host === b.host && a.disk < b.disk));

/** A failure leaves doubt only where its agent had nothing on its journal from before the delivery. */
function hadAnOldJournal(facts, { first, runs }) {
  const isEarlier = (run, other) =>
    other.host === run.host && other.disk === run.disk && other.sentAtMs < first.doc.sequence / 1000 - 4000;
  return runs.length > 0 && runs.every((run) => facts.runs.some((other) => isEarlier(run, other)));
}

export function* doubtIsSaid(facts, stories) {
  for (const story of stories) {
    const { id, last, allRuns } = story;
    const { doc } = last;
    if (last.view().inDoubt || isOpen(doc)) continue;
    if (wasInterrupted(doc)) yield `${id} was interrupted, with no doubt`;
    else if (doc.reason === 'TIMEOUT')
      for (const why of plainTimeout(facts, story)) yield `${id} ${why}, and is a plain TIMEOUT`;
    else if (doc.reason === 'AGENT_ERROR' && !doc.conflict && ranAgainAfterAWipe(story))
      yield `${id} ran on a journal that was lost, and shows only its second failure`;
    else if (allRuns.length > 0 && !hasResult(doc) && !wasDeclinedBesideAnUnknownClone(facts, story))
      yield `${id} ran unheard, and is ${doc.reason} with no doubt`;
  }
}

/** Whoever only hears of endings must be left with the same doubt as the row. */
export function* doubtIsAnnounced({ busEvents, hooks }, stories) {
  const events = busEvents.map(({ detail }) => detail);
  for (const { id, last } of stories) {
    for (const [what, heard] of Object.entries({ event: events, hook: hooks })) {
      const newest = heard.filter((one) => one.id === id).sort((a, b) => a.revision - b.revision);
      if (newest.length > 0 && newest.at(-1).inDoubt !== last.view().inDoubt)
        yield `${id} has another doubt than its last ${what}`;
    }
  }
}

export function* doubtHasACause(facts, stories) {
  for (const story of stories) {
    const { id, last, sends, routed, bySignals, wasCloned, hasTwin } = story;
    if (!last.view().inDoubt || wasInterrupted(last.doc)) continue;
    // A process can die between any note that it is about to send and the send, or between the send and its answer.
    const mayHaveLeft = facts.wasGivenTwice.has(id) || (!facts.isCalm && sends.length > 0);
    const mayHaveArrived = mayHaveLeft || routed.some(({ hadAgent }) => hadAgent) || (hasTwin && last.doc.ackedAtMs);
    const isSettled = hasResult(last.doc) && (last.doc.status === 'DONE' || bySignals || hadAnOldJournal(facts, story));
    if (!mayHaveArrived || isSettled) yield `${id} is in doubt for no reason`;
    if (!bySignals && !wasCloned && wasUntroubled(facts, story))
      yield `${id} is in doubt, though its agent answered every send`;
  }
}
