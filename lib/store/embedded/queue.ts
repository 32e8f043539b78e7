import { nonce } from '../../support/nonce.ts';
import { Waiters } from '../../support/waiters.ts';
import type { Received } from '../engine.ts';
import { deadLetterPartition, queuePartition, untouchedQueueKey } from '../keys.ts';
import type { Item, Key, QueueMessage } from '../ports.ts';
import { QUEUES, type QueueName } from '../topology.ts';
import type { Database } from './database.ts';
import type { Change } from './files.ts';

/** A stored message. Its body stays in the store, so a long queue takes little memory. */
interface Held {
  id: string;
  receiveCount: number;
  /** Present while it is hidden. */
  timer?: NodeJS.Timeout;
  /** Present while it is on its way to the disk. */
  unsynced?: Item;
}

export type Taken = Received & QueueMessage;

/**
 * These tell only of what has already happened, so a consumer may begin while the message is being synced. Its own
 * writes then share that sync. The sender still waits for the disk, and sends again if that fails. Not so an
 * outbound message, which must outlive a crash to show that its commands may have left.
 */
const OFFERED_EARLY: readonly QueueName[] = ['ack', 'result'];
const REMOVAL_WAIT_MS = 100;
const RUN = nonce().slice(0, 8);
let sent = 0;

/** Ids sort by time, never repeat across restarts, and end in the message's delay. */
const newId = (delaySeconds: number) => `${Date.now()}-${String(sent++).padStart(12, '0')}-${RUN}-${delaySeconds}`;
export const sentAtMsOf = (id: string): number => Number.parseInt(id, 10);
const visibleAtMsOf = (id: string) => sentAtMsOf(id) + 1000 * Number(id.slice(id.lastIndexOf('-') + 1));
const receiptOf = ({ id, receiveCount }: Held) => `${id}/${receiveCount}`;

/**
 * One queue and its dead letters. Who holds a message is kept only in memory, so a restart offers them all again, and
 * after a crash counts each as given out before.
 */
export class EmbeddedQueue {
  readonly #database: Database;
  readonly #name: QueueName;
  readonly #held = new Map<string, Held>();
  readonly #visible = new Set<Held>();
  readonly #waiters = new Waiters();
  /** Messages that are gone, and the changes that say so, until those are written. */
  readonly #removed: { held: Held; changes: Change[] }[] = [];

  constructor(database: Database, name: QueueName) {
    this.#database = database;
    this.#name = name;
    const isUntouched = !!database.get(untouchedQueueKey(name));
    if (isUntouched) database.write([untouchedQueueKey(name)]).catch(() => {});
    for (const { sk } of database.range({ pk: queuePartition(name), limit: Infinity })) {
      this.#hold(sk).receiveCount = isUntouched ? 0 : 1;
    }
  }

  get length(): number {
    return this.#held.size;
  }

  /** How long the oldest message has been waiting, not counting its delay. */
  get ageSeconds(): number {
    let oldestMs = Date.now();
    for (const id of this.#held.keys()) {
      oldestMs = Math.min(oldestMs, visibleAtMsOf(id));
      // They are in the order of sending, so none after the first without a delay is older.
      if (id.endsWith('-0')) break;
    }
    return Math.round((Date.now() - oldestMs) / 1000);
  }

  get deadLength(): number {
    let count = 0;
    for (const _ of this.#database.range({ pk: deadLetterPartition(this.#name), limit: Infinity })) count++;
    return count;
  }

  /** With `instead`, those items are deleted in the same write. */
  async send(bodies: readonly string[], delaySeconds = 0, instead: readonly Key[] = []): Promise<void> {
    const items = bodies.map((doc) => ({ ...this.#keyOf(newId(delaySeconds)), revision: 1, doc }));
    const synced = this.#database.write([...items, ...instead]);
    if (!OFFERED_EARLY.includes(this.#name) || instead.length > 0) await synced;
    const all = items.map((item) => this.#hold(item.sk, item));
    this.#waiters.wake();
    try {
      await synced;
    } catch (error) {
      for (const held of all) this.#forget(held);
      throw error;
    }
    for (const held of all) held.unsynced = undefined;
  }

  /** Waits for at least one message. Answers none once the signal aborts. */
  async receive(most: number, signal: AbortSignal): Promise<Taken[]> {
    return (await this.#waiters.until(() => this.#take(most), signal)) ?? [];
  }

  /** It reaches the disk a little later, so that no caller waits behind it. A crash before then repeats the message. */
  delete(receipts: readonly string[]): void {
    for (const held of this.#heldBy(receipts)) this.#remove(held, []);
  }

  hide(receipts: readonly string[], seconds: number): void {
    for (const held of this.#heldBy(receipts)) {
      // A try that failed because the disk is full says nothing about the message.
      if (this.#database.fault) held.receiveCount = Math.min(held.receiveCount, 1);
      this.#hide(held, seconds * 1000);
    }
  }

  /** Call it before the database closes. */
  close(): void {
    this.#writeRemovals();
    const isUntouched = this.length > 0 && [...this.#held.values()].every(({ receiveCount }) => receiveCount === 0);
    const mark = { ...untouchedQueueKey(this.#name), revision: 1, doc: '{"v":1}' };
    if (isUntouched) this.#database.write([mark]).catch(() => {});
    for (const { timer } of this.#held.values()) clearTimeout(timer);
    this.#held.clear();
    this.#visible.clear();
  }

  #keyOf(id: string): Key {
    return { pk: queuePartition(this.#name), sk: id };
  }

  /** A receipt is void once the message has been given out again. */
  #heldBy(receipts: readonly string[]): Held[] {
    return receipts.flatMap((receipt) => {
      const held = this.#held.get(receipt.slice(0, receipt.indexOf('/')));
      return held && receiptOf(held) === receipt ? held : [];
    });
  }

  #hold(id: string, unsynced?: Item): Held {
    const held = { id, receiveCount: 0, unsynced };
    this.#held.set(id, held);
    if (id.endsWith('-0')) this.#visible.add(held);
    else this.#hide(held, visibleAtMsOf(id) - Date.now());
    return held;
  }

  #hide(held: Held, forMs: number): void {
    clearTimeout(held.timer);
    this.#visible.delete(held);
    const show = () => {
      this.#visible.add(held);
      this.#waiters.wake();
    };
    held.timer = setTimeout(show, Math.max(0, forMs)).unref();
  }

  #forget(held: Held): void {
    clearTimeout(held.timer);
    this.#visible.delete(held);
    this.#held.delete(held.id);
  }

  #remove(held: Held, instead: Item[]): void {
    this.#forget(held);
    const count = this.#removed.push({ held, changes: [this.#keyOf(held.id), ...instead] });
    if (count === 1) setTimeout(() => this.#writeRemovals(), REMOVAL_WAIT_MS).unref();
  }

  #writeRemovals(): void {
    const removed = this.#removed.splice(0);
    if (removed.length === 0) return;
    this.#database.write(removed.flatMap(({ changes }) => changes)).catch(() => {
      for (const { held } of removed) {
        this.#held.set(held.id, held);
        this.#hide(held, QUEUES[this.#name].visibilitySeconds * 1000);
      }
    });
  }

  #take(most: number): Taken[] | undefined {
    const { maxReceiveCount, visibilitySeconds } = QUEUES[this.#name];
    const taken: Taken[] = [];
    for (const held of this.#visible) {
      const { id } = held;
      const item = held.unsynced ?? (this.#database.get(this.#keyOf(id)) as Item);
      if (++held.receiveCount > maxReceiveCount) {
        this.#remove(held, [{ ...item, pk: deadLetterPartition(this.#name) }]);
        continue;
      }
      this.#hide(held, visibilitySeconds * 1000);
      const { receiveCount } = held;
      taken.push({ id, body: item.doc, sentAtMs: sentAtMsOf(id), receiveCount, receipt: receiptOf(held) });
      if (taken.length === most) break;
    }
    return taken.length > 0 ? taken : undefined;
  }
}
