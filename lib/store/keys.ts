// Every key of the table is spelled here and nowhere else. They are part of the stored format, so none may change.
import { createHash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { idFloor, localPartOf, machineOf } from '../protocol/ids.ts';
import { range } from '../support/lists.ts';
import type { Key, RangeQuery } from './ports.ts';

export const digest = (text: string): string => createHash('sha256').update(text).digest('hex').slice(0, 32);

/** Partitions that share one kind of item between them, since one takes only 1,000 write units a second. */
function shards(prefix: string, count: number) {
  const all = range(count).map((shard) => `${prefix}#${shard}`);
  return { all, of: (text: string) => all[crc32(text) % count] as string };
}

export const rowKey = (id: string): Key => ({ pk: `M#${machineOf(id)}`, sk: `D#${localPartOf(id)}` });
export const isRowKey = ({ pk, sk }: Key): boolean => pk.startsWith('M#') && sk.startsWith('D#');
export const idOfKey = ({ pk, sk }: Key): string => `${sk.slice(2)}-${pk.slice(2)}`;
/** A machine's rows in the order of their ids, from the given id or beginning of one. */
export const rowRange = (machineId: string, from = ''): Omit<RangeQuery, 'limit'> => ({
  pk: `M#${machineId}`,
  from: `D#${localPartOf(from)}`,
  to: 'D#~',
});
/** Lanes of the due index: PENDING rows, and ACKED ones until the sweep has once come across them. */
export const SWEEP_LANES = shards('sweep', 8);
/** ACKED rows, and finished ones that are still to be announced. */
export const WATCH_LANES = shards('watch', 8);
/** The intents that count for one target of one machine. */
export const targetKey = (machineId: string, order: string): Key => ({ pk: `T#${machineId}`, sk: digest(order) });
export const followersPartition = (predecessor: string): string => `AFTER#${predecessor}`;
export const followerKey = (predecessor: string, id: string): Key => ({ pk: followersPartition(predecessor), sk: id });
export const deliveryBindingKey = (name: string): Key => ({ pk: `K#${digest(name)}`, sk: 'K' });
export const outcomeShards = (status: string) => shards(`OUT#${status}`, 4);
export const statusOfOutcomeKey = ({ pk }: Key): string => pk.split('#')[1] ?? '';
export const logPartKey = (id: string, run: number, part: number): Key => ({
  pk: `LOG#${id}`,
  sk: `${run}#${String(part).padStart(5, '0')}`,
});
export const blobPartKey = (blob: string, part: number): Key => ({ pk: `B#${blob}`, sk: String(part) });

export const MACHINES = shards('MACHINES', 16);
export const machineKey = (id: string): Key => ({ pk: MACHINES.of(id), sk: id });
export const ENROLMENT_TOKENS = 'TOKENS';
export const enrolmentTokenKey = (id: string): Key => ({ pk: ENROLMENT_TOKENS, sk: id });
export const tokenUsesKey = (id: string, counter: number): Key => ({ pk: `TOKEN#${id}#${counter}`, sk: 'uses' });
const SIGNER_SHARDS = shards('signer', 16);
/** The keys that sign enrolled machines' credentials. They share a partition, so that one query reads them all. */
export const SIGNERS = { pk: 'SIGNERS', names: SIGNER_SHARDS.all };
export const signerKey = (machineId: string): Key => ({ pk: SIGNERS.pk, sk: SIGNER_SHARDS.of(machineId) });
/** All that the enrolment route touches, as IAM patterns. */
export const ENROLMENT_PARTITIONS = ['MACHINES#*', ENROLMENT_TOKENS, 'TOKEN#*', SIGNERS.pk];
export const machineHistoryKey = (id: string): Key => ({ pk: `CHANGES#${id}`, sk: 'latest' });
export const probeKey = (queue: string): Key => ({ pk: 'PROBES', sk: queue });
/** When a gateway last passed on news of any machine's presence. */
export const PRESENCE_NEWS_KEY: Key = { pk: 'PROBES', sk: 'presence' };

export const ROLLOUTS = 'ROLLOUTS';
export const rolloutKey = (id: string): Key => ({ pk: ROLLOUTS, sk: id });
/** Lists the rollouts that a tick must read. */
export const ROLLOUT_LANE = 'rollouts';
/** Lists the machines whose tags have changed since the last sweep. */
export const RETAGGED_LANE = 'retagged';
export const ROLLOUT_NOTICES = 'ROLLOUT_NOTICES';
export const rolloutNoticeKey = (atMs: number, nonce: string): Key => ({
  pk: ROLLOUT_NOTICES,
  sk: `${idFloor(atMs * 1000)}#${nonce.slice(0, 12)}`,
});
export const WAKE_LISTENERS_KEY: Key = { pk: 'ROLLOUT_LISTS', sk: 'wakes' };
export const STANDING_KEY: Key = { pk: 'ROLLOUT_LISTS', sk: 'standing' };
export const rolloutBindingKey = (name: string): Key => ({ pk: `RK#${digest(name)}`, sk: 'K' });

export const SCHEDULES = 'SCHEDULES';
export const scheduleKey = (id: string): Key => ({ pk: SCHEDULES, sk: id });
/** Lists the schedules by when their next run is due. */
export const SCHEDULE_LANE = 'schedules';
export const scheduleRunKey = (id: string, atMs: number): Key => ({
  pk: `RUNS#${id}`,
  sk: String(atMs).padStart(15, '0'),
});
export const scheduleBindingKey = (name: string): Key => ({ pk: `SK#${digest(name)}`, sk: 'K' });

export const webhookShards = (name: string) => shards(`WEBHOOK#${name}`, 2);

/** Only the embedded store has these: its queues, and the tokens of `waybill serve`. */
export const queuePartition = (queue: string): string => `QUEUE#${queue}`;
export const deadLetterPartition = (queue: string): string => `DEAD#${queue}`;
/** Present from an orderly stop to the next start, if none of the messages that it left had been given out. */
export const untouchedQueueKey = (queue: string): Key => ({ pk: 'UNTOUCHED', sk: queue });
export const API_TOKENS = 'API-TOKENS';
export const apiTokenKey = (name: string): Key => ({ pk: API_TOKENS, sk: name });

export const GATEWAYS = 'GATEWAYS';
export const gatewayKey = (gateway: string): Key => ({ pk: GATEWAYS, sk: gateway });
export const linksPartition = (gateway: string): string => `GATEWAY#${gateway}`;
export const linkKey = (gateway: string, id: number): Key => ({ pk: linksPartition(gateway), sk: String(id) });
export const AUDIT = shards('AUDIT', 4);
export const auditKey = (id: string): Key => ({ pk: AUDIT.of(id), sk: id });

/** A relay, a capture, a move or a plugin's consumer. One partition holds its lease, its ledger and its possible duplicates. */
type Job = { kind: string; name: string };
const jobPartition = ({ kind, name }: Job) => `${kind}#${name}`;
export const leaseKey = (job: Job): Key => ({ pk: jobPartition(job), sk: 'lease' });
export const ledgerKey = (job: Job, batch: string): Key => ({ pk: jobPartition(job), sk: `batch#${batch}` });
export const statusKey = (job: Job): Key => ({ pk: jobPartition(job), sk: 'status' });
export const duplicatesKey = (job: Job, batch: string): Key => ({ pk: jobPartition(job), sk: `report#${batch}` });
export const batchOfKey = ({ sk }: Key): string => sk.slice(sk.indexOf('#') + 1);

export const MOVES = 'MOVES';
export const moveKey = (id: string): Key => ({ pk: MOVES, sk: id });
/** Names the move that runs on each source. Gateways find their work here. */
export const MOVE_CLAIMS = 'MOVE-CLAIMS';
export const moveClaimKey = (source: string): Key => ({ pk: MOVE_CLAIMS, sk: digest(source) });
export const movePlanKey = (plan: string, part: number): Key => ({ pk: `MOVE-PLAN#${plan}`, sk: String(part) });
export const peekKey = (id: string): Key => ({ pk: `PEEK#${id}`, sk: 'peek' });

export const messageShards = (job: Job): string[] => shards(jobPartition(job), 8).all;
/** An id ends in a digit that varies, a dash and its place in the batch; together they deal messages out evenly. */
export function messageKey(job: Job, id: string): Key {
  const shard = (Number.parseInt(id.slice(-5, -4), 36) + Number.parseInt(id.slice(-3), 36)) % 8;
  return { pk: `${jobPartition(job)}#${shard}`, sk: id };
}
export const messagePartKey = (job: Job, id: string, part: number): Key => ({
  pk: `${jobPartition(job)}#${id}#${part}`,
  sk: 'part',
});
