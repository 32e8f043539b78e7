import { type Delivery, isFinal, type Outcome } from '../../protocol/deliveries.ts';
import { idTimeMs, machineOf } from '../../protocol/ids.ts';
import { withoutSecrets } from '../../protocol/secrets.ts';
import { iso } from '../../support/clock.ts';
import { isInDoubt } from './doubt.ts';
import type { Row } from './row.ts';
import { summaryOf } from './summary.ts';

export function toOutcome(row: Row): Outcome {
  return {
    id: row.id,
    type: row.type,
    machineId: machineOf(row.id),
    targetId: row.targetId,
    status: row.status,
    reason: row.reason,
    attempts: row.attempts,
    waitingFor: row.waitingFor,
    nextCheckAt: isFinal(row.status) || row.checkAtMs === undefined ? undefined : iso(row.checkAtMs),
    lastError: [row.lastError, row.fault].filter(Boolean).join(' ') || undefined,
    late: row.late,
    inDoubt: isInDoubt(row) || undefined,
    conflict: row.conflict,
    requestedBy: row.requestedBy,
    idempotencyKey: row.idempotencyKey,
    retryOf: row.retryOf,
    retriedAs: row.retriedAs,
    stopRequestedAt: row.stop && iso(row.stop.atMs),
    rolloutId: row.rolloutId,
    createdAt: iso(row.createdAtMs),
    windowEndsAt: iso(row.windowEndsAtMs),
    after: row.after,
    maintenanceWindow: row.overrides?.maintenanceWindow,
    maintenanceWindowOpensAt:
      row.waitingFor === 'MAINTENANCE_WINDOW' && !row.fault && row.checkAtMs ? iso(row.checkAtMs) : undefined,
    revision: row.revision,
  };
}

/** An output that is kept beside the row is left out, unless given. */
export const toDelivery = (row: Row, output = row.output?.json): Delivery =>
  Object.assign(toOutcome(row), {
    summary: row.summary ?? summaryOf(withoutSecrets((row.input ?? row.payload)?.json)),
    output,
    outputOmitted:
      (output === undefined && !!(row.output?.blob ?? row.parts)) || !!row.otherRun?.output?.blob || undefined,
    otherRun: row.otherRun && { ...row.otherRun, output: row.otherRun.output?.json },
    history: row.history.map(([offsetMs, event, detail, by]) => ({
      at: iso(row.createdAtMs + offsetMs),
      event,
      detail: detail || undefined,
      by: event === 'PENDING' ? row.requestedBy : typeof by === 'string' ? by : undefined,
    })),
  });

/** All that can be said of a row that cannot be read. */
export const corruptDelivery = (id: string, why: string, checkAtMs: number | undefined): Delivery => ({
  id,
  type: 'UNKNOWN',
  machineId: machineOf(id),
  targetId: '',
  status: 'PENDING',
  attempts: 0,
  waitingFor: 'LINK',
  nextCheckAt: checkAtMs === undefined ? undefined : iso(checkAtMs),
  lastError: `The stored row is corrupt: ${why}`,
  requestedBy: '',
  createdAt: iso(idTimeMs(id)),
  revision: 0,
  history: [],
});
