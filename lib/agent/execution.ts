import { type LogPart, streamsOf } from '../protocol/logs.ts';
import { Mask } from '../protocol/mask.ts';
import { secretsOf } from '../protocol/secrets.ts';
import type { Clock } from '../support/clock.ts';
import { asJson } from './encode-report.ts';
import { failure, type Handler, type RunContext } from './handlers.ts';
import { LiveLog } from './live-log.ts';
import { thinnedProgress } from './progress.ts';
import type { RunResult, Started } from './records.ts';
import type { ReportRetrier } from './report-retrier.ts';

/** The `reason` of a handler's signal when an operator has stopped the command. */
export class CommandStopped extends Error {
  override readonly name = 'CommandStopped';

  constructor() {
    super('Stopped on request.');
  }
}

export interface Execution {
  record: Started;
  work: Handler<unknown>;
  input: unknown;
  /** Aborts when the agent shuts down, or with a `CommandStopped`. */
  signal: AbortSignal;
  transcriptFile?: string;
}

export const isStopped = ({ reason }: AbortSignal): boolean => reason instanceof CommandStopped;

/** The text of a verdict, with the secrets of its command masked. */
export function masked(verdict: RunResult, input: unknown): RunResult {
  if (secretsOf(input).length === 0) return verdict;
  const mask = maskOf(input);
  return { ...verdict, output: mask.json(asJson(verdict.output)), error: verdict.error && mask.text(verdict.error) };
}

export const maskOf = (input: unknown): Mask => new Mask(secretsOf(input).map(([, value]) => value));

/** Calls a handler once, and sends its progress and its live output meanwhile. Never throws. */
export async function execute(clock: Clock, retrier: ReportRetrier, execution: Execution): Promise<RunResult> {
  const { record, work, input, signal } = execution;
  const { delivery, starts: run, ranBy } = record;
  const progress = thinnedProgress(clock, () => retrier.sendUntilStored({ delivery, result: 'PROGRESS', ranBy }));
  const sendLog = (part: Omit<LogPart, 'run'>, onStored: () => void) =>
    retrier.sendUntilStored({ delivery, result: 'PROGRESS', log: { run, ...part } }, onStored);
  const log = new LiveLog(clock, maskOf(input), sendLog);
  signal.addEventListener('abort', () => {
    if (isStopped(signal)) return;
    progress.end();
    log.abandon();
  });
  // A handler that never took the signal cannot have been stopped by it, so its failure is its own.
  let hasTakenSignal = false;
  const context: RunContext = {
    delivery: { ...delivery },
    get signal() {
      hasTakenSignal = true;
      return signal;
    },
    progress: progress.call,
    transcriptFile: execution.transcriptFile,
    log: (stream, text) => log.write(stream === 'stderr' ? stream : 'stdout', String(text)),
  };
  let verdict: RunResult;
  try {
    // The ack is written to the socket first, since a handler may block the process or end it.
    await undefined;
    verdict = { result: 'DONE', output: await work(input, context) };
  } catch (error) {
    verdict = { ...failure(error), stopped: (hasTakenSignal && isStopped(signal)) || undefined };
  }
  progress.end();
  log.end(streamsOf(verdict.output) !== undefined);
  return masked(verdict, input);
}
