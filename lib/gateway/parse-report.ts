// From an agent's bytes to a queue entry. Nothing here quotes a body, which may hold an output.

import type { EntryOf } from '../deliveries/queue-entries.ts';
import { clipped } from '../deliveries/rules/changes.ts';
import type { NewJournal, Span } from '../deliveries/rules/row.ts';
import { SKEW_MS } from '../probes/rules/trust.ts';
import { type Heartbeat, LONGEST_HEARTBEAT_BYTES, type Profile, profileSchema } from '../protocol/heartbeat.ts';
import { idTimeMs, isDeliveryId, machineOf } from '../protocol/ids.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRecord, isTooDeep, parseJson, parseOrRefuse } from '../protocol/parse.ts';
import { DELIVERY_RESULT } from '../protocol/subjects.ts';
import { type Report, reportSchema } from '../protocol/wire.ts';
import { toMs } from '../settings/policy.ts';
import { WaybillError } from '../support/errors.ts';

/** So that an agent that is always BUSY cannot ask for a storm. */
const SHORTEST_RETRY_SECONDS = 0.1;

/** An answer that does not say which send it is to is taken to be as prompt as this. */
const PROMPT_MS = 5000;

const utf8 = new TextDecoder();

/** A field that is malformed is left out, and the others stand. */
function readProfile(body: Record<string, unknown>): Profile {
  const fields = Object.entries(profileSchema.shape).filter(([name]) => name in body);
  return Object.fromEntries(fields.map(([name, schema]) => [name, schema.safeParse(body[name]).data]));
}

/** Any message on the subject is a sign of life, whatever its body. */
export function readHeartbeat(bytes: Uint8Array): Heartbeat {
  if (bytes.length <= 2 || bytes.length > LONGEST_HEARTBEAT_BYTES) return {};
  try {
    const body = JSON.parse(utf8.decode(bytes));
    const { connected, agentVersion } = body;
    const hasVersion = typeof agentVersion === 'string' && agentVersion.length <= LIMITS.nameLength;
    return { connected: connected === true, agentVersion: hasVersion ? agentVersion : undefined, ...readProfile(body) };
  } catch {
    return {};
  }
}

/** An output that cannot be kept is left out, and the result stands. */
function whyLeftOut(output: unknown, bytes: number): string | undefined {
  if (bytes > LIMITS.reportBytes) return `The output was left out: the report is over ${LIMITS.reportBytes} bytes.`;
  return isTooDeep(output) ? `The output was left out: it is over ${LIMITS.nesting} levels deep.` : undefined;
}

function errorText(error: unknown): string | undefined {
  if (error === undefined || error === null || error === '') return undefined;
  if (typeof error === 'string') return error;
  return isTooDeep(error) ? 'The error was too deeply nested to keep.' : JSON.stringify(error);
}

/** An agent speaks for the send that it answers, and for earlier ones only as far back as it says that it remembers. */
function notRunOf({ delivery: { sentAtMs, sentBy: by }, knownSinceMs }: Report, atMs: number): Span {
  if (sentAtMs === undefined) return { fromMs: atMs - PROMPT_MS, untilMs: atMs };
  return { by, fromMs: Math.min(sentAtMs, (knownSinceMs ?? Infinity) + SKEW_MS), untilMs: sentAtMs };
}

function newJournalOf({ delivery: { dispatchId, sentAtMs, sentBy }, knownSinceMs }: Report): NewJournal | undefined {
  const sinceMs = (knownSinceMs ?? -Infinity) + SKEW_MS;
  return sentAtMs !== undefined && sinceMs > idTimeMs(dispatchId) - SKEW_MS ? { sinceMs, sentAtMs, sentBy } : undefined;
}

function readReport(machineId: string, body: unknown, bytes: number, atMs: number): EntryOf<'report' | 'log'> {
  const report = parseOrRefuse(reportSchema, body);
  const { delivery, result, retryAfterSeconds, superseded } = report;
  const id = delivery.dispatchId;
  if (!isDeliveryId(id) || machineOf(id) !== machineId) {
    throw new WaybillError('FORBIDDEN', 'delivery.dispatchId: is not a delivery of this machine');
  }
  if (result === 'PROGRESS' && report.log) return { kind: 'log', dispatchId: id, atMs, ...report.log };
  const ranBy = report.ranBy ?? undefined;
  const newJournal = newJournalOf(report);
  const instance = report.instance ?? ranBy;
  if (result === 'ACKED' || result === 'PROGRESS')
    return { kind: 'report', id, result, atMs, instance, ranBy, newJournal };
  if (result === 'READY') return { kind: 'report', id, result, atMs, instance, notRun: notRunOf(report, atMs) };
  if (result === 'BUSY') {
    const seconds = retryAfterSeconds ?? undefined;
    const retryAfterMs =
      seconds === undefined ? undefined : toMs(Math.min(Math.max(seconds, SHORTEST_RETRY_SECONDS), LIMITS.seconds));
    return {
      kind: 'report',
      id,
      result,
      atMs,
      instance,
      retryAfterMs,
      inLine: report.inLine || undefined,
      notRun: notRunOf(report, atMs),
    };
  }
  const leftOut = whyLeftOut(report.output, bytes);
  const error = [leftOut, result === 'FAILED' && errorText(report.error)].filter(Boolean).join(' ');
  const output = leftOut ? undefined : (report.output ?? undefined);
  return {
    kind: 'report',
    id,
    result,
    atMs,
    instance,
    output,
    error: clipped(error) || undefined,
    superseded: superseded || undefined,
    notRun: superseded ? notRunOf(report, atMs) : undefined,
    newJournal,
    stopped: report.stopped || undefined,
    interrupted: report.interrupted || undefined,
    ranBy,
  };
}

/** Keeps what a signal says, and cuts what only makes it large or deep. */
function readSignal(machineId: string, subject: string, body: unknown, bytes: number, atMs: number): EntryOf<'signal'> {
  if (!isRecord(body)) throw new WaybillError('INVALID_REQUEST', 'body: must be a JSON object');
  const leftOut = whyLeftOut(body, bytes);
  const isSmall = (value: unknown) => typeof value !== 'object' && String(value).length <= LIMITS.errorLength;
  const cut = () =>
    Object.entries(body)
      .slice(0, 100)
      .map(([name, value]) => [clipped(name), isSmall(value) ? value : value && leftOut]);
  return { kind: 'signal', machineId, subject, atMs, body: leftOut ? Object.fromEntries(cut()) : body };
}

/** Throws a WaybillError for a message that can never be taken. */
export function readAnswer(machineId: string, suffix: string, bytes: Uint8Array, atMs: number) {
  const body = parseJson(utf8.decode(bytes));
  return suffix === DELIVERY_RESULT
    ? readReport(machineId, body, bytes.length, atMs)
    : readSignal(machineId, suffix, body, bytes.length, atMs);
}
