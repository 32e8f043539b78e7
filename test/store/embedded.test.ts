import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { deleteExpired } from '../../lib/store/embedded/expiry.ts';
import { openEmbeddedStore } from '../../lib/store/embedded/index.ts';
import { range } from '../../lib/support/lists.ts';
import { MemoryTable } from '../../lib/testing/memory/table.ts';
import { needs } from '../support/needs.ts';
import { scratchFolder, startFile } from '../support/processes.ts';

const item = (sk, rest = {}) => ({ pk: 'p', sk, revision: 1, doc: '{"v":1}', ...rest });
const never = new AbortController().signal;

function open(folder = scratchFolder()) {
  const store = openEmbeddedStore(folder);
  let closed;
  const close = () => (closed ??= store.close());
  onTestFinished(close);
  return { ...store, folder, close };
}

/** Closes it as a crash would leave it: with the newest changes in the journal alone. */
async function reopen(store) {
  vi.spyOn(store.database, 'checkpoint').mockResolvedValue();
  await store.close();
  return open(store.folder);
}

test.each([
  ['an orderly stop', 1, (store) => store.close()],
  ['a stop while it was given out', 2, (store) => store.queues.receive('outbound', never).then(store.close)],
  ['a crash', 2, (store) => vi.spyOn(store.byName.outbound, 'close').mockReturnValue() && store.close()],
])('after %s, a message counts as given out %i times', async (_, receiveCount, end) => {
  const first = open();
  await first.queues.send('outbound', ['1']);
  await first.close();
  await end(open(first.folder));
  expect(await open(first.folder).queues.receive('outbound', never)).toMatchObject([{ body: '1', receiveCount }]);
});

test('reads are the same wherever checkpoints and restarts fall among the writes', async () => {
  const sk = fc.constantFrom('a', 'a\0', 'b', 'c', 'é', '~');
  const bound = fc.option(sk, { nil: undefined });
  const step = fc.oneof(
    { weight: 5, arbitrary: fc.record({ put: sk, atMs: fc.option(fc.nat(3)) }) },
    { weight: 2, arbitrary: fc.record({ remove: sk }) },
    { weight: 2, arbitrary: fc.constant({ checkpoint: true }) },
    fc.constant({ restart: true }),
  );
  const query = fc.record({ from: bound, to: bound, descending: fc.boolean() });
  let store = open();
  let runs = 0;
  const property = fc.asyncProperty(fc.array(step, { minLength: 8 }), query, async (steps, bounds) => {
    const [model, pk] = [new MemoryTable(), `run${runs++}`];
    for (const { put, atMs, remove, checkpoint, restart } of steps) {
      const revision = (model.peek({ pk, sk: put })?.revision ?? 0) + 1;
      for (const table of [model, store.table]) {
        if (put) await table.put(item(put, { pk, revision, due: atMs === null ? undefined : { lane: pk, atMs } }));
        if (remove) await table.deleteMany([{ pk, sk: remove }]);
      }
      if (checkpoint) await store.database.checkpoint();
      if (restart) store = await reopen(store);
      const first = await model.query({ pk, ...bounds, limit: 1 });
      for (const after of [undefined, first.items[0]?.sk]) {
        const asked = { pk, ...bounds, after, limit: 9 };
        expect(await store.table.query(asked)).toEqual(await model.query(asked));
      }
    }
    const due = { lane: pk, untilMs: 2, limit: 9 };
    expect(await store.table.due(due)).toEqual(await model.due(due));
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test('a write that failed is not read, loses no race, and harms no later one', async () => {
  const { table, database } = open();
  vi.spyOn(database.journal, 'append').mockRejectedValueOnce(new Error('No space left on device'));
  const [first, second] = [table.put(item('a', { doc: '1' })), table.put(item('a', { doc: '2' }))];
  expect(await table.get(item('a'))).toBeUndefined();
  await expect(first).rejects.toThrow('No space');
  expect([await second, (await table.get(item('a'))).doc]).toEqual([true, '2']);
});

test('a report is offered while it is being synced, a broker send only after, and neither stays if the sync fails', async () => {
  const { queues, database, byName } = open();
  vi.spyOn(database.journal, 'append').mockRejectedValueOnce(new Error('No space left on device'));
  const sending = Promise.allSettled([queues.send('result', ['report']), queues.send('send', ['message'])]);
  expect(byName.send.length).toBe(0);
  expect(await queues.receive('result', never)).toMatchObject([{ body: 'report' }]);

  expect(await sending).toMatchObject([{ status: 'rejected' }, { status: 'rejected' }]);
  expect([byName.result.length, byName.send.length]).toEqual([0, 0]);
});

test('expired items are deleted, unless their life was made longer, and their room is used again', async () => {
  const { table, database, folder } = open();
  await table.put(item('kept', { expiresAtMs: 1000 }));
  await database.checkpoint();
  await table.put(item('kept', { revision: 2 }));
  const sizes = [];
  for (const round of range(12)) {
    await table.putMany(range(1000).map((n) => item(`${n}-${round}`, { doc: 'x'.repeat(900), expiresAtMs: 2000 })));
    await database.checkpoint();
    while (await deleteExpired(database, 2000));
    await database.checkpoint();
    sizes.push(statSync(join(folder, 'items.mdb')).size + statSync(join(folder, 'journal.mdb')).size);
  }
  expect([...database.snapshot()].map(({ sk }) => sk)).toEqual(['kept']);
  expect(sizes.at(-1)).toBeLessThan(1.2 * sizes[5]);
});

test('after a restart a queue has what was not deleted, under its id, and still keeps a delay', async () => {
  const store = open();
  await store.queues.send('ack', ['"later"'], { delaySeconds: 900 });
  await store.queues.send('ack', ['"done"', '"held"']);
  const [done, held] = await store.queues.receive('ack', never);
  await store.queues.delete('ack', [done.receipt]);

  const { queues, byName } = await reopen(store);
  expect(await queues.receive('ack', never)).toMatchObject([{ id: held.id, body: '"held"' }]);
  expect(byName.ack.length).toBe(2);
});

describe.runIf(needs('strace'))('by its system calls', () => {
  test('a write is synced before it is answered', async () => {
    const folder = scratchFolder();
    const trace = join(folder, 'trace');
    const under = [
      'strace',
      '-f',
      '-y',
      '-o',
      trace,
      '-e',
      'trace=openat,write,writev,pwrite64,pwritev,fdatasync,fsync',
    ];
    expect(await startFile('test/store/write-once.ts', { args: [folder], under }).ended).toMatchObject({ code: 0 });

    const lines = readFileSync(trace, 'utf8').split('\n');
    const [asked, answered] = ['"asking', '"answered'].map((text) => lines.findIndex((line) => line.includes(text)));
    const syncing = lines.flatMap((line) => /journal\.mdb", .*O_D?SYNC.* = (\d+)/.exec(line)?.[1] ?? []);
    const calls = lines.slice(asked, answered).flatMap((line) => {
      const [, call, file] = /(\w+)\((\d+)<[^>]*journal\.mdb>/.exec(line) ?? [];
      return !call ? [] : call.includes('sync') ? 'sync' : syncing.includes(file) ? 'synced write' : 'write';
    });
    // LMDB writes the data, syncs it, and then writes the page that points to it through a file that syncs itself.
    expect(calls.join()).toMatch(/^(write,)+sync,synced write$/);
  });
});
