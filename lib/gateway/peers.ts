import type { Sent } from '../deliveries/rules/send-notices.ts';
import type { Profile } from '../protocol/heartbeat.ts';
import type { SentTargets } from './sent-targets.ts';
import type { Twins } from './twins.ts';

/** Messages a second from one machine, and how many it may save up. Each 10 KB counts as one more. */
const RATE = 100;
const BURST = 1000;
const BYTES_PER_TOKEN = 10_000;
/** Each command earns room for its own answers. */
const TOKENS_PER_COMMAND = 4;

export interface Send extends Sent {
  id: string;
  targetId: string;
  state: 'published' | 'confirmed' | 'answered';
  /** It takes the place of a send that has had no answer, and has spent no attempt yet. */
  isResend: boolean;
  /** Its machine looked offline. No announcement can answer it, so it spends no attempt. */
  wasAway: boolean;
}

/** All that the gateway remembers of a machine. A restart may lose it. */
export interface Peer {
  /** `assumed`: not heard yet, and online in the table when we started. `doubted`: the table may say otherwise. */
  presence: 'online' | 'assumed' | 'doubted' | 'offline';
  /** The news that it is online has found no room yet. */
  isUntold: boolean;
  heardAtMs: number;
  /** The time on the latest news that it is online. */
  toldAtMs: number;
  agentVersion: string | undefined;
  instance: string | undefined;
  /** Of the profile that the table has, or has been told of. */
  profileDigest: number | undefined;
  /** The latest profile, until the table has been told of it. */
  untoldProfile: Profile | undefined;
  /** The latest comparison with the table that found it there. */
  pass: number;
  tokens: number;
  refilledAtMs: number;
  /** What it has in the buffers. */
  heldBytes: number;
  /** Present once its instance has changed. */
  twins: Twins | undefined;
  /** A second agent has gone, and with it the places in its line. The next heartbeat counts as a new connection. */
  hasLostTwin: boolean;
  /** What the table has, or has been told. */
  hasConflict: boolean;
  /** Only for an agent that may answer by signals. */
  targets: SentTargets | undefined;
  /** Sends that it has not answered, by delivery. */
  sends: Map<string, Send> | undefined;
}

export class Peers extends Map<string, Peer> {
  of(machineId: string): Peer {
    let peer = this.get(machineId);
    if (!peer) {
      peer = {
        presence: 'offline',
        isUntold: false,
        heardAtMs: 0,
        toldAtMs: 0,
        agentVersion: undefined,
        instance: undefined,
        profileDigest: undefined,
        untoldProfile: undefined,
        pass: 0,
        tokens: BURST,
        refilledAtMs: 0,
        heldBytes: 0,
        twins: undefined,
        hasLostTwin: false,
        hasConflict: false,
        targets: undefined,
        sends: undefined,
      };
      // A slice of a longer string would keep all of that alive.
      this.set(Buffer.from(machineId).toString(), peer);
    }
    return peer;
  }
}

/** False when the machine is over its rate. */
export function spend(peer: Peer, bytes: number, nowMs: number): boolean {
  const earned = (Math.max(0, nowMs - peer.refilledAtMs) * RATE) / 1000;
  if (peer.tokens < BURST) peer.tokens = Math.min(BURST, peer.tokens + earned);
  peer.refilledAtMs = nowMs;
  const cost = 1 + Math.floor(bytes / BYTES_PER_TOKEN);
  if (peer.tokens < cost) return false;
  peer.tokens -= cost;
  return true;
}

export function earn(peer: Peer): void {
  peer.tokens = Math.min(100 * BURST, peer.tokens + TOKENS_PER_COMMAND);
}
