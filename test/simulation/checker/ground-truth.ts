// The rows, held up to what the machines really ran. An allowance says why no design could do better.
import {
  docAt,
  hadOwnTrouble,
  hasResult,
  hopOf,
  inRange,
  isOpen,
  OFFLINE_AFTER_MS,
  skewOf,
  wasAway,
  wasInterrupted,
  wasUntroubled,
} from './facts.ts';

/** A command may wait two seconds for a slot, and a nap of five cannot be told from a busy processor. */
const UNNOTICED_MS = 7000;
/** The longest that a dispatch takes when our side is well. */
const CALL_MS = 100;

const isTool = ({ type }) => type.startsWith('TOOL_');
const sharesDisk = (a, b) => a.host === b.host && a.disk === b.disk;
/** What a computer had not yet reported is lost with its disk. */
const wasKept = ({ host, disk }) => !host.isClone && host.disk === disk;
const succeededBy = (run, at) => run.result === 'DONE' && run.endedAt <= at;

export function* doneMeansItTookEffect(facts, stories) {
  for (const { id, machineId, targetId, version, bySignals, verdicts } of stories) {
    const done = verdicts.find(({ doc }) => doc.status === 'DONE');
    // A signal cannot tell two commands apart that have one target and one version.
    const isAlike = (run) => run.host.machineId === machineId && run.targetId === targetId && run.version === version;
    const isIts = (run) => (bySignals ? isAlike(run) : run.id === id);
    if (done && !facts.runs.some((run) => isIts(run) && succeededBy(run, done.at)))
      yield `${id} is DONE, and never succeeded`;
  }
}

export function* whateverRanIsOnTheRecord(facts, stories) {
  for (const story of stories) {
    const { id, last, allRuns, bySignals, hasTwin, answers } = story;
    const { doc, expiresAtMs } = last;
    for (const run of allRuns) {
      // An agent without the SDK says a thing once, and has no signal for an install that failed.
      const isLost = bySignals
        ? hasTwin || !wasUntroubled(facts, story) || !run.result || (isTool(run) && run.result === 'FAILED')
        : !wasKept(run);
      if (isLost || expiresAtMs < answers.at(-1)?.at) continue;
      if (!hasResult(doc) || doc.attempts < 1) yield `${id} ran, and is ${doc.status} ${doc.reason}`;
      // An agent that dies before its disk has the result can only say that it does not know.
      if (!run.result || (wasInterrupted(doc) && last.view().inDoubt)) continue;
      if (doc.otherRun?.result === run.result) continue;
      if (run.result !== doc.status && hasResult(doc)) yield `${id} ended ${run.result}, and is ${doc.status}`;
      if (hasResult(doc) && !doc.output && !doc.parts && !isTool(run)) yield `${id} has lost its output`;
    }
  }
}

/**
 * A start is put on the disk before the handler is called, so a restart cannot tell which side of the call it cut, and a
 * handler with `rerun` is called then. Such a run began no later than its machine first stopped with that copy.
 */
function startOf(facts, { type, machineId, routed }, run) {
  const copyAt = routed.find(({ sentAtMs }) => sentAtMs === run.sentAtMs).at;
  const stops = facts.states.get(machineId).filter(({ at, state }) => state !== 'ON' && inRange(at, copyAt, run.at));
  return type === 'RERUN' && stops.some(({ state }) => state === 'OFF') ? stops[0].at : run.at;
}

export function* whatWasCalledOffDoesNotStart(facts, stories) {
  for (const story of stories) {
    const { id, machineId, runs, routed, verdicts, first } = story;
    for (const run of runs.filter((one) => runs.find((other) => sharesDisk(one, other)) === one)) {
      // Promise 5 vouches for each send. Word of a later cancel can be lost, so the agent must not sit on a command.
      const startedAt = startOf(facts, story, run);
      const sentAt = routed.findLast(({ at }) => at <= startedAt)?.at;
      const copyMs = facts.faults.repeat ? facts.faults.delayMs : 0;
      if (startedAt - sentAt > UNNOTICED_MS + copyMs + 5 * hopOf(facts))
        yield `${id} started ${startedAt - sentAt} ms after its send`;
      const cancel = verdicts.find(({ doc }) => doc.status === 'CANCELLED');
      // An agent that has never been heard may be one that would take a control for a command.
      const canHear = facts.records.get(machineId)?.some(({ at, doc }) => at < cancel?.at && doc.capabilities);
      const isTold =
        canHear && facts.isCalm && !facts.losses.get(machineId)?.some((at) => inRange(at, cancel?.at, run.at));
      // A lid can close just before the handler is called, and a short nap cannot be noticed.
      const wasFrozen = facts.states.get(machineId).some(({ at, state }) => state === 'ON' && at === run.at);
      if (isTold && !wasFrozen && startedAt > cancel?.at + 500) yield `${id} started after it was cancelled`;
      const earlier = facts.runs.filter((other) => other.id === first.doc.retryOf && sharesDisk(run, other));
      const isNeedless = (other) =>
        other.at < startedAt &&
        other.result === 'DONE' &&
        docAt(
          stories.find((one) => one.id === other.id),
          Infinity,
        ).status === 'DONE';
      if (earlier.some(isNeedless)) yield `${id} ran, though its first try succeeded`;
    }
  }
}

export function* awayIsNotFailed(facts, stories) {
  const spanMs = facts.rules.resultTimeoutSeconds * 1000;
  for (const { id, machineId, verdicts, skips, windowMs, wasCloned, answers } of stories) {
    const timeout = verdicts.find(({ doc }) => doc.reason === 'TIMEOUT');
    // The promise leaves out SKIP and deleted machines.
    if (!timeout || skips || facts.records.get(machineId).at(-1).doc.deleted) continue;
    // A clone keeps the id online, and a twin that has fallen silent looks like an agent that was replaced.
    if (wasCloned && timeout.view().inDoubt) continue;
    const dueAt = (timeout.doc.progressAtMs ?? timeout.doc.ackedAtMs) + spanMs;
    const left = facts.states.get(machineId).findLast(({ at }) => at <= timeout.at);
    const wasAwayAllAlong = left.state !== 'ON' && left.at + hopOf(facts) + skewOf(facts) < dueAt && answers.length > 0;
    if (wasAwayAllAlong && timeout.at < dueAt + windowMs - skewOf(facts))
      yield `${id} timed out while its machine was away`;
  }
}

export function* oneIdOneMachine(facts, stories) {
  for (const [machineId, writes] of facts.records) {
    const clones = facts.hosts.filter((host) => host.machineId === machineId && host.isClone);
    const isShown = writes.some(({ doc }) => doc.conflict);
    const isTold = facts.busEvents.some(
      ({ detailType, detail }) => detailType === 'machine.conflict' && detail.id === machineId,
    );
    if (clones.length === 0 && (isShown || isTold)) yield `${machineId} has a conflict, and one agent`;
    if (isShown && !isTold) yield `${machineId} had no event for its conflict`;
    const goneAt = Math.max(facts.endMs, ...facts.trouble.map(({ to }) => to));
    const isStale = ({ at, doc }, index) =>
      doc.conflict && !writes[index - 1]?.doc.conflict && at > goneAt + OFFLINE_AFTER_MS;
    if (writes.some(isStale)) yield `${machineId} was given a conflict long after its twin had gone`;
    const isPlain = ({ from, to }) =>
      facts.isCalm && to > from + 1000 && !hadOwnTrouble(facts, machineId, from - 1000, from + 1000);
    if (clones.some(isPlain) && !isShown) yield `${machineId} had two agents, and no conflict`;
  }
  for (const story of stories) {
    const { id, runs, last } = story;
    const isTwice = runs.some((a) => runs.some((b) => !sharesDisk(a, b) && a.endedAt && b.endedAt));
    if (isTwice && wasUntroubled(facts, story) && !last.doc.conflict) yield `${id} ran twice, and does not say so`;
  }
}

export function* oneTargetOneOrder(facts, stories) {
  const tools = stories.filter(isTool);
  const callOf = ({ id }) => facts.requests.find((request) => request.id === id)?.call;
  for (const story of stories) {
    const { id, machineId, targetId, type, first, verdicts, allRuns } = story;
    const rivals = isTool(story)
      ? tools.filter((one) => one.machineId === machineId && one.targetId === targetId && one !== story)
      : [];
    const newer = rivals.filter((one) => one.first.doc.sequence > first.doc.sequence);
    const isNeededBy = (one) => type === 'TOOL_INSTALLATION' && one.type === 'TOOL_UPDATE';
    const superseded = verdicts.find(({ doc }) => doc.reason === 'SUPERSEDED');
    const hasCause = (one) =>
      one.first.at <= superseded.at && (!isNeededBy(one) || one.allRuns.length > 0 || one.hasTwin);
    if (superseded && !first.doc.retryOf && !newer.some(hasCause)) yield `${id} was superseded by nothing`;
    for (const run of allRuns.filter(({ host }) => !host.isClone)) {
      // An agent without the SDK runs whatever arrives, so a send that had set out cannot be stopped.
      const lagMs =
        UNNOTICED_MS +
        6 * hopOf(facts) +
        (run.host.usesSdk ? 0 : facts.isCalm && !wasAway(facts, machineId, first.at, run.at) ? 0 : Infinity);
      for (const other of newer) {
        const isOvertaken = (one) => run.host.usesSdk && sharesDisk(run, one) && one.at < run.at && !isNeededBy(other);
        const wasDone = docAt(other, run.at - lagMs)?.status === 'DONE';
        if (wasDone || other.allRuns.some(isOvertaken)) yield `${id} was run after the newer ${other.id}`;
      }
      for (const other of rivals) {
        const overlaps = (one) => sharesDisk(run, one) && one.at < run.at && (one.endedAt ?? one.cutAt) > run.at;
        if (run.host.usesSdk && other.allRuns.some(overlaps)) yield `${id} was run beside ${other.id}`;
        const isItsInstall =
          type === 'TOOL_UPDATE' && other.type === 'TOOL_INSTALLATION' && other.first.doc.sequence < first.doc.sequence;
        // Two calls that overlap have no order.
        const isSameCall = other.first.doc.createdAtMs === first.doc.createdAtMs && callOf(other) === callOf(story);
        const isEarlierCall = other.first.at < first.at - CALL_MS || isSameCall;
        const isWaiting = facts.isCalm && isEarlierCall && isOpen(docAt(other, run.at) ?? {});
        if (isItsInstall && isWaiting) yield `${id} ran before its install ${other.id} had ended`;
      }
    }
  }
  for (const { machineId, usesSdk, tools: versions } of facts.hosts) {
    if (!usesSdk || facts.hosts.some((host) => host.machineId === machineId && host.isClone)) continue;
    const shown = facts.records.get(machineId)?.at(-1).doc.installed ?? {};
    for (const [tool, version] of Object.entries(versions)) {
      if (shown[tool] !== version) yield `${machineId} has ${tool} ${version}, and shows ${shown[tool]}`;
    }
  }
}
