import * as z from 'zod';
import { offlineAfterMs } from '../settings/policy.ts';
import { docOrReport, reportUnreadable } from '../store/documents.ts';
import type { Engine, GatewayEngine } from '../store/engine.ts';
import { probeKey } from '../store/keys.ts';
import { jsonFormat, update } from '../store/update.ts';
import { type ProbeRecord, type Timing, type Trust, trustOf, withGateway } from './rules/trust.ts';

const REPORT_QUEUES = ['ack', 'result'] as const;
export type ReportQueue = (typeof REPORT_QUEUES)[number];

const probesSchema = z.object({
  v: z.literal(1),
  sinceMs: z.number(),
  horizonMs: z.number(),
  gateways: z.record(z.string(), z.number()).optional(),
  longBreakMs: z.number().optional(),
});

export const timingOf = ({ settings }: Engine): Timing => ({
  intervalMs: settings.delivery.sweep.interval,
  offlineAfterMs: offlineAfterMs(settings),
});

/** A `horizonMs` of 0 means that no probe has been the whole way round yet. So does a record that cannot be read. */
export async function readTrust(engine: Engine): Promise<Trust> {
  const items = await engine.table.getMany(REPORT_QUEUES.map(probeKey));
  const queues = items.map((item) => item && docOrReport(engine, probesSchema, item));
  return trustOf(queues, engine.clock.nowMs(), timingOf(engine));
}

/** The gateways whose news of presence may still be on its way. */
export async function readGateways(engine: Engine): Promise<string[]> {
  const item = await engine.table.get(probeKey('ack'));
  return Object.keys((item && docOrReport(engine, probesSchema, item))?.gateways ?? {});
}

export async function addGateway(engine: GatewayEngine): Promise<void> {
  const { gatewayId, clock } = engine;
  const add = (known?: ProbeRecord) => withGateway(known, gatewayId, clock.nowMs());
  await Promise.all(REPORT_QUEUES.map((queue) => changeProbes(engine, queue, add)));
}

export async function changeProbes(
  engine: Engine,
  queue: ReportQueue,
  change: (known: ProbeRecord | undefined) => ProbeRecord,
): Promise<void> {
  const decide = (known?: ProbeRecord) => ({ v: 1 as const, ...known, ...change(known) });
  await update(engine.table, { key: probeKey(queue), format: jsonFormat(probesSchema), decide }).catch((error) =>
    reportUnreadable(engine, error),
  );
}
