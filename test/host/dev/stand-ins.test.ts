import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DeleteMessageCommand, ReceiveMessageCommand, SendMessageCommand } from '@aws-sdk/client-sqs';
import { expect, onTestFinished, test } from 'vitest';
import { connectResources, createResources } from '../../../lib/host/dev/resources.ts';
import { startStandIns } from '../../../lib/host/dev/stand-ins.ts';
import { QUEUES } from '../../../lib/store/topology.ts';
import { inRepo, scratchFolder } from '../../support/processes.ts';

async function start(dataDir) {
  const standIns = await startStandIns({ dataDir });
  const resources = await createResources(standIns);
  const { queues, clients, close } = connectResources(resources);
  const stop = () => standIns.stop().then(close);
  onTestFinished(stop);
  const send = (Command, more) => clients.sqs.send(new Command({ QueueUrl: resources.queueUrls.dispatch, ...more }));
  const all = { MaxNumberOfMessages: 10, MessageSystemAttributeNames: ['SentTimestamp'] };
  const receive = async (more) => (await send(ReceiveMessageCommand, { ...all, ...more })).Messages ?? [];
  return { queues, send, receive, stop };
}

const identity = ({ MessageId, Body, Attributes }) => ({ MessageId, Body, Attributes });

test('what was not deleted is there after a restart, with its id and time', async () => {
  const dataDir = scratchFolder();
  const first = await start(dataDir);
  await first.queues.send('dispatch', ['1', '2']);
  await first.send(SendMessageCommand, { MessageBody: '"é\n"' });
  const [one, two, three] = await first.receive();
  await first.queues.delete('dispatch', [one.ReceiptHandle]);
  await first.stop();

  const second = await start(dataDir);
  const again = await second.receive();
  expect(new Set(again.map(identity))).toEqual(new Set([two, three].map(identity)));
  for (const { ReceiptHandle } of again) await second.send(DeleteMessageCommand, { ReceiptHandle });
  expect(readdirSync(join(dataDir, 'queues'))).toEqual([]);
});

test('a message that was given out before a restart still says so', async () => {
  const dataDir = scratchFolder();
  const never = new AbortController().signal;
  const first = await start(dataDir);
  await first.queues.send('outbound', ['1']);
  await first.queues.receive('outbound', never);
  await first.queues.send('outbound', ['2']);
  await first.stop();

  const { queues } = await start(dataDir);
  expect(await queues.receive('outbound', never)).toMatchObject([
    { body: '1', receiveCount: 2 },
    { body: '2', receiveCount: 1 },
  ]);
});

test('a version 1 message is read, one cut short is dropped, and a dead letter is not kept', async () => {
  const dataDir = scratchFolder();
  const text = readFileSync(inRepo('test/fixtures/v1/local-message.jsonl'), 'utf8');
  const { id, body, sentAtMs } = JSON.parse(text);
  mkdirSync(join(dataDir, 'queues'));
  writeFileSync(join(dataDir, 'queues', `${id}.json`), text);
  writeFileSync(join(dataDir, 'queues', 'cut.json'), text.slice(0, 40));
  const { receive, stop } = await start(dataDir);
  for (let receives = 0; receives < QUEUES.dispatch.maxReceiveCount; receives++) {
    const expected = { MessageId: id, Body: body, Attributes: { SentTimestamp: String(sentAtMs) } };
    expect((await receive({ VisibilityTimeout: 0 })).map(identity)).toEqual([expected]);
  }
  expect(await receive()).toEqual([]);
  await stop();
  expect(readdirSync(join(dataDir, 'queues'))).toEqual([]);
});
