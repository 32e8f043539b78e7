import { orderOf } from '../protocol/order.ts';
import type { DeliveryRef } from '../protocol/wire.ts';
import { oldestKey, Peaks } from './peaks.ts';
import { encodeRecord, type Finished, type JournalRecord, type Started } from './records.ts';

export const RUN_INDEX_LIMITS = {
  /** Commands running, or finished with no receipt yet. Past either of these two, no more are started. */
  open: 1000,
  openLength: 64_000_000,
  /** Dispatches remembered after their receipt, and latest-wins targets. */
  remembered: 10_000,
  /** Of their outputs. A repeat's answer may overtake the first one, so it should say the same. */
  rememberedLength: 8_000_000,
} as const;

/** What a command makes obsolete by starting. For an update that is older updates, and not yet an older install. */
const targetOf = (delivery: DeliveryRef): string =>
  delivery.order === undefined ? JSON.stringify([delivery.type, delivery.targetId]) : orderOf(delivery);

/** What the journal's records add up to. It forgets as it goes, so replaying the records forgets the same. */
export class RunIndex {
  /** The earliest send that it has seen. The journal goes back at least that far, by the gateway's clock. */
  knownSinceMs: number | undefined;
  readonly #open = new Map<string, { record: Started | Finished; length: number }>();
  readonly #stored = new Map<string, Finished>();
  readonly #outputLengths = new Map<string, number>();
  readonly #newest = new Peaks(RUN_INDEX_LIMITS.remembered);
  #openLength = 0;
  #outputsLength = 0;

  find(dispatchId: string): Started | Finished | undefined {
    return this.#open.get(dispatchId)?.record ?? this.#stored.get(dispatchId);
  }

  open(): (Started | Finished)[] {
    return [...this.#open.values()].map(({ record }) => record);
  }

  /** For how many more commands. */
  room(): number {
    return this.#openLength >= RUN_INDEX_LIMITS.openLength ? 0 : RUN_INDEX_LIMITS.open - this.#open.size;
  }

  /** An equal sequence is a retry of the same intent, and may run. */
  isSuperseded(delivery: DeliveryRef): boolean {
    const isBeaten = (key: string) => delivery.sequence < this.#newest.of(key);
    return delivery.latestWins === true && (isBeaten(targetOf(delivery)) || isBeaten(orderOf(delivery)));
  }

  hasSucceeded(dispatchId: string): boolean {
    const record = this.find(dispatchId);
    return record?.kind === 'finished' && record.verdict.result === 'DONE';
  }

  noteSend({ sentAtMs }: DeliveryRef): void {
    if (sentAtMs !== undefined) this.knownSinceMs = Math.min(sentAtMs, this.knownSinceMs ?? Infinity);
  }

  apply(record: JournalRecord, length: number): void {
    if (record.kind === 'newest') this.#newest.raise(record.target, record.sequence);
    else if (record.kind === 'stored') this.#store(record.dispatchId);
    else if (record.kind === 'withdrawn') this.withdraw(record.dispatchId);
    else {
      const { delivery } = record;
      this.noteSend(delivery);
      this.withdraw(delivery.dispatchId);
      this.#open.set(delivery.dispatchId, { record, length });
      this.#openLength += length;
      if (!delivery.latestWins) return;
      if (record.kind === 'started') this.#newest.raise(targetOf(delivery), delivery.sequence);
      else if (record.verdict.result === 'DONE') this.#newest.raise(orderOf(delivery), delivery.sequence);
    }
  }

  withdraw(dispatchId: string): void {
    this.#openLength -= this.#open.get(dispatchId)?.length ?? 0;
    this.#open.delete(dispatchId);
  }

  /** The fewest lines that add up to the same. */
  snapshot(): string[] {
    const records: JournalRecord[] = [];
    for (const [target, sequence] of this.#newest) records.push({ kind: 'newest', target, sequence });
    for (const [dispatchId, finished] of this.#stored) records.push(finished, { kind: 'stored', dispatchId });
    return [...records, ...this.open()].map(encodeRecord);
  }

  #store(dispatchId: string): void {
    const entry = this.#open.get(dispatchId);
    if (entry?.record.kind !== 'finished') return;
    this.withdraw(dispatchId);
    this.#stored.set(dispatchId, entry.record);
    if (entry.record.verdict.output !== undefined) {
      this.#outputLengths.set(dispatchId, entry.length);
      this.#outputsLength += entry.length;
    }
    while (this.#outputsLength > RUN_INDEX_LIMITS.rememberedLength) this.#dropOutput(oldestKey(this.#outputLengths));
    if (this.#stored.size > RUN_INDEX_LIMITS.remembered) {
      const forgotten = oldestKey(this.#stored);
      this.#dropOutput(forgotten);
      this.#stored.delete(forgotten);
    }
  }

  #dropOutput(dispatchId: string): void {
    const record = this.#stored.get(dispatchId);
    if (record) this.#stored.set(dispatchId, { ...record, verdict: { ...record.verdict, output: undefined } });
    this.#outputsLength -= this.#outputLengths.get(dispatchId) ?? 0;
    this.#outputLengths.delete(dispatchId);
  }
}
