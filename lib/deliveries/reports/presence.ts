import pMap from 'p-map';
import { raiseEvents } from '../../events/raise.ts';
import { type PresenceChange, withPresence } from '../../machines/rules/record.ts';
import type { Machines } from '../../machines/store.ts';
import { timingOf } from '../../probes/store.ts';
import { isFinal } from '../../protocol/deliveries.ts';
import { machineOf } from '../../protocol/ids.ts';
import type { Engine } from '../../store/engine.ts';
import { writesAtOnce } from '../../store/update.ts';
import { groupBy } from '../../support/lists.ts';
import { readOpenRows, readRecentRows } from '../backlog.ts';
import { readContexts } from '../delivery-context.ts';
import { changeRows } from '../follow-up.ts';
import { METRICS } from '../metrics.ts';
import { tellOfWakes } from '../rollout-notices.ts';
import { withTwin } from '../rules/doubt.ts';
import type { Row } from '../rules/row.ts';
import { leftRunning, type Return, woken } from '../rules/sending.ts';

export type Sighting = PresenceChange & Return & { machineId: string };

/** Before the machine is written, so that a function that dies in between tells it twice and not never. */
async function announceConflict(engine: Engine, machineId: string): Promise<void> {
  await raiseEvents(engine, [{ detailType: 'machine.conflict', detail: { id: machineId, machineId } }]);
  engine.metrics.emit([{ name: METRICS.machineConflicts, value: 1 }]);
  engine.log.warn('Two agents use one machine id', { machineId });
}

/** Until now, one agent's BUSY passed for the whole machine's. A second one can go unheard for as long as any agent. */
async function markTwinned(engine: Engine, machines: Machines, { machineId, atMs }: Sighting): Promise<void> {
  const rows = await readRecentRows(engine, machines, machineId);
  await changeRows(engine, rows, (row) => withTwin(row, atMs - timingOf(engine).offlineAfterMs), { machines });
}

/** Stores who came and went, and sends what waited for those that came. */
export async function applyPresence(engine: Engine, machines: Machines, sightings: readonly Sighting[]): Promise<void> {
  if (sightings.length === 0) return;
  const byMachine = groupBy(sightings, ({ machineId }) => machineId);
  await machines.load(byMachine.keys());
  const returns = new Map<string, Return>();
  // The machine is written before its rows are read, and the sweep reads them the other way round.
  // So whichever of the two writes a row last knows that the machine is back.
  const store = async ([machineId, own]: [string, Sighting[]]) => {
    const before = machines.get(machineId);
    if (!before.conflict && own.reduce(withPresence, before).conflict) await announceConflict(engine, machineId);
    const conflict = own.find((one) => one.conflict);
    if (conflict) await markTwinned(engine, machines, conflict);
    const { online } = await machines.change(machineId, (machine) => own.reduce(withPresence, machine));
    if (!online && own.some((one) => !one.online)) {
      return (await readOpenRows(engine, machines, machineId)).filter(({ row }) => row.status === 'ACKED');
    }
    const back = own.findLast((one) => one.online && !one.byReport) ?? own.findLast((one) => one.online);
    if (!online || !back) return [];
    returns.set(machineId, back);
    return (await readOpenRows(engine, machines, machineId)).filter(({ row }) => !isFinal(row.status));
  };
  const errors: unknown[] = [];
  const attempt = (group: [string, Sighting[]]) => store(group).catch((error) => void errors.push(error));
  const pending = (await pMap(byMachine, attempt, { concurrency: writesAtOnce(engine.table) })).flatMap(
    (rows) => rows ?? [],
  );
  const rows = pending.map(({ row }) => row);
  const contextOf = await readContexts(engine, machines, rows);
  const wake = (row: Row) => {
    const back = returns.get(machineOf(row.id));
    return back ? woken(row, back, contextOf(row)) : leftRunning(row, contextOf(row));
  };
  await changeRows(engine, pending, wake, { machines });
  await tellOfWakes(engine, [...returns.keys()]);
  if (errors.length > 0) throw errors[0];
}
