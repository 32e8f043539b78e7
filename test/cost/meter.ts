import { emfMetrics } from '../../lib/store/aws/metrics.ts';
import { itemBytes } from '../../lib/store/limits.ts';
import type { Item, Key, Ports } from '../../lib/store/ports.ts';
import { FUNCTIONS, MESSAGE_BYTES } from '../../lib/store/topology.ts';
import { chunk } from '../../lib/support/lists.ts';

export const noUsage = () => ({
  /** Calls to DynamoDB, SQS and EventBridge that the code itself makes. */
  requests: 0,
  tableWriteUnits: 0,
  indexWriteUnits: 0,
  readUnits: 0,
  /** Growth of the table. */
  storedBytes: 0,
  /** As billed: one for each 64 KB of a call, and with Lambda's own receives and deletes. */
  queueRequests: 0,
  invocations: 0,
  events: 0,
  logBytes: 0,
});
export type Usage = ReturnType<typeof noUsage>;

const KB = 1024;
/** What DynamoDB adds to an item's size for storage, and CloudWatch to a log line's. */
const ITEM_OVERHEAD = 100;
const LINE_OVERHEAD = 26;
/** What Powertools puts round a message and its fields. */
const LOG_FRAME = 150;
const TRIGGERS: (string | undefined)[] = Object.values(FUNCTIONS).map(({ queue }) => queue);

const units = (bytes: number, size: number) => Math.max(1, Math.ceil(bytes / size));
const sum = (values: number[]) => values.reduce((a, b) => a + b, 0);
const byteLength = (text: string) => Buffer.byteLength(text);

/** Puts `before` in front of a method. What it returns is called with the method's answer. */
function spy(port, name: string, before: (...args: never[]) => ((answer) => void) | undefined): void {
  const method = port[name].bind(port);
  port[name] = async (...args: never[]) => {
    const after = before(...args);
    const answer = await method(...args);
    after?.(answer);
    return answer;
  };
}

/** Counts what AWS would bill for the calls made through some ports, by AWS's own rounding rules. */
export class Meter {
  usage = noUsage();
  /** Every metric series seen. */
  readonly series = new Set<string>();
  readonly #stored = new Map<string, { bytes: number; due: string | undefined }>();

  /** Changes the ports in place. It must see every write, to know which of them move an index entry. */
  constructor(ports: Ports) {
    this.#watchTable(ports);
    this.#watchQueues(ports);
    this.#watchOutput(ports);
  }

  /** The usage since the last call. */
  take(): Usage {
    const { usage } = this;
    this.usage = noUsage();
    return usage;
  }

  /** A write is billed on the larger of the old and the new item, and also when its condition fails. */
  #write({ pk, sk }: Key, item: Item | undefined, applied = true): void {
    const key = `${pk} ${sk}`;
    const old = this.#stored.get(key);
    const bytes = item ? itemBytes(item) : 0;
    this.usage.tableWriteUnits += units(Math.max(bytes, old?.bytes ?? 0), KB);
    if (!applied) return;
    const due = item?.due && `${item.due.lane} ${item.due.atMs}`;
    if (due !== old?.due) this.usage.indexWriteUnits += Number(!!due) + Number(!!old?.due);
    this.usage.storedBytes += (item ? bytes + ITEM_OVERHEAD : 0) - (old ? old.bytes + ITEM_OVERHEAD : 0);
    if (item) this.#stored.set(key, { bytes, due });
    else this.#stored.delete(key);
  }

  #watchTable({ table }: Ports): void {
    const read = (bytes: number, share = 1) => {
      this.usage.readUnits += units(bytes, 4 * KB) * share;
    };
    const sizeOf = (item?: Item) => (item ? itemBytes(item) : 0);
    const count = (entries = 1, batch = 1) => {
      this.usage.requests += Math.ceil(entries / batch);
    };
    spy(table, 'get', () => (item) => [count(), read(sizeOf(item))]);
    spy(table, 'getMany', (keys: Key[]) => (items) => {
      const distinct = new Map(keys.map(({ pk, sk }, index) => [`${pk} ${sk}`, items[index]]));
      count(distinct.size, 100);
      for (const item of distinct.values()) read(sizeOf(item));
    });
    spy(table, 'query', () => (page) => [count(), read(sum(page.items.map(sizeOf)))]);
    // An index is read with eventual consistency, at half the price.
    spy(table, 'due', () => (page) => [count(), read(sum(page.items.map((hit) => sizeOf({ ...hit, doc: '' }))), 0.5)]);
    spy(table, 'put', (item: Item) => (applied) => [count(), this.#write(item, item, applied)]);
    spy(table, 'putMany', (items: Item[]) => () => [count(items.length, 25), items.map((it) => this.#write(it, it))]);
    spy(table, 'deleteMany', (keys: Key[]) => () => [
      count(keys.length, 25),
      keys.map((it) => this.#write(it, undefined)),
    ]);
  }

  #watchQueues({ queues }: Ports): void {
    const call = (bodies: string[] = []) => {
      this.usage.requests++;
      this.usage.queueRequests += units(sum(bodies.map(byteLength)), 64 * KB);
    };
    spy(queues, 'send', (queue: string, bodies: string[]) => {
      for (const batch of chunk(bodies, 10, { max: MESSAGE_BYTES, of: byteLength })) call(batch);
      if (!TRIGGERS.includes(queue)) return;
      // At its dearest, Lambda takes each message alone: a receive, an invocation and a delete.
      this.usage.invocations += bodies.length;
      this.usage.queueRequests += sum(bodies.map((body) => units(byteLength(body), 64 * KB) + 1));
    });
    spy(queues, 'receive', () => (messages) => call(messages.map(({ body }) => body)));
    for (const name of ['delete', 'hide']) {
      spy(queues, name, (_queue, receipts: string[]) => void chunk(receipts, 10).map(() => call()));
    }
  }

  #watchOutput({ bus, metrics, log }: Ports): void {
    const line = (bytes: number) => {
      this.usage.logBytes += bytes + LINE_OVERHEAD;
    };
    spy(bus, 'publish', (events: unknown[]) => {
      this.usage.requests += Math.ceil(events.length / 10);
      this.usage.events += events.length;
    });
    const deployed = emfMetrics('acme', (text) => line(byteLength(text)));
    spy(metrics, 'emit', (measurements: Parameters<typeof deployed.emit>[0]) => {
      deployed.emit(measurements);
      for (const { name, dimensions } of measurements) this.series.add(JSON.stringify([name, dimensions]));
    });
    for (const level of ['info', 'warn', 'error']) {
      spy(log, level, (...entry) => void line(LOG_FRAME + byteLength(JSON.stringify(entry))));
    }
  }
}
