import { GONE_GRACE_MS } from './halts.ts';
import { isStirring, isUnsent, type Member } from './members.ts';
import type { RolloutState } from './state.ts';

/** How often an unfinished rollout reads all its open rows, in case one changed with no notice. */
export const REVIEW_MS = 6 * 3_600_000;

/** Its row waits, and is to be cancelled. */
export const isUnwanted = ({ status }: RolloutState, member: Member): boolean =>
  isUnsent(member) && (status === 'CANCELLED' || member.leaving);

/**
 * For a rollout whose step has found nothing to do: until when the sweep may pass it by, unless a notice names it.
 * Nothing when it needs every sweep. A halted one does, for its metric.
 */
export function restsUntilMs(state: RolloutState, members: readonly Member[], nowMs: number): number | undefined {
  const { status, waitingFor, reviewAtMs, notBeforeMs, current, heldBack, listensUntilMs } = state;
  const hasWork = status === 'HALTED' || (status === 'RUNNING' && waitingFor === 'RATE');
  const isAwaited = (member: Member) => isStirring(member) || member.stopping || isUnwanted(state, member);
  if (hasWork || members.some(isAwaited)) return undefined;
  const times = [
    reviewAtMs,
    notBeforeMs,
    current.soakEndsAtMs,
    listensUntilMs,
    heldBack && status === 'RUNNING' ? heldBack.sinceMs + GONE_GRACE_MS : undefined,
  ];
  const ahead = times.filter((atMs): atMs is number => atMs !== undefined && atMs > nowMs);
  return ahead.length > 0 ? Math.ceil(Math.min(...ahead)) : undefined;
}
