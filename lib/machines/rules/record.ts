import { crc32 } from 'node:zlib';
import coerce from 'semver/functions/coerce.js';
import * as z from 'zod';
import { type Profile, profileSchema } from '../../protocol/heartbeat.ts';
import { tagsSchema } from '../../protocol/machines.ts';
import { WaybillError } from '../../support/errors.ts';

export const machineRecordSchema = z.object({
  v: z.literal(1),
  online: z.boolean().optional(),
  /** When it came online, or was last heard before it went offline. */
  sinceMs: z.number().optional(),
  /** When it last connected, which it may do without having been found offline. */
  connectedAtMs: z.number().optional(),
  /** The time of the latest presence change applied, so that an overtaken one is known. */
  presenceAtMs: z.number().optional(),
  agentVersion: z.string().optional(),
  ...profileSchema.shape,
  /** Of the latest profile, so that a gateway can tell whether a heartbeat says anything new. */
  profileDigest: z.number().optional(),
  profileAtMs: z.number().optional(),
  tags: tagsSchema.optional(),
  /** Its present key, when that was enrolled, and the key that it replaced. */
  enrolment: z
    .object({
      key: z.string(),
      atMs: z.number(),
      tokenId: z.string(),
      formerKey: z.string().optional(),
      revoked: z.boolean().optional(),
    })
    .optional(),
  /** Until then, one new key may take over the id. */
  enrolAllowedUntilMs: z.number().optional(),
  /** Its latest uninstalls. The machine is PENDING_DELETION while one of them is open. */
  removals: z.array(z.string()).optional(),
  deleted: z.boolean().optional(),
  /** No uninstall from before then deletes it again. */
  restoredAtMs: z.number().optional(),
  /** Two agents use its id. */
  conflict: z.boolean().optional(),
  conflictAtMs: z.number().optional(),
  /** The latest agent that was heard at work with no heartbeat of its own, and when. */
  stranger: z.object({ instance: z.string(), atMs: z.number() }).optional(),
  /** Every open delivery has an id from `from` on, or is in `older`; so history need not be read. */
  open: z.object({ from: z.string(), older: z.array(z.string()) }).optional(),
});
export type MachineRecord = z.infer<typeof machineRecordSchema> & { unreadable?: string };

export const NEVER_SEEN: MachineRecord = { v: 1 };

/** Stands for a stored record that cannot be read. It may say that the machine is deleted, so nothing is sent to it. */
export const UNREADABLE: MachineRecord = {
  v: 1,
  unreadable: "The machine's stored record is corrupt, or from a newer Waybill.",
};

/** A machine that was only tagged has a record too. */
export const wasSeen = ({ sinceMs, online, unreadable }: MachineRecord): boolean =>
  sinceMs !== undefined || !!online || !!unreadable;

export function requireReadable(machine: MachineRecord): MachineRecord {
  if (machine.unreadable) throw new WaybillError('CONFLICT', machine.unreadable);
  return machine;
}

export interface PresenceChange {
  online: boolean;
  atMs: number;
  /** With offline. */
  lastHeardMs?: number;
  agentVersion?: string;
  /** With a heartbeat. */
  profile?: Profile;
  conflict?: boolean;
  /** With a report from another instance than that of the latest heartbeat. */
  stranger?: string;
  /** It did not connect just now. */
  steady?: boolean;
}

/** Nothing for an agent that says nothing of itself. */
export function digestOf(profile: Profile): number | undefined {
  const json = JSON.stringify(profile);
  return json === '{}' ? undefined : crc32(json);
}

/** An older agent that takes a newer one's place loses its capabilities. What is known of the machine stays. */
function withProfile(machine: MachineRecord, { profile, atMs }: PresenceChange): MachineRecord {
  if (!profile || atMs < (machine.profileAtMs ?? 0)) return machine;
  if (digestOf(profile) === machine.profileDigest) {
    // The time still counts, or an older profile that this one has overtaken would replace it.
    return atMs > (machine.profileAtMs ?? Infinity) ? { ...machine, profileAtMs: atMs } : machine;
  }
  const { instance, capabilities, facts = machine.facts, installed = machine.installed } = profile;
  return { ...machine, instance, capabilities, facts, installed, profileDigest: digestOf(profile), profileAtMs: atMs };
}

function withConflict(machine: MachineRecord, change: PresenceChange): MachineRecord {
  const { atMs } = change;
  const conflict = change.online ? change.conflict : false;
  const knownAtMs = machine.conflictAtMs ?? 0;
  const isNews = conflict !== undefined && conflict !== !!machine.conflict && atMs >= knownAtMs;
  // Word of its end may overtake word of its start, which must then change nothing.
  const isEnd = change.conflict === false && atMs > knownAtMs;
  return isNews || isEnd ? { ...machine, conflict: conflict || undefined, conflictAtMs: atMs } : machine;
}

const withStranger = (machine: MachineRecord, { stranger: instance, atMs }: PresenceChange): MachineRecord =>
  instance && atMs > (machine.stranger?.atMs ?? 0) ? { ...machine, stranger: { instance, atMs } } : machine;

const withConnect = (machine: MachineRecord, { online, steady, atMs }: PresenceChange): MachineRecord =>
  online && !steady && atMs > (machine.connectedAtMs ?? 0) ? { ...machine, connectedAtMs: atMs } : machine;

/** An agent that comes back after an uninstall is a surprise to whoever waits for it to be served. */
export const whyDeletedButOnline = ({ deleted, online }: MachineRecord): string | undefined =>
  deleted && online
    ? 'The machine is deleted, and its agent is online. It is sent nothing until it is restored.'
    : undefined;

/** Answers the same record for a change that a later one has overtaken. */
export function withPresence(machine: MachineRecord, change: PresenceChange): MachineRecord {
  const { online, atMs, agentVersion = machine.agentVersion } = change;
  const knownAtMs = machine.presenceAtMs ?? 0;
  const isNews = online !== (machine.online ?? false);
  const described = withConnect(withConflict(withProfile(withStranger(machine, change), change), change), change);
  const isSame = described === machine && agentVersion === machine.agentVersion;
  const isRepeat = atMs === knownAtMs && isSame && (!isNews || !online);
  // A report may overtake the heartbeat before it, and says nothing of the agent.
  if (atMs < knownAtMs) return described;
  if (isRepeat || (!online && !isNews)) return machine;
  const sinceMs = !isNews ? machine.sinceMs : online ? atMs : (change.lastHeardMs ?? atMs);
  return { ...described, online, sinceMs, presenceAtMs: atMs, agentVersion };
}

/** An agent of unknown version is too old. */
export function isTooOld({ agentVersion }: MachineRecord, minimum: string | undefined): boolean {
  if (minimum === undefined) return false;
  const [version, least] = [agentVersion, minimum].map((text) => coerce(text, { includePrerelease: true }));
  return !version || !least || version.compare(least) < 0;
}
