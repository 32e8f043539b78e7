import { expect, test } from 'vitest';
import { billOf, totalOf, writeUnitsOf } from './bill.ts';
import { BULK, idleWaitMs, LIVES, SINGLE, simulate, simulateIdle, simulateLife } from './runs.ts';

// The runs are seeded, so a count that moves here means that the bill on AWS has moved.
const counts = ({ usage }) => {
  const { requests, readUnits, queueRequests, invocations, events } = usage;
  return { requests, writeUnits: writeUnitsOf(usage), readUnits, queueRequests, invocations, events };
};
const perMillion = ({ usage, functionMs }, { count }) =>
  (totalOf(billOf(usage, { totalMs: functionMs, memoryMb: 1024 })) * 1_000_000) / count;

test('a thousand quick deliveries in one call take about four write units each', async () => {
  const spent = await simulate(BULK);

  expect(counts(spent)).toMatchInlineSnapshot(`
    {
      "events": 1000,
      "invocations": 12,
      "queueRequests": 34,
      "readUnits": 3000,
      "requests": 2152,
      "writeUnits": 4041,
    }
  `);
  expect(writeUnitsOf(spent.usage) / BULK.count).toBeLessThanOrEqual(5);
  expect(perMillion(spent, BULK)).toBeLessThanOrEqual(5);
});

test('a quick delivery on its own takes two invocations, since its ack rides with its result', async () => {
  const spent = await simulate({ ...SINGLE, workMs: 100 });

  expect(counts(spent)).toMatchInlineSnapshot(`
    {
      "events": 100,
      "invocations": 200,
      "queueRequests": 600,
      "readUnits": 300,
      "requests": 1100,
      "writeUnits": 500,
    }
  `);
  expect(perMillion(spent, SINGLE)).toBeLessThanOrEqual(12);
});

test('a slow command has its ack stored, with one more write and none to the index', async () => {
  const [quick, slow] = [await simulate(SINGLE), await simulate({ ...SINGLE, workMs: 1000 })];

  // The longer run may also store a probe.
  expect(slow.usage.tableWriteUnits - quick.usage.tableWriteUnits - SINGLE.count).toBeOneOf([0, 1]);
  expect(slow.usage.indexWriteUnits).toBe(quick.usage.indexWriteUnits);
});

test.each([480, 600, 1400, 50_000])('one script of %i bytes for many machines adds no write unit', async (bytes) => {
  const { usage } = await simulate({ ...BULK, bytes });

  expect(writeUnitsOf(usage) / BULK.count).toBeLessThan(4.1);
});

test('one script of 50 KB, dispatched a call at a time, is written once', async () => {
  const [small, large] = [await simulate(SINGLE), await simulate({ ...SINGLE, bytes: 50_000 })];

  expect(writeUnitsOf(large.usage) - writeUnitsOf(small.usage)).toBeLessThan(50);
});

test('a quick command takes 4 write units, a slow one 8 and one for a sleeping machine 7', async () => {
  const batch = { ...BULK, count: 200 };
  const units = [];
  for (const life of Object.values(LIVES))
    units.push(writeUnitsOf((await simulateLife(life, batch)).usage) / batch.count);

  expect(units.map(Math.floor)).toEqual([4, 8, 7]);
  expect(units[2]).toBeLessThan(7.1);
});

test('sleepers with waiting rows and steady heartbeats add nothing to what an empty table costs', async () => {
  const empty = await simulateIdle({ beating: 0, asleep: 0, minutes: 2 });
  const full = await simulateIdle({ beating: 1000, asleep: 1000, minutes: 2 });

  expect(counts(empty)).toMatchInlineSnapshot(`
    {
      "events": 0,
      "invocations": 16,
      "queueRequests": 64,
      "readUnits": 62,
      "requests": 136,
      "writeUnits": 8,
    }
  `);
  expect(counts(full)).toEqual(counts(empty));
});

test('no timer stands between a lone dispatch and its publish', async () => {
  expect(await idleWaitMs()).toBe(0);
});
