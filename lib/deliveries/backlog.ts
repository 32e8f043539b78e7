import { isInOpenRange, narrowed } from '../machines/rules/open-range.ts';
import type { Machines } from '../machines/store.ts';
import type { Engine } from '../store/engine.ts';
import { rowRange } from '../store/keys.ts';
import { scanRange } from '../store/scan.ts';
import { type FoundRow, readable, readRows, type StoredRow, toFoundRow } from './store.ts';

const PAGE_LENGTH = 1000;
/** How far back late news is matched with a row that has ended. */
const HISTORY_LENGTH = 200;

/** The machine's latest rows, whatever their status. */
export async function readLatestRows({ table }: Engine, machineId: string): Promise<StoredRow[]> {
  const { items } = await table.query({ ...rowRange(machineId), descending: true, limit: HISTORY_LENGTH });
  return readable(items.map(toFoundRow));
}

/** Every open row of a machine, among a few that have finished. */
export async function readOpenRows(
  { table, clock }: Engine,
  machines: Machines,
  machineId: string,
): Promise<StoredRow[]> {
  const machine = (await machines.load([machineId])).get(machineId);
  const { open = { from: '', older: [] } } = machine;
  const { from } = open;
  const nowMs = clock.nowMs();
  const found = new Map<string, FoundRow>();
  const older = await readRows(
    table,
    open.older.filter((id) => id < from),
  );
  for (const stored of older) if (stored) found.set(stored.id, stored);
  for await (const item of scanRange(table, { ...rowRange(machineId, from), limit: PAGE_LENGTH })) {
    const stored = toFoundRow(item);
    found.set(stored.id, stored);
  }
  const inRange = [...found.values()].flatMap(({ id, row }) => (isInOpenRange(machine, id) ? (row ?? { id }) : []));
  // A row for an offline machine gets no second look from the sweep, so it must not be missed here as it is written.
  if (machine.online === false) return readable([...found.values()]);
  // Narrowing only saves later reads, so a failure is ignored. It is right only for the record that was read above.
  const narrow = (now: typeof machine) => (now === machine ? narrowed(machine, inRange, nowMs) : now);
  await machines.change(machineId, narrow, true).catch(() => {});
  return readable([...found.values()]);
}

/** The open rows of a machine and its latest, each once. */
export async function readRecentRows(engine: Engine, machines: Machines, machineId: string): Promise<StoredRow[]> {
  const open = await readOpenRows(engine, machines, machineId);
  const all = [...(await readLatestRows(engine, machineId)), ...open];
  return [...new Map(all.map((one) => [one.id, one])).values()];
}
