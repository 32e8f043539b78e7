import { LIMITS } from '../protocol/limits.ts';
import { isRecord } from '../protocol/parse.ts';
import { DELIVERY_RESULT, INBOX } from '../protocol/subjects.ts';
import { backoffMs } from '../support/retry.ts';
import type { Declines } from './declines.ts';
import { fit, type OwnReport } from './encode-report.ts';
import type { AgentPorts } from './ports.ts';
import { jsonOrNothing } from './records.ts';

const REPEAT = { firstMs: 2000, longestMs: 60_000 };
/** A large report gets the time to cross a slow link before a second copy is put behind it. */
const SLOW_BYTES_PER_MS = 50;

interface PendingReport {
  report: OwnReport;
  replySuffix: string;
  sends: number;
  cancelRepeat?(): void;
  onStored?(): void;
}

/** A later report takes the place of an earlier one with its key. Each part of the live output stands alone. */
const keyOf = ({ delivery, log }: OwnReport) => (log ? `${delivery.dispatchId} ${log.part}` : delivery.dispatchId);

/** Sends reports, and repeats the latest one for each dispatch until the gateway has stored it. */
export class ReportRetrier {
  readonly #ports: AgentPorts;
  readonly #byDispatch = new Map<string, PendingReport>();
  readonly #byReply = new Map<string, PendingReport>();
  /** Tells receipts for this start of the agent from those for an earlier one. */
  readonly #instance: string;
  readonly #declines: Declines;
  #count = 0;
  #closed = false;
  #onEmpty: (() => void) | undefined;

  constructor(ports: AgentPorts, instance: string, declines: Declines) {
    this.#ports = ports;
    this.#instance = instance;
    this.#declines = declines;
  }

  sendOnce(report: OwnReport, replySuffix?: string): number {
    const { transport } = this.#ports;
    const signed = report.ranBy === this.#instance || report.log ? report : { ...report, instance: this.#instance };
    const body = JSON.stringify(fit(this.#declines.noted(signed), Math.min(LIMITS.reportBytes, transport.maxBytes())));
    if (!this.#closed) transport.publish(DELIVERY_RESULT, body, replySuffix);
    return body.length;
  }

  sendUntilStored(report: OwnReport, onStored?: () => void): void {
    if (this.#closed) return;
    this.#remove(keyOf(report));
    const pending = { report, replySuffix: `${INBOX}.${this.#instance}-${this.#count++}`, sends: 0, onStored };
    this.#byDispatch.set(keyOf(report), pending);
    this.#byReply.set(pending.replySuffix, pending);
    this.#send(pending);
  }

  /** False when nothing waits for this dispatch. */
  hurry(dispatchId: string): boolean {
    const pending = this.#byDispatch.get(dispatchId);
    if (pending) this.#send(pending);
    return pending !== undefined;
  }

  /** Stops repeating the latest report for this dispatch. */
  forget(dispatchId: string): void {
    this.#remove(dispatchId);
  }

  hurryAll(): void {
    for (const pending of this.#byDispatch.values()) {
      pending.sends = 0;
      this.#send(pending);
    }
  }

  takeReceipt(replySuffix: string, body: string): void {
    const pending = this.#byReply.get(replySuffix);
    const receipt = jsonOrNothing(body);
    // The server's "no responders" and a stream's own ack arrive here too, and are no receipts.
    if (!pending || !isRecord(receipt) || typeof receipt.stored !== 'boolean') return;
    const { report, onStored } = pending;
    const { dispatchId } = report.delivery;
    if (!receipt.stored) {
      this.#ports.log.warn('The gateway refused a report', { dispatchId, error: receipt.error });
      if (report.output !== undefined) {
        const omitted = `The gateway refused the output: ${receipt.error}`.slice(0, LIMITS.errorLength);
        const wasOmitted = isRecord(report.output) && 'omitted' in report.output;
        this.sendUntilStored({ ...report, output: wasOmitted ? undefined : { omitted } }, onStored);
        return;
      }
    }
    this.#remove(keyOf(report));
    onStored?.();
    if (this.#byDispatch.size === 0) this.#onEmpty?.();
  }

  emptied(): Promise<void> {
    return new Promise((resolve) => {
      this.#onEmpty = resolve;
      if (this.#byDispatch.size === 0) resolve();
    });
  }

  close(): void {
    this.#closed = true;
    for (const dispatchId of this.#byDispatch.keys()) this.#remove(dispatchId);
  }

  #send(pending: PendingReport): void {
    const { clock, random } = this.#ports;
    pending.cancelRepeat?.();
    const length = this.sendOnce(pending.report, pending.replySuffix);
    if (!this.#byReply.has(pending.replySuffix)) return;
    const delayMs = backoffMs(pending.sends++, REPEAT, random) + length / SLOW_BYTES_PER_MS;
    pending.cancelRepeat = clock.after(Math.ceil(delayMs), () => this.#send(pending));
  }

  #remove(dispatchId: string): void {
    const pending = this.#byDispatch.get(dispatchId);
    if (!pending) return;
    pending.cancelRepeat?.();
    this.#byDispatch.delete(dispatchId);
    this.#byReply.delete(pending.replySuffix);
  }
}
