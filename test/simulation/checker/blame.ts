// Promise 3. Each verdict against a machine is held up to what the machine and its own link really did.
import { hadOwnTrouble, hopOf, inRange, skewOf } from './facts.ts';

const HEARTBEAT_MS = 60_000;
/** An agent is back within this of the broker's return. */
const RECONNECT_MS = 10_100;

/** The sends that the machine itself left unanswered. One that met a broker outage is not among them. */
function unanswered(facts, { routed, answers, machineId, hasTwin, bySignals, version }, until) {
  const outages = facts.trouble.filter(({ what }) => what === 'the broker stops');
  const thresholdMs = facts.rules.ackThresholdSeconds * 1000;
  return routed.filter(({ at }, index) => {
    const dueAt = Math.min(at + thresholdMs, routed[index + 1]?.at ?? Infinity);
    // An agent also announces its versions as it starts, and two clocks cannot tell just before a send from just after.
    const isPlain = (answer) => !(bySignals && version && answer.result === 'DONE' && answer.at < at + skewOf(facts));
    const wasAnswered = !hasTwin && answers.some((answer) => inRange(answer.at, at, dueAt) && isPlain(answer));
    if (at > until || wasAnswered) return false;
    const metOutage = outages.some(({ from, to }) => inRange(at, from - 2 * hopOf(facts), to + RECONNECT_MS));
    return !metOutage || hadOwnTrouble(facts, machineId, at, at + 2 * hopOf(facts));
  });
}

/** A send counts only when the machine shows life after it and before the next that counts. */
function attemptsSpent(facts, story, until) {
  let spent = 0;
  let countedAt = 0;
  for (const { at } of unanswered(facts, story, until)) {
    const life = at >= countedAt - 20 && story.said.find((message) => inRange(message.at, at - 20, until));
    if (life) [spent, countedAt] = [spent + 1, life.at];
  }
  return spent;
}

function* exhausted(facts, story, at) {
  const spent = attemptsSpent(facts, story, at);
  if (spent < facts.rules.maxAttempts) yield `after its machine had spent ${spent} attempts`;
}

function* offline(facts, { machineId, skips, first, endMs }, at) {
  if (!skips && at < endMs - skewOf(facts)) yield 'before its window ended';
  // A machine that has just come back, or whose last heartbeats were lost, cannot yet be known to be there.
  const from = (skips ? first.at : endMs) - skewOf(facts) - hopOf(facts) - RECONNECT_MS - HEARTBEAT_MS;
  if (!hadOwnTrouble(facts, machineId, from, skips ? at : endMs + HEARTBEAT_MS)) yield 'though its machine was there';
}

function* timeout(facts, { machineId, answers, runs }, at) {
  const spanMs = facts.rules.resultTimeoutSeconds * 1000;
  const acked = answers.find(({ result }) => result !== 'BUSY' && result !== 'READY');
  if (!acked) return yield 'with no ack';
  let dueAt = acked.at + spanMs;
  for (const answer of answers) if (answer.result === 'PROGRESS' && answer.at < dueAt) dueAt = answer.at + spanMs;
  if (at < dueAt - skewOf(facts)) yield 'before its result was due';
  // An agent without the SDK says a thing once, so what it says while no gateway listens is gone.
  const endedAt = runs.find(({ host }) => !host.isClone)?.endedAt;
  if (endedAt < dueAt && !hadOwnTrouble(facts, machineId, runs[0].at, at)) yield 'though it had finished in time';
}

function* expired(facts, { machineId, first, writes, endMs, answers, hasTwin, bySignals, routed }, at) {
  if (at < endMs - skewOf(facts)) yield 'before its window ended';
  const wasHeldUp =
    first.doc.rolloutId ||
    writes.some(({ doc }) => doc.waitingFor === 'EARLIER') ||
    answers.some(({ result }) => result === 'BUSY') ||
    // An agent that sends no ack is still at work when a short window ends.
    (bySignals && routed.length > 0 && answers.every((answer) => answer.at > endMs));
  const hadTrouble = !facts.isCalm || hadOwnTrouble(facts, machineId, first.at, endMs);
  if (!wasHeldUp && !hadTrouble && !hasTwin) yield 'with nothing in its way';
}

const JUDGES = { EXHAUSTED: exhausted, OFFLINE: offline, TIMEOUT: timeout, EXPIRED: expired };

export function* onlyTheMachineSpendsAttempts(facts, stories) {
  const brokerWasWell = !facts.trouble.some(({ what }) => /broker|link/.test(what));
  if (brokerWasWell && facts.circuits.includes('OPEN')) yield 'the circuit opened against a broker that was well';
  for (const story of stories) {
    const { id, verdicts, last } = story;
    const routed = story.hasTwin ? story.sends : story.routed;
    for (const { at, doc } of verdicts) {
      for (const why of JUDGES[doc.reason]?.(facts, story, at) ?? []) yield `${id} was ${doc.reason} ${why}`;
    }
    const { attempts } = last.doc;
    // A signal may go to the twin that a gateway held when it died, since nobody knows whether that one left.
    const mayHaveLeft = story.hasTwin && facts.wasGivenTwice.has(id);
    if (attempts > routed.length + Number(mayHaveLeft))
      yield `${id} counts ${attempts} attempts of ${routed.length} sends`;
    if (attempts > facts.rules.maxAttempts) yield `${id} counts more attempts than it may have`;
  }
}
