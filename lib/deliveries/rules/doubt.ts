// Whether a command may have run unheard. Each copy that can have reached an agent is an offer, and stays open until
// the agent takes the command or says that it did not run that copy.
import { SKEW_MS } from '../../probes/rules/trust.ts';
import { isFinal } from '../../protocol/deliveries.ts';
import { hasResult, type NewJournal, type Row, type Span } from './row.ts';

/** Past this, the two oldest are merged. */
const MOST_OFFERS = 4;
const MOST_SPANS = 4;

/** One gateway's copies arrive in the order of their times. Another's must have been confirmed well within the span. */
function covers(notRun: Span, { by, fromMs, untilMs = Infinity }: Span): boolean {
  const latestMs = by !== undefined && by === notRun.by ? fromMs : untilMs + SKEW_MS;
  return notRun.fromMs <= fromMs && latestMs <= (notRun.untilMs ?? 0);
}

const holds = (outer: Span, inner: Span) =>
  outer.by === inner.by && outer.fromMs <= inner.fromMs && (inner.untilMs ?? Infinity) <= (outer.untilMs ?? Infinity);

const merged = (first: Span, second: Span): Span => ({
  fromMs: first.fromMs,
  untilMs: first.untilMs && second.untilMs && Math.max(first.untilMs, second.untilMs),
});

export const isTaken = (row: Row): boolean => row.ackedAtMs !== undefined || hasResult(row);

/** Each copy reaches both of two agents, and one cannot speak for the other. */
export const mayHaveRun = ({ offers, declined, hasTwin }: Row): boolean =>
  offers !== undefined || (!!hasTwin && declined !== undefined);

/** A verdict was given, and the machine has started the command all the same. */
const isStartedLate = (row: Row) => row.ackedAtMs !== undefined && !hasResult(row) && row.reason !== 'TIMEOUT';

/** Whether it has ended, and the command may have had an effect that the record does not show. */
export const isInDoubt = (row: Row): boolean =>
  isFinal(row.status) && row.status !== 'UNTRACKED' && (!!row.doubt || mayHaveRun(row) || isStartedLate(row));

function offersThat({ offers }: Row, isKept: (offer: Span) => boolean): Span[] | undefined {
  const kept = offers?.filter(isKept);
  return kept?.length ? kept : undefined;
}

/** Those of all but its latest send. */
export const earlierOffers = (row: Row): Span[] | undefined =>
  offersThat(row, ({ fromMs }) => fromMs !== row.send?.sentAtMs);

/** Whether it may have been run by an agent whose journal is lost. */
const predates = ({ by, fromMs }: Span, journal: NewJournal | undefined) =>
  !!journal && fromMs < journal.sinceMs && !(by === journal.sentBy && fromMs >= journal.sentAtMs);

/** What is left to doubt once an agent has taken the command. */
export const offersBefore = (row: Row, journal: NewJournal | undefined): Span[] | undefined =>
  journal && offersThat(row, (offer) => predates(offer, journal));

export function withOffer(row: Row, offer: Span): Row {
  if (isTaken(row) && !predates(offer, row.newJournal)) return row;
  const { offers: known = [], declined } = row;
  const isKnown = known.some((one) => one.fromMs === offer.fromMs && holds(one, offer));
  if (isKnown || declined?.notRun.some((span) => covers(span, offer))) return row;
  const offers = [...known, offer].sort((a, b) => a.fromMs - b.fromMs);
  if (offers.length > MOST_OFFERS) offers.unshift(offers.splice(0, 2).reduce(merged));
  return { ...row, offers };
}

/** The machine says that it has not run it. Word of the copies that it means may come later. */
export function withDecline(row: Row, { atMs, notRun }: { atMs: number; notRun?: Span }): Row {
  if (isTaken(row)) return row;
  const left = offersThat(row, (offer) => !notRun || !covers(notRun, offer));
  const known = row.declined ?? { atMs: 0, notRun: [] };
  const isNew = notRun && !known.notRun.some((span) => holds(span, notRun));
  if (!isNew && atMs <= known.atMs && left?.length === row.offers?.length) return row;
  const spans = isNew ? [...known.notRun.filter((span) => !holds(notRun, span)), notRun] : known.notRun;
  const declined = { atMs: Math.max(atMs, known.atMs), notRun: spans.slice(-MOST_SPANS) };
  return { ...row, offers: left, declined };
}

/** A second agent has come to light, which may have been there since `sinceMs`. */
export function withTwin(row: Row, sinceMs: number): Row {
  const isPast = (row.finishedAtMs ?? Infinity) < sinceMs;
  return row.hasTwin || isTaken(row) || isPast ? row : { ...row, hasTwin: true };
}

/** An ending whose doubt has come or gone is announced again. It has been counted already. */
export function withDoubtOwed(before: Row, row: Row): Row {
  const { status, reason, revision, finishedAtMs: atMs = 0 } = row;
  const isSameEnding = isFinal(status) && status === before.status && reason === before.reason;
  if (!isSameEnding || isInDoubt(row) === isInDoubt(before)) return row;
  return { ...row, owed: [...(row.owed ?? []), { status, reason, revision, atMs, heard: ['metric'] }] };
}
