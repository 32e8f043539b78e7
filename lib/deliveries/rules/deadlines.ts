// What becomes of a row that is overdue. Each table is read from the top, and the first rule that applies decides.
import { countsFromMs, marginMs, type Timing, type Trust } from '../../probes/rules/trust.ts';
import type { Reason, WaitingFor } from '../../protocol/deliveries.ts';
import { iso } from '../../support/clock.ts';
import { finished, refunded, refundedBefore, waiting } from './changes.ts';
import { resultDueAtMs, resultSpanMs } from './results.ts';
import type { Row } from './row.ts';
import { calledOff, type DeliveryContext, isSpent, sendOrHold } from './sending.ts';

export interface DeadlineContext extends Pick<DeliveryContext, 'nowMs' | 'policy'> {
  trust: Trust;
  timing: Timing;
}

type Overdue = DeadlineContext & { row: Row };
type Pending = Overdue & DeliveryContext;
type Rule<C> = { when(facts: C): boolean; next(facts: C): Row };

const decide = <C>(rules: readonly Rule<C>[], facts: C): Row =>
  (rules.find(({ when }) => when(facts)) as Rule<C>).next(facts);
const always = () => true;
const fail = (reason: Reason) => (facts: Overdue) => finished(facts.row, facts.nowMs, 'FAILED', reason);
const resend = (facts: Pending) => sendOrHold(facts.row, facts);

/** Waybill's own side is in trouble, or not yet known to be well. */
const waitForLink = ({ row, nowMs, policy, timing }: Overdue) =>
  waiting(row, nowMs, 'LINK', nowMs + Math.min(policy.ackThresholdMs, timing.offlineAfterMs));

/** A rule that keeps the row waiting until every report made before `untilMs` must have left the queues. */
const hearOut = <C extends Overdue>(
  untilMs: (facts: C) => number,
  waitingFor: WaitingFor | undefined,
  applies: (facts: C) => boolean = always,
): Rule<C> => ({
  when: (facts) => applies(facts) && !(facts.trust.isSound && facts.trust.slowestMs >= untilMs(facts)),
  next(facts) {
    const { row, nowMs, trust, timing } = facts;
    if (nowMs >= untilMs(facts) && !trust.isSound) return waitForLink(facts);
    const checkAtMs = Math.max(untilMs(facts), nowMs) + timing.intervalMs / 2;
    return waiting(row, nowMs, waitingFor ?? row.waitingFor ?? 'ACK', checkAtMs);
  },
});

/** A machine that has just woken is given time to answer what waited in its socket. */
const answerDueAtMs = ({ row: { send }, policy, timing }: Overdue) =>
  (send?.lifeAtMs ?? send?.sentAtMs ?? 0) + policy.ackThresholdMs + marginMs(policy.ackThresholdMs, timing);

/** The row without the attempts whose answers a break on our side may have swallowed. */
const withProvenAttempts = ({ row, trust, timing }: Overdue) => refundedBefore(row, countsFromMs(trust, timing));
const hasNoAttemptLeft = ({ row, policy }: Overdue) => isSpent(row, policy);
const answeredNoAttempt = (facts: Overdue) => isSpent(withProvenAttempts(facts), facts.policy);

/** It waits for its rollout, for `notBefore` or after BUSY. */
const hasNoSend = ({ row }: Overdue) => !row.send;
const isHeldForMachine = ({ row, machine }: Pending) => !row.send && row.waitingFor === 'MACHINE' && !machine.online;
/** Its machine may have come back since, but too late. */
const wasHeldForMachine = ({ row, machine }: Pending) =>
  !row.send && row.waitingFor === 'MACHINE' && (!machine.online || (machine.sinceMs ?? 0) >= row.windowEndsAtMs);
const isHeldByRollout = (facts: Pending) => facts.gate === 'HELD' && !hasNoAttemptLeft(facts);
/** Until a later probe is back, the send or its answer may still be in a queue. */
const mayBeQueued = ({ row: { send }, trust }: Overdue) => trust.horizonMs < (send?.sentAtMs ?? send?.queuedAtMs ?? 0);
const wasNeverConfirmed = ({ row }: Overdue) => row.send?.sentAtMs === undefined;
const hadBreakSinceSend = ({ row, trust }: Overdue) => (row.send?.sentAtMs ?? 0) < trust.sinceMs;

/** EXPIRED blames nobody, so it need not wait for ever for our side to mend. */
const isOutageLong = ({ row, nowMs, policy, trust, timing }: Overdue) =>
  !trust.isSound &&
  nowMs >= row.windowEndsAtMs + 3 * (timing.offlineAfterMs + timing.intervalMs) + policy.ackThresholdMs;
/** With nothing through since, a gateway may have made the last send, and its word be stuck with us. */
const expireInOutage = (facts: Overdue): Row => ({
  ...fail('EXPIRED')(facts),
  doubt: !hasNoSend(facts) && wasNeverConfirmed(facts) && mayBeQueued(facts) ? 'UNTOLD' : undefined,
});
const wasNeverSent = ({ row }: Overdue) => row.sentAtMs === undefined;
const wasNotListening = ({ row, trust, timing }: Overdue) =>
  trust.sinceMs > Math.max(row.sentAtMs ?? 0, row.windowEndsAtMs - timing.offlineAfterMs);

function wasAwayAtTheEnd({ row: { send, waitingFor, windowEndsAtMs }, machine: { online, sinceMs = 0 } }: Pending) {
  if (online) return waitingFor === 'MACHINE' && sinceMs >= windowEndsAtMs;
  // It came back in time, and left again while the send for it was stuck with us.
  const wasKeptBack = send?.sentAtMs === undefined && (send?.queuedAtMs ?? 0) <= sinceMs;
  return sinceMs <= windowEndsAtMs && !wasKeptBack;
}

/** A machine that sleeps with its socket open looks online for a while yet. */
const mayBeAsleep = ({ row, machine }: Pending) => !!machine.online && row.send?.lifeAtMs === undefined;

const WHILE_THE_WINDOW_IS_OPEN: readonly Rule<Pending>[] = [
  { when: ({ machine }) => !!machine.unreadable, next: resend },
  {
    when: (facts) => isHeldForMachine(facts) && facts.policy.skipsOffline && facts.trust.isSound,
    next: fail('OFFLINE'),
  },
  { when: hasNoSend, next: resend },
  { when: isHeldByRollout, next: resend },
  { when: mayBeQueued, next: waitForLink },
  { when: wasNeverConfirmed, next: resend },
  { when: hadBreakSinceSend, next: (facts) => sendOrHold(refunded(facts.row), facts) },
  hearOut(answerDueAtMs, 'ACK', answeredNoAttempt),
  { when: answeredNoAttempt, next: fail('EXHAUSTED') },
  { when: hasNoAttemptLeft, next: (facts) => sendOrHold(withProvenAttempts(facts), facts) },
  { when: ({ machine }) => !!machine.online, next: resend },
  {
    when: ({ policy }) => !policy.skipsOffline,
    next: ({ row, nowMs }) => waiting(row, nowMs, 'MACHINE', row.windowEndsAtMs),
  },
  hearOut(({ row, policy }) => (row.send?.sentAtMs ?? 0) + policy.ackThresholdMs, 'MACHINE'),
  { when: always, next: fail('OFFLINE') },
];

/** There will be no more sends. What is left is to learn whose doing that was. */
const ONCE_THE_WINDOW_HAS_ENDED: readonly Rule<Pending>[] = [
  { when: ({ machine }) => !!machine.unreadable, next: fail('EXPIRED') },
  { when: (facts) => hasNoSend(facts) && !wasHeldForMachine(facts), next: fail('EXPIRED') },
  { when: isOutageLong, next: expireInOutage },
  hearOut((facts) => Math.max(facts.row.windowEndsAtMs, answerDueAtMs(facts)), undefined),
  { when: wasNotListening, next: fail('EXPIRED') },
  { when: wasHeldForMachine, next: fail('OFFLINE') },
  { when: wasNeverSent, next: fail('EXPIRED') },
  { when: answeredNoAttempt, next: fail('EXHAUSTED') },
  { when: wasAwayAtTheEnd, next: fail('OFFLINE') },
  hearOut(({ row, timing }) => row.windowEndsAtMs + 1.5 * timing.offlineAfterMs, 'ACK', mayBeAsleep),
  { when: always, next: fail('EXPIRED') },
];

type Running = Overdue & Pick<DeliveryContext, 'machine'>;

const isAway = ({ machine }: Running) => machine.online === false;
const isWaitedFor = ({ policy, machine }: Running) => !policy.skipsOffline && !machine.deleted;

/** The deadline stands still while the machine is away, for up to a window, and starts again when it is back. */
function deadlineMs(facts: Running): number {
  const { row, policy, machine } = facts;
  const dueAtMs = resultDueAtMs(row, policy);
  if (!isWaitedFor(facts)) return dueAtMs;
  const renewedMs = isAway(facts) ? Infinity : (machine.sinceMs ?? 0) + resultSpanMs(row, policy);
  return Math.min(Math.max(dueAtMs, renewedMs), dueAtMs + policy.windowMs);
}

/** A machine that fell asleep just before the deadline, or before a break on our side, is found offline within this. */
const noticeMs = (facts: Running) => (isWaitedFor(facts) && !isAway(facts) ? 1.25 * facts.timing.offlineAfterMs : 0);
function verdictAtMs(facts: Running): number {
  const { row, policy, trust, timing } = facts;
  const dueAtMs = deadlineMs(facts);
  const noticedAtMs = noticeMs(facts) && Math.max(dueAtMs, trust.sinceMs) + noticeMs(facts);
  return Math.max(noticedAtMs, dueAtMs + marginMs(resultSpanMs(row, policy), timing));
}

const wasUnheardAt = ({ row }: Running, atMs = 0) => atMs > (row.progressAtMs ?? row.ackedAtMs ?? 0);
/** A restarted agent reports what was cut short, so one that is silent has lost its journal, as in a reinstall. */
function hasOtherAgent(facts: Running): boolean {
  const { instance, stranger } = facts.machine;
  const { ranBy } = facts.row;
  const heard = [instance, wasUnheardAt(facts, stranger?.atMs) ? stranger?.instance : undefined];
  return !!ranBy && heard.some((one) => !!one && one !== ranBy);
}
/** An agent that names its runs repeats each result until it is stored. Any other may have sent it to nobody. */
const mayHaveLostResult = (facts: Running, sinceMs?: number) =>
  (!facts.row.ranBy || hasOtherAgent(facts)) && wasUnheardAt(facts, sinceMs);

const timeOutInDoubt = (doubt: Row['doubt'], why: (facts: Running) => string) => (facts: Running) => ({
  ...fail('TIMEOUT')(facts),
  doubt,
  lastError: why(facts),
});

const ONCE_ACKNOWLEDGED: readonly Rule<Running>[] = [
  {
    when: (facts) => isAway(facts) && isWaitedFor(facts) && facts.nowMs < verdictAtMs(facts),
    next: (facts) => waiting(facts.row, facts.nowMs, 'MACHINE', verdictAtMs(facts)),
  },
  hearOut(verdictAtMs, undefined, isAway),
  hearOut(verdictAtMs, 'RESULT'),
  { when: isAway, next: timeOutInDoubt('AWAY', () => 'The machine went away while it ran, and has not come back.') },
  {
    when: (facts) => mayHaveLostResult(facts, facts.trust.sinceMs),
    next: timeOutInDoubt(
      'OUTAGE',
      ({ trust }) =>
        `Waybill may not have been listening before ${iso(trust.sinceMs)}, so a result sent only once may be lost.`,
    ),
  },
  {
    when: (facts) => wasUnheardAt(facts, facts.trust.longBreakMs),
    next: timeOutInDoubt('OUTAGE', () => 'Waybill was down for long, so the result may lie in a dead-letter queue.'),
  },
  {
    when: ({ row, machine }) => !!machine.conflict || (machine.conflictAtMs ?? 0) > (row.ackedAtMs ?? 0),
    next: timeOutInDoubt('AWAY', () => 'Two agents used its id, so the one that ran it may have been away unseen.'),
  },
  { when: hasOtherAgent, next: timeOutInDoubt('AWAY', () => 'The agent that ran it is gone, and left no result.') },
  {
    when: (facts) => mayHaveLostResult(facts, Math.max(facts.machine.sinceMs ?? 0, facts.machine.connectedAtMs ?? 0)),
    next: timeOutInDoubt(
      'AWAY',
      () => 'The machine was away or reconnected while it ran, so a result sent only once may be lost.',
    ),
  },
  { when: always, next: fail('TIMEOUT') },
];

/** The sweep's judgement of a PENDING row that is due. */
export function reviewPending(row: Row, context: DeadlineContext & DeliveryContext): Row {
  const rules = context.nowMs < row.windowEndsAtMs ? WHILE_THE_WINDOW_IS_OPEN : ONCE_THE_WINDOW_HAS_ENDED;
  return calledOff(row, context) ?? decide(rules, { ...context, row });
}

/** Once our side has long been well, any word of the send has come, and has left a doubt of its own. */
export const reviewUntold = (row: Row, { nowMs, trust, timing }: Omit<DeadlineContext, 'policy'>): Row =>
  trust.isSound
    ? { ...row, doubt: undefined, checkAtMs: undefined }
    : { ...row, checkAtMs: nowMs + timing.offlineAfterMs };

/** The watchdog's judgement of an ACKED row that is due. */
export const reviewAcked = (row: Row, context: Omit<Running, 'row'>): Row =>
  decide(ONCE_ACKNOWLEDGED, { ...context, row });
