import { isTooOld, type MachineRecord, whyDeletedButOnline } from '../../machines/rules/record.ts';
import type { Status } from '../../protocol/deliveries.ts';
import { lackOf } from '../../protocol/heartbeat.ts';
import { MACHINE_ZONE } from '../../settings/maintenance-windows.ts';
import type { Policy } from '../../settings/policy.ts';
import { finished, noted, undeliverable, waiting } from './changes.ts';
import { hasLostPredecessor, startsByMs, waitForOpening, waitForPredecessor, withWindowOpened } from './maintenance.ts';
import { resultDueAtMs } from './results.ts';
import type { Row } from './row.ts';
import { comesLate, heldByRollout } from './turns.ts';

/** What a row's rollout says of its unsent rows. RATIONED is OPEN, but a row that comes late waits for its turn. */
export type RolloutGate = 'OPEN' | 'RATIONED' | 'HELD' | 'CANCELLED';

export interface DeliveryContext {
  nowMs: number;
  policy: Policy;
  machine: MachineRecord;
  gate: RolloutGate;
  /** The status of the delivery that the row awaits. Absent if there is none, or it has expired. */
  predecessor?: Status;
}

/** When a row that a fault of ours holds is checked again. */
export const recheckAtMs = ({ nowMs, policy }: Pick<DeliveryContext, 'nowMs' | 'policy'>): number =>
  nowMs + 10 * policy.ackThresholdMs;

export const isSpent = (row: Row, policy: Policy): boolean =>
  row.send?.lifeAtMs !== undefined && row.attempts >= policy.maxAttempts;

export function calledOff(row: Row, context: DeliveryContext): Row | undefined {
  const { nowMs, machine, gate } = context;
  if (hasLostPredecessor(row, context)) return finished(row, nowMs, 'CANCELLED', 'PREDECESSOR_FAILED');
  if (machine.deleted)
    return { ...finished(row, nowMs, 'CANCELLED', 'MACHINE_GONE'), lastError: whyDeletedButOnline(machine) };
  if (gate === 'CANCELLED') return finished(row, nowMs, 'CANCELLED', 'REQUESTED');
  return undefined;
}

/** For a row that must not be tried on an offline machine. The machine's return looks at it again. */
export function heldForMachine(row: Row, { nowMs, policy }: Pick<DeliveryContext, 'nowMs' | 'policy'>): Row {
  // The machine may be coming back at this very moment, so the sweep has one look too.
  const isSettled = row.waitingFor === 'MACHINE' && !row.send && !policy.skipsOffline;
  return waiting({ ...row, send: undefined }, nowMs, 'MACHINE', isSettled ? Infinity : nowMs + policy.ackThresholdMs);
}

/** Starts a new send of a PENDING row, or says what stands in its way. Every send begins here. */
export function sendOrHold(given: Row, context: DeliveryContext): Row {
  const row = withWindowOpened(given.inLine ? { ...given, inLine: undefined } : given, context);
  const { nowMs, policy, machine, gate } = context;
  const ended = calledOff(row, context);
  if (ended) return ended;
  if (nowMs >= row.windowEndsAtMs) return waiting(row, nowMs, row.waitingFor ?? 'LINK', nowMs);
  if (row.awaits) return waitForPredecessor(row, context);
  if (row.notUntilMs !== undefined && nowMs < row.notUntilMs) {
    return waiting(row, nowMs, row.waitingFor === 'BUSY' ? 'BUSY' : 'NOT_BEFORE', row.notUntilMs);
  }
  if (machine.unreadable) {
    return { ...waiting({ ...row, send: undefined }, nowMs, 'LINK', recheckAtMs(context)), fault: machine.unreadable };
  }
  const last = row.send?.lifeAtMs === undefined ? row : noted(row, nowMs, 'UNANSWERED');
  if (gate === 'HELD') return heldByRollout(last, context);
  if (row.needs && !machine.online) return heldForMachine(last, context);
  const lack = lackOf(row.needs, machine.capabilities);
  if (lack) return undeliverable(last, nowMs, lack);
  const outside = waitForOpening(last, context);
  if (outside) return outside;
  if (gate === 'RATIONED' && comesLate(row, machine)) return heldByRollout(last, context);
  // Stored presence may lag, and some agents send no heartbeat, so even an offline machine is tried once.
  return {
    ...last,
    send: { queuedAtMs: Math.max(nowMs, (row.send?.queuedAtMs ?? 0) + 1), startsByMs: startsByMs(context) },
    untracked: (row.sentAtMs === undefined && isTooOld(machine, policy.minAgentVersion)) || undefined,
    hasTwin: row.hasTwin || machine.conflict,
    notUntilMs: undefined,
    waitingFor: machine.online ? 'ACK' : 'MACHINE',
    checkAtMs: Math.min(nowMs + policy.ackThresholdMs, row.windowEndsAtMs),
    fault: undefined,
  };
}

/** Whether the gateway may publish this send now. */
export const isStillWanted = (row: Row, queuedAtMs: number, gate: RolloutGate, nowMs: number): boolean =>
  row.status === 'PENDING' &&
  row.send?.queuedAtMs === queuedAtMs &&
  row.send.sentAtMs === undefined &&
  nowMs < (row.send.startsByMs ?? Infinity) &&
  (gate === 'OPEN' || gate === 'RATIONED') &&
  nowMs < row.windowEndsAtMs;

export interface Return {
  atMs: number;
  /** It was heard at work, not connecting, so it may well have what was sent lately. */
  byReport?: boolean;
}

/** The machine is back. */
export function woken(row: Row, back: Return, context: DeliveryContext): Row | undefined {
  const { nowMs, policy } = context;
  const { send } = row;
  // One that is due is written too, so that a watchdog that still believes the machine offline loses its race.
  if (row.status === 'ACKED' && (row.waitingFor === 'MACHINE' || (row.checkAtMs ?? 0) <= nowMs)) {
    return waiting(row, nowMs, 'RESULT', resultDueAtMs(row, policy));
  }
  if (row.status !== 'PENDING' || isSpent(row, policy)) return undefined;
  // An agent that has restarted has lost its line.
  if (row.inLine && !back.byReport) return sendOrHold(row, context);
  // It may have given its time zone just now, or another one.
  if (row.waitingFor === 'MAINTENANCE_WINDOW' && policy.maintenance?.window?.timeZone === MACHINE_ZONE) {
    return sendOrHold(row, context);
  }
  if (!send) return row.waitingFor === 'MACHINE' && nowMs < row.windowEndsAtMs ? sendOrHold(row, context) : undefined;
  if (nowMs >= row.windowEndsAtMs) {
    const wasInTime = back.atMs < row.windowEndsAtMs && row.waitingFor === 'MACHINE';
    return wasInTime ? waiting(row, nowMs, 'LINK', nowMs) : undefined;
  }
  const lastMs = send.sentAtMs ?? send.queuedAtMs;
  // An agent that names its instance drops what came while it slept, and must be served in order with the rest.
  const isDropped = row.waitingFor === 'MACHINE' && context.machine.instance !== undefined;
  const isRecent = back.byReport && !isDropped && back.atMs < lastMs + policy.ackThresholdMs;
  const mayHaveIt = lastMs >= back.atMs || isRecent;
  // Written even when nothing changes, so that a sweep that still believes the machine offline loses its race.
  if (mayHaveIt) return waiting(row, nowMs, 'ACK', lastMs + policy.ackThresholdMs);
  return sendOrHold(row, context);
}

/** The machine has gone offline while it ran the command. */
export const leftRunning = (row: Row, { nowMs, policy }: DeliveryContext): Row | undefined =>
  row.status === 'ACKED' && row.waitingFor !== 'MACHINE' && !policy.skipsOffline
    ? waiting(row, nowMs, 'MACHINE', row.checkAtMs ?? nowMs)
    : undefined;

/** The row's rollout was paused, resumed or cancelled, or its predecessor has ended. */
export function regated(row: Row, context: DeliveryContext): Row | undefined {
  if (row.status !== 'PENDING') return undefined;
  const { gate, policy } = context;
  if (gate === 'CANCELLED') return calledOff(row, context);
  if (row.awaits) return sendOrHold(row, context);
  if (isSpent(row, policy)) return undefined;
  if (gate === 'HELD') return row.waitingFor === 'ROLLOUT' ? undefined : sendOrHold(row, context);
  // The gateway drops a held command, so one that was never published may be on its way no more.
  const isStopped = row.send
    ? row.send.sentAtMs === undefined
    : ['ROLLOUT', 'EARLIER', 'MACHINE'].includes(row.waitingFor ?? '');
  return isStopped ? sendOrHold(row, context) : undefined;
}
