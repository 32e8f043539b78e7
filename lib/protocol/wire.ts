import * as z from 'zod';
import { LIMITS } from './limits.ts';
import { logPartSchema } from './logs.ts';

/** Of the mark that stands for a gateway. */
export const MARK_LENGTH = 6;

/** What a command carries under `delivery`, and a report echoes. */
export const deliveryRefSchema = z.object({
  type: z.string(),
  targetId: z.string(),
  dispatchId: z.string().min(1).max(LIMITS.nameLength),
  /** The time of intent, in microseconds. */
  sequence: z.number(),
  /** When this copy left the gateway, by the gateway's clock. */
  sentAtMs: z.number().optional(),
  /** Which gateway that was. */
  sentBy: z.string().optional(),
  /** Set when a command with a higher sequence for the same type and target makes this one obsolete. */
  latestWins: z.boolean().optional(),
  /** With `latestWins`: takes the place of the type and target. */
  order: z.string().optional(),
  /** The dispatches that this one is a retry of. It is not to run beside one of them, or after one has succeeded. */
  retryOf: z.array(z.string()).optional(),
  /** The capabilities that an agent must have to run it. */
  needs: z.array(z.string()).optional(),
});
export type DeliveryRef = z.infer<typeof deliveryRefSchema>;

export const RESULTS = ['ACKED', 'PROGRESS', 'BUSY', 'READY', 'DONE', 'FAILED'] as const;
export type Result = (typeof RESULTS)[number];

/** Many languages write an absent field as null, and a report is not worth losing over that. */
export const reportSchema = z.object({
  delivery: z.object({
    dispatchId: deliveryRefSchema.shape.dispatchId,
    sentAtMs: z.number().optional().catch(undefined),
    sentBy: z.string().max(MARK_LENGTH).optional().catch(undefined),
  }),
  result: z.enum(RESULTS),
  output: z.unknown().optional(),
  error: z.unknown().optional(),
  retryAfterSeconds: z.number().nullish(),
  /** With BUSY: the agent keeps the command's place in its line, and reports READY when its turn has come. */
  inLine: z.boolean().nullish(),
  /** The instance that first started the command. Two of them mean that it was run twice. */
  ranBy: z.string().max(LIMITS.nameLength).nullish(),
  /** The instance that speaks, where that is not `ranBy`. */
  instance: z.string().max(LIMITS.nameLength).nullish(),
  /** With FAILED: the agent did not run the command, because a newer one or an earlier try made it obsolete. */
  superseded: z.boolean().nullish(),
  /** With all but DONE: the earliest `sentAtMs` that the agent remembers. It would know of a run since. */
  knownSinceMs: z.number().nullish(),
  /** With FAILED: the run was cut short, and the agent cannot tell how far it got. */
  interrupted: z.boolean().nullish(),
  /** With FAILED: the agent was told to stop the command, and it has stopped. */
  stopped: z.boolean().nullish(),
  /** With PROGRESS: a part of the live output. */
  log: logPartSchema.nullish(),
});
export type Report = z.infer<typeof reportSchema>;

/** A word to an agent about a command that it may have. It has no `delivery`, so no agent takes it for a command. */
export const controlSchema = z.object({
  /** `call-off`: do not start it. `stop`: the same, and end it if it runs. */
  action: z.enum(['call-off', 'stop']),
  /** The `dispatchId` of the command. */
  id: deliveryRefSchema.shape.dispatchId,
});
export type Control = z.infer<typeof controlSchema>;

/** The gateway's answer to a report with a reply subject. No answer means: send it again. */
export type Receipt = { stored: true } | { stored: false; error: string };
