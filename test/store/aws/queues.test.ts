import { createHash } from 'node:crypto';
import { SQSClient } from '@aws-sdk/client-sqs';
import { expect, test } from 'vitest';
import { sqsQueues } from '../../../lib/store/aws/queues.ts';
import { range } from '../../../lib/support/lists.ts';
import { scripted } from './scripted.ts';

async function start(answer, options = {}) {
  const server = await scripted(SQSClient, answer, options);
  return { ...server, queues: sqsQueues(server.client, (name) => `${server.url}/1/${name}`) };
}
const failing = (entries, Code, SenderFault) => ({ Failed: entries.map(({ Id }) => ({ Id, Code, SenderFault })) });
const sent = (requests, field) => requests.map(({ Entries }) => Entries.map((entry) => entry[field]));

test.each([
  ['send', 'MessageBody', 'InternalError', false],
  ['send', 'MessageBody', 'RequestThrottled', true],
  ['delete', 'ReceiptHandle', 'InternalError', false],
  ['hide', 'ReceiptHandle', 'InternalError', false],
])('%s repeats the %s of just the entry that failed with %s', async (call, field, code, isOurs) => {
  const { queues, requests } = await start(({ Entries }, number) =>
    number ? {} : failing([Entries[1]], code, isOurs),
  );
  await queues[call]('ack', ['1', '2', '3']);
  expect(sent(requests, field)).toEqual([['1', '2', '3'], ['2']]);
});

test('a message that can never go is refused at once, by its cause, and the rest are queued', async () => {
  const isBad = ({ MessageBody }) => MessageBody === '0';
  const { queues, requests } = await start(({ Entries }) =>
    failing(Entries.filter(isBad), 'InvalidMessageContents', true),
  );
  await expect(queues.send('ack', range(200).map(String))).rejects.toThrow('InvalidMessageContents');
  expect(sent(requests, 'MessageBody').flat().sort()).toEqual(range(200).map(String).sort());
});

test('a failure that lasts fails a send, and leaves a delete to come round again', async () => {
  const { queues } = await start(({ Entries }) => failing(Entries, 'InternalError', false));
  await Promise.all([
    expect(queues.send('ack', ['1'])).rejects.toMatchObject({ code: 'UNAVAILABLE' }),
    expect(queues.delete('ack', ['1'])).resolves.toBeUndefined(),
  ]);
});

test('a batch is never empty, over ten messages or over 1 MiB, and holds no character that SQS refuses', async () => {
  const { queues, requests } = await start(() => ({}));
  const values = [...range(25), ...range(5).map(() => 'é'.repeat(200_000)), '\uffff\ufffe\ud800😀'];
  await Promise.all([queues.send('ack', []), queues.delete('ack', []), queues.hide('ack', [], 0)]);
  await queues.send(
    'ack',
    values.map((value) => JSON.stringify(value)),
  );
  const batches = sent(requests, 'MessageBody');
  for (const bodies of batches) {
    expect(bodies.length > 0 && bodies.length <= 10).toBe(true);
    expect(Buffer.byteLength(bodies.join(''))).toBeLessThanOrEqual(1_048_576);
    expect(/^[\x20-\ud7ff]+$/.test(bodies.join(''))).toBe(true);
  }
  expect(
    batches
      .flat()
      .map((body) => JSON.parse(body))
      .sort(),
  ).toEqual(values.sort());
});

test("a long poll outlasts the client's timeout, and ends empty when it is called off", async () => {
  const message = {
    MessageId: 'i',
    Body: '{}',
    ReceiptHandle: 'r',
    Attributes: { ApproximateReceiveCount: '2' },
    MD5OfBody: createHash('md5').update('{}').digest('hex'),
  };
  const late = (response) => setTimeout(() => response.end(JSON.stringify({ Messages: [message] })), 1000);
  const { queues, requests } = await start((_, number) => (number === 0 ? late : () => {}), { timeoutMs: 800 });
  const stop = new AbortController();
  expect(await queues.receive('outbound', stop.signal)).toEqual([
    { id: 'i', body: '{}', receipt: 'r', receiveCount: 2 },
  ]);
  const waiting = queues.receive('outbound', stop.signal);
  await expect.poll(() => requests.length).toBe(2);
  stop.abort();
  expect(await waiting).toEqual([]);
});
