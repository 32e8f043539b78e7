import pMap from 'p-map';
import type { Engine } from '../store/engine.ts';
import { rowKey } from '../store/keys.ts';
import { update, writesAtOnce } from '../store/update.ts';
import { withDoubtOwed } from './rules/doubt.ts';
import type { Row } from './rules/row.ts';
import { rowFormat, type StoredRow } from './store.ts';

/** Answers the same row, or nothing, to leave it alone. It is asked again after a lost race. */
export type Decide = (row: Row) => Row | undefined;

/** The row as it now stands. `before` is the same row when nothing was written, and absent for a new one. */
export interface Change extends StoredRow {
  before: Row | undefined;
}

export interface WriteOptions {
  /** For a decision that rests on more than the row, and so is void once the row has changed. */
  yields?: boolean;
  /** For book-keeping, which leaves the delivery's revision as it is. */
  quiet?: boolean;
}

/** Stores a row that is new. Answers nothing when its id has one already. */
export async function insertRow(engine: Engine, row: Row): Promise<StoredRow | undefined> {
  const write = { key: rowKey(row.id), format: rowFormat(engine), decide: () => row, known: {}, yields: true };
  const item = (await update(engine.table, write))?.item;
  return item && { id: row.id, item, row };
}

/** Changes each row with one conditional write. A row that fails holds up no other. */
export async function writeRows(
  engine: Engine,
  rows: readonly StoredRow[],
  decideRow: Decide,
  { yields, quiet }: WriteOptions = {},
): Promise<{ changes: Change[]; errors: unknown[] }> {
  const format = rowFormat(engine);
  const decide = (before: Row | undefined) => {
    const next = before && decideRow(before);
    if (!next || next === before) return undefined;
    return withDoubtOwed(before, { ...next, revision: before.revision + (quiet ? 0 : 1) });
  };
  const change = async ({ id, item, row }: StoredRow): Promise<Change | undefined> => {
    const now = await update(engine.table, { key: item, format, decide, known: { item, value: row }, yields });
    return now?.item && now.value && { before: now.before, id, item: now.item, row: now.value };
  };
  const errors: unknown[] = [];
  const attempt = (held: StoredRow) => change(held).catch((error) => void errors.push(error));
  const changes = await pMap(rows, attempt, { concurrency: writesAtOnce(engine.table) });
  return { changes: changes.filter((one) => one !== undefined), errors };
}
