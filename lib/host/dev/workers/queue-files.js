// fauxqs keeps nothing on disk, and a report that had its receipt must outlive a kill. Each message is a file.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/**
 * @typedef {{ v: 1, queue: string, id: string, sentAtMs: number, body: string, wasReceived?: boolean }} Stored
 * @typedef {{ MessageId: string, ReceiptHandle: string, Attributes?: Record<string, string> }} Received
 * @typedef {{ id: string, sentAtMs: number, receipt?: string, wasReceived?: boolean }} Held
 */

/** An empty file with this ending, beside a message's own, says that the message has been given out. */
const RECEIVED = '.received';

export class QueueFiles {
  #folder;
  /** By the id that fauxqs knows. @type {Map<string, Held>} */
  #held = new Map();
  /** @type {Map<string, string>} */
  #idByReceipt = new Map();
  /** What the last run left, oldest first. @type {Stored[]} */
  #left = [];

  /** @param {string} folder */
  constructor(folder) {
    this.#folder = folder;
    mkdirSync(folder, { recursive: true });
    for (const name of readdirSync(folder).filter((one) => one.endsWith('.json'))) {
      const text = readFileSync(join(folder, name), 'utf8');
      // A file without its line end was cut short, and its sender was never answered.
      if (text.endsWith('\n'))
        this.#left.push({ ...JSON.parse(text), wasReceived: existsSync(join(folder, name + RECEIVED)) });
      else rmSync(join(folder, name));
    }
    this.#left.sort((a, b) => a.sentAtMs - b.sentAtMs);
  }

  /** Hands over, once, what the last run left in this queue. @param {string} queue */
  takeLeft(queue) {
    const own = this.#left.filter((stored) => stored.queue === queue);
    this.#left = this.#left.filter((stored) => stored.queue !== queue);
    return own;
  }

  /** @param {string} queue @param {string} id @param {string} body */
  sent(queue, id, body) {
    const stored = { v: /** @type {const} */ (1), queue, id, sentAtMs: Date.now(), body };
    writeFileSync(this.#pathOf(id), `${JSON.stringify(stored)}\n`);
    this.queuedAs(id, stored);
  }

  /** @param {string} liveId @param {Stored} stored */
  queuedAs(liveId, { id, sentAtMs, wasReceived }) {
    this.#held.set(liveId, { id, sentAtMs, wasReceived });
  }

  /** Gives a message its first id and time, by which a repeat of a request is known. @param {Received} message */
  received(message) {
    const held = this.#held.get(message.MessageId);
    if (!held) return;
    this.#idByReceipt.delete(held.receipt ?? '');
    held.receipt = message.ReceiptHandle;
    this.#idByReceipt.set(held.receipt, message.MessageId);
    message.MessageId = held.id;
    if (message.Attributes?.SentTimestamp) message.Attributes.SentTimestamp = String(held.sentAtMs);
    if (!held.wasReceived) writeFileSync(this.#pathOf(held.id) + RECEIVED, '');
    else if (message.Attributes?.ApproximateReceiveCount) {
      message.Attributes.ApproximateReceiveCount = String(Number(message.Attributes.ApproximateReceiveCount) + 1);
    }
  }

  /** @param {string} receipt */
  deleted(receipt) {
    this.forget(this.#idByReceipt.get(receipt) ?? '');
  }

  /** @param {string} liveId */
  forget(liveId) {
    const held = this.#held.get(liveId);
    if (!held) return;
    this.#held.delete(liveId);
    this.#idByReceipt.delete(held.receipt ?? '');
    for (const ending of ['', RECEIVED]) rmSync(this.#pathOf(held.id) + ending, { force: true });
  }

  /** @param {string} id */
  #pathOf(id) {
    return join(this.#folder, `${id}.json`);
  }
}
