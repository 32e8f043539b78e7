// What an agent's report does to a row. Whatever ran stays on the record, also when it is told after a verdict.
import { isFinal } from '../../protocol/deliveries.ts';
import type { Result } from '../../protocol/wire.ts';
import type { Policy } from '../../settings/policy.ts';
import type { Part } from '../../specs/spec.ts';
import type { Content } from '../../store/content.ts';
import { clipped, finished, noted, refunded, waiting } from './changes.ts';
import { earlierOffers, isTaken, offersBefore, withDecline } from './doubt.ts';
import { filledOut, hasResult, type NewJournal, type Row, type Span } from './row.ts';

/** An agent's report on one delivery, timed by the gateway. */
export interface TimedReport {
  result: Result;
  atMs: number;
  /** An ack that reached the gateway just before this result, and travels with it. */
  ackedAtMs?: number;
  /** The send that it answers, if the gateway knows. */
  sent?: { queuedAtMs: number };
  output?: Content;
  error?: string;
  retryAfterMs?: number;
  inLine?: boolean;
  superseded?: boolean;
  notRun?: Span;
  newJournal?: NewJournal;
  stopped?: boolean;
  interrupted?: boolean;
  ranBy?: string;
  part?: Part;
  heardBy?: string;
  /** Where it came from, if not from a report that named its dispatch. */
  source?: 'signal' | 'service';
}

/** An agent asks for a command in its line by itself. This is for when it never does. */
const IN_LINE_MS = 3_600_000;
const PART_ERROR_LENGTH = 100;

export const resultSpanMs = (row: Row, policy: Policy): number =>
  Math.max(policy.resultTimeoutMs, row.ownTimeoutMs ?? 0);

export const resultDueAtMs = (row: Row, policy: Policy): number =>
  (row.progressAtMs ?? row.ackedAtMs ?? row.createdAtMs) + resultSpanMs(row, policy);

/** An answer proves both the send and the machine's life. */
function answered(row: Row, atMs: number, newJournal?: NewJournal): Row {
  // A send that had not left by then is not the one that was answered.
  const isUncounted = (row.send?.sentAtMs ?? Infinity) <= atMs && row.send?.lifeAtMs === undefined;
  return {
    ...filledOut(row),
    attempts: Math.max(1, row.attempts + Number(isUncounted)),
    sentAtMs: row.sentAtMs ?? atMs,
    reachedAtMs: row.blind || (row.reachedAtMs ?? row.sentAtMs ?? 0) > atMs ? atMs : row.reachedAtMs,
    blind: undefined,
    offers: offersBefore(row, newJournal),
    declined: newJournal && row.declined,
    newJournal,
    spent: undefined,
    send: undefined,
    inLine: undefined,
    notUntilMs: undefined,
  };
}

const isOtherAgent = (row: Row, { ranBy }: Pick<TimedReport, 'ranBy'>) => !!ranBy && !!row.ranBy && ranBy !== row.ranBy;

function acked(before: Row, atMs: number, { ranBy, newJournal }: TimedReport, policy: Policy): Row {
  if (isOtherAgent(before, { ranBy }) && !before.conflict) {
    return { ...noted(before, atMs, 'ACKED', 'by a second agent'), conflict: true };
  }
  if (isTaken(before)) return before;
  // An agent that does not name its runs may have run an earlier send too, and said its result once.
  const taken = answered(before, atMs, newJournal);
  const offers = ranBy ? taken.offers : earlierOffers(before);
  const row: Row = { ...noted(taken, atMs, 'ACKED'), ackedAtMs: atMs, ranBy, offers };
  if (row.status === 'UNTRACKED') return row;
  if (row.status !== 'PENDING') return { ...row, lastError: 'The machine has started it all the same.' };
  return waiting({ ...row, status: 'ACKED', lastError: undefined }, atMs, 'RESULT', resultDueAtMs(row, policy));
}

function progressed(before: Row, report: TimedReport, policy: Policy): Row {
  const { atMs } = report;
  const row = acked(before, atMs, report, policy);
  if (row.status !== 'ACKED' || atMs <= (row.progressAtMs ?? row.ackedAtMs ?? 0)) return row;
  const next = { ...noted(row, atMs, 'PROGRESS'), progressAtMs: atMs };
  return waiting(next, atMs, 'RESULT', resultDueAtMs(next, policy));
}

/** BUSY comes in place of an ack, so one that follows an ack was overtaken. */
function busy(before: Row, report: TimedReport, policy: Policy): Row {
  const { atMs, retryAfterMs, inLine, sent } = report;
  const row = withDecline(before, report);
  const { send } = row;
  if (row.status !== 'PENDING' || !(send || (row.inLine && !inLine))) return row;
  // The agent's READY, or its restart, has overtaken this and led to a new send.
  if (inLine && send && (sent ? sent.queuedAtMs : atMs) < send.queuedAtMs) return row;
  const notUntilMs = inLine ? undefined : atMs + (retryAfterMs ?? policy.ackThresholdMs);
  const next = { ...noted(refunded(row), atMs, 'BUSY'), send: undefined, sentAtMs: row.sentAtMs ?? atMs };
  return waiting({ ...next, notUntilMs, inLine }, atMs, 'BUSY', notUntilMs ?? atMs + IN_LINE_MS);
}

function withResult(row: Row, report: TimedReport): Row {
  const { result, atMs, output, error, ranBy } = report;
  const isDone = result === 'DONE';
  const failure =
    report.stopped && row.stop ? (['CANCELLED', 'STOPPED'] as const) : (['FAILED', 'AGENT_ERROR'] as const);
  const [status, reason] = isDone ? (['DONE'] as const) : failure;
  // A run that was lost with its journal may have succeeded, and may be the very cause of this failure.
  const newJournal = isDone ? undefined : (row.newJournal ?? report.newJournal);
  return {
    ...finished(answered(row, atMs, newJournal), atMs, status, reason),
    late: (isFinal(row.status) && row.status !== 'UNTRACKED') || undefined,
    conflict: row.conflict || isOtherAgent(row, report) || undefined,
    doubt: report.interrupted && !isDone ? 'INTERRUPTED' : undefined,
    ranBy,
    output,
    lastError: isDone ? error && clipped(error) : clipped(error || 'The agent gave no reason.'),
  };
}

/** Whether a result for a row that has one is of another run, and no repeat. */
export const isOtherRun = (row: Row, report: Pick<TimedReport, 'result' | 'ranBy'>): boolean =>
  row.ranBy && report.ranBy ? isOtherAgent(row, report) : (report.result === 'DONE') !== (row.status === 'DONE');

function withOtherRun(row: Row, { result, atMs, error, output }: TimedReport): Row {
  if (row.otherRun?.result === 'FAILED' || row.otherRun?.result === result) return row;
  const otherRun = { result: result === 'DONE' ? result : ('FAILED' as const), error, output };
  const hiddenFailure = result === 'FAILED' && row.status === 'DONE' && `Another run failed: ${error ?? 'no reason'}`;
  return {
    ...noted(row, atMs, otherRun.result, 'in another run'),
    conflict: true,
    otherRun,
    lastError: hiddenFailure ? clipped(hiddenFailure) : row.lastError,
  };
}

function withSecondResult(row: Row, report: TimedReport): Row {
  const { result, atMs, output, ranBy, source } = report;
  const isLateSuccess = result === 'DONE' && row.status !== 'DONE';
  if (!isOtherRun(row, report)) {
    // A success that the agent's disk refused is followed by "interrupted" after a restart, which may overtake it.
    if (isLateSuccess) return withResult(row, report);
    const addsOutput = output && !row.output && !row.parts && (result === 'DONE') === (row.status === 'DONE');
    return addsOutput ? { ...row, output } : row;
  }
  if (isLateSuccess && source === 'service') return { ...withResult(row, report), output: row.output };
  // One agent's failure stands against another's success. Where it may be one agent, its last word stands.
  if (!isLateSuccess || source === 'signal' || (row.ranBy && ranBy)) return withOtherRun(row, report);
  return withOtherRun(withResult(row, report), { result: 'FAILED', atMs, error: row.lastError, output: row.output });
}

/** The row ends with its last part, and fails if any part did. */
function withPart(row: Row, report: TimedReport, { place, times, total }: Part, policy: Policy): Row {
  const { atMs, heardBy, output, error } = report;
  const result = report.result === 'DONE' ? report.result : 'FAILED';
  const known = row.parts ?? [];
  if (known.some((part) => part.atMs === atMs && part.heardBy === heardBy)) return row;
  const same = known.filter((part) => part.place === place);
  if (same.length >= times) return same.some((part) => part.result === result) ? row : withOtherRun(row, report);
  const part = { place, atMs, heardBy, result, output, error: error?.slice(0, PART_ERROR_LENGTH) } as const;
  const parts = [...known, part];
  const next = { ...progressed(row, report, policy), parts };
  if (parts.length < total) return next;
  const errors = parts.flatMap((part) => (part.result === 'FAILED' ? (part.error ?? '') : []));
  const summary = errors.length > 0 ? `${errors.length} of ${total} failed. ${errors.join(' ')}` : undefined;
  return ended(next, { atMs, source: 'signal', result: summary ? 'FAILED' : 'DONE', error: summary });
}

function ended(row: Row, report: TimedReport): Row {
  const { result, atMs, superseded, error } = report;
  if (superseded && result === 'FAILED') {
    if (isFinal(row.status)) return withDecline(row, report);
    // An agent that has lost its journal does not speak for what was sent before.
    const cancelled = finished({ ...answered(row, atMs), offers: row.offers }, atMs, 'CANCELLED', 'SUPERSEDED');
    return { ...withDecline(cancelled, report), lastError: error && clipped(error) };
  }
  return hasResult(row) ? withSecondResult(row, report) : withResult(row, report);
}

/** Answers the same row when the report changes nothing. */
export function withReport(before: Row, report: TimedReport, policy: Policy): Row {
  const row = report.ackedAtMs === undefined ? before : acked(before, report.ackedAtMs, report, policy);
  switch (report.result) {
    case 'ACKED':
      return acked(row, report.atMs, report, policy);
    case 'PROGRESS':
      return progressed(row, report, policy);
    case 'BUSY':
      return busy(row, report, policy);
    case 'READY':
      return withDecline(row, report);
    case 'DONE':
    case 'FAILED':
      return report.part ? withPart(row, report, report.part, policy) : ended(row, report);
  }
}
