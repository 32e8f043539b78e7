import type { DeliveryRef } from '../protocol/wire.ts';
import type { OwnReport } from './encode-report.ts';
import { Peaks } from './peaks.ts';
import { RUN_INDEX_LIMITS, type RunIndex } from './run-index.ts';

/** The sends that the agent has said it did not run. Waybill takes its word, so a late copy of one must not start. */
export class Declines {
  readonly #runs: Pick<RunIndex, 'knownSinceMs'>;
  /** By dispatch, the latest send that was declined. */
  readonly #sentAtMs = new Peaks(RUN_INDEX_LIMITS.remembered);

  constructor(runs: Pick<RunIndex, 'knownSinceMs'>) {
    this.#runs = runs;
  }

  has({ dispatchId, sentAtMs = Infinity }: DeliveryRef): boolean {
    return sentAtMs <= this.#sentAtMs.of(dispatchId);
  }

  /** Takes note of a report that declines its command. Adds how far back the agent would know of another run. */
  noted(report: OwnReport): OwnReport {
    const { delivery, result, superseded } = report;
    if (result === 'DONE' || report.log) return report;
    const isDecline = result === 'BUSY' || result === 'READY' || superseded;
    if (isDecline && delivery.sentAtMs !== undefined) this.#sentAtMs.raise(delivery.dispatchId, delivery.sentAtMs);
    return { ...report, knownSinceMs: this.#runs.knownSinceMs };
  }
}
