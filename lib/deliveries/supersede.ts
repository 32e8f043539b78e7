import pMap from 'p-map';
import * as z from 'zod';
import type { Machines } from '../machines/store.ts';
import { isFinal } from '../protocol/deliveries.ts';
import { idFloor, machineOf } from '../protocol/ids.ts';
import { orderOf } from '../protocol/order.ts';
import { docOrReport } from '../store/documents.ts';
import type { Engine } from '../store/engine.ts';
import { rowRange, targetKey } from '../store/keys.ts';
import { scanRange } from '../store/scan.ts';
import { jsonFormat, update, writesAtOnce } from '../store/update.ts';
import { groupBy } from '../support/lists.ts';
import { policyOf } from './delivery-context.ts';
import { link } from './follower-links.ts';
import { finished, waiting } from './rules/changes.ts';
import { type Rival, rank } from './rules/order.ts';
import type { Row } from './rules/row.ts';
import { recheckAtMs } from './rules/sending.ts';
import { readable, readRows, type StoredRow, toFoundRow } from './store.ts';
import { type Change, writeRows } from './update.ts';

/** It never expires: a paused rollout, or a retry of a retry, may bring an older intent at any time. */
const targetSchema = z.object({
  v: z.literal(1),
  intents: z.array(
    z.object({ id: z.string(), type: z.string(), sequence: z.number(), rolloutId: z.string().optional() }),
  ),
});
type Target = z.infer<typeof targetSchema>;

/** An intent this old is a retry, a rollout's wave or a resend. */
const OLD_MS = 10_000;

export interface Ordered {
  /** The rows that may be sent. */
  standing: Set<string>;
  /** The rows that were cancelled or held. */
  changes: Change[];
  errors: unknown[];
}

/** For a target with no item yet: a release that kept none may have stored a newer row. */
async function readUnlisted({ table, clock }: Engine, own: readonly StoredRow[]): Promise<StoredRow[]> {
  const { row } = own.reduce((a, b) => (b.row.sequence < a.row.sequence ? b : a));
  if (row.sequence / 1000 > clock.nowMs() - OLD_MS) return [];
  const found: StoredRow[] = [];
  // A row's id is never older than its sequence.
  for await (const item of scanRange(table, { ...rowRange(machineOf(row.id), idFloor(row.sequence)), limit: 1000 })) {
    const [one] = readable([toFoundRow(item)]);
    if (one?.row.latestWins && !one.row.awaits && orderOf(one.row) === orderOf(row)) found.push(one);
  }
  return found;
}

/** Lists the rows on their target's item. Its conditional write makes sure that of two that race, one sees the other. */
async function enter(engine: Engine, own: readonly StoredRow[]) {
  const { id, row } = own[0] as StoredRow;
  const ownIds = new Set(own.map((one) => one.id));
  // A cancelled one may have been run since, and must then not be struck off.
  const stale = own.flatMap((one) => (one.row.status === 'CANCELLED' ? one.id : []));
  let ranking = rank([]);
  let stored = new Map<string, StoredRow>();
  const decide = async (target: Target | undefined): Promise<Target> => {
    const listed = target?.intents ?? [];
    const ids = listed.flatMap((intent) => (ownIds.has(intent.id) ? [] : intent.id));
    const unlisted = target ? [] : await readUnlisted(engine, own);
    const fresh = readable(await readRows(engine.table, [...ids, ...stale]));
    stored = new Map([...unlisted, ...own, ...fresh].map((one) => [one.id, one]));
    const rivals = new Map<string, Rival>(listed.map((intent) => [intent.id, intent]));
    for (const { id, row } of stored.values())
      rivals.set(id, { id, type: row.type, sequence: row.sequence, rolloutId: row.rolloutId, row });
    ranking = rank([...rivals.values()]);
    // One that loses here is never sent without being judged again, so it need not be listed.
    const kept = ranking.kept.filter((rival) => !(ownIds.has(rival.id) && ranking.beaten.has(rival.id)));
    return { ...target, v: 1, intents: kept.map(({ row: _, ...intent }) => intent) };
  };
  await update(engine.table, { key: targetKey(machineOf(id), orderOf(row)), format: jsonFormat(targetSchema), decide });
  return { ranking, stored };
}

/** The intents that each of these machines' target remembers. */
export async function readIntents(
  engine: Engine,
  machineIds: readonly string[],
  target: Parameters<typeof orderOf>[0],
): Promise<Target['intents'][]> {
  const items = await engine.table.getMany(machineIds.map((id) => targetKey(id, orderOf(target))));
  return items.map((item) => (item && docOrReport(engine, targetSchema, item))?.intents ?? []);
}

/** Whether a newer intent would cancel this one, were it sent anew. It writes nothing. */
export async function isObsolete(engine: Engine, row: Row): Promise<boolean> {
  const item = row.latestWins && (await engine.table.get(targetKey(machineOf(row.id), orderOf(row))));
  if (!item) return false;
  const others = docOrReport(engine, targetSchema, item)?.intents.filter(({ id }) => id !== row.id) ?? [];
  const rows = await readRows(
    engine.table,
    others.map(({ id }) => id),
  );
  const rivals = others.map((intent, index): Rival => ({ ...intent, row: rows[index]?.row }));
  return rank([...rivals, { ...row, row: { ...row, status: 'PENDING' } }]).beaten.has(row.id);
}

async function judge(engine: Engine, machines: Machines, own: readonly StoredRow[], result: Ordered): Promise<void> {
  const { clock } = engine;
  const { ranking, stored } = await enter(engine, own);
  const blockerOf = (row: Row) =>
    row.send && !ranking.beaten.has(row.id) && stored.get(ranking.blockerOf(row)?.id ?? '');
  const blocked = own.flatMap((held) => {
    const predecessor = blockerOf(held.row);
    return predecessor ? { held, predecessor, follower: held.row } : [];
  });
  // A blocker that has ended meanwhile releases nothing, and may have made these obsolete.
  if ((await link(engine, blocked)).some(({ row }) => isFinal(row.status))) return judge(engine, machines, own, result);
  for (const { id, row } of own) if (!ranking.beaten.has(id) && !blockerOf(row)) result.standing.add(id);

  const cancel = (row: Row) =>
    row.status === 'PENDING' ? finished(row, clock.nowMs(), 'CANCELLED', 'SUPERSEDED') : undefined;
  const hold = (row: Row) => {
    // A new send comes from the blocker's end or the machine's return, and is judged by itself.
    if (!row.send || row.send.queuedAtMs !== stored.get(row.id)?.row.send?.queuedAtMs) return undefined;
    const nowMs = clock.nowMs();
    const online = machines.get(machineOf(row.id)).online || row.waitingFor === 'ACK';
    const checkAtMs = online ? recheckAtMs({ nowMs, policy: policyOf(engine, row) }) : Infinity;
    return waiting({ ...row, send: undefined }, nowMs, online ? 'EARLIER' : 'MACHINE', checkAtMs);
  };
  if (blocked.length > 0) await machines.load(own.map(({ id }) => machineOf(id)));
  const losers = [...ranking.beaten].flatMap((id) => stored.get(id) ?? []);
  const written = await Promise.all([
    writeRows(engine, losers, cancel),
    writeRows(
      engine,
      blocked.map(({ held }) => held),
      hold,
    ),
  ]);
  result.changes.push(...written.flatMap(({ changes }) => changes));
  result.errors.push(...written.flatMap(({ errors }) => errors));
}

/** Cancels the losers among these latest-wins rows and their rivals, and holds those whose turn has not come. */
export async function supersede(engine: Engine, machines: Machines, rows: readonly StoredRow[]): Promise<Ordered> {
  const result: Ordered = { standing: new Set(), changes: [], errors: [] };
  const byTarget = groupBy(rows, ({ id, row }) => `${machineOf(id)} ${orderOf(row)}`);
  const attempt = (own: StoredRow[]) =>
    judge(engine, machines, own, result).catch((error) => result.errors.push(error));
  await pMap(byTarget.values(), attempt, { concurrency: writesAtOnce(engine.table) });
  return result;
}
