import { METRICS } from '../deliveries/metrics.ts';
import type { EntryOf, ReportEntry } from '../deliveries/queue-entries.ts';
import type { Sent } from '../deliveries/rules/send-notices.ts';
import { LIMITS } from '../protocol/limits.ts';
import { EXECUTION_ACKNOWLEDGE, HEARTBEAT, isOwnInbox, PROBE_SUBJECT, parseSubject } from '../protocol/subjects.ts';
import { MARK_LENGTH, type Receipt } from '../protocol/wire.ts';
import { resolvePolicy } from '../settings/policy.ts';
import type { Engine, GatewayEngine } from '../store/engine.ts';
import { messageOf } from '../support/errors.ts';
import type { AgentLink } from './link.ts';
import { readAnswer, readHeartbeat } from './parse-report.ts';
import { type Peer, Peers, spend } from './peers.ts';
import { Presence, type Teller } from './presence.ts';
import { type BufferedEntry, ReportBuffer, toBuffered } from './report-buffer.ts';
import { SentSecrets } from './sent-secrets.ts';
import { UnansweredSends } from './unanswered-sends.ts';

/** One machine's share of the buffers. */
const MACHINE_BYTES = 2 * 1024 * 1024;
/** An ack that its result overtakes saves a message, an invocation and a write: a quarter of a lone delivery's cost. */
const ACK_PATIENCE_MS = 250;
/** Only a result is larger than this. */
const SMALL_BYTES = 2000;
/** Of the ack buffer, kept for reports while a crowd's presence is worked off. */
const SPARE_BYTES = 4 * 1024 * 1024;
const SIGNAL_STEP_MS = 1 / 256;
const TALLY_MS = 10_000;
const STORED = JSON.stringify({ stored: true } satisfies Receipt);

/** An ack that has not left yet, and can ride along with its result. */
interface WaitingAck {
  entry: EntryOf<'report'>;
  buffered: BufferedEntry;
  replies: string[];
}

/** Another gateway may have heard the answer to our copy, and sent the one that this BUSY is for. */
const namesOtherCopy = ({ result, notRun }: EntryOf<'report'>, sent: Sent) =>
  result === 'BUSY' && notRun?.by !== undefined && (notRun.by !== sent.by || notRun.untilMs !== sent.atMs);

/** Takes in all that agents say, with bounded memory. What finds no room gets no receipt, and so comes again. */
export class Intake implements Teller {
  readonly sends: UnansweredSends;
  readonly presence: Presence;
  readonly secrets: SentSecrets;
  readonly buffers: { ack: ReportBuffer; result: ReportBuffer };
  /** Stands for this gateway wherever its clock has timed something. */
  readonly mark: string;
  readonly #engine: Engine;
  readonly #link: AgentLink;
  /** Absent once it has said goodbye. */
  #name: string | undefined;
  readonly #ackPatienceMs: number;
  readonly #peers = new Peers();
  readonly #acks = new Map<string, WaitingAck>();
  readonly #tally = new Map<string, { value: number; machineId: string; why: string }>();
  #signalAtMs = 0;
  #cancelTally: (() => void) | undefined;

  constructor(engine: GatewayEngine, link: AgentLink) {
    const { settings, clock } = engine;
    const types = ['', ...Object.keys(settings.delivery.types)];
    const shortestMs = Math.min(...types.map((type) => resolvePolicy(settings, type).ackThresholdMs));
    this.#engine = engine;
    this.#link = link;
    this.secrets = new SentSecrets(clock);
    this.#ackPatienceMs = Math.min(ACK_PATIENCE_MS, shortestMs / 10);
    this.#name = engine.gatewayId;
    this.mark = engine.gatewayId.slice(-MARK_LENGTH);
    this.buffers = { ack: new ReportBuffer(engine, 'ack'), result: new ReportBuffer(engine, 'result') };
    this.sends = new UnansweredSends(clock, this.#peers, this.tell, shortestMs);
    this.presence = new Presence(engine, this.#peers, this.sends, this);
  }

  /** Queues the gateway's own word. False when there is no room. */
  readonly tell = (entry: ReportEntry): boolean => this.#post(this.buffers.ack, toBuffered(entry));

  /** Resolves once word of every send so far, or its answer, is in a queue. False if any was lost since that count. */
  async wordQueued(lostWords: number): Promise<boolean> {
    await this.sends.told();
    if (this.sends.lostWords > lostWords) return false;
    // In this order, since an ack may move over to travel with its result.
    await this.buffers.ack.passed();
    await this.buffers.result.passed();
    return true;
  }

  hasSpareRoom(): boolean {
    return this.buffers.ack.hasRoom(SPARE_BYTES);
  }

  refuse(machineId: string, entry: EntryOf<'refused'>): void {
    this.sends.close(this.#peers.of(machineId), entry.id);
    this.tell(entry);
  }

  take(subject: string, bytes: Uint8Array, reply?: string): void {
    if (subject === PROBE_SUBJECT) this.#relayProbe(bytes);
    const { machineId, suffix = '' } = parseSubject(subject) ?? {};
    if (!machineId) return;
    const nowMs = this.#engine.clock.nowMs();
    const peer = this.#peers.of(machineId);
    peer.heardAtMs = nowMs;
    if (!spend(peer, bytes.length, nowMs)) {
      this.#count(METRICS.reportsDropped, machineId, 'It is over its rate.');
    } else if (suffix === HEARTBEAT) {
      this.presence.heartbeat(machineId, peer, readHeartbeat(bytes));
    } else if (bytes.length > SMALL_BYTES && !this.buffers.result.hasRoom(Math.min(bytes.length, LIMITS.reportBytes))) {
      // Turned away unread: parsing a flood makes garbage faster than it is collected.
      this.#noteBreak();
      this.#count(METRICS.reportsDropped, machineId, 'There is no room.');
    } else {
      const replies = reply && isOwnInbox(machineId, reply) ? [reply] : [];
      try {
        const entry = this.secrets.masked(readAnswer(machineId, suffix, bytes, nowMs));
        const isTaken =
          entry.kind === 'log' ? this.#takeLog(peer, entry, replies) : this.#takeAnswer(peer, entry, replies);
        if (!isTaken) this.#count(METRICS.reportsDropped, machineId, 'There is no room.');
      } catch (error) {
        const receipt: Receipt = { stored: false, error: messageOf(error) };
        this.#count(METRICS.reportsMalformed, machineId, receipt.error);
        for (const to of replies) this.#link.reply(to, JSON.stringify(receipt));
      }
    }
  }

  /** Goes behind all that it holds. Call it once no more reports can come. */
  sayGoodbye(): void {
    const gateway = this.#name ?? '';
    this.#name = undefined;
    for (const buffer of Object.values(this.buffers)) buffer.post(toBuffered({ kind: 'goodbye', gateway }));
  }

  /** Writes out what was dropped or malformed. */
  flushTally(): void {
    this.#cancelTally?.();
    this.#cancelTally = undefined;
    for (const [name, { value, ...latest }] of this.#tally) {
      this.#engine.metrics.emit([{ name, value }]);
      this.#engine.log.warn('Reports were not taken', { metric: name, count: value, ...latest });
    }
    this.#tally.clear();
  }

  #count(name: string, machineId: string, why: string): void {
    this.#tally.set(name, { value: (this.#tally.get(name)?.value ?? 0) + 1, machineId, why });
    this.#cancelTally ??= this.#engine.clock.after(TALLY_MS, () => this.flushTally());
  }

  #post(buffer: ReportBuffer, buffered: BufferedEntry, patienceMs = 0): boolean {
    if (buffer.post(buffered, patienceMs)) return true;
    this.#noteBreak();
    return false;
  }

  /** A full buffer loses messages, which is a break in listening like any other. */
  #noteBreak(): void {
    if (this.presence.listeningSinceMs !== undefined) this.presence.listeningSinceMs = this.#engine.clock.nowMs();
  }

  #takeAnswer(peer: Peer, entry: EntryOf<'report' | 'signal'>, replies: string[]): boolean {
    const isReport = entry.kind === 'report';
    const isResult = isReport
      ? entry.result === 'DONE' || entry.result === 'FAILED'
      : entry.subject !== EXECUTION_ACKNOWLEDGE;
    const held = isReport && isResult ? this.#acks.get(entry.id) : undefined;
    // A second agent's ack must be seen by itself.
    const ack = isReport && held?.buffered.state === 'waiting' && held.entry.ranBy === entry.ranBy ? held : undefined;
    entry.back = this.presence.isAway(peer) || ack?.entry.back;
    if (entry.back) this.presence.noteNews();
    const sent = isReport ? this.sends.sentOf(peer, entry.id) : undefined;
    const isForOtherCopy = isReport && !!sent && namesOtherCopy(entry, sent);
    if (isReport) {
      entry.sent = isForOtherCopy ? undefined : (ack?.entry.sent ?? sent);
      entry.ackedAtMs = ack?.entry.atMs;
      if (!peer.instance || entry.instance === peer.instance || peer.hasConflict) entry.instance = undefined;
      // Each send has reached both agents, and one cannot speak for the other.
      if (peer.twins?.mayHaveBeenTwo) entry.notRun = undefined;
      else if (entry.notRun) entry.notRun.by ??= this.mark;
    } else {
      entry.likely = peer.targets?.likely(entry.body, isResult, entry.atMs);
      entry.sends = this.sends.unanswered(peer, entry.likely);
      // No two signals may have the same time and gateway, or one is taken for the queue's repeat of the other.
      entry.heardBy = this.mark;
      entry.atMs = Math.max(entry.atMs, this.#signalAtMs + SIGNAL_STEP_MS);
      this.#signalAtMs = entry.atMs;
    }

    const buffered = toBuffered(entry);
    if (peer.heldBytes + buffered.bytes > MACHINE_BYTES) return false;
    const patienceMs = isReport && entry.result === 'ACKED' && !entry.back ? this.#ackPatienceMs : 0;
    if (!this.#post(isResult ? this.buffers.result : this.buffers.ack, buffered, patienceMs)) return false;
    peer.heldBytes += buffered.bytes;
    peer.presence = 'online';
    // Not the entry itself, whose output would then be held twice.
    const id = isReport ? entry.id : '';
    buffered.onGone = () => {
      peer.heldBytes -= buffered.bytes;
      if (this.#acks.get(id)?.buffered === buffered) this.#acks.delete(id);
      if (buffered.state !== 'withdrawn') for (const to of replies) this.#link.reply(to, STORED);
    };
    if (!isReport) return true;
    if (!isForOtherCopy) this.sends.answered(peer, id);
    if (ack && this.buffers.ack.withdraw(ack.buffered)) replies.unshift(...ack.replies);
    if (entry.result === 'ACKED' && !this.#acks.has(id)) this.#acks.set(id, { entry, buffered, replies });
    return true;
  }

  /** Live output gives way to results: without room to spare it gets no receipt, and its agent sends it again. */
  #takeLog(peer: Peer, entry: EntryOf<'log'>, replies: string[]): boolean {
    const buffered = toBuffered(entry);
    const { result } = this.buffers;
    const hasRoom = peer.heldBytes + buffered.bytes <= MACHINE_BYTES / 2 && result.hasRoom(SPARE_BYTES);
    if (!hasRoom || !result.post(buffered)) return false;
    peer.heldBytes += buffered.bytes;
    buffered.onGone = () => {
      peer.heldBytes -= buffered.bytes;
      for (const to of replies) this.#link.reply(to, STORED);
    };
    return true;
  }

  #relayProbe(bytes: Uint8Array): void {
    const atMs = Number(Buffer.from(bytes).toString());
    const { listeningSinceMs, hasCompared } = this.presence;
    if (!(atMs > 0 && atMs < Number.MAX_SAFE_INTEGER) || listeningSinceMs === undefined || !hasCompared || !this.#name)
      return;
    this.sends.flush();
    for (const buffer of Object.values(this.buffers)) {
      this.#post(buffer, toBuffered({ kind: 'probe', atMs, listeningSinceMs, gateway: this.#name }));
    }
  }
}
