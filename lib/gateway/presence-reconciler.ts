import * as z from 'zod';
import { digestOf } from '../machines/rules/record.ts';
import { scanMachines } from '../machines/store.ts';
import { readGateways } from '../probes/store.ts';
import { offlineAfterMs } from '../settings/policy.ts';
import { docOrReport } from '../store/documents.ts';
import type { Engine } from '../store/engine.ts';
import { PRESENCE_NEWS_KEY } from '../store/keys.ts';
import { sleep } from '../support/clock.ts';
import { messageOf } from '../support/errors.ts';
import type { Peer, Peers } from './peers.ts';
import { Twins } from './twins.ts';

/** In spans of `offline-after-seconds`. The second comparison catches what the gateway before us still had queued. */
const SECOND_COMPARISON = 2;
const LATER_COMPARISONS = 25;

const newsSchema = z.object({ v: z.literal(1), atMs: z.number() });

/** `steady`: it did not connect just now. */
type TellOnline = (machineId: string, peer: Peer, steady: true | undefined) => void;

/** Compares who the gateway has heard with the table, to mend whatever a restart or another gateway left wrong. */
export class PresenceReconciler {
  /** Whether the table has been told of every machine that we have heard. */
  isMade = false;
  /** This gateway has passed on news of presence, and has yet to say so to the others. */
  hasNews = false;
  readonly #engine: Engine;
  readonly #peers: Peers;
  readonly #tellOnline: TellOnline;
  #passes = 0;

  constructor(engine: Engine, peers: Peers, tellOnline: TellOnline) {
    this.#engine = engine;
    this.#peers = peers;
    this.#tellOnline = tellOnline;
  }

  async run(signal: AbortSignal): Promise<void> {
    const { clock, log, settings } = this.#engine;
    const spanMs = offlineAfterMs(settings);
    let known: string[] = [];
    for (let dueAtMs = 0, comparedAtMs = 0; !signal.aborted; ) {
      try {
        if (this.hasNews) await this.#recordNews();
        const gateways = await readGateways(this.#engine);
        // One that has left may have called a machine offline, and cannot take that back.
        const isHandover = !this.isMade || known.some((name) => !gateways.includes(name));
        if (isHandover || clock.nowMs() >= dueAtMs) {
          // A comparison reads every machine, and a fleet in which nothing has changed needs none.
          if (isHandover || (await this.#hadNewsSince(comparedAtMs - spanMs * SECOND_COMPARISON))) {
            const startedAtMs = clock.nowMs();
            await this.#compare(signal);
            comparedAtMs = isHandover ? 0 : startedAtMs;
          }
          dueAtMs = clock.nowMs() + spanMs * (isHandover ? SECOND_COMPARISON : LATER_COMPARISONS);
        }
        known = gateways;
        await sleep(clock, spanMs / 4, signal);
      } catch (error) {
        log.warn('Could not compare presence with the table', { error: messageOf(error) });
        await sleep(clock, Math.min(2000, spanMs / 4), signal);
      }
    }
  }

  async #recordNews(): Promise<void> {
    const { table, clock } = this.#engine;
    const doc = JSON.stringify({ v: 1, atMs: clock.nowMs() });
    this.hasNews = false;
    await table.putMany([{ ...PRESENCE_NEWS_KEY, revision: 1, doc }]).catch((error) => {
      this.hasNews = true;
      throw error;
    });
  }

  async #hadNewsSince(sinceMs: number): Promise<boolean> {
    const item = await this.#engine.table.get(PRESENCE_NEWS_KEY);
    return ((item && docOrReport(this.#engine, newsSchema, item))?.atMs ?? 0) >= sinceMs;
  }

  async #compare(signal: AbortSignal): Promise<void> {
    const { clock } = this.#engine;
    const pass = ++this.#passes;
    const restarted = new Set<string>();
    for await (const [machineId, stored] of scanMachines(this.#engine, { pageLength: 10_000 })) {
      if (signal.aborted) return;
      if (!stored.online) continue;
      const peer = this.#peers.of(machineId);
      peer.agentVersion ??= stored.agentVersion;
      peer.instance ??= stored.instance;
      peer.profileDigest = stored.profileDigest;
      peer.hasConflict = !!stored.conflict;
      // A conflict holds until this gateway has listened for long enough to know better. One that another gateway has
      // cleared must be seen anew, since what we saw may have waited in our socket.
      if (stored.conflict ? !this.isMade : peer.twins?.isConflict && this.isMade)
        peer.twins = new Twins(clock.nowMs(), true);
      if (peer.instance !== stored.instance && !stored.conflict) restarted.add(machineId);
      const hasNewProfile = peer.untoldProfile && digestOf(peer.untoldProfile) !== stored.profileDigest;
      if (peer.agentVersion === stored.agentVersion && !hasNewProfile && !restarted.has(machineId)) peer.pass = pass;
      if (peer.presence !== 'offline') continue;
      peer.presence = this.isMade ? 'doubted' : 'assumed';
      peer.heardAtMs = clock.nowMs();
    }
    for (const [machineId, peer] of this.#peers) {
      if (peer.pass === pass) continue;
      if (peer.presence === 'assumed') peer.presence = 'doubted';
      if (peer.presence === 'online') this.#tellOnline(machineId, peer, !restarted.has(machineId) || undefined);
    }
    this.isMade = true;
  }
}
