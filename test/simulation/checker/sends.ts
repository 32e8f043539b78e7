// The promises about what is sent, and when.
import { docAt, hadOwnTrouble, hopOf, inRange, isOpen, skewOf } from './facts.ts';

const freezes = (facts) => facts.trouble.filter(({ what }) => what === 'a gateway freezes');

/** The latest that a gateway can have read what was said then. */
const readBy = (facts, at) => Math.max(at, ...freezes(facts).map(({ from, to }) => (inRange(at, from, to) ? to : 0)));

/** A send starts at most this long after the read that allowed it, which a frozen gateway takes longer over. */
function freshMs(facts, sentAt) {
  const frozenMs = freezes(facts)
    .filter(({ to }) => inRange(sentAt, to, to + hopOf(facts)))
    .reduce((sum, { from, to }) => sum + to - from, 0);
  return Math.min(5000, hopOf(facts) + frozenMs);
}
const AT_ONCE_MS = 1000;

/** Judged in the runs where our side is well throughout. */
export function* backOnlineServedAtOnce(facts, stories) {
  if (!facts.isCalm) return;
  for (const [machineId, said] of facts.said) {
    for (const { at } of said.filter(({ body }) => body?.connected)) {
      if (hadOwnTrouble(facts, machineId, at, at + AT_ONCE_MS)) continue;
      const served = [];
      for (const { id, writes, sends, endMs, first } of stories.filter((story) => story.machineId === machineId)) {
        const [before, after] = [at - AT_ONCE_MS, at + AT_ONCE_MS].map((t) => writes.findLast((w) => w.at <= t)?.doc);
        if (before?.waitingFor !== 'MACHINE' || endMs < at + AT_ONCE_MS) continue;
        // Served at a connect just before this one.
        if (writes.findLast((write) => write.at <= at).doc.waitingFor === 'BUSY') continue;
        const send = sends.find((one) => inRange(one.at, at - 50, at + AT_ONCE_MS));
        // An update that waited for its install is sent when that ends, and so after newer commands.
        const hasWaited = writes.some((write) => inRange(write.at, at, send?.at) && write.doc.waitingFor === 'EARLIER');
        if (send?.at > at && !hasWaited) served.push({ at: send.at, sequence: first.doc.sequence });
        const isExcused =
          !isOpen(after) ||
          ['ROLLOUT', 'EARLIER'].includes(after.waitingFor) ||
          after.attempts >= facts.rules.maxAttempts;
        if (!send && !isExcused && after.status === 'PENDING') yield `${id} was not sent when its machine came back`;
      }
      // Two gateways both report the return, and share out the commands between them.
      if (facts.gateways === 1 && served.some((a) => served.some((b) => a.sequence < b.sequence && a.at > b.at))) {
        yield `${machineId} was not served oldest first`;
      }
    }
  }
}

/** A message whose function failed comes again after two minutes, and then the sweep must have its turn. */
const SERVED_WITHIN_MS = 360_000;
const SWEEP_MS = 60_000;

/** Once the faults have stopped, a machine that is there is sent each command whose window is open. */
export function* servedOnceFaultsStop(facts, stories) {
  const calmAt = Math.max(facts.endMs, ...facts.trouble.map(({ to }) => to));
  for (const story of stories) {
    const { id, machineId, first, routed, endMs } = story;
    const [from, to] = [endMs - SERVED_WITHIN_MS, endMs - skewOf(facts) - 1];
    const doc = docAt(story, to);
    if (from < Math.max(calmAt, first.at) || doc.status !== 'PENDING' || hadOwnTrouble(facts, machineId, from, to))
      continue;
    const isRunning = (run) => run.host.machineId === machineId && !((run.endedAt ?? run.cutAt) < from);
    const isRival = (one) => one !== story && one.machineId === machineId && one.targetId === story.targetId;
    // Promise 19: a rollout gives no further turn until a sweep has heard from those that have had theirs.
    const hasItsTurn = (other) =>
      other?.status === 'ACKED' || (other?.send && other.waitingFor !== 'MACHINE') || other?.waitingFor === 'BUSY';
    const lately = (one) => [
      docAt(one, to - 2 * SWEEP_MS),
      ...one.writes.filter(({ at }) => inRange(at, to - 2 * SWEEP_MS, to)).map((write) => write.doc),
    ];
    const isItsEvidence = (one) =>
      one !== story && one.first.doc.rolloutId === doc.rolloutId && lately(one).some(hasItsTurn);
    // When its rival has ended, a rollout's latecomer waits for the next sweep to give it a turn.
    const hasWaitedForRival =
      doc.waitingFor === 'EARLIER' ||
      (doc.waitingFor === 'ROLLOUT' && lately(story).some(({ waitingFor }) => waitingFor === 'EARLIER'));
    const isHeld =
      (doc.waitingFor === 'ROLLOUT' && stories.some(isItsEvidence)) ||
      (doc.inLine && facts.runs.some(isRunning)) ||
      (hasWaitedForRival && stories.some((one) => isRival(one) && isOpen(docAt(one, from) ?? {}))) ||
      facts.rollouts
        .get(doc.rolloutId)
        ?.at(-1)
        .status.match(/PAUSED|HALTED/) ||
      doc.attempts >= facts.rules.maxAttempts;
    if (!isHeld && !routed.some(({ at }) => at >= from)) yield `${id} was not served, waiting for ${doc.waitingFor}`;
  }
}

export function* neverSentStale(facts, stories) {
  const skewMs = skewOf(facts);
  for (const { id, first, verdicts, sends, windowMs, endMs } of stories) {
    const { retryOf, rolloutId, payload } = first.doc;
    const asked = !retryOf && facts.requests.filter(({ request }) => request.input.n === payload?.json?.n);
    const notBeforeMs = Date.parse(asked[0]?.request.notBefore);
    const [earliest, latest] = notBeforeMs ? [notBeforeMs, notBeforeMs] : [asked[0]?.at, first.at];
    if (asked[0] && !inRange(endMs - windowMs, earliest - skewMs, latest + skewMs)) yield `${id} has the wrong window`;
    for (const { at } of sends) {
      if (at > endMs + skewMs) yield `${id} was sent after its window`;
      if (at < notBeforeMs - skewMs) yield `${id} was sent before its time`;
      if (at > verdicts[0]?.at + freshMs(facts, at)) yield `${id} was sent after it was ${verdicts[0].doc.status}`;
      const states = facts.rollouts.get(rolloutId) ?? [];
      const recent = states.filter((one, index) => one.at <= at && !(states[index + 1]?.at < at - freshMs(facts, at)));
      const isHeld = rolloutId && !recent.some(({ status }) => status === 'RUNNING' || status === 'DONE');
      if (isHeld) yield `${id} was sent while its rollout was ${recent.at(-1)?.status}`;
    }
  }
}

export function* oldNeverBeatsNew(facts, stories) {
  for (const story of stories) {
    const { id, machineId, type, targetId, first, verdicts, sends, answers } = story;
    const { sequence, retryOf } = first.doc;
    if (retryOf && facts.rows.get(retryOf)[0].doc.sequence !== sequence) yield `${id} did not inherit its sequence`;
    if (sends.some((send) => send.sequence !== sequence)) yield `${id} was sent with another sequence`;
    const rivals = stories.filter(
      (one) => one.machineId === machineId && one.type === type && one.targetId === targetId,
    );
    const newer = type.startsWith('TOOL_') ? rivals.filter((one) => one.first.doc.sequence > sequence) : [];
    for (const { doc } of verdicts) {
      const fits = ({ at: saidAt, result }) =>
        result === 'DONE' && readBy(facts, saidAt) >= sends[0]?.at - skewOf(facts) - 5;
      // Nobody knows whether a send left that its gateway died with, and a twin's signal cannot be told from its own.
      if (story.hasTwin && facts.wasGivenTwice.has(id)) continue;
      if (doc.status === 'DONE' && !answers.some(fits)) yield `${id} was closed by a signal from before its send`;
    }
    for (const other of newer) {
      const since = Math.max(first.at, other.first.at) + AT_ONCE_MS;
      const stands = other.verdicts[0]?.doc.status !== 'CANCELLED';
      const isLeft = docAt(story, since).status === 'PENDING';
      if (facts.isCalm && stands && isLeft) yield `${id} was left PENDING beside the newer ${other.id}`;
    }
  }
}
