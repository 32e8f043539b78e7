import { Machines } from '../../machines/store.ts';
import type { Trust } from '../../probes/rules/trust.ts';
import { readTrust, timingOf } from '../../probes/store.ts';
import { machineOf } from '../../protocol/ids.ts';
import type { Engine } from '../../store/engine.ts';
import { enqueue } from '../../store/envelope.ts';
import { WATCH_LANES } from '../../store/keys.ts';
import { policyOf } from '../delivery-context.ts';
import { changeRows } from '../follow-up.ts';
import { METRICS } from '../metrics.ts';
import { reviewAcked, reviewUntold } from '../rules/deadlines.ts';
import type { Row } from '../rules/row.ts';
import { retoldIfDue } from '../rules/stop.ts';
import type { StoredRow } from '../store.ts';
import { writeRows } from '../update.ts';
import { forDueRows } from './due-index.ts';

/** Only `complete` may run hooks, so the outcomes go back to its queue. */
async function remind(engine: Engine, rows: StoredRow[]): Promise<void> {
  const { interval } = engine.settings.delivery.sweep;
  const postpone = (row: Row) => ({ ...row, checkAtMs: engine.clock.nowMs() + Math.max(5000, 2 * interval) });
  const { changes } = await writeRows(engine, rows, postpone, { yields: true, quiet: true });
  await enqueue(
    engine,
    'result',
    changes.map(({ id }) => ({ kind: 'announce', id })),
  );
}

/** The machines are read after the probes and the rows, for the reason that the sweep gives. */
async function judge(engine: Engine, rows: StoredRow[], trust: Trust): Promise<void> {
  const machines = await new Machines(engine).load(rows.map(({ id }) => machineOf(id)));
  const review = (row: Row) => {
    const own = { policy: policyOf(engine, row), machine: machines.get(machineOf(row.id)) };
    const nowMs = engine.clock.nowMs();
    return reviewAcked(retoldIfDue(row, nowMs), { nowMs, trust, timing: timingOf(engine), ...own });
  };
  await changeRows(engine, rows, review, { machines, yields: true });
}

/** One tick: the ACKED rows whose result is overdue, and the outcomes that nobody has announced. */
export async function watchdog(engine: Engine): Promise<void> {
  const { clock, metrics } = engine;
  const trust = await readTrust(engine);
  // With no probe back yet there is no figure, which the alarm takes as breaching.
  if (trust.horizonMs > 0) {
    metrics.emit([
      { name: METRICS.probeAge, value: Math.max(0, clock.nowMs() - trust.horizonMs) / 1000, unit: 'Seconds' },
    ]);
  }
  await forDueRows(engine, WATCH_LANES.all, async (due) => {
    const [owing, acked] = [due.filter(({ row }) => row.owed), due.filter(({ row }) => row.status === 'ACKED')];
    // These have a verdict, and may run on with a stop that is not yet answered.
    const stopping = due.filter(({ row }) => row.stop && !row.owed && row.status !== 'ACKED');
    const retell = (row: Row) => retoldIfDue(row, clock.nowMs());
    const untold = due.filter(({ row }) => row.doubt === 'UNTOLD' && !row.owed);
    const review = (row: Row) => reviewUntold(row, { nowMs: clock.nowMs(), trust, timing: timingOf(engine) });
    await Promise.all([
      writeRows(engine, untold, review, { yields: true, quiet: !trust.isSound }),
      remind(engine, owing),
      judge(engine, acked, trust),
      stopping.length > 0 && changeRows(engine, stopping, retell, { yields: true, quiet: true }),
    ]);
  });
}
