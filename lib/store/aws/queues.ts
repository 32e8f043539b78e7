import {
  type BatchResultErrorEntry,
  ChangeMessageVisibilityBatchCommand,
  DeleteMessageBatchCommand,
  ReceiveMessageCommand,
  SendMessageBatchCommand,
  type SQSClient,
} from '@aws-sdk/client-sqs';
import pMap from 'p-map';
import { WaybillError } from '../../support/errors.ts';
import { chunk } from '../../support/lists.ts';
import type { Queues } from '../ports.ts';
import { MESSAGE_BYTES, type QueueName, queueSafe } from '../topology.ts';
import { retryLeftovers } from './leftovers.ts';

const BATCH = 10;
export const LONG_POLL_SECONDS = 20;
const concurrency = 8;

/** A fault of the sender's would only come again. Throttling is blamed on the sender too, and passes. */
const mayPass = ({ SenderFault, Code = '' }: BatchResultErrorEntry) => !SenderFault || Code.includes('Throttl');

/** One batch call, repeated for the entries that fail inside its 200. Answers the failures that stand. */
async function callBatch<T extends object>(
  entries: T[],
  call: (entries: (T & { Id: string })[]) => Promise<{ Failed?: BatchResultErrorEntry[] }>,
): Promise<BatchResultErrorEntry[]> {
  const failures = new Map<string | undefined, BatchResultErrorEntry>();
  const numbered = entries.map((entry, index) => ({ Id: String(index), ...entry }));
  await retryLeftovers(numbered, async (left) => {
    const { Failed = [] } = await call(left);
    for (const { Id } of left) failures.delete(Id);
    for (const failure of Failed) failures.set(failure.Id, failure);
    return left.filter(({ Id }) => Failed.some((failure) => failure.Id === Id && mayPass(failure)));
  });
  return [...failures.values()];
}

export function sqsQueues(client: SQSClient, urlOf: (queue: QueueName) => string): Queues {
  return {
    async send(queue, bodies, options) {
      const messages = bodies.map((body) => ({ MessageBody: queueSafe(body), DelaySeconds: options?.delaySeconds }));
      const batches = chunk(messages, BATCH, { max: MESSAGE_BYTES, of: (one) => Buffer.byteLength(one.MessageBody) });
      const sendBatch = (batch: typeof messages) =>
        callBatch(batch, (Entries) => client.send(new SendMessageBatchCommand({ QueueUrl: urlOf(queue), Entries })));
      const [failure] = (await pMap(batches, sendBatch, { concurrency })).flat();
      if (failure) throw new WaybillError('UNAVAILABLE', `The ${queue} queue refused a message: ${failure.Code}`);
    },

    async receive(queue, abortSignal) {
      const command = new ReceiveMessageCommand({
        QueueUrl: urlOf(queue),
        MaxNumberOfMessages: BATCH,
        WaitTimeSeconds: LONG_POLL_SECONDS,
        MessageSystemAttributeNames: ['ApproximateReceiveCount'],
      });
      try {
        const requestTimeout = (LONG_POLL_SECONDS + 10) * 1000;
        const { Messages = [] } = await client.send(command, { abortSignal, requestTimeout });
        return Messages.map((one) => ({
          id: one.MessageId ?? '',
          body: one.Body ?? '',
          receipt: one.ReceiptHandle ?? '',
          receiveCount: Number(one.Attributes?.ApproximateReceiveCount),
        }));
      } catch (error) {
        if (abortSignal.aborted) return [];
        throw error;
      }
    },

    // A message that either of these still fails for only comes round again, which every consumer allows for.
    async delete(queue, receipts) {
      const entries = receipts.map((ReceiptHandle) => ({ ReceiptHandle }));
      await pMap(chunk(entries, BATCH), (batch) =>
        callBatch(batch, (Entries) => client.send(new DeleteMessageBatchCommand({ QueueUrl: urlOf(queue), Entries }))),
      );
    },

    async hide(queue, receipts, seconds) {
      const QueueUrl = urlOf(queue);
      const entries = receipts.map((ReceiptHandle) => ({ ReceiptHandle, VisibilityTimeout: seconds }));
      await pMap(chunk(entries, BATCH), (batch) =>
        callBatch(batch, (Entries) => client.send(new ChangeMessageVisibilityBatchCommand({ QueueUrl, Entries }))),
      );
    },
  };
}
