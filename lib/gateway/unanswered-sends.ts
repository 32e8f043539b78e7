import type { ReportEntry } from '../deliveries/queue-entries.ts';
import type { Row } from '../deliveries/rules/row.ts';
import type { Sent } from '../deliveries/rules/send-notices.ts';
import { machineOf } from '../protocol/ids.ts';
import type { Clock } from '../support/clock.ts';
import { earn, type Peer, type Peers, type Send } from './peers.ts';
import { SentTargets } from './sent-targets.ts';

const LINGER_MS = 250;
/** In a flood, answers take longer to come back. */
const FLOOD = { length: 500, lingerMs: 2000 };
/** A heartbeat that was already on its way says nothing of a send. */
const GRACE_MS = 1000;
const MOST_WITH_A_SIGNAL = 50;

const sentOf = ({ queuedAtMs, atMs, by, confirmedAtMs, inDoubt, blind, unheard }: Send): Sent => ({
  queuedAtMs,
  atMs,
  by,
  confirmedAtMs,
  inDoubt,
  blind,
  unheard,
});

/** When its last send left, if that has had no answer and has spent no attempt. Another gateway may have made it. */
function unansweredSinceMs({ history, createdAtMs }: Row): number {
  const [offsetMs = 0, event, detail] = history.findLast(([, one]) => one !== 'WAITING') ?? [];
  return event === 'SENT' && !detail ? createdAtMs + offsetMs : Infinity;
}

/** Stands in the line of lingering sends, and is called when all before it have been told of. */
interface Marker {
  atMs: 0;
  onTold(): void;
}

/**
 * The sends that machines have not answered yet. Word of a send waits a moment, since a quick answer makes it
 * needless and so saves a write.
 */
export class UnansweredSends {
  /** How often word of a send has found no room. */
  lostWords = 0;
  readonly #clock: Clock;
  readonly #peers: Peers;
  readonly #tell: (entry: ReportEntry) => boolean;
  readonly #quarterMs: number;
  readonly #graceMs: number;
  #lingering: (Send | Marker)[] = [];
  #cancelTimer: (() => void) | undefined;

  constructor(clock: Clock, peers: Peers, tell: (entry: ReportEntry) => boolean, shortestThresholdMs: number) {
    this.#clock = clock;
    this.#peers = peers;
    this.#tell = tell;
    this.#quarterMs = shortestThresholdMs / 4;
    this.#graceMs = Math.min(GRACE_MS, this.#quarterMs);
  }

  /** Nothing, for a queue's repeat of a send that is still unanswered. */
  begin(row: Row, queuedAtMs: number, atMs: number, by: string): Send | undefined {
    const { id, targetId, waitingFor } = row;
    const peer = this.#peers.of(machineOf(id));
    const known = peer.sends?.get(id);
    if (known?.queuedAtMs === queuedAtMs && !known.inDoubt) return undefined;
    // Neither the table nor this gateway takes the machine to be there.
    const blind = (waitingFor === 'MACHINE' && peer.presence !== 'online') || undefined;
    const isResend = unansweredSinceMs(row) <= atMs - this.#graceMs;
    const send: Send = {
      id,
      targetId,
      queuedAtMs,
      atMs,
      by,
      confirmedAtMs: undefined,
      state: 'published',
      inDoubt: undefined,
      blind,
      unheard: undefined,
      isResend,
      wasAway: !!blind,
    };
    if (!blind && peer.instance === undefined) {
      peer.targets ??= new SentTargets();
      peer.targets.add(targetId, id, atMs);
    }
    peer.sends ??= new Map();
    peer.sends.set(id, send);
    earn(peer);
    return send;
  }

  /** The broker has confirmed it, with or without a subscriber, or never will. */
  end(send: Send, outcome: 'taken' | 'unheard' | 'inDoubt'): void {
    if (send.state === 'answered') return;
    if (outcome === 'inDoubt') send.inDoubt = true;
    else [send.state, send.confirmedAtMs] = ['confirmed', this.#clock.nowMs()];
    if (outcome === 'unheard') [send.unheard, send.blind] = [true, true];
    this.#lingering.push(send);
    this.#cancelTimer ??= this.#later();
  }

  /** For a send that an earlier gateway held. It left after it was queued, if at all. */
  doubt({ id, queuedAtMs }: Pick<Send, 'id' | 'queuedAtMs'>): void {
    this.#tellSent(id, { queuedAtMs, atMs: queuedAtMs, inDoubt: true, blind: true });
  }

  /** Resolves once each send that has ended has been answered or told of. */
  async told(): Promise<void> {
    if (this.#lingering.length > 0) await new Promise<void>((onTold) => this.#lingering.push({ atMs: 0, onTold }));
  }

  /** Takes the send out of sight, because it was answered or refused. */
  close(peer: Peer, id: string): void {
    const send = peer.sends?.get(id);
    if (send) send.state = 'answered';
    this.#forget(peer, id);
  }

  /** The agent has answered by naming the dispatch. */
  answered(peer: Peer, id: string): void {
    const send = peer.sends?.get(id);
    if (send) peer.targets?.remove(send.targetId);
    this.close(peer, id);
  }

  /** Word of the send, to go along with an answer. */
  sentOf(peer: Peer, id: string): Sent | undefined {
    const send = peer.sends?.get(id);
    return send && sentOf(send);
  }

  /** For a signal, which does not say what it answers. */
  unanswered({ sends }: Peer, likely?: readonly string[]): { id: string; sent: Sent }[] | undefined {
    if (!sends) return undefined;
    const some = likely?.flatMap((id) => sends.get(id) ?? []) ?? [...sends.values()].slice(-MOST_WITH_A_SIGNAL);
    return some.map((one) => ({ id: one.id, sent: sentOf(one) }));
  }

  /** The machine has shown life, so what it has had time to answer counts as an attempt. */
  heard(peer: Peer, atMs: number): void {
    for (const send of peer.sends?.values() ?? []) {
      // Sweeps and heartbeats both come each minute, so without this every send could fall into the grace.
      const graceMs = send.isResend ? 0 : this.#graceMs;
      if (send.state !== 'confirmed' || send.wasAway || atMs < send.atMs + graceMs) continue;
      if (this.#tell({ kind: 'life', id: send.id, sent: sentOf(send), atMs })) this.close(peer, send.id);
    }
  }

  /** For sends that can no longer count: the machine was away, or has connected anew. */
  forgetBefore(peer: Peer, atMs: number): void {
    for (const send of peer.sends?.values() ?? []) if (send.atMs < atMs) this.#forget(peer, send.id);
  }

  /** Tells of every send now. */
  flush(): void {
    this.#cancelTimer?.();
    this.#cancelTimer = undefined;
    this.#tellBefore(Infinity);
  }

  #forget(peer: Peer, id: string): void {
    peer.sends?.delete(id);
    if (peer.sends?.size === 0) peer.sends = undefined;
  }

  #later(): () => void {
    return this.#clock.after(Math.min(LINGER_MS, this.#quarterMs), () => {
      const lingerMs = this.#lingering.length >= FLOOD.length ? FLOOD.lingerMs : LINGER_MS;
      this.#tellBefore(this.#clock.nowMs() - Math.min(lingerMs, this.#quarterMs));
      this.#cancelTimer = this.#lingering.length > 0 ? this.#later() : undefined;
    });
  }

  #tellBefore(atMs: number): void {
    const index = this.#lingering.findIndex((send) => send.atMs > atMs);
    for (const one of this.#lingering.splice(0, index < 0 ? Infinity : index)) {
      if ('onTold' in one) one.onTold();
      else if (one.state !== 'answered') this.#tellSent(one.id, sentOf(one));
    }
  }

  #tellSent(id: string, sent: Sent): void {
    if (!this.#tell({ kind: 'sent', id, sent })) this.lostWords++;
  }
}
