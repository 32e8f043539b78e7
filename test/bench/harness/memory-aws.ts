// Speaks just enough of DynamoDB's and SQS's protocols for the gateway, and answers from memory. It is far
// faster than the stand-ins, so that the gateway with its SDK clients is what a run measures.
import { createHash } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Item, Ports } from '../../../lib/store/ports.ts';
import { messageOf } from '../../../lib/support/errors.ts';

const md5 = (text: string) => createHash('md5').update(text).digest('hex');
const keyOf = ({ pk, sk }) => ({ pk: pk.S, sk: sk.S });
const wire = ({ pk, sk, revision, doc, bytes, due }: Item) => ({
  pk: { S: pk },
  sk: { S: sk },
  rev: { N: String(revision) },
  doc: { S: doc },
  ...(bytes && { bin: { B: Buffer.from(bytes).toString('base64') } }),
  ...(due && { lane: { S: due.lane }, due: { N: String(due.atMs) } }),
});

function operations({ table, queues }: Pick<Ports, 'table' | 'queues'>) {
  const never = new AbortController().signal;
  setMaxListeners(0, never);
  const receipts = (entries) => entries.map(({ ReceiptHandle }) => ReceiptHandle);
  return {
    async GetItem({ Key }) {
      const item = await table.get(keyOf(Key));
      return { Item: item && wire(item) };
    },
    async BatchGetItem({ RequestItems }) {
      const items = await table.getMany(RequestItems.table.Keys.map(keyOf));
      return { Responses: { table: items.flatMap((item) => (item ? wire(item) : [])) } };
    },
    async PutItem({ Item }) {
      await table.putMany([{ ...keyOf(Item), revision: Number(Item.rev.N), doc: Item.doc.S }]);
    },
    async BatchWriteItem({ RequestItems }) {
      for (const { PutRequest } of RequestItems.table) await this.PutItem(PutRequest);
    },
    async Query({ ExpressionAttributeValues: values, ExclusiveStartKey, Limit: limit }) {
      const [pk, from, to] = [':pk', ':from', ':to'].map((name) => values[name]?.S);
      const { items, more } = await table.query({ pk, from, to, after: ExclusiveStartKey?.sk.S, limit });
      return { Items: items.map(wire), LastEvaluatedKey: more ? {} : undefined };
    },
    async SendMessageBatch({ QueueUrl, Entries }) {
      await queues.send(
        QueueUrl,
        Entries.map(({ MessageBody }) => MessageBody),
      );
      return { Successful: Entries.map(({ Id, MessageBody }) => ({ Id, MD5OfMessageBody: md5(MessageBody) })) };
    },
    async ReceiveMessage({ QueueUrl }) {
      const messages = await queues.receive(QueueUrl, never);
      return {
        Messages: messages.map(({ id, body, receipt, receiveCount }) => ({
          MessageId: id,
          Body: body,
          ReceiptHandle: receipt,
          MD5OfBody: md5(body),
          Attributes: { ApproximateReceiveCount: String(receiveCount) },
        })),
      };
    },
    DeleteMessageBatch: ({ QueueUrl, Entries }) => queues.delete(QueueUrl, receipts(Entries)),
    ChangeMessageVisibilityBatch: ({ QueueUrl, Entries }) =>
      queues.hide(QueueUrl, receipts(Entries), Entries[0].VisibilityTimeout),
  };
}

/** The table is called `table`, and a queue's URL ends in its name. Answers the endpoint. */
export async function serveFromMemory(ports: Pick<Ports, 'table' | 'queues'>, callMs = 0): Promise<string> {
  const served = operations(ports);
  const server = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const name = String(request.headers['x-amz-target']).split('.')[1];
    try {
      const input = (await json(request)) as { QueueUrl?: string };
      const answer = await served[name]({ ...input, QueueUrl: input.QueueUrl?.split('/').pop() });
      if (callMs > 0) await sleep(callMs);
      response.setHeader('content-type', 'application/x-amz-json-1.0').end(JSON.stringify(answer ?? {}));
    } catch (error) {
      console.error(`${name} failed: ${messageOf(error)}`);
      response.writeHead(400).end('{}');
    }
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
