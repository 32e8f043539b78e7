import type { Machines } from '../machines/store.ts';
import { CALL_OFF } from '../protocol/heartbeat.ts';
import { machineOf } from '../protocol/ids.ts';
import type { Control } from '../protocol/wire.ts';
import type { Engine } from '../store/engine.ts';
import { enqueue } from '../store/envelope.ts';
import type { Entry } from './queue-entries.ts';
import { isTaken } from './rules/doubt.ts';
import type { Change } from './update.ts';

/** Has the gateway tell each delivery's machine. Like any message to a machine, it may be lost. */
export const tellMachines = (engine: Engine, action: Control['action'], ids: readonly string[]): Promise<void> =>
  enqueue(
    engine,
    'outbound',
    ids.map((id): Entry => ({ kind: 'control', id, action })),
  );

/** Whether the machine may hold a command that it must now leave alone. */
function isCalledOff({ row, before }: Change): boolean {
  if (before?.status !== 'PENDING' || row.send || isTaken(row)) return false;
  const wasOut = !!(before.send || before.inLine);
  const wasSent = row.sentAtMs !== undefined;
  // Word of the first send may still be on its way, and a BUSY answers only one copy of the command.
  if (row.status === 'CANCELLED') return wasOut || wasSent;
  return wasOut && wasSent && row.waitingFor !== 'BUSY';
}

/** Tells the agents that can hear it of each command that was sent, and then ended or held. */
export async function callOff(engine: Engine, machines: Machines, changes: readonly Change[]): Promise<void> {
  const ids = changes.filter(isCalledOff).map(({ id }) => id);
  await machines.load(ids.map(machineOf));
  const canHear = (id: string) => machines.get(machineOf(id)).capabilities?.includes(CALL_OFF);
  await tellMachines(engine, 'call-off', ids.filter(canHear));
}

/** Sends each stop that has just been asked for, or has fallen due again. */
export function sendStops(engine: Engine, changes: readonly Change[]): Promise<void> {
  const due = changes.filter(({ row, before }) => row.stop?.toldAtMs !== before?.stop?.toldAtMs);
  return tellMachines(
    engine,
    'stop',
    due.map(({ id }) => id),
  );
}
