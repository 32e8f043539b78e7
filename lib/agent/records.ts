import * as z from 'zod';
import { isRecord } from '../protocol/parse.ts';
import { deliveryRefSchema } from '../protocol/wire.ts';
import { WaybillError } from '../support/errors.ts';

const VERSION = 1;

/** Loose, since a report echoes fields that this version does not know. */
export const echoedRefSchema = deliveryRefSchema.loose();

export type Ref = z.infer<typeof echoedRefSchema>;

const runResultSchema = z.object({
  result: z.enum(['DONE', 'FAILED']),
  output: z.unknown().optional(),
  error: z.string().optional(),
  superseded: z.boolean().optional(),
  stopped: z.boolean().optional(),
  interrupted: z.boolean().optional(),
  ranBy: z.string().optional(),
});
export type RunResult = z.infer<typeof runResultSchema>;

const recordSchema = z.discriminatedUnion('kind', [
  // The payload is kept only for a handler that will need it after a restart.
  z.object({
    kind: z.literal('started'),
    delivery: echoedRefSchema,
    starts: z.number(),
    ranBy: z.string().optional(),
    payload: z.unknown().optional(),
  }),
  z.object({ kind: z.literal('finished'), delivery: echoedRefSchema, verdict: runResultSchema }),
  // It was called off before its handler was called.
  z.object({ kind: z.literal('withdrawn'), dispatchId: z.string() }),
  z.object({ kind: z.literal('stored'), dispatchId: z.string() }),
  z.object({ kind: z.literal('newest'), target: z.string(), sequence: z.number() }),
]);
export type JournalRecord = z.infer<typeof recordSchema>;
export type Started = Extract<JournalRecord, { kind: 'started' }>;
export type Finished = Extract<JournalRecord, { kind: 'finished' }>;

export const encodeRecord = (record: JournalRecord): string => JSON.stringify({ v: VERSION, ...record });

export function jsonOrNothing(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

/** Nothing for a damaged line, such as the one that a power cut tore. */
export function decodeRecord(line: string): JournalRecord | undefined {
  const value = jsonOrNothing(line);
  if (isRecord(value) && typeof value.v === 'number' && value.v !== VERSION) {
    const message = `The journal has format ${value.v} and this agent reads format ${VERSION}. Run a newer agent.`;
    throw new WaybillError('INVALID_SETTINGS', message, { field: 'journalDir' });
  }
  // The line itself and not the schema's copy, so that compacting the journal keeps fields unknown to this code.
  return recordSchema.safeParse(value).success ? (value as JournalRecord) : undefined;
}
