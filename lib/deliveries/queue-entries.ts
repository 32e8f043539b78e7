// What the queues carry. A message is `{v: 1, entries}`, with many entries in each.

import * as z from 'zod';
import { profileSchema } from '../protocol/heartbeat.ts';
import { isDeliveryId, machineIdSchema } from '../protocol/ids.ts';
import { logPartSchema } from '../protocol/logs.ts';
import { controlSchema, RESULTS } from '../protocol/wire.ts';
import { blobRefSchema, contentSchema } from '../store/content.ts';
import { newJournalSchema, spanSchema } from './rules/row.ts';

const time = z.number();
const id = z.string().refine(isDeliveryId, 'is not a delivery id');
const entry = <K extends string, S extends z.ZodRawShape>(kind: K, shape: S) =>
  z.object({ kind: z.literal(kind), ...shape });

const sent = z.object({
  queuedAtMs: time,
  atMs: time,
  by: z.string().optional(),
  confirmedAtMs: time.optional(),
  inDoubt: z.boolean().optional(),
  blind: z.boolean().optional(),
  unheard: z.boolean().optional(),
});
/** Set when the gateway had taken the machine to be offline until this. */
const back = z.boolean().optional();

export const outboundSchema = z.discriminatedUnion('kind', [
  // The rollout and the blob are named here, so that the row can be the last thing read before the publish.
  entry('command', { id, queuedAtMs: time, rolloutId: z.string().optional(), blob: blobRefSchema.optional() }),
  /** With `delivery.enabled: false`, where there is no row. */
  entry('untracked', {
    id,
    type: z.string(),
    targetId: z.string(),
    sequence: time,
    latestWins: z.boolean().optional(),
    subject: z.string(),
    payload: contentSchema,
    secrets: z.string().optional(),
    windowEndsAtMs: time,
  }),
  entry('control', { id, action: controlSchema.shape.action }),
  entry('probe', { atMs: time }),
]);
export type OutboundEntry = z.infer<typeof outboundSchema>;

export const reportEntrySchema = z.discriminatedUnion('kind', [
  entry('report', {
    id,
    result: z.enum(RESULTS),
    atMs: time,
    ackedAtMs: time.optional(),
    sent: sent.optional(),
    output: z.unknown().optional(),
    error: z.string().optional(),
    retryAfterMs: time.optional(),
    inLine: z.boolean().optional(),
    superseded: z.boolean().optional(),
    notRun: spanSchema.optional(),
    newJournal: newJournalSchema.optional(),
    stopped: z.boolean().optional(),
    interrupted: z.boolean().optional(),
    ranBy: z.string().optional(),
    /** The agent that said it. The gateway passes on only one whose heartbeat it has not heard last. */
    instance: z.string().optional(),
    /** These three are for a report that was made of a signal. */
    source: z.literal('signal').optional(),
    heardBy: z.string().optional(),
    part: z.object({ place: z.number(), times: z.number(), total: z.number() }).optional(),
    /** Its row could not be read, so it was queued again by itself. It is tried until it is dead-lettered. */
    parked: z.boolean().optional(),
    back,
  }),
  entry('signal', {
    machineId: machineIdSchema,
    subject: z.string(),
    body: z.record(z.string(), z.unknown()),
    atMs: time,
    /** The end of the gateway's id. With the time, it tells a second signal from the queue's repeat of the first. */
    heardBy: z.string().optional(),
    /** This gateway's unanswered sends to the machine, which the rows may not know of yet. */
    sends: z.array(z.object({ id, sent })).optional(),
    /** For a machine with a backlog: the deliveries that this gateway has sent to the target that the signal names. */
    likely: z.array(id).optional(),
    /** How often it was put back to wait for word of a send. */
    hops: z.number().optional(),
    back,
  }),
  // It has no `id`, since it changes no row.
  entry('log', {
    dispatchId: id,
    atMs: time,
    ...logPartSchema.shape,
    items: z.array(logPartSchema.shape.items.element),
  }),
  entry('sent', { id, sent }),
  entry('life', { id, sent, atMs: time }),
  /** `lasting`: no later try can do better. */
  entry('refused', { id, atMs: time, why: z.string(), lasting: z.boolean() }),
  entry('presence', {
    machineId: machineIdSchema,
    online: z.boolean(),
    atMs: time,
    lastHeardMs: time.optional(),
    agentVersion: z.string().optional(),
    profile: profileSchema.optional(),
    /** Given when two agents have begun, or have ceased, to use the id. */
    conflict: z.boolean().optional(),
    /** It did not connect just now: the stored presence had only fallen behind. */
    steady: z.boolean().optional(),
  }),
  entry('announce', { id }),
  entry('event', { detailType: z.string(), detail: z.record(z.string(), z.unknown()) }),
  entry('probe', { atMs: time, listeningSinceMs: time, gateway: z.string().optional() }),
  entry('goodbye', { gateway: z.string() }),
]);
export type ReportEntry = z.infer<typeof reportEntrySchema>;

export const tickSchema = z.discriminatedUnion('kind', [
  entry('schedule', { periodMs: z.number().positive().optional() }),
  entry('tick', {}),
]);

export type Entry = OutboundEntry | ReportEntry | z.infer<typeof tickSchema>;
export type EntryOf<K extends ReportEntry['kind']> = Extract<ReportEntry, { kind: K }>;

export const ofKind = <K extends ReportEntry['kind']>(entries: readonly ReportEntry[], kind: K) =>
  entries.filter((one): one is EntryOf<K> => one.kind === kind);
