// A stop is a request. The row ends as STOPPED only on the machine's word, and the machine is told until it answers.
import { isFinal } from '../../protocol/deliveries.ts';
import type { Result } from '../../protocol/wire.ts';
import { finished, noted, signed } from './changes.ts';
import { mayHaveRun } from './doubt.ts';
import { hasResult, type Row } from './row.ts';

const RETELL = { firstMs: 10_000, longestMs: 300_000 };
/** For a row that has a verdict. After these, the stop is sent again only when the machine says that it still runs. */
const TRIES_AFTER_VERDICT = 12;

/** Whether the machine may be running it, whatever verdict has been given meanwhile. */
export function mayBeRunning(row: Row): boolean {
  if (hasResult(row) || row.status === 'UNTRACKED') return false;
  // A stop is kept only for a command that may have been out, and cancelling it drops the record of that send.
  const isUnanswered = !!row.stop && row.stop.atMs > (row.declined?.atMs ?? 0);
  return row.ackedAtMs !== undefined || !!row.send || mayHaveRun(row) || isUnanswered;
}

/** Each change of `toldAtMs` sends the stop once. */
const told = (row: Row, nowMs: number, tries: number): Row => ({
  ...row,
  stop: { atMs: nowMs, ...row.stop, tries, toldAtMs: Math.max(nowMs, (row.stop?.toldAtMs ?? 0) + 1) },
});

/** One that is not acknowledged is cancelled. Its ack may be on the way, so its machine is told to stop all the same. */
export function stopRequested(row: Row, nowMs: number, by: string, canStop: boolean): Row {
  const isTold = canStop && mayBeRunning(row);
  if (row.status === 'PENDING') {
    const cancelled = signed(finished(row, nowMs, 'CANCELLED', 'REQUESTED'), by);
    return isTold ? told(cancelled, nowMs, 0) : cancelled;
  }
  if (!isTold) return row;
  return told(row.stop ? row : signed(noted(row, nowMs, 'STOPPING'), by), nowMs, 0);
}

/** When an unanswered stop is sent again. A machine that is away is told when it is back. */
export function retellAtMs(row: Row): number {
  const { stop, status, waitingFor } = row;
  if (!stop || !mayBeRunning(row) || waitingFor === 'MACHINE') return Infinity;
  if (isFinal(status) && stop.tries >= TRIES_AFTER_VERDICT) return Infinity;
  return stop.toldAtMs + Math.min(RETELL.longestMs, RETELL.firstMs * 2 ** stop.tries);
}

export const retoldIfDue = (row: Row, nowMs: number): Row =>
  row.stop && retellAtMs(row) <= nowMs ? told(row, nowMs, row.stop.tries + 1) : row;

/** An agent acknowledges what it runs each time that it connects, so this also reaches one that is back after a verdict. */
export function retoldIfRunning(row: Row, { result, atMs }: { result: Result; atMs: number }, nowMs: number): Row {
  if (!row.stop || hasResult(row)) return row;
  const isRunning = result === 'ACKED' || (result === 'PROGRESS' && atMs > row.stop.toldAtMs + RETELL.firstMs);
  return isRunning ? told(row, nowMs, 0) : row;
}
