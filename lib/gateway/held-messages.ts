import type { Engine } from '../store/engine.ts';
import { QUEUES } from '../store/topology.ts';
import { messageOf } from '../support/errors.ts';

const { visibilitySeconds } = QUEUES.outbound;
/** Leaves time for a renewal to fail. */
const RENEW_MS = (1000 * visibilitySeconds) / 4;

/**
 * The outbound messages in this gateway's hands. They stay hidden for as long as it holds them, so one that comes
 * again was held by a gateway that is gone, and its commands may have left with no word.
 */
export class HeldMessages {
  readonly #engine: Engine;
  /** By receipt: whether it was here at the last renewal. */
  readonly #isOld = new Map<string, boolean>();
  #cancelRenewal: (() => void) | undefined;

  constructor(engine: Engine) {
    this.#engine = engine;
  }

  add(receipts: readonly string[]): void {
    for (const receipt of receipts) this.#isOld.set(receipt, false);
    if (this.#isOld.size > 0) this.#cancelRenewal ??= this.#engine.clock.after(RENEW_MS, () => this.#renew());
  }

  /** What was not deleted comes again. */
  letGo(receipts: readonly string[] = [...this.#isOld.keys()]): void {
    for (const receipt of receipts) this.#isOld.delete(receipt);
    if (this.#isOld.size > 0) return;
    this.#cancelRenewal?.();
    this.#cancelRenewal = undefined;
  }

  #renew(): void {
    const { queues, clock, log } = this.#engine;
    const old = [...this.#isOld].flatMap(([receipt, isOld]) => (isOld ? receipt : []));
    for (const receipt of this.#isOld.keys()) this.#isOld.set(receipt, true);
    this.#cancelRenewal = clock.after(RENEW_MS, () => this.#renew());
    if (old.length === 0) return;
    queues
      .hide('outbound', old, visibilitySeconds)
      .catch((error) => log.warn('Outbound messages may come again', { error: messageOf(error) }));
  }
}
