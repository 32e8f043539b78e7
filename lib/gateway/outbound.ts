// An outbound message is deleted only once word of its sends is in a queue. Until then it is the witness that they may
// have left, and that costs no write.
import { type OutboundEntry, outboundSchema } from '../deliveries/queue-entries.ts';
import { enqueue, openEnvelope } from '../store/envelope.ts';
import type { QueueMessage } from '../store/ports.ts';
import { messageOf } from '../support/errors.ts';
import { chunk } from '../support/lists.ts';
import { HeldMessages } from './held-messages.ts';
import { readOutbound } from './outbound-reader.ts';
import { persist } from './persist.ts';
import { blobOf } from './publications.ts';
import { type PublisherParts, publishSlice } from './publisher.ts';

/** One consistent read of the table. */
const SLICE_LENGTH = 100;
const SLICE_BYTES = 4 * 1024 * 1024;

const receiptsOf = (messages: readonly QueueMessage[]) => messages.map(({ receipt }) => receipt);

/** Takes the outbound queue's messages from their receipt to their deletion. */
export class Outbound {
  readonly #parts: PublisherParts;
  readonly #signal: AbortSignal;
  readonly #held: HeldMessages;
  readonly #deletions = new Set<Promise<void>>();

  constructor(parts: PublisherParts, signal: AbortSignal) {
    this.#parts = parts;
    this.#signal = signal;
    this.#held = new HeldMessages(parts.engine);
  }

  /** Publishes until the gate is shut. While it is closed, nothing is taken from the queue. */
  run(): Promise<void> {
    const { engine, gate } = this.#parts;
    const receive = async () => {
      const take = () => engine.queues.receive('outbound', this.#signal);
      const messages = (await this.#persist('read the outbound queue', take)) ?? [];
      this.#held.add(receiptsOf(messages));
      return messages;
    };
    const handle = (messages: QueueMessage[]) =>
      this.#handle(messages).catch((error) => this.#giveUp(receiptsOf(messages), error));
    return readOutbound({ gate, receive, handle });
  }

  /** Resolves once every message that was published has been deleted, or left to come again. */
  async settled(): Promise<void> {
    await Promise.all(this.#deletions);
  }

  close(): void {
    this.#held.letGo();
  }

  /** A message that went back to its queue would use up its receives. */
  #persist<T>(what: string, work: () => Promise<T>): Promise<T | undefined> {
    return persist(this.#parts.engine, this.#signal, what, work);
  }

  async #handle(messages: QueueMessage[]): Promise<void> {
    const { engine, intake } = this.#parts;
    const { lostWords } = intake.sends;
    const entries: OutboundEntry[] = [];
    const whole: QueueMessage[] = [];
    for (const message of messages) {
      const { id, body, receiveCount } = message;
      const opened = await openEnvelope(engine, outboundSchema, body).catch((fault) => ({ entries: [], fault }));
      entries.push(...opened.entries);
      if (receiveCount > 1) for (const one of opened.entries) if (one.kind === 'command') intake.sends.doubt(one);
      if (!opened.fault) whole.push(message);
      else {
        engine.log.error('An outbound message is malformed', { id, error: messageOf(opened.fault) });
        this.#held.letGo([message.receipt]);
      }
    }
    const slices = chunk(entries, SLICE_LENGTH, { max: SLICE_BYTES, of: (entry) => blobOf(entry)?.bytes ?? 0 });
    for (const left of slices) await this.#persist('read the rows of commands', () => publishSlice(this.#parts, left));
    // What a stopping gateway has not sent goes into a new message, since one that comes again is in doubt.
    await enqueue(engine, 'outbound', slices.flat());
    const hasCommands = entries.some(({ kind }) => kind === 'command');
    const receipts = receiptsOf(whole);
    const mayGo = hasCommands ? intake.wordQueued(lostWords) : true;
    const deletion = this.#delete(receipts, mayGo).catch((error) => this.#giveUp(receipts, error));
    this.#deletions.add(deletion);
    void deletion.then(() => this.#deletions.delete(deletion));
  }

  async #delete(receipts: string[], mayGo: Promise<boolean> | boolean): Promise<void> {
    if ((await mayGo) && receipts.length > 0) await this.#parts.engine.queues.delete('outbound', receipts);
    this.#held.letGo(receipts);
  }

  #giveUp(receipts: readonly string[], error: unknown): void {
    this.#parts.engine.log.warn('Outbound messages will come again', { error: messageOf(error) });
    this.#held.letGo(receipts);
  }
}
