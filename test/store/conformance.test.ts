import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { openEmbeddedStore } from '../../lib/store/embedded/index.ts';
import { systemClock } from '../../lib/support/clock.ts';
import { range } from '../../lib/support/lists.ts';
import { MemoryQueues } from '../../lib/testing/memory/queues.ts';
import { MemoryTable } from '../../lib/testing/memory/table.ts';
import { startAws } from '../support/aws.ts';

const folder = mkdtempSync(join(tmpdir(), 'waybill-store-'));
const embedded = openEmbeddedStore(folder);
let aws;
beforeAll(async () => {
  aws = await startAws();
});
afterAll(async () => {
  await Promise.all([aws.stop(), embedded.close()]);
  rmSync(folder, { recursive: true });
});

const memory = { table: new MemoryTable(), queues: new MemoryQueues(systemClock) };
const item = (pk, sk, rest = {}) => ({ pk, sk, revision: 1, doc: '{"v":1}', ...rest });

async function pages(read, positionOf) {
  const all = [];
  for (let after, more = true; more; ) {
    const page = await read(after);
    all.push(...page.items);
    ({ more } = page);
    if (page.items.length > 0) after = positionOf(page.items.at(-1));
  }
  return all;
}
const queryAll = (table, query) =>
  pages(
    (after) => table.query({ ...query, after }),
    ({ sk }) => sk,
  );
const dueAll = (table, query) =>
  pages(
    (after) => table.due({ ...query, after }),
    (hit) => hit,
  );

describe.each([
  ['in memory', () => memory],
  ['on the AWS SDK', () => aws],
  ['embedded', () => embedded],
])('the ports %s', (_name, ports) => {
  test('an item reads back whole, with its expiry rounded up to a second', async () => {
    const { table } = ports();
    const due = { lane: 'whole', atMs: 5 };
    await table.put(item('whole', 'a', { doc: '"é😀"', bytes: Uint8Array.of(0, 255), due, expiresAtMs: 1001 }));
    const found = await table.get({ pk: 'whole', sk: 'a' });
    expect({ ...found, bytes: [...found.bytes] }).toEqual(
      item('whole', 'a', { doc: '"é😀"', bytes: [0, 255], due, expiresAtMs: 2000 }),
    );
  });

  test('a write goes only over the revision before it', async () => {
    const put = (revision) => ports().table.put(item('cas', 'a', { revision }));
    expect([await put(2), await put(1), await put(1), await put(3), await put(2)]).toEqual([
      false,
      true,
      false,
      false,
      true,
    ]);
  });

  test('of writes that race, one wins', async () => {
    const won = await Promise.all(range(10).map(() => ports().table.put(item('race', 'a'))));
    expect(won.filter(Boolean)).toHaveLength(1);
  });

  test('many keys are answered in order, with repeats and gaps', async () => {
    const { table } = ports();
    await table.putMany(range(130).map((n) => item('many', `k${n}`)));
    await table.deleteMany([item('many', 'k7'), item('many', 'never')]);
    const asked = [...range(130).reverse(), 3, 3].map((n) => `k${n}`);
    const found = await table.getMany(asked.map((sk) => ({ pk: 'many', sk })));
    expect(found.map((one) => one?.sk)).toEqual(asked.map((sk) => (sk === 'k7' ? undefined : sk)));
    expect(await table.getMany([])).toEqual([]);
  });

  test('a page of large items ends early and says that there is more', async () => {
    const { table } = ports();
    await table.putMany(range(6).map((n) => item('large', `k${n}`, { bytes: randomBytes(390_000) })));
    const page = await table.query({ pk: 'large', limit: 100 });
    expect(page.items.length).toBeLessThan(6);
    expect(page.more).toBe(true);
    expect(await queryAll(table, { pk: 'large', limit: 100 })).toHaveLength(6);
  });

  test('a long partition reads in order both ways', async () => {
    const { table } = ports();
    const keys = range(1300).map((n) => String((n * 7919) % 1300));
    await table.putMany(keys.map((sk) => item('long', sk)));
    const read = async (descending) => (await queryAll(table, { pk: 'long', descending, limit: 300 })).map((i) => i.sk);
    expect(await read(false)).toEqual(keys.toSorted());
    expect(await read(true)).toEqual(keys.toSorted().reverse());
  });

  test.each([
    ['an item over 400 KB', (table) => table.put(item('bad', 'a', { doc: 'x'.repeat(410_000) }))],
    ['an empty key', (table) => table.put(item('bad', ''))],
    ['a sort key over 1 KB', (table) => table.put(item('bad', 'x'.repeat(1025)))],
    ['a batch that names a key twice', (table) => table.putMany([item('bad', 'a'), item('bad', 'a')])],
    ['a start outside the bounds', (table) => table.query({ pk: 'bad', from: 'b', after: 'a', limit: 1 })],
    ['a limit of nothing', (table) => table.query({ pk: 'bad', limit: 0 })],
  ])('%s is refused', async (_what, call) => {
    await expect(call(ports().table)).rejects.toMatchObject({ name: 'ValidationException' });
  });

  async function receive(queue, count) {
    const messages = [];
    while (messages.length < count) {
      const batch = await ports().queues.receive(queue, new AbortController().signal);
      expect(batch.length).toBeLessThanOrEqual(10);
      messages.push(...batch);
    }
    return messages;
  }
  const receipts = (messages) => messages.map(({ receipt }) => receipt);

  test('a message that is hidden no longer comes again under its id, and says so; a deleted or held one does not', async () => {
    const { queues } = ports();
    const bodies = range(25).map((n) => JSON.stringify({ n, text: '\uffff😀' }));
    await queues.send('outbound', bodies);
    const messages = await receive('outbound', 25);
    const parsed = messages.map(({ body }) => JSON.parse(body)).sort((a, b) => a.n - b.n);
    expect(parsed).toEqual(bodies.map((body) => JSON.parse(body)));
    await queues.delete('outbound', receipts(messages.slice(2)));
    expect(new Set(messages.map(({ receiveCount }) => receiveCount))).toEqual(new Set([1]));
    await queues.hide('outbound', receipts(messages.slice(0, 2)), 600);
    await queues.hide('outbound', receipts(messages.slice(1, 2)), 0);
    expect(await receive('outbound', 1)).toMatchObject([{ id: messages[1].id, receiveCount: 2 }]);
    expect(await queues.receive('outbound', AbortSignal.timeout(200))).toEqual([]);
  });

  test('a delayed message waits behind a later one', async () => {
    const { queues } = ports();
    await queues.send('sweep', ['"never in this test"'], { delaySeconds: 900 });
    await queues.send('sweep', ['"soon"'], { delaySeconds: 1 });
    expect((await receive('sweep', 1)).map(({ body }) => body)).toEqual(['"soon"']);
  });

  test('a message over 1 MiB is refused', async () => {
    await expect(ports().queues.send('ack', [JSON.stringify('x'.repeat(1_048_576))])).rejects.toThrow();
  });
});

test('any run of table calls is answered alike by all three', async () => {
  const sk = fc.constantFrom('A', 'a', 'a#1', 'b', 'c', '~');
  const bound = fc.option(sk, { nil: undefined });
  const limit = fc.integer({ min: 1, max: 4 });
  const atMs = fc.nat(4);
  const step = fc.oneof(
    { weight: 4, arbitrary: fc.record({ put: sk, revision: fc.integer({ min: 1, max: 2 }), atMs: fc.option(atMs) }) },
    fc.record({ remove: sk }),
    fc.record({ query: fc.record({ from: bound, to: bound, descending: fc.boolean(), limit }) }),
    fc.record({ due: fc.record({ untilMs: atMs, limit }) }),
  );
  async function answer(table, pk, { put, revision, atMs, remove, query, due }) {
    if (put) return table.put(item(pk, put, { revision, due: atMs === null ? undefined : { lane: pk, atMs } }));
    if (remove) return table.deleteMany([{ pk, sk: remove }]);
    if (query) return queryAll(table, { pk, ...query });
    const hits = await dueAll(table, { lane: pk, ...due });
    // The order among equal times is the index's own affair.
    return [hits.map((hit) => hit.atMs), hits.map((hit) => hit.sk).sort()];
  }
  let runs = 0;
  const property = fc.asyncProperty(fc.array(step, { minLength: 10, maxLength: 25 }), async (steps) => {
    const pk = `run${runs++}`;
    for (const one of steps) {
      const expected = await answer(aws.table, pk, one);
      for (const { table } of [memory, embedded]) expect(await answer(table, pk, one)).toEqual(expected);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});
