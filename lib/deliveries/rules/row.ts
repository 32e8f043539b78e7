import * as z from 'zod';
import {
  FINAL_STATUSES,
  HISTORY_EVENTS,
  overridesSchema,
  REASONS,
  STATUSES,
  WAITS,
} from '../../protocol/deliveries.ts';
import { contentSchema } from '../../store/content.ts';

const time = z.number();

/** The latest send. It spends an attempt only once the machine has shown life after it. */
const sendSchema = z.object({
  /** Also its identity: a queue entry or a notice with another time is about an earlier send. */
  queuedAtMs: time,
  /** Absent until the broker has confirmed it. */
  sentAtMs: time.optional(),
  lifeAtMs: time.optional(),
  /** Its maintenance window closes just after this, so it must not start later. */
  startsByMs: time.optional(),
});

/** A final status that is still to be announced. It outlives the status, which a late success may replace. */
const owedSchema = z.object({
  status: z.enum(FINAL_STATUSES),
  reason: z.enum(REASONS).optional(),
  revision: z.number(),
  atMs: time,
  /** The steps that are behind it. */
  heard: z.array(z.enum(['metric', 'event', 'hook'])).optional(),
});
export type Owed = z.infer<typeof owedSchema>;

/** Copies of a command by when they left, on the clock of the gateway `by`. With no end, one may arrive at any time. */
export const spanSchema = z.object({ by: z.string().optional(), fromMs: time, untilMs: time.optional() });
export type Span = z.infer<typeof spanSchema>;

/** An agent's journal that is younger than the delivery: from when it knows of every run, and the copy that it took. */
export const newJournalSchema = z.object({ sinceMs: time, sentAtMs: time, sentBy: z.string().optional() });
export type NewJournal = z.infer<typeof newJournalSchema>;

const verdictSchema = z.object({
  result: z.enum(['DONE', 'FAILED']),
  error: z.string().optional(),
  output: contentSchema.optional(),
});

/** Each write is billed by the kilobyte, so the id lives in the key and history holds offsets. */
export const rowSchema = z.object({
  /** 2 while it holds `secrets`, which older code would send the command without. */
  v: z.literal([1, 2]),
  type: z.string(),
  targetId: z.string(),
  status: z.enum(STATUSES),
  reason: z.enum(REASONS).optional(),
  late: z.boolean().optional(),
  revision: z.number(),
  /** The time of intent, in microseconds. */
  sequence: time,
  latestWins: z.boolean().optional(),
  /** With `latestWins`: takes the place of the type and target. */
  order: z.string().optional(),
  requestedBy: z.string(),
  idempotencyKey: z.string().optional(),
  retryOf: z.string().optional(),
  /** The tries before `retryOf`. */
  earlierTries: z.array(z.string()).optional(),
  retriedAs: z.string().optional(),
  /** When a stop was asked for, when it was last sent, and how often since the machine was last heard. */
  stop: z.object({ atMs: time, toldAtMs: time, tries: z.number() }).optional(),
  rolloutId: z.string().optional(),
  /** It came by the dispatch queue, which may bring the same request again. */
  fromQueue: z.boolean().optional(),
  overrides: overridesSchema.optional(),
  /** The spec's own. Absent when the spec could not address the request, and `payload` is then the input. */
  subject: z.string().optional(),
  /** With `[secret]` in place of each secret. */
  payload: contentSchema.optional(),
  /** Sealed. Dropped once no send or retry can need them. */
  secrets: z.string().optional(),
  /** Only where the spec made another payload of it. */
  input: contentSchema.optional(),
  /** Only where the input lies beside the row. */
  summary: z.string().optional(),
  output: contentSchema.optional(),
  /** The results so far of a command that is answered in parts. Together they are its output. */
  parts: z.array(verdictSchema.extend({ place: z.number(), atMs: time, heardBy: z.string().optional() })).optional(),
  /** The instance of the agent that ran it. */
  ranBy: z.string().optional(),
  conflict: z.boolean().optional(),
  otherRun: verdictSchema.optional(),
  /**
   * Why the result of a run cannot be known: our own side was not listening, the machine went away, or its agent died.
   * Or UNTOLD: until our side is well again, it is not known whether the last send left.
   */
  doubt: z.enum(['OUTAGE', 'AWAY', 'INTERRUPTED', 'UNTOLD']).optional(),
  ownTimeoutMs: time.optional(),
  /** The capabilities that its agent must have announced. */
  needs: z.array(z.string()).optional(),
  createdAtMs: time,
  /** From `notBefore` or a BUSY. */
  notUntilMs: time.optional(),
  windowEndsAtMs: time,
  /** Its window has not opened, for want of its predecessor or its machine's zone. The end is the latest that it may be. */
  opensLater: z.boolean().optional(),
  after: z.string().optional(),
  /** It still waits for the delivery in `after`. */
  awaits: z.boolean().optional(),
  hasFollowers: z.boolean().optional(),
  attempts: z.number(),
  /** When each unanswered send that spent an attempt was made. */
  spent: z.array(time).optional(),
  send: sendSchema.optional(),
  /** The agent is too old to report, so the next send is the only one. */
  untracked: z.boolean().optional(),
  /** The first send that may have reached the machine. */
  sentAtMs: time.optional(),
  /** No send so far is known to have met a machine that was there. */
  blind: z.boolean().optional(),
  /** The first send that the machine can have had, where that was not the first of all. */
  reachedAtMs: time.optional(),
  /** Until the machine takes it: the copies that may have been run, and its latest word that it has not. */
  offers: z.array(spanSchema).optional(),
  declined: z.object({ atMs: time, notRun: z.array(spanSchema) }).optional(),
  /** With this, the offers from before that journal stay open until the command succeeds. */
  newJournal: newJournalSchema.optional(),
  /** Two agents have used its machine's id while neither had taken it. */
  hasTwin: z.boolean().optional(),
  /** It has a place in its agent's line, and the agent will ask for it. */
  inLine: z.boolean().optional(),
  ackedAtMs: time.optional(),
  progressAtMs: time.optional(),
  finishedAtMs: time.optional(),
  waitingFor: z.enum(WAITS).optional(),
  checkAtMs: time.optional(),
  lastError: z.string().optional(),
  /** Trouble of ours that may pass: an unknown type, a hook that throws. */
  fault: z.string().optional(),
  owed: z.array(owedSchema).optional(),
  history: z.array(z.tuple([time, z.enum(HISTORY_EVENTS), z.string().optional()], z.unknown())),
});

export type Row = z.infer<typeof rowSchema> & { id: string };

/** Whether its status is the machine's own word on a run. */
export const hasResult = ({ status, reason }: Row): boolean =>
  status === 'DONE' || ['AGENT_ERROR', 'STOPPED'].includes(reason ?? '');

/** From when the machine can have had the command. */
export const reachedAtMs = (row: Row): number | undefined =>
  row.blind ? undefined : (row.reachedAtMs ?? row.sentAtMs);

/** The dispatches that it is a retry of, oldest first. */
export const triesBefore = ({
  retryOf,
  earlierTries = [],
}: Pick<Row, 'retryOf' | 'earlierTries'>): string[] | undefined =>
  retryOf === undefined ? undefined : [...earlierTries, retryOf];

/** A finished row that can be asked for again is also kept past its window, so that the repeat finds it. */
export function keptUntilMs(row: Row, { ttlMs }: { ttlMs: number }, finishedAtMs = 0): number {
  const mayBeRepeated = row.idempotencyKey ?? row.retryOf ?? row.fromQueue;
  return Math.max(finishedAtMs, mayBeRepeated ? row.windowEndsAtMs : 0) + ttlMs;
}

const FIELDS = new Set([...Object.keys(rowSchema.shape), 'id']);
const copyFields = new Function('row', `return { ${[...FIELDS].map((name) => `${name}: row.${name}`)} }`);
/** Marks a row with fields from a newer release. A spread passes it on, and JSON leaves it out. */
const IS_NEWER = Symbol('newer');

/**
 * A copy with every field present, always in one shape. A spread is thirty times as slow once it has met five shapes,
 * or when it adds a field, so the spreads that every row passes through start from this.
 */
export const filledOut = (row: Row): Row => (IS_NEWER in row ? { ...row } : copyFields(row));

/** For a stored row, whose unknown fields must be kept. */
export function filledOutWhole(row: Row): Row {
  const isKnown = Object.keys(row).every((name) => FIELDS.has(name));
  return isKnown ? copyFields(row) : { ...copyFields(row), ...row, [IS_NEWER]: true };
}
