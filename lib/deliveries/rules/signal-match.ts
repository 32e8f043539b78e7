import { SKEW_MS } from '../../probes/rules/trust.ts';
import { isFinal } from '../../protocol/deliveries.ts';
import { isTaken } from './doubt.ts';
import { oldestFirst } from './order.ts';
import { hasResult, type Row, reachedAtMs } from './row.ts';

export type Match = { row: Row } | 'unsure' | undefined;

export interface Arrival {
  atMs: number;
  /** It can be put back until more is known of the sends. */
  canWait: boolean;
  isAck?: boolean;
  /** An agent also says this when it starts, so it does not show that any command has arrived. */
  isAnnouncement?: boolean;
}

/** How long an announcement waits for the ack that would show that an offline machine had the command after all. */
export const ACK_WAIT_MS = 15_000;

export const wasReached = (row: Row, atMs: number): boolean => (reachedAtMs(row) ?? Infinity) <= atMs;

/** An ack is for a row that lacks one. A row that ended with no sign of having arrived gives way to one that has arrived. */
function contenders(candidates: readonly Row[], { atMs, isAck }: Arrival): Row[] {
  const hasArrived = candidates.some((row) => wasReached(row, atMs));
  const givesWay = (row: Row) => hasArrived && row.blind && isFinal(row.status);
  return candidates.filter((row) => !givesWay(row) && !(isAck && isTaken(row))).sort(oldestFirst);
}

/**
 * The row that a signal is about, among those of its type and target. The first line that finds one decides.
 *
 * | The oldest open one that the machine can have had | or `unsure`, while word of its send may be on its way |
 * | The newest that timed out | |
 * | The oldest open one that was sent while the machine looked offline | not for an announcement |
 * | The newest that has ended | or `unsure`, while one that was just queued or cancelled may yet turn out to have been sent |
 * | The oldest whose send a faster clock may have timed | not for an announcement |
 */
export function matchSignal(candidates: readonly Row[], arrival: Arrival, nowMs: number): Match {
  const { atMs, canWait, isAnnouncement } = arrival;
  const rows = contenders(candidates, arrival);
  const open = rows.filter(({ status }) => !isFinal(status));
  const wasSent = (row: Row) => (isAnnouncement ? wasReached(row, atMs) : (row.sentAtMs ?? Infinity) <= atMs);
  const isWordDue = ({ send, sentAtMs, blind }: Row, byMs = atMs) =>
    (sentAtMs === undefined || blind) && send && send.sentAtMs === undefined && send.queuedAtMs <= byMs;
  const isAckDue = ({ sentAtMs = Infinity }: Row) => isAnnouncement && sentAtMs <= atMs && nowMs < atMs + ACK_WAIT_MS;
  for (const row of open) {
    if (wasReached(row, atMs)) return { row };
    if (canWait && (isWordDue(row) || isAckDue(row))) return 'unsure';
  }
  // After a newer success, the signal is most likely a repeat of that one.
  const ended = rows.findLast(
    (row) => isFinal(row.status) && wasSent(row) && (row.status !== 'DONE' || (row.finishedAtMs ?? 0) <= atMs),
  );
  const isAwaited = ended?.ackedAtMs !== undefined && !hasResult(ended);
  const row = isAwaited ? ended : (open.find(wasSent) ?? ended);
  // A cancel drops the record of a send, and word of that send may still be on its way.
  const isJustCancelled = (one: Row) =>
    one.status === 'CANCELLED' && one.createdAtMs <= atMs + SKEW_MS && nowMs < (one.finishedAtMs ?? 0) + ACK_WAIT_MS;
  const mayWait = canWait && (!row || hasResult(row));
  const mayHaveBeenSent = (one: Row) => isWordDue(one, atMs + SKEW_MS) || (isJustCancelled(one) && !wasSent(one));
  if (mayWait && rows.some(mayHaveBeenSent)) return 'unsure';
  const likely = row ?? rows.find((one) => !isAnnouncement && wasReached(one, atMs + SKEW_MS));
  return likely && { row: likely };
}
