import { setMaxListeners } from 'node:events';
import type { SQSRecord } from 'aws-lambda';
import type { EmbeddedStore } from '../../store/embedded/index.ts';
import type { Taken } from '../../store/embedded/queue.ts';
import type { Engine } from '../../store/engine.ts';
import { QUEUES } from '../../store/topology.ts';
import { localFunctions } from '../functions.ts';
import { runSchedule, runTrigger, TRIGGERED } from '../triggers.ts';

const toRecord = ({ id, body, receipt, sentAtMs, receiveCount }: Taken) =>
  ({
    messageId: id,
    receiptHandle: receipt,
    body,
    attributes: { SentTimestamp: String(sentAtMs), ApproximateReceiveCount: String(receiveCount) },
  }) as SQSRecord;

/** Runs each function on its queue, the schedule, and the store's upkeep. Answers the function that stops them. */
export function startWorkers(engine: Engine, store: EmbeddedStore): () => Promise<unknown> {
  const { log } = engine;
  const invoke = localFunctions(engine);
  const stopping = new AbortController();
  const { signal } = stopping;
  setMaxListeners(0, signal);

  const triggers = TRIGGERED.map(({ name, queue, concurrency }) => {
    const source = store.byName[queue];
    const { batchSize, visibilitySeconds } = QUEUES[queue];
    const receive = async () => (await source.receive(batchSize, signal)).map(toRecord);
    function settle(done: SQSRecord[], failed: SQSRecord[]): void {
      source.delete(done.map(({ receiptHandle }) => receiptHandle));
      for (const { receiptHandle, attributes } of failed) {
        // Soon at first, and then as slowly as on AWS, so that a report is still tried for most of an hour.
        const seconds = Math.min(2 ** (Number(attributes.ApproximateReceiveCount) - 1), visibilitySeconds);
        source.hide([receiptHandle], seconds);
      }
    }
    return runTrigger({ queue, concurrency, receive, invoke: (event) => invoke(name, event), settle, log }, signal);
  });
  const running = Promise.all([...triggers, runSchedule(engine, signal), store.keepUp(log, signal)]);

  return () => {
    stopping.abort();
    return running;
  };
}
