// The gateway's notices that it has published a command, or has heard the machine since.
import type { Policy } from '../../settings/policy.ts';
import { noted, refunded } from './changes.ts';
import { isTaken, withOffer } from './doubt.ts';
import type { Row } from './row.ts';
import { type DeliveryContext, isSpent, sendOrHold } from './sending.ts';

export interface Sent {
  queuedAtMs: number;
  atMs: number;
  /** The mark of the gateway that published it. */
  by?: string;
  confirmedAtMs?: number;
  /** The broker did not confirm it. It may have arrived, and can spend no attempt. */
  inDoubt?: boolean;
  /** Nothing shows that the machine was there for it. */
  blind?: boolean;
  /** The broker had no subscriber for it, so it reached nobody for certain. */
  unheard?: boolean;
}

/** Notes whether the machine can have had a command that it has not taken yet. */
function offered(before: Row, { atMs, by, confirmedAtMs, inDoubt, blind, unheard }: Sent): Row {
  // An unconfirmed copy may still be on its way, behind any later one.
  const offer = inDoubt ? { fromMs: atMs } : { by, fromMs: atMs, untilMs: confirmedAtMs };
  const row = unheard ? before : withOffer(before, offer);
  if (isTaken(row)) return row;
  if (blind) return row.sentAtMs === undefined ? { ...row, blind } : row;
  return row.blind ? { ...row, blind: undefined, reachedAtMs: atMs } : row;
}

/** Answers the same row when the notice adds nothing. */
export function withSent(before: Row, sent: Sent, policy: Policy): Row {
  const { queuedAtMs, atMs, inDoubt } = sent;
  const row = offered(before, sent);
  const { send } = row;
  const isFirst = row.sentAtMs === undefined;
  const isLatest = row.status === 'PENDING' && send?.queuedAtMs === queuedAtMs && send.sentAtMs === undefined;
  // A row that was cancelled meanwhile still needs to know: a signal may yet bring its success.
  if (row.status === 'DONE' || (!isLatest && (!isFirst || row.status === 'ACKED'))) return row;
  const next = { ...noted(row, atMs, 'SENT', inDoubt ? 'in doubt' : undefined), sentAtMs: row.sentAtMs ?? atMs };
  if (!isLatest || inDoubt) return next;
  return {
    ...next,
    send: { ...send, queuedAtMs, sentAtMs: atMs },
    waitingFor: row.waitingFor === 'LINK' ? 'ACK' : row.waitingFor,
    checkAtMs: Math.min(atMs + policy.ackThresholdMs, row.windowEndsAtMs),
    lastError: undefined,
  };
}

/** The machine was heard after a send that it has not answered, so that send spends an attempt. */
export function withLife(before: Row, sent: Sent, lifeAtMs: number, context: DeliveryContext): Row {
  const { policy } = context;
  const row = withSent(before, sent, policy);
  const { send } = row;
  if (row.status !== 'PENDING' || send?.queuedAtMs !== sent.queuedAtMs || send.lifeAtMs !== undefined) return row;
  const counted: Row = {
    ...row,
    attempts: row.attempts + 1,
    spent: [...(row.spent ?? []), sent.atMs],
    send: { ...send, lifeAtMs },
    waitingFor: 'ACK',
  };
  const isOverdue = lifeAtMs >= sent.atMs + policy.ackThresholdMs;
  if (isOverdue && !isSpent(counted, policy)) return sendOrHold(counted, context);
  return { ...counted, checkAtMs: Math.min(sent.atMs + policy.ackThresholdMs, row.windowEndsAtMs) };
}

/** The command's turn in its agent's line has come. This may overtake the BUSY that put it there. */
export function withReady(row: Row, atMs: number, context: DeliveryContext): Row {
  const isAwaited = row.inLine || (row.send && row.send.queuedAtMs < atMs);
  return row.status === 'PENDING' && isAwaited ? sendOrHold(refunded(row), context) : row;
}
