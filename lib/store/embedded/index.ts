import { sleep, systemClock } from '../../support/clock.ts';
import { messageOf } from '../../support/errors.ts';
import type { Log } from '../../support/log.ts';
import { checkMessages } from '../limits.ts';
import type { Queues, Table } from '../ports.ts';
import { QUEUE_NAMES, QUEUES, type QueueName } from '../topology.ts';
import { Database } from './database.ts';
import { deleteExpired } from './expiry.ts';
import { EmbeddedQueue } from './queue.ts';
import { embeddedTable } from './table.ts';

const UPKEEP_MS = 2000;

export interface EmbeddedStore {
  table: Table;
  queues: Queues;
  database: Database;
  byName: Record<QueueName, EmbeddedQueue>;
  /** Makes checkpoints and deletes what has expired, until the signal aborts. */
  keepUp(log: Log, signal: AbortSignal): Promise<void>;
  close(): Promise<void>;
}

/** The table and the queues in one folder, which the caller must have locked. */
export function openEmbeddedStore(folder: string): EmbeddedStore {
  const database = new Database(folder);
  const entries = QUEUE_NAMES.map((name) => [name, new EmbeddedQueue(database, name)]);
  const byName: EmbeddedStore['byName'] = Object.fromEntries(entries);

  const queues: Queues = {
    async send(queue, bodies, { delaySeconds = 0 } = {}) {
      checkMessages(bodies, delaySeconds);
      await byName[queue].send(bodies, delaySeconds);
    },
    receive: (queue, signal) => byName[queue].receive(QUEUES[queue].batchSize, signal),
    delete: async (queue, receipts) => byName[queue].delete(receipts),
    hide: async (queue, receipts, seconds) => byName[queue].hide(receipts, seconds),
  };

  return {
    table: embeddedTable(database),
    queues,
    database,
    byName,
    async keepUp(log, signal) {
      const warn = (error: unknown) => log.warn('Could not tidy the store', { error: messageOf(error) });
      while (!signal.aborted) {
        const hasMore = await deleteExpired(database, Date.now()).catch(warn);
        if (hasMore) continue;
        await sleep(systemClock, UPKEEP_MS, signal);
        await database.checkpoint().catch(warn);
      }
    },
    async close() {
      for (const queue of Object.values(byName)) queue.close();
      await database.close();
    },
  };
}
