import pMap from 'p-map';
import { publishEvents } from '../../events/publish.ts';
import { Machines } from '../../machines/store.ts';
import { withoutGateway, withProbe } from '../../probes/rules/trust.ts';
import { changeProbes, type ReportQueue, timingOf } from '../../probes/store.ts';
import { machineOf } from '../../protocol/ids.ts';
import type { Engine, Received } from '../../store/engine.ts';
import { openEnvelope } from '../../store/envelope.ts';
import { CONCURRENCY } from '../../store/update.ts';
import { WaybillError } from '../../support/errors.ts';
import { groupBy } from '../../support/lists.ts';
import { storeLogs } from '../logs/store.ts';
import { type EntryOf, ofKind, type ReportEntry, reportEntrySchema } from '../queue-entries.ts';
import { resolveSignals } from '../signals/resolve.ts';
import { applyRowEntries } from './apply.ts';
import { applyPresence, type Sighting } from './presence.ts';

async function applySignals(engine: Engine, machines: Machines, signals: EntryOf<'signal'>[], announces: boolean) {
  const byMachine = groupBy(signals, ({ machineId }) => machineId);
  await machines.load(byMachine.keys());
  const reports = await pMap(byMachine, ([machineId, own]) => resolveSignals(engine, machines, machineId, own), {
    concurrency: CONCURRENCY,
  });
  await applyRowEntries(engine, machines, reports.flat(), announces);
}

function sightingOf(entry: ReportEntry, machines: Machines): Sighting | [] {
  const atWork = (machineId: string, atMs: number) => ({ machineId, atMs, online: true, byReport: true });
  if (entry.kind === 'presence') return { ...entry, byReport: entry.steady };
  if (entry.kind === 'report' && (entry.back || entry.instance))
    return { ...atWork(machineOf(entry.id), entry.atMs), stranger: entry.instance };
  if (entry.kind === 'signal' && entry.back) return atWork(entry.machineId, entry.atMs);
  // The gateway takes it to be online, and the table disagrees.
  const isMissed = entry.kind === 'life' && machines.get(machineOf(entry.id)).online === false;
  return isMissed ? atWork(machineOf(entry.id), entry.atMs) : [];
}

/** Deadlines are not judged until our side has again been unbroken for a while. */
function noteBreak(engine: Engine, queue: ReportQueue): Promise<void> {
  // Rounded up, so that the crowd of messages which an outage leaves behind agree, and do not fight over the record.
  const stepMs = Math.min(1000, timingOf(engine).intervalMs / 4);
  const atMs = Math.ceil(engine.clock.nowMs() / stepMs) * stepMs;
  return changeProbes(engine, queue, (known) => ({
    ...known,
    sinceMs: Math.max(known?.sinceMs ?? 0, atMs),
    horizonMs: known?.horizonMs ?? 0,
  }));
}

/** All that one message from the gateway says. Doing it twice is harmless. */
async function applyReports(engine: Engine, queue: ReportQueue, entries: ReportEntry[]): Promise<void> {
  const machines = new Machines(engine);
  const announces = queue === 'result';
  // Answers come before presence, so that a machine that returns with a result is not sent the command again.
  const named = entries.filter((entry) => 'id' in entry);
  await storeLogs(engine, ofKind(entries, 'log'));
  await applyRowEntries(engine, machines, named, announces);
  await applySignals(engine, machines, ofKind(entries, 'signal'), announces);
  await applyPresence(
    engine,
    new Machines(engine),
    entries.flatMap((entry) => sightingOf(entry, machines)),
  );
  // Probes come last, since one that is recorded says that all the reports before it have been applied.
  for (const probe of ofKind(entries, 'probe')) {
    await changeProbes(engine, queue, (known) => withProbe(known, probe, engine.clock.nowMs(), timingOf(engine)));
  }
  for (const { gateway } of ofKind(entries, 'goodbye')) {
    await changeProbes(engine, queue, (known) => withoutGateway(known, gateway));
  }
}

export async function consumeReports(engine: Engine, queue: ReportQueue, message: Received): Promise<void> {
  const { entries, fault } = await openEnvelope(engine, reportEntrySchema, message.body);
  const events = ofKind(entries, 'event').map(({ detailType, detail }) => ({ detailType, detail }));
  if (events.length > 0) {
    if ((await publishEvents(engine, events)).every(Boolean)) return;
    throw new WaybillError('UNAVAILABLE', 'The bus has not taken an event.');
  }
  // A corrupt row is no break in Waybill's listening, however often its report comes round.
  if (entries.some((entry) => entry.kind === 'report' && entry.parked)) return applyReports(engine, queue, entries);
  try {
    // This message failed before, so the probes that have overtaken it proved less than they seemed to.
    if (message.receiveCount > 1 && !fault) await noteBreak(engine, queue);
    await applyReports(engine, queue, entries);
  } catch (error) {
    await noteBreak(engine, queue).catch(() => {});
    throw error;
  }
  if (fault) throw fault;
}
