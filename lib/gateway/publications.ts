import { LRUCache } from 'lru-cache';
import { policyOf, readGates } from '../deliveries/delivery-context.ts';
import { changeRows } from '../deliveries/follow-up.ts';
import type { OutboundEntry } from '../deliveries/queue-entries.ts';
import { finished } from '../deliveries/rules/changes.ts';
import { type Row, triesBefore } from '../deliveries/rules/row.ts';
import { isStillWanted } from '../deliveries/rules/sending.ts';
import { readable, readRows, type StoredRow } from '../deliveries/store.ts';
import { machineOf } from '../protocol/ids.ts';
import { type Secret, withValues } from '../protocol/secrets.ts';
import { CONTROL, machineSubject, PROBE_SUBJECT } from '../protocol/subjects.ts';
import type { Control, DeliveryRef } from '../protocol/wire.ts';
import { readBlobs } from '../store/blobs.ts';
import type { BlobRef } from '../store/content.ts';
import type { Engine } from '../store/engine.ts';
import { perTable } from '../store/per-table.ts';
import type { AgentMessage } from './link.ts';
import { type Opened, openForSending } from './sent-secrets.ts';

type Command = Pick<
  Row,
  | 'id'
  | 'type'
  | 'targetId'
  | 'sequence'
  | 'latestWins'
  | 'needs'
  | 'payload'
  | 'secrets'
  | 'order'
  | 'retryOf'
  | 'earlierTries'
>;

/** An entry that may be published now, or that never can be. */
export type Publication = { entry: OutboundEntry; atMs: number; held?: StoredRow; sent?: [Command, Secret[]] } & (
  | { message: AgentMessage; fault?: undefined }
  | { message?: undefined; fault: string }
);

export const blobOf = (entry: OutboundEntry): BlobRef | undefined =>
  entry.kind === 'command' ? entry.blob : entry.kind === 'untracked' ? entry.payload.blob : undefined;

/** A script for a whole fleet would otherwise be read for each batch, from one key that takes 3,000 read units a second. */
const recentPayloads = perTable(
  () => new LRUCache<string, Buffer>({ maxSize: 4 * 1024 * 1024, sizeCalculation: (json) => json.length }),
);

/** By key, as JSON. */
export async function readPayloads({ table }: Engine, entries: readonly OutboundEntry[]): Promise<Map<string, Buffer>> {
  const recent = recentPayloads(table);
  const payloads = new Map<string, Buffer>();
  const unread = new Map<string, BlobRef>();
  for (const ref of entries.flatMap((entry) => blobOf(entry) ?? [])) {
    const json = recent.get(ref.key);
    if (json) payloads.set(ref.key, json);
    else unread.set(ref.key, ref);
  }
  const blobs = unread.size > 0 ? await readBlobs(table, [...unread.values()]) : [];
  for (const [index, key] of [...unread.keys()].entries()) {
    const json = blobs[index];
    if (!json?.length) continue;
    payloads.set(key, json);
    recent.set(key, json);
  }
  return payloads;
}

function pack(
  command: Command,
  suffix: string,
  { sentAtMs, sentBy }: Pick<DeliveryRef, 'sentAtMs' | 'sentBy'>,
  payloads: ReadonlyMap<string, Buffer>,
  maxBytes: number,
  opened?: Opened,
) {
  const { id: dispatchId, type, targetId, sequence, latestWins, needs, payload } = command;
  const stored = payload?.blob ? payloads.get(payload.blob.key) : JSON.stringify(payload?.json);
  if (!stored || String(stored.slice(0, 1)) !== '{') return { fault: 'Its payload is lost or damaged.' };
  if (opened?.fault !== undefined) return opened;
  const json = opened ? JSON.stringify(withValues(JSON.parse(String(stored)), opened.secrets)) : stored;
  const delivery: DeliveryRef = {
    type,
    targetId,
    dispatchId,
    sequence,
    sentAtMs,
    sentBy,
    latestWins,
    needs,
    order: command.order,
    retryOf: triesBefore(command),
  };
  // Spliced, so that a large payload is never parsed, nor even turned into text.
  const end = `${json.length === 2 ? '' : ','}"delivery":${JSON.stringify(delivery)}}`;
  const body =
    typeof json === 'string' ? json.slice(0, -1) + end : Buffer.concat([json.subarray(0, -1), Buffer.from(end)]);
  const bytes = 3 * body.length > maxBytes ? Buffer.byteLength(body) : 0;
  if (bytes > maxBytes) return { fault: `The command is ${bytes} bytes, and the agent link takes ${maxBytes}.` };
  const sent: Publication['sent'] = opened && [command, opened.secrets];
  return { sent, message: { subject: machineSubject(machineOf(dispatchId), suffix), body, isWatched: true } };
}

/** Reads the rows, and leaves out what is stale. Publish the rest with no wait in between. */
export async function readPublications(
  engine: Engine,
  entries: readonly OutboundEntry[],
  payloads: ReadonlyMap<string, Buffer>,
  sentBy: string,
  maxBytes: () => number,
): Promise<Publication[]> {
  const commands = entries.filter((entry) => entry.kind === 'command');
  const ids = commands.map(({ id }) => id);
  const [stored, gateOf] = await Promise.all([readRows(engine.table, ids), readGates(engine, commands)]);
  const rows = new Map(readable(stored).map((held) => [held.id, held]));
  const commandOf = (entry: OutboundEntry) =>
    entry.kind === 'untracked' ? entry : entry.kind === 'command' ? rows.get(entry.id)?.row : undefined;
  const sealed = entries.flatMap((entry) => commandOf(entry) ?? []).filter(({ secrets }) => secrets);
  const opened = sealed.length > 0 ? await openForSending(engine, sealed) : undefined;
  const atMs = engine.clock.nowMs();
  const stamp = { sentAtMs: atMs, sentBy };
  return entries.flatMap((entry): Publication | [] => {
    if (entry.kind === 'probe') return { entry, atMs, message: { subject: PROBE_SUBJECT, body: String(entry.atMs) } };
    if (entry.kind === 'control') {
      const body = JSON.stringify({ action: entry.action, id: entry.id } satisfies Control);
      return { entry, atMs, message: { subject: machineSubject(machineOf(entry.id), CONTROL), body } };
    }
    const secrets = opened?.get(entry.id);
    if (!secrets && commandOf(entry)?.secrets) return [];
    if (entry.kind === 'untracked') {
      return atMs < entry.windowEndsAtMs
        ? { entry, atMs, ...pack(entry, entry.subject, stamp, payloads, maxBytes(), secrets) }
        : [];
    }
    const held = rows.get(entry.id);
    if (!held?.row.subject || !isStillWanted(held.row, entry.queuedAtMs, gateOf(held.row), atMs)) return [];
    const { row } = held;
    const suffix = (!row.untracked && policyOf(engine, row).subject) || held.row.subject;
    return { entry, atMs, held, ...pack(row, suffix, stamp, payloads, maxBytes(), secrets) };
  });
}

/**
 * An agent that is too old to report cannot tell a repeat from a new command. So its row is closed first, and
 * whoever closed it makes the only send. Answers the entries for those sends, by id.
 */
export async function claimUntracked(engine: Engine, rows: readonly StoredRow[]): Promise<Map<string, OutboundEntry>> {
  const claim = (row: Row) => ({ ...finished(row, engine.clock.nowMs(), 'UNTRACKED'), attempts: 1 });
  const claimed = new Map<string, OutboundEntry>();
  // One at a time, so that a failed write cannot lose the sends of those that were closed.
  const claimOne = async (held: StoredRow) => {
    for (const { row } of await changeRows(engine, [held], claim, { yields: true }).catch(() => [])) {
      claimed.set(row.id, { ...row, kind: 'untracked', subject: row.subject ?? '', payload: row.payload ?? {} });
    }
  };
  await Promise.all(rows.map(claimOne));
  return claimed;
}
