import type { Outcome } from '../protocol/deliveries.ts';
import type { Clock } from '../support/clock.ts';
import type { Log } from '../support/log.ts';
import type { QueueName } from './topology.ts';

export interface Key {
  pk: string;
  sk: string;
}

export interface Due {
  lane: string;
  /** A whole number. */
  atMs: number;
}

/** At most 400 KB in all. */
export interface Item extends Key {
  /** 1 when created, and one more with each conditional write. */
  revision: number;
  /** JSON, with its format version under `v`. */
  doc: string;
  bytes?: Uint8Array;
  /** Lists the item in the due index. */
  due?: Due;
  /** Deletion may come days after this, and the item is read until then. */
  expiresAtMs?: number;
}

export interface RangeQuery {
  pk: string;
  /** Bounds on the sort key, both inclusive. */
  from?: string;
  to?: string;
  descending?: boolean;
  /** The sort key to go on from, itself left out. It must lie within the bounds. */
  after?: string;
  limit: number;
}

export type DueHit = Key & { atMs: number };

export interface DueQuery {
  lane: string;
  untilMs: number;
  after?: DueHit;
  limit: number;
}

/** A page may end before its limit. `more` is false only at the true end. */
export interface Slice<T> {
  items: T[];
  more: boolean;
}

/** Every read but `due` is strongly consistent. A write that throws may have been applied. */
export interface Table {
  /** It is in this process, so calls and bytes cost little, and time is better saved than either. */
  isEmbedded?: boolean;
  get(key: Key): Promise<Item | undefined>;
  /** Any number of keys, repeats allowed; answers in the same order. */
  getMany(keys: readonly Key[]): Promise<(Item | undefined)[]>;
  /** Writes only over revision `item.revision - 1`, where 0 is no item. False when another write came first. */
  put(item: Item): Promise<boolean>;
  /** Unconditional, for items that never change. No key twice. */
  putMany(items: readonly Item[]): Promise<void>;
  deleteMany(keys: readonly Key[]): Promise<void>;
  query(query: RangeQuery): Promise<Slice<Item>>;
  /** Soonest first. The index lags, so a hit is only a candidate. */
  due(query: DueQuery): Promise<Slice<DueHit>>;
}

export interface QueueMessage {
  id: string;
  body: string;
  receipt: string;
  /** Over 1 when it may have been given out before. */
  receiveCount: number;
}

/** Messages may repeat and arrive in any order. */
export interface Queues {
  /** Any number of JSON bodies of at most 1 MiB each. When it throws, some may have been queued. */
  send(queue: QueueName, bodies: readonly string[], options?: { delaySeconds?: number }): Promise<void>;
  /** Waits a while for up to ten messages. Answers none when the signal aborts. */
  receive(queue: QueueName, signal: AbortSignal): Promise<QueueMessage[]>;
  delete(queue: QueueName, receipts: readonly string[]): Promise<void>;
  /** Keeps received messages hidden for this long from now. With 0, they come again at once. */
  hide(queue: QueueName, receipts: readonly string[], seconds: number): Promise<void>;
}

export interface BusEvent {
  detailType: string;
  detail: Outcome | Record<string, unknown>;
}

export interface Bus {
  /** Answers, in order, whether each event was taken. Never throws. */
  publish(events: readonly BusEvent[]): Promise<boolean[]>;
}

export interface Measurement {
  name: string;
  value: number;
  /** `Count` unless given. Counts of one series are summed within a call. */
  unit?: 'Count' | 'Seconds';
  /** Exactly one series, besides the tenant. CloudWatch never sums across dimensions. */
  dimensions?: Record<string, string>;
}

export interface Metrics {
  /** Written out before it returns. */
  emit(measurements: readonly Measurement[]): void;
}

export interface Secrets {
  read(name: string): Promise<string>;
}

export interface Ports {
  table: Table;
  queues: Queues;
  bus: Bus;
  metrics: Metrics;
  log: Log;
  clock: Clock;
  /** 32 hex digits. The first 12 are all random. */
  nonce(): string;
  /** The tenant's key for the secrets in inputs. It is never in the table. */
  sealingKey(): Promise<Buffer>;
}
