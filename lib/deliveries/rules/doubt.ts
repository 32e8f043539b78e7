// Whether a command may have run unheard. Each send that can have reached an agent is an offer, and stays open until
// the agent takes the command or says that it did not run that send.
import { isFinal } from '../../protocol/deliveries.ts';
import { hasResult, type NotRun, type Row } from './row.ts';

/** Past this, the first offer and the latest stand for those in between. */
const MOST_OFFERS = 4;
const MOST_SPANS = 4;

const covers = (span: NotRun | undefined, atMs: number) => !!span && span.fromMs <= atMs && atMs <= span.untilMs;

const holds = (outer: NotRun, inner: NotRun) => covers(outer, inner.fromMs) && covers(outer, inner.untilMs);

/** What names a send to its agent. Two gateways can read the same time, so a fraction tells their sends apart. */
export const stampOf = (queuedAtMs: number, atMs: number): number => atMs - (queuedAtMs % 256) / 256;

export const isTaken = (row: Row): boolean => row.ackedAtMs !== undefined || hasResult(row);

export const mayHaveRun = ({ offers }: Row): boolean => offers !== undefined;

/** A verdict was given, and the machine has started the command all the same. */
const isStartedLate = (row: Row) => row.ackedAtMs !== undefined && !hasResult(row) && row.reason !== 'TIMEOUT';

/** Whether it has ended, and the command may have had an effect that the record does not show. */
export const isInDoubt = (row: Row): boolean =>
  isFinal(row.status) && row.status !== 'UNTRACKED' && (!!row.doubt || mayHaveRun(row) || isStartedLate(row));

/** Those from before its latest send. */
export function earlierOffers({ offers, send }: Row): number[] | undefined {
  const earlier = offers?.filter((atMs) => atMs < (send?.sentAtMs ?? send?.queuedAtMs ?? 0) - 1);
  return earlier?.length ? earlier : undefined;
}

export function withOffer(row: Row, atMs: number): Row {
  const { offers: known = [], declined } = row;
  if (known.includes(atMs) || declined?.notRun.some((span) => covers(span, atMs))) return row;
  const offers = [...known, atMs].sort((a, b) => a - b);
  if (offers.length > MOST_OFFERS) offers.splice(1, 1);
  return { ...row, offers };
}

/** The machine says that it has not run it. Word of the sends that it means may come later. */
export function withDecline(row: Row, { atMs, notRun }: { atMs: number; notRun?: NotRun }): Row {
  if (isTaken(row)) return row;
  const left = row.offers?.filter((offerMs) => !covers(notRun, offerMs));
  const known = row.declined ?? { atMs: 0, notRun: [] };
  const isNew = notRun && !known.notRun.some((span) => holds(span, notRun));
  if (!isNew && atMs <= known.atMs && left?.length === row.offers?.length) return row;
  const spans = isNew ? [...known.notRun.filter((span) => !holds(notRun, span)), notRun] : known.notRun;
  const declined = { atMs: Math.max(atMs, known.atMs), notRun: spans.slice(-MOST_SPANS) };
  return { ...row, offers: left?.length ? left : undefined, declined };
}
