import type { AgentLink, AgentLinkListener, AgentMessage, SendOutcome } from '../../gateway/link.ts';
import { type Clock, sleep } from '../../support/clock.ts';
import type { VirtualProcess } from '../virtual-process.ts';
import type { GatewayConnection, MemoryBroker } from './broker.ts';

const HOP_MS = 1;
const RECONNECT_MS = 2000;
const ROUND_TRIP_LIMIT_MS = 5000;

/** A gateway's connection to the broker in memory. Like a socket, it keeps order and loses only by breaking. */
export class MemoryGatewayLink implements AgentLink {
  readonly #broker: MemoryBroker;
  readonly #clock: Clock;
  readonly #proc: VirtualProcess;
  #listener: AgentLinkListener | undefined;
  #connection: GatewayConnection | undefined;
  #cutUntilMs = 0;

  constructor(broker: MemoryBroker, clock: Clock, proc: VirtualProcess) {
    this.#broker = broker;
    this.#clock = clock;
    this.#proc = proc;
    proc.onDeath(() => void this.stop());
  }

  /** Nothing passes for this long. Both ends take the link for good until `noticedAfterMs` has gone by. */
  cut(forMs: number, noticedAfterMs = 0): void {
    const connection = this.#connection;
    this.#cutUntilMs = Math.max(this.#cutUntilMs, this.#clock.nowMs() + forMs);
    this.#clock.after(Math.min(forMs, noticedAfterMs), () => connection?.closed('The link was cut'));
  }

  start(listener: AgentLinkListener): void {
    this.#listener = listener;
    this.#proc.clock.after(HOP_MS, () => this.#connect());
  }

  send(given: readonly AgentMessage[]): Promise<SendOutcome> {
    const messages = given.map(({ subject, body }) => ({ subject, body: String(body) }));
    const connection = this.#connection;
    if (connection) for (const message of messages) this.#broker.tell('sent', message);
    return new Promise((resolve) => {
      const answer = (delayMs: number, outcome: SendOutcome) => this.#proc.clock.after(delayMs, () => resolve(outcome));
      const doubt = () =>
        answer(this.#connection === connection && connection ? ROUND_TRIP_LIMIT_MS : 0, {
          kind: 'inDoubt',
          cause: 'The server did not answer',
        });
      this.#clock.after(HOP_MS, () => {
        if (!this.#carries(connection)) return doubt();
        const denied = new Set(messages.map(({ subject }) => subject).filter(this.#broker.denies));
        const isTaken = messages.map((message) => denied.has(message.subject) || this.#broker.route(message));
        const unheard = new Set(given.filter(({ isWatched }, place) => isWatched && !isTaken[place]));
        this.#clock.after(HOP_MS, () =>
          this.#carries(connection) ? answer(0, { kind: 'confirmed', denied, unheard }) : doubt(),
        );
      });
    });
  }

  reply(subject: string, body: string): void {
    if (!this.#carries(this.#connection)) return;
    this.#broker.tell('sent', { subject, body });
    this.#broker.route({ subject, body });
  }

  maxBytes(): number {
    return this.#broker.maxBytes;
  }

  async leave(): Promise<void> {
    if (this.#connection) this.#connection.takesReports = false;
    await sleep(this.#proc.clock, 2 * HOP_MS);
  }

  async stop(): Promise<void> {
    this.#listener = undefined;
    this.#connection?.closed('Stopped');
  }

  #carries(connection: GatewayConnection | undefined): boolean {
    return !!connection && connection === this.#connection && this.#clock.nowMs() >= this.#cutUntilMs;
  }

  #connect(): void {
    const broker = this.#broker;
    if (!this.#listener) return;
    if (!broker.up || this.#clock.nowMs() < this.#cutUntilMs) this.#retry('Connection refused');
    else if (broker.refusesGateways) this.#retry('Authorization Violation');
    else this.#open();
  }

  #open(): void {
    const broker = this.#broker;
    const connection: GatewayConnection = {
      takesReports: true,
      deliver: (message) =>
        this.#proc.clock.after(HOP_MS, () => {
          if (!this.#carries(connection)) return;
          broker.tell('heard', message);
          this.#listener?.message(message.subject, Buffer.from(message.body), message.reply);
        }),
      closed: (cause) => {
        if (!broker.gateways.delete(connection)) return;
        this.#connection = undefined;
        this.#retry(cause);
      },
    };
    this.#connection = connection;
    broker.gateways.add(connection);
    this.#listener?.up('memory');
  }

  #retry(cause: string): void {
    this.#proc.run(() => this.#listener?.down(cause));
    this.#proc.clock.after(RECONNECT_MS, () => this.#connect());
  }
}
