import { Machines } from '../../machines/store.ts';
import { completionSchema, type Delivery, isFinal } from '../../protocol/deliveries.ts';
import { parseOrRefuse } from '../../protocol/parse.ts';
import type { Caller, Engine } from '../../store/engine.ts';
import { sleep } from '../../support/clock.ts';
import { WaybillError } from '../../support/errors.ts';
import { readRecentRows } from '../backlog.ts';
import { policyOf } from '../delivery-context.ts';
import { checkAllowed, specOf } from '../dispatch/prepare.ts';
import { changeRows } from '../follow-up.ts';
import { getDelivery, requireRow } from '../queries/get.ts';
import { signed } from '../rules/changes.ts';
import { withReport } from '../rules/results.ts';
import type { Row } from '../rules/row.ts';
import { matchSignal } from '../rules/signal-match.ts';

/** Word of a send takes a moment to reach its row. */
const PAUSES_MS = [100, 200, 400, 800, 1500, 2000];

/** A service saw the success itself. It is matched as an agent's signal is, and saying it twice is harmless. */
export async function complete(engine: Engine, body: unknown, caller: Caller): Promise<Delivery> {
  const { type, targetId, machineId } = parseOrRefuse(completionSchema, body);
  checkAllowed(caller, type);
  specOf(engine, type);
  const machines = new Machines(engine);
  const ofTarget = (rows: Row[]) => rows.filter((row) => row.type === type && row.targetId === targetId);
  const arrivedAtMs = engine.clock.nowMs();

  for (let round = 0; ; round++) {
    const candidates = ofTarget((await readRecentRows(engine, machines, machineId)).map(({ row }) => row));
    const pauseMs = PAUSES_MS[round];
    const match = matchSignal(candidates, { atMs: arrivedAtMs, canWait: pauseMs !== undefined }, arrivedAtMs);
    if (match === 'unsure') {
      await sleep(engine.clock, pauseMs ?? 0);
    } else if (match) {
      const succeed = (row: Row) => {
        const next = withReport(row, { result: 'DONE', atMs: arrivedAtMs, source: 'service' }, policyOf(engine, row));
        return next.history === row.history ? next : signed(next, caller.name);
      };
      await changeRows(engine, [await requireRow(engine, match.row.id)], succeed, { machines });
      return getDelivery(engine, match.row.id);
    } else if (candidates.some((row) => !isFinal(row.status))) {
      throw new WaybillError('CONFLICT', `The ${type} delivery for that target had not been sent yet.`);
    } else {
      const message = `targetId: the machine ${machineId} was sent no ${type} delivery for that target`;
      throw new WaybillError('NOT_FOUND', message, { field: 'targetId' });
    }
  }
}
