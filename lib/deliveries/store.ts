import { isFinal } from '../protocol/deliveries.ts';
import { resolvePolicy } from '../settings/policy.ts';
import { parseDoc, UnreadableItem } from '../store/documents.ts';
import type { Engine } from '../store/engine.ts';
import { idOfKey, rowKey, SWEEP_LANES, WATCH_LANES } from '../store/keys.ts';
import type { Due, Item, Table } from '../store/ports.ts';
import type { Format } from '../store/update.ts';
import { encodeRow, storedRowSchema, unpacked } from './row-text.ts';
import { filledOutWhole, keptUntilMs, type Row } from './rules/row.ts';
import { retellAtMs } from './rules/stop.ts';

/** A row as it was read, with the item that a conditional write needs. */
export interface StoredRow {
  id: string;
  item: Item;
  row: Row;
}

/** A row, or an item in its place that cannot be read. */
export type FoundRow = StoredRow | { id: string; item: Item; row: undefined; why: string };

export function toFoundRow(item: Item): FoundRow {
  const id = idOfKey(item);
  const parsed = parseDoc(storedRowSchema, unpacked(item));
  if ('why' in parsed) return { id, item, row: undefined, why: parsed.why };
  return { id, item, row: filledOutWhole(Object.assign(parsed.doc, { id })) };
}

/** Answers in order. */
export async function readRows(table: Table, ids: readonly string[]): Promise<(FoundRow | undefined)[]> {
  if (ids.length === 0) return [];
  return (await table.getMany(ids.map(rowKey))).map((item) => item && toFoundRow(item));
}

export const readable = (rows: readonly (FoundRow | undefined)[]): StoredRow[] =>
  rows.filter((found): found is StoredRow => found?.row !== undefined);

function dueOf({ clock, settings }: Engine, row: Row, previous: Due | undefined): Due | undefined {
  const { enabled, interval } = settings.delivery.sweep;
  const nowMs = clock.nowMs();
  const isSettled = isFinal(row.status) && !row.owed && row.doubt !== 'UNTOLD';
  const stopAtMs = retellAtMs(row);
  if (isSettled && stopAtMs === Infinity) return undefined;
  const lane = (row.status === 'PENDING' ? SWEEP_LANES : WATCH_LANES).of(row.id);
  const atMs = Math.ceil(isSettled ? stopAtMs : Math.min(row.checkAtMs ?? nowMs + Math.max(5000, interval), stopAtMs));
  // Moving a row in the index costs two writes. Leaving it due too early costs nothing if it finishes by then.
  const mayStay = previous?.lane === lane || (row.status === 'ACKED' && enabled);
  return previous && mayStay && previous.atMs > nowMs && previous.atMs <= atMs ? previous : { lane, atMs };
}

export const rowFormat = (engine: Engine): Format<Row> => ({
  decode(item) {
    const found = toFoundRow(item);
    if (found.row) return found.row;
    throw new UnreadableItem(item, found.why);
  },
  encode(row, before) {
    const due = dueOf(engine, row, before?.due);
    const expiresAtMs = due ? undefined : keptUntilMs(row, resolvePolicy(engine.settings, row.type), row.finishedAtMs);
    return Object.assign(encodeRow(row, !engine.table.isEmbedded), { due, expiresAtMs });
  },
});
