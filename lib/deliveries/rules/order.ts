// One target, one order: which of a machine's latest-wins deliveries may go, must wait, or are obsolete.
import { isFinal } from '../../protocol/deliveries.ts';
import { buildsOn } from '../../protocol/order.ts';
import { compareText } from '../../support/lists.ts';
import type { Row } from './row.ts';

export const oldestFirst = (a: Row, b: Row): number => a.sequence - b.sequence || compareText(a.id, b.id);

/** One intent for the target. It counts even when its row has expired. */
export interface Rival {
  id: string;
  type: string;
  sequence: number;
  rolloutId?: string;
  row?: Row;
}

export const isOpen = ({ row }: Rival): boolean => !!row && !isFinal(row.status);

export const isWithdrawn = ({ status }: Row): boolean => status === 'CANCELLED' || status === 'UNDELIVERABLE';

/** One that was withdrawn before it started, or could never go, leaves the older intent standing. */
const stands = ({ row }: Rival) => !row || row.ackedAtMs !== undefined || !isWithdrawn(row);

const mayHaveSucceeded = ({ row }: Rival) =>
  !row || row.status === 'DONE' || row.status === 'UNTRACKED' || row.reason === 'TIMEOUT';

/** The newest intent that makes older ones of this type obsolete. */
function newestOver(type: string, rivals: readonly Rival[]): Rival | undefined {
  const counts = (rival: Rival) => stands(rival) && (!buildsOn(rival.type, type) || mayHaveSucceeded(rival));
  const newer = (best: Rival | undefined, rival: Rival) => (rival.sequence > (best?.sequence ?? -1) ? rival : best);
  return rivals.filter(counts).reduce(newer, undefined);
}

/** Any agent keeps commands of one type and target apart. An older one knows nothing of an `order`. */
const takesTurns = (rival: Rival, row: Row) =>
  rival.type !== row.type || (row.order !== undefined && rival.id !== row.id);

export interface Ranking {
  /** The unacknowledged ones that a newer intent has made obsolete. */
  beaten: Set<string>;
  /** The open delivery of another type, or a schedule's earlier run, that this one must not overtake or run beside. */
  blockerOf(row: Row): Rival | undefined;
  /** Those that must be remembered: the open ones, and the newest that have ended. */
  kept: Rival[];
}

export function rank(rivals: readonly Rival[]): Ranking {
  const types = [...new Set(rivals.map(({ type }) => type))];
  const bars = new Map(types.map((type) => [type, newestOver(type, rivals)?.sequence ?? 0]));
  const isBeaten = ({ row, type, sequence }: Rival) => row?.status === 'PENDING' && sequence < (bars.get(type) ?? 0);
  const live = rivals.filter((rival) => isOpen(rival) && !isBeaten(rival));
  const ended = rivals.filter((rival) => !isOpen(rival));
  // An install may be dispatched later, so what would make one obsolete is kept even where there is none yet.
  const newestEnded = [...types, 'TOOL_INSTALLATION'].flatMap((type) => newestOver(type, ended) ?? []);
  return {
    beaten: new Set(rivals.filter(isBeaten).map(({ id }) => id)),
    blockerOf: (row) =>
      live.find((one) => takesTurns(one, row) && (one.row?.status === 'ACKED' || one.sequence < row.sequence)),
    kept: [...rivals.filter(isOpen), ...new Set(newestEnded)],
  };
}
