import type { DeliveryRef } from '../protocol/wire.ts';
import type { OwnReport } from './encode-report.ts';
import type { RunIndex } from './run-index.ts';

const REMEMBERED = 10_000;

/** The sends that the agent has said it did not run. Waybill takes its word, so a late copy of one must not start. */
export class Declines {
  readonly #runs: Pick<RunIndex, 'knownSinceMs'>;
  /** By dispatch, the latest send that was declined. */
  readonly #sentAtMs = new Map<string, number>();

  constructor(runs: Pick<RunIndex, 'knownSinceMs'>) {
    this.#runs = runs;
  }

  has({ dispatchId, sentAtMs = Infinity }: DeliveryRef): boolean {
    return sentAtMs <= (this.#sentAtMs.get(dispatchId) ?? -Infinity);
  }

  /** Takes note of a report that declines its command, and adds how far back the agent can vouch for that. */
  noted(report: OwnReport): OwnReport {
    const { delivery, result, superseded } = report;
    if (result !== 'BUSY' && result !== 'READY' && !superseded) return report;
    const { dispatchId, sentAtMs } = delivery;
    if (sentAtMs !== undefined && !this.has(delivery)) {
      this.#sentAtMs.delete(dispatchId);
      this.#sentAtMs.set(dispatchId, sentAtMs);
      if (this.#sentAtMs.size > REMEMBERED) this.#sentAtMs.delete(this.#sentAtMs.keys().next().value as string);
    }
    return { ...report, knownSinceMs: this.#runs.knownSinceMs };
  }
}
