import type { ReportEntry } from '../deliveries/queue-entries.ts';
import type { ReportQueue } from '../probes/store.ts';
import { enqueueJson } from '../store/envelope.ts';
import type { Ports } from '../store/ports.ts';
import { sleep } from '../support/clock.ts';
import { messageOf } from '../support/errors.ts';
import { retry } from '../support/retry.ts';

/** What each of the two buffers holds while its queue is stalled. The heap grows to several times what it keeps. */
const CAPACITY_BYTES = 8 * 1024 * 1024;
const ENTRY_OVERHEAD_BYTES = 200;
const BATCH_ENTRIES = 2000;
const BATCH_BYTES = 2 * 1024 * 1024;

/** Between the starts of two sends. A busy ack queue waits longer, so that more acks are overtaken by their results. */
const spacingMs = (queue: ReportQueue, lastLength: number) => (queue === 'ack' && lastLength >= 20 ? 100 : 20);

export interface BufferedEntry {
  json: string;
  bytes: number;
  state: 'waiting' | 'taken' | 'withdrawn';
  /** Called once, when it has been queued or withdrawn. */
  onGone?(): void;
}

export const toBuffered = (entry: ReportEntry): BufferedEntry => {
  const json = JSON.stringify(entry);
  return { json, bytes: json.length + ENTRY_OVERHEAD_BYTES, state: 'waiting' };
};

/** What is on its way to one report queue. Strictly first in, first out, so that a probe overtakes nothing. */
export class ReportBuffer {
  readonly #ports: Ports;
  readonly #queue: ReportQueue;
  readonly #closed = new AbortController();
  #entries: BufferedEntry[] = [];
  /** How many have left the front of `#entries`. */
  #takenCount = 0;
  /** Each is called once so many have been queued, or nothing is left. */
  readonly #waiters: { count: number; resolve(): void }[] = [];
  #bytes = 0;
  #nextAtMs = 0;
  #pumping: Promise<void> | undefined;
  /** The shortest patience among the entries that wait. */
  #patienceMs = Infinity;
  #hurry: (() => void) | undefined;

  constructor(ports: Ports, queue: ReportQueue) {
    this.#ports = ports;
    this.#queue = queue;
  }

  hasRoom(bytes: number): boolean {
    return this.#bytes + bytes <= CAPACITY_BYTES && !this.#closed.signal.aborted;
  }

  /** False when there is no room. An entry waits up to `patienceMs` to be withdrawn, unless another one is sent. */
  post(buffered: BufferedEntry, patienceMs = 0): boolean {
    if (!this.hasRoom(buffered.bytes)) return false;
    this.#bytes += buffered.bytes;
    this.#entries.push(buffered);
    this.#limitPatience(this.#isFull ? 0 : patienceMs);
    this.#pumping ??= this.#pump();
    return true;
  }

  /** False when it has set out already. */
  withdraw(buffered: BufferedEntry): boolean {
    if (buffered.state !== 'waiting') return false;
    buffered.state = 'withdrawn';
    this.#release(buffered);
    while (this.#entries.at(-1)?.state === 'withdrawn') this.#entries.pop();
    if (this.#entries.length === 0) {
      // The next entry gets its own full wait.
      this.#patienceMs = Infinity;
      this.#hurry?.();
    }
    return true;
  }

  /** Resolves when all that was posted has been queued. */
  async drained(): Promise<void> {
    this.#limitPatience(0);
    await this.#pumping;
  }

  /** Resolves when all that was posted until now has been queued or withdrawn. It hurries nothing. */
  async passed(): Promise<void> {
    const count = this.#takenCount + this.#entries.length;
    if (this.#pumping) await new Promise<void>((resolve) => this.#waiters.push({ count, resolve }));
  }

  close(): void {
    this.#closed.abort();
    this.#limitPatience(0);
  }

  get #isFull(): boolean {
    return this.#entries.length >= BATCH_ENTRIES || this.#bytes >= BATCH_BYTES;
  }

  #limitPatience(ms: number): void {
    this.#patienceMs = Math.min(this.#patienceMs, ms);
    if (ms === 0) this.#hurry?.();
  }

  #linger(): Promise<void> {
    return new Promise((resolve) => {
      const cancel = this.#ports.clock.after(this.#patienceMs, () => this.#limitPatience(0));
      this.#hurry = () => {
        cancel();
        this.#hurry = undefined;
        resolve();
      };
    });
  }

  #release(buffered: BufferedEntry): void {
    this.#bytes -= buffered.bytes;
    buffered.onGone?.();
  }

  #take(): BufferedEntry[] {
    const batch: BufferedEntry[] = [];
    let count = 0;
    for (let bytes = 0; count < this.#entries.length && batch.length < BATCH_ENTRIES && bytes < BATCH_BYTES; count++) {
      const buffered = this.#entries[count] as BufferedEntry;
      if (buffered.state !== 'waiting') continue;
      buffered.state = 'taken';
      bytes += buffered.bytes;
      batch.push(buffered);
    }
    this.#entries = this.#entries.slice(count);
    this.#takenCount += count;
    this.#patienceMs = this.#entries.length > 0 ? 0 : Infinity;
    return batch;
  }

  #wakeWaiters(): void {
    const passedCount = this.#entries.length > 0 ? this.#takenCount : Infinity;
    const index = this.#waiters.findIndex(({ count }) => count > passedCount);
    for (const { resolve } of this.#waiters.splice(0, index < 0 ? Infinity : index)) resolve();
  }

  async #pump(): Promise<void> {
    const { clock, log } = this.#ports;
    const { signal } = this.#closed;
    const onFailure = (error: unknown, failures: number) => {
      if (failures % 20 === 0) log.warn('Reports are held', { queue: this.#queue, error: messageOf(error) });
    };
    // What arrives in the same turn goes together.
    await undefined;
    while (this.#entries.length > 0 && !signal.aborted) {
      this.#wakeWaiters();
      if (this.#patienceMs > 0) {
        await this.#linger();
        continue;
      }
      const waitMs = Math.min(this.#nextAtMs - clock.nowMs(), 100);
      if (waitMs > 0 && !this.#isFull) await sleep(clock, waitMs, signal);
      const lastLength = this.#entries.length;
      const batch = this.#take();
      if (batch.length === 0) continue;
      const texts = batch.map(({ json }) => json);
      // An embedded queue charges nothing for a message, so a trickle of reports is not held to fill one.
      const isTrickle = this.#ports.table.isEmbedded && lastLength < 5;
      this.#nextAtMs = isTrickle ? 0 : clock.nowMs() + spacingMs(this.#queue, lastLength);
      const send = async () => {
        await enqueueJson(this.#ports, this.#queue, texts);
        for (const buffered of batch) this.#release(buffered);
      };
      await retry(send, { clock, signal, onFailure }).catch(() => {});
    }
    if (!signal.aborted) this.#wakeWaiters();
    this.#pumping = undefined;
  }
}
