import { checkMessages } from '../../store/limits.ts';
import type { QueueMessage, Queues } from '../../store/ports.ts';
import { QUEUE_NAMES, QUEUES, type QueueName } from '../../store/topology.ts';
import type { Clock } from '../../support/clock.ts';

const LONG_POLL_MS = 20_000;

interface Stored {
  id: string;
  body: string;
  sentAtMs: number;
  receiveCount: number;
}

export type Received = Stored & QueueMessage;

/** One standard queue, with its visibility timeout and its dead letters. */
export class MemoryQueue {
  readonly dead: string[] = [];
  /** Messages ever sent, and those not yet deleted. */
  readonly counts = { sent: 0, held: 0 };
  /** Each is called when a message becomes visible. */
  readonly waiters = new Set<() => void>();
  readonly #name: QueueName;
  readonly #clock: Clock;
  readonly #visible = new Set<Stored>();
  readonly #inFlight = new Map<string, { message: Stored; cancel(): void }>();
  #stalled = false;

  constructor(name: QueueName, clock: Clock) {
    this.#name = name;
    this.#clock = clock;
  }

  /** The queue backs up: it takes messages and gives none out. */
  stall(): void {
    this.#stalled = true;
  }

  resume(): void {
    this.#stalled = false;
    this.#wake();
  }

  /** Each delay makes a copy, so none loses the message and two repeat it. */
  add(body: string, delaysMs: readonly number[]): void {
    const id = `${this.#name}-${++this.counts.sent}`;
    for (const delayMs of delaysMs) {
      const message = { id, body, sentAtMs: this.#clock.nowMs(), receiveCount: 0 };
      this.counts.held++;
      if (delayMs > 0) this.#clock.after(delayMs, () => this.#show(message));
      else this.#show(message);
    }
  }

  take(most: number): Received[] {
    const { maxReceiveCount, visibilitySeconds } = QUEUES[this.#name];
    const taken: Received[] = [];
    for (const message of this.#stalled ? [] : this.#visible) {
      this.#visible.delete(message);
      if (++message.receiveCount > maxReceiveCount) {
        this.dead.push(message.body);
        this.counts.held--;
        continue;
      }
      let receipt = `${message.id}/${message.receiveCount}`;
      while (this.#inFlight.has(receipt)) receipt += '+';
      this.#fly(receipt, message, visibilitySeconds);
      if (taken.push({ ...message, receipt }) === most) break;
    }
    return taken;
  }

  delete(receipt: string): void {
    if (this.#land(receipt)) this.counts.held--;
  }

  hide(receipt: string, seconds: number): void {
    const message = this.#land(receipt);
    if (message && seconds > 0) this.#fly(receipt, message, seconds);
    else if (message) this.#show(message);
  }

  #fly(receipt: string, message: Stored, seconds: number): void {
    const cancel = this.#clock.after(seconds * 1000, () => this.hide(receipt, 0));
    this.#inFlight.set(receipt, { message, cancel });
  }

  #land(receipt: string): Stored | undefined {
    const flight = this.#inFlight.get(receipt);
    this.#inFlight.delete(receipt);
    flight?.cancel();
    return flight?.message;
  }

  #show(message: Stored): void {
    this.#visible.add(message);
    this.#wake();
  }

  #wake(): void {
    if (!this.#stalled) for (const waiter of [...this.waiters]) waiter();
  }
}

export class MemoryQueues implements Queues {
  readonly byName: Record<QueueName, MemoryQueue>;
  /** What becomes of a message: one further delay for each copy that arrives. Replace it to bring faults. */
  fate: (queue: QueueName, body: string) => readonly number[] = () => [0];
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
    const entries = QUEUE_NAMES.map((name) => [name, new MemoryQueue(name, clock)]);
    this.byName = Object.fromEntries(entries);
  }

  async send(queue: QueueName, bodies: readonly string[], { delaySeconds = 0 } = {}): Promise<void> {
    checkMessages(bodies, delaySeconds);
    for (const body of bodies) {
      const delaysMs = this.fate(queue, body).map((extraMs) => extraMs + delaySeconds * 1000);
      this.byName[queue].add(body, delaysMs);
    }
  }

  receive(name: QueueName, signal: AbortSignal): Promise<Received[]> {
    const queue = this.byName[name];
    if (signal.aborted) return Promise.resolve([]);
    return new Promise((resolve) => {
      const end = (messages: Received[]) => {
        cancel();
        queue.waiters.delete(look);
        signal.removeEventListener('abort', giveUp);
        resolve(messages);
      };
      const giveUp = () => end([]);
      const look = () => {
        const messages = queue.take(10);
        if (messages.length > 0) end(messages);
      };
      const cancel = this.#clock.after(LONG_POLL_MS, giveUp);
      signal.addEventListener('abort', giveUp);
      queue.waiters.add(look);
      look();
    });
  }

  async delete(queue: QueueName, receipts: readonly string[]): Promise<void> {
    for (const receipt of receipts) this.byName[queue].delete(receipt);
  }

  async hide(queue: QueueName, receipts: readonly string[], seconds: number): Promise<void> {
    for (const receipt of receipts) this.byName[queue].hide(receipt, seconds);
  }
}
