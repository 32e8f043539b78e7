import { orderOf } from '../protocol/order.ts';
import { within } from '../support/clock.ts';
import { messageOf } from '../support/errors.ts';
import { type Admitted, admit, keptPayload, obsolete } from './admission.ts';
import type { Declines } from './declines.ts';
import { sendable } from './encode-report.ts';
import { CommandStopped, execute, isStopped, masked } from './execution.ts';
import { failure, type Handler, INTERRUPTED, Interruption, type Registration } from './handlers.ts';
import { Line } from './line.ts';
import type { AgentPorts } from './ports.ts';
import type { Recorder } from './recorder.ts';
import type { Finished, Ref, RunResult, Started } from './records.ts';
import type { ReportRetrier } from './report-retrier.ts';

const DEFAULT_CONCURRENCY = 10;
const OCCUPIED_SECONDS = 5;
const NO_ROOM_SECONDS = 30;
/** A command that kills its agent must not do so for ever. */
const MOST_STARTS = 5;

interface Run {
  record: Started;
  handler: Registration;
  acked: boolean;
  abort: AbortController;
  ended?: Promise<void>;
}

/** A command on its way from the socket to its handler. */
interface Arrival {
  /** How often the machine had woken when it came. */
  wakes: number;
  isCalledOff: boolean;
}

export interface RunnerParts {
  handlers: ReadonlyMap<string, Registration>;
  recorder: Recorder;
  retrier: ReportRetrier;
  declines: Declines;
  instance: string;
  wakes(): number;
  /** Called before each result is reported. */
  onFinish(): void;
}

/** Decides what becomes of each command, and runs it. */
export class Runner {
  readonly #ports: AgentPorts;
  readonly #parts: RunnerParts;
  readonly #recorder: Recorder;
  readonly #retrier: ReportRetrier;
  readonly #line: Line;
  readonly #arrivals = new Map<string, Arrival>();
  readonly #runs = new Map<string, Run>();
  /** Verdicts on their way to the disk, with the copies that came since. Sent sooner, a crash could contradict one. */
  readonly #finishing = new Map<string, Ref[]>();
  #stopping = false;

  constructor(ports: AgentPorts, parts: RunnerParts) {
    this.#ports = ports;
    this.#parts = parts;
    this.#recorder = parts.recorder;
    this.#retrier = parts.retrier;
    this.#line = new Line(ports.clock, parts.retrier, {
      free: (type) => this.#freeSlots(type),
      isBlocked: (delivery) => this.#isBlocked(delivery),
      onGivenBack: (dispatchId) => this.#arrivals.delete(dispatchId),
    });
  }

  /** Picks up the runs that were open when the agent last stopped. */
  recover(): void {
    for (const record of this.#recorder.runs.open()) {
      if (record.kind === 'finished') this.#report(record);
      else this.#resume(record);
    }
  }

  async take(delivery: Ref, payload: unknown): Promise<void> {
    this.#recorder.runs.noteSend(delivery);
    if (this.#answerRepeat(delivery) || this.#declineAgain(delivery)) return;
    const { dispatchId } = delivery;
    const arrival = this.#arrivals.get(dispatchId) ?? { wakes: this.#parts.wakes(), isCalledOff: false };
    this.#arrivals.set(dispatchId, arrival);
    let admitted: Admitted;
    try {
      if (this.#endIfObsolete(delivery)) return;
      admitted = admit(this.#parts.handlers, delivery, payload);
      const { handler, input } = admitted;
      const seconds = handler.busy && (await handler.busy(input));
      // A repeat, or a newer command, may have come in meanwhile.
      if (this.#answerRepeat(delivery) || this.#declineAgain(delivery) || this.#endIfObsolete(delivery)) return;
      if (seconds) return this.#busy(delivery, seconds > 0 && Number.isFinite(seconds) ? seconds : OCCUPIED_SECONDS);
    } catch (error) {
      return this.#answerRepeat(delivery) ? undefined : this.#finish(delivery, masked(failure(error), payload));
    }
    if (this.#stopping || arrival.isCalledOff) return this.#busy(delivery, OCCUPIED_SECONDS);
    const start = () => {
      if (this.#endIfObsolete(delivery)) return false;
      const { handler } = admitted;
      const ranBy = this.#parts.instance;
      const record: Started = { kind: 'started', delivery, starts: 1, ranBy, payload: keptPayload(handler, payload) };
      this.#start(record, admitted, handler.run, arrival);
      return true;
    };
    if (!this.#line.join(delivery, start)) this.#busy(delivery, NO_ROOM_SECONDS);
  }

  /** Too late once the handler has been called. */
  callOff(dispatchId: string): void {
    const arrival = this.#arrivals.get(dispatchId);
    if (arrival) arrival.isCalledOff = true;
    const delivery = this.#line.leave(dispatchId);
    // The answer shows that it did not run, and brings it back should it be wanted again by now.
    if (delivery) this.#busy(delivery, OCCUPIED_SECONDS);
  }

  /** Aborts its handler's signal. What the handler then does decides how the command ends. */
  stopCommand(dispatchId: string): void {
    this.callOff(dispatchId);
    const run = this.#runs.get(dispatchId);
    if (!run?.acked || run.abort.signal.aborted) return;
    // Without its payload in the journal, a restart does not run it again.
    if (run.handler.rerun) void this.#recorder.record({ ...run.record, payload: undefined });
    run.abort.abort(new CommandStopped());
  }

  /** An ack is a plain publish, so the last link may have lost it. */
  ackAll(): void {
    for (const { record, acked } of this.#runs.values()) if (acked) this.#ack(record);
  }

  /** What is still running after the grace stays open in the journal, for the next start to judge. */
  async stop(graceMs: number): Promise<void> {
    this.#stopping = true;
    for (const delivery of this.#line.clear()) this.#busy(delivery, OCCUPIED_SECONDS);
    const awaited = [...this.#runs.values()].filter(({ handler }) => !handler.afterRestart);
    if (awaited.length > 0) await within(this.#ports.clock, graceMs, Promise.all(awaited.map(({ ended }) => ended)));
    for (const { abort } of this.#runs.values()) abort.abort();
  }

  #freeSlots(type: string): number {
    const room = this.#recorder.runs.room();
    let free = this.#parts.handlers.get(type)?.concurrency ?? DEFAULT_CONCURRENCY;
    for (const { record } of this.#runs.values()) if (record.delivery.type === type) free--;
    return Math.min(free, room);
  }

  #isBlocked(delivery: Ref): boolean {
    if (delivery.retryOf?.some((dispatchId) => this.#runs.has(dispatchId))) return true;
    const isRival = ({ record }: Run) => record.delivery.latestWins && orderOf(record.delivery) === orderOf(delivery);
    return delivery.latestWins === true && [...this.#runs.values()].some(isRival);
  }

  #endIfObsolete(delivery: Ref): boolean {
    const verdict = obsolete(this.#recorder.runs, delivery);
    if (verdict) void this.#finish(delivery, verdict);
    return verdict !== undefined;
  }

  #answerRepeat(delivery: Ref): boolean {
    const { dispatchId } = delivery;
    const known = this.#recorder.runs.find(dispatchId);
    const run = this.#runs.get(dispatchId);
    const repeats = this.#finishing.get(dispatchId);
    if (repeats) repeats.push(delivery);
    else if (known?.kind === 'finished') {
      const isHurried = this.#retrier.hurry(dispatchId);
      // A run names the copy that started it. Word that it was not run is owed to each copy.
      if (known.verdict.superseded) this.#retrier.sendOnce({ delivery, ...known.verdict });
      else if (!isHurried) this.#retrier.sendOnce({ delivery: known.delivery, ...known.verdict });
    } else if (run?.acked) this.#ack(run.record);
    return known !== undefined;
  }

  /** It is answered, since it may be a new send that a slower clock has timed. Its place in the line stays. */
  #declineAgain(delivery: Ref): boolean {
    if (!this.#parts.declines.has(delivery)) return false;
    this.#retrier.sendOnce({ delivery, result: 'BUSY', retryAfterSeconds: OCCUPIED_SECONDS });
    return true;
  }

  #resume(record: Started): void {
    const { delivery, payload, starts, ranBy } = record;
    const own = this.#parts.handlers.get(delivery.type);
    const work = own?.afterRestart ?? (own?.rerun ? own.run : undefined);
    try {
      if (!work || payload === undefined || this.#recorder.runs.isSuperseded(delivery)) throw new Error(INTERRUPTED);
      if (starts >= MOST_STARTS) throw new Error(`${INTERRUPTED} It was started ${starts} times.`);
      this.#start({ ...record, starts: starts + 1 }, admit(this.#parts.handlers, delivery, payload), work);
    } catch (error) {
      const end = (output?: unknown) =>
        void this.#finish(delivery, { ...failure(new Interruption(messageOf(error), { output })), ranBy });
      if (this.#ports.transcripts) void this.#ports.transcripts.salvage(delivery.dispatchId).then(end);
      else end();
    }
  }

  /** With no `arrival`, it goes on after a restart. */
  #start(record: Started, { handler, input }: Admitted, work: Handler<unknown>, arrival?: Arrival): void {
    const { clock, transcripts } = this.#ports;
    const { delivery, ranBy } = record;
    const { dispatchId, type } = delivery;
    const run: Run = { record, handler, acked: false, abort: new AbortController() };
    const { signal } = run.abort;
    const startedAtMs = clock.nowMs();
    this.#runs.set(dispatchId, run);
    run.ended = this.#recorder.record(record).then(async (isDurable) => {
      const isStale = arrival && (arrival.isCalledOff || arrival.wakes !== this.#parts.wakes());
      // Run unrecorded, it could be run again after a crash.
      if (isStale || (arrival && !isDurable)) return this.#withdraw(delivery, isDurable);
      if (signal.aborted) return;
      this.#arrivals.delete(dispatchId);
      run.acked = true;
      this.#ack(record);
      const transcriptFile = transcripts?.fileOf(dispatchId);
      const verdict = await execute(clock, this.#retrier, { record, work, input, signal, transcriptFile });
      // A shutdown kills a handler's child processes too, and that says nothing about the command.
      const isForNextStart = this.#stopping && verdict.result === 'FAILED' && (handler.rerun || handler.afterRestart);
      if (!isStopped(signal) && (signal.aborted || isForNextStart)) return;
      this.#runs.delete(dispatchId);
      this.#line.noteEnd(type, startedAtMs);
      await this.#finish(delivery, { ...verdict, ranBy });
    });
  }

  /** While the disk says that it has started, a restart may run it, so until then nothing is promised. */
  async #withdraw(delivery: Ref, wasRecorded: boolean): Promise<void> {
    const { dispatchId } = delivery;
    const written = this.#recorder.record({ kind: 'withdrawn', dispatchId });
    this.#runs.delete(dispatchId);
    if (!wasRecorded) this.#busy(delivery, NO_ROOM_SECONDS);
    else if (await written) this.#busy(delivery, OCCUPIED_SECONDS);
    else this.#letGo(dispatchId);
  }

  async #finish(delivery: Ref, verdict: RunResult): Promise<void> {
    const record: Finished = { kind: 'finished', delivery, verdict: sendable(delivery, verdict) };
    const { dispatchId, type } = delivery;
    const repeats: Ref[] = [];
    this.#finishing.set(dispatchId, repeats);
    const written = this.#recorder.record(record);
    this.#letGo(dispatchId);
    // Sent even if the disk refuses it: once the gateway has it, it is safe.
    await written;
    this.#finishing.delete(dispatchId);
    this.#parts.onFinish();
    this.#ports.log.info('Command finished', { dispatchId, type, result: verdict.result });
    this.#report(record);
    if (verdict.superseded) for (const copy of repeats) this.#retrier.sendOnce({ delivery: copy, ...record.verdict });
  }

  #report({ delivery, verdict }: Finished): void {
    void this.#ports.transcripts?.remove(delivery.dispatchId);
    this.#retrier.sendUntilStored({ delivery, ...verdict }, () => {
      void this.#recorder.record({ kind: 'stored', dispatchId: delivery.dispatchId });
      if (verdict.result === 'DONE') this.#parts.handlers.get(delivery.type)?.afterDone?.();
      this.#line.advance();
    });
  }

  #ack({ delivery, ranBy }: Started): void {
    this.#retrier.sendOnce({ delivery, result: 'ACKED', ranBy });
  }

  #busy(delivery: Ref, retryAfterSeconds: number): void {
    this.#retrier.sendOnce({ delivery, result: 'BUSY', retryAfterSeconds });
    this.#letGo(delivery.dispatchId);
  }

  /** The command waits here no more, so the next one may have its turn. */
  #letGo(dispatchId: string): void {
    this.#arrivals.delete(dispatchId);
    this.#line.leave(dispatchId);
    this.#line.advance();
  }
}
