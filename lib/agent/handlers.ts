import type * as z from 'zod';
import { BUILT_IN_INPUTS, type BuiltInType, type CommandType } from '../protocol/inputs.ts';
import type { LogStream } from '../protocol/logs.ts';
import type { DeliveryRef } from '../protocol/wire.ts';
import { messageOf, WaybillError } from '../support/errors.ts';
import type { RunResult } from './records.ts';

type Awaitable<T> = T | Promise<T>;

export interface RunContext {
  delivery: DeliveryRef;
  /**
   * Aborts when an operator stops the command, or when the agent shuts down and its grace has run out. To confirm a
   * stop, throw: a `CommandFailure` can carry the output so far. A handler that returns has done its work, and is DONE.
   */
  signal: AbortSignal;
  /** Adds to the live output. The text is shown as it is, so end a line with `\n`. Secrets are masked. */
  log(stream: LogStream, text: string): void;
  /** Renews the result deadline. Call it as often as you like; calls are thinned out. */
  progress(): void;
  /** Where the script handlers keep what was printed, so that it outlives a crash of the agent. */
  transcriptFile?: string;
}

/** What it returns is the output of a DONE delivery. A throw makes it FAILED. */
export type Handler<Payload, Output = unknown> = ((payload: Payload, context: RunContext) => Awaitable<Output>) & {
  /** A ready-made handler names what it honours here, so that its user need not. */
  capabilities?: readonly string[];
};

export interface HandlerOptions<Payload, Output = unknown> {
  /** Asked before the ack. Answer a number of seconds to be sent the command again then, at no attempt's cost. */
  busy?(payload: Payload): Awaitable<number | false | undefined>;
  /** What the handler honours, such as `runAs`. A command that needs anything else is not run. Default: nothing. */
  capabilities?: readonly string[];
  /** Runs of this type at a time. The rest wait their turn, in the order of dispatch. Default: 10. */
  concurrency?: number;
  /** A run that a restart cut short is run again, and not reported as interrupted. Default: false. */
  rerun?: boolean;
  /** For a handler that expects a restart: called afterwards in its place, to check the result. */
  afterRestart?: Handler<Payload, Output>;
  /** Called once Waybill has stored a DONE, so that an uninstall can then remove the agent. It must not throw. */
  afterDone?(): void;
}

export interface Registration extends HandlerOptions<unknown> {
  schema: z.ZodType;
  run: Handler<unknown>;
}

/** Throw it for a FAILED that has an output as well. */
export class CommandFailure extends Error {
  override readonly name = 'CommandFailure';
  readonly output: unknown;

  constructor(message: string, options: { output?: unknown; cause?: unknown } = {}) {
    super(message, options);
    this.output = options.output;
  }
}

export const INTERRUPTED =
  'Interrupted: the agent stopped before the command finished, so it may have had some effect.';

/** A failure that leaves its delivery in doubt. */
export class Interruption extends CommandFailure {}

export function failure(error: unknown): RunResult {
  const hasOutput = error instanceof Error && error.name === 'CommandFailure';
  return {
    result: 'FAILED',
    error: messageOf(error),
    output: hasOutput ? (error as CommandFailure).output : undefined,
    interrupted: error instanceof Interruption || undefined,
  };
}

export function register(
  handlers: Map<string, Registration>,
  typeOrSpec: BuiltInType | CommandType,
  run: Handler<unknown>,
  options: HandlerOptions<unknown> = {},
): void {
  const isName = typeof typeOrSpec === 'string';
  const type = isName ? typeOrSpec : typeOrSpec.type;
  const misuse = (text: string) => new WaybillError('INVALID_SETTINGS', `handle(${type}): ${text}`);
  if (isName && !Object.hasOwn(BUILT_IN_INPUTS, type)) throw misuse('is no built-in type; pass its spec instead');
  if (handlers.has(type)) throw misuse('already has a handler');
  if (typeof run !== 'function') throw misuse('the handler must be a function');
  if (options.rerun && options.afterRestart) throw misuse('give rerun or afterRestart, not both');
  if (!((options.concurrency ?? 1) >= 1)) throw misuse('concurrency must be at least 1');
  const schema = isName ? BUILT_IN_INPUTS[typeOrSpec] : typeOrSpec.payload;
  handlers.set(type, { ...options, capabilities: options.capabilities ?? run.capabilities, run, schema });
}
