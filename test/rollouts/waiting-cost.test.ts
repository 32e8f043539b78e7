import { expect, test } from 'vitest';
import { GONE_GRACE_MS } from '../../lib/rollouts/rules/halts.ts';
import { restsUntilMs } from '../../lib/rollouts/rules/rest.ts';
import { range } from '../../lib/support/lists.ts';
import { fleetOf, update } from './harness.ts';

async function costOf(fleet, seconds) {
  const before = { ...fleet.ports.table.counts };
  await fleet.advance(seconds);
  return ['reads', 'writes'].map((name) => fleet.ports.table.counts[name] - before[name]);
}

const emptyCosts = new Map();

async function emptyCostOf(seconds) {
  const { fleet } = await fleetOf(0);
  await fleet.advance(600);
  return costOf(fleet, seconds);
}

/** The items read and written in this time, beyond what a table with nothing in it costs. */
async function extraCost(fleet, seconds, meanwhile = () => {}) {
  if (!emptyCosts.has(seconds)) emptyCosts.set(seconds, await emptyCostOf(seconds));
  meanwhile();
  const [own, base] = [await costOf(fleet, seconds), emptyCosts.get(seconds)];
  return { reads: own[0] - base[0], writes: own[1] - base[1] };
}

/** The gateway reads the few machines that are online now and then. */
const NOTHING = { reads: expect.toSatisfy((reads) => reads < 15), writes: 0 };

test('a fleet in which no machine comes or goes is not read', async () => {
  const { fleet } = await fleetOf(1);
  for (const id of range(300)) await fleet.client.machines.setTags(`m${id}`, ['office']);
  await fleet.advance(3600);
  expect(await extraCost(fleet, 3600)).toEqual(NOTHING);
});

const sleepers = (count) => range(count).map((index) => `sleeper-${index}`);

test.each([500, 5000])('a paused rollout of %i writes and reads nothing for an hour', async (count) => {
  const { fleet, ids, start, act, get } = await fleetOf(10);
  const rollout = await start('2.0', { machines: [...ids, ...sleepers(count)], waves: [100], perMinute: 10_000 });
  await fleet.advance(600);
  const written = [];
  fleet.ports.table.watchers.push(({ pk }) => pk.startsWith('M#') && written.push(pk));
  await act(rollout, 'pause');
  expect(await extraCost(fleet, 3600)).toEqual(NOTHING);
  expect(written).toEqual([]);
  expect((await get(rollout)).counts.waiting).toBe(count);
});

test('rows that a pause has caught cost nothing after their first minutes', async () => {
  const { fleet, ids, machine, start, act, settled } = await fleetOf(50, { isOff: () => true });
  const rollout = await start('2.0', { waves: [100] });
  await act(rollout, 'pause');
  for (const id of ids) machine(id).turnOn();
  await fleet.advance(600);
  expect((await extraCost(fleet, 1800)).writes).toBe(0);
  expect((await settled(await act(rollout, 'resume'))).counts.done).toBe(50);
});

/** 20 rollouts to some machines that are awake, some sleepers, and a last one that the test can wake. */
async function twentyWaiting(awake, asleep) {
  const rig = await fleetOf(awake + 1, { isOff: (index) => index === awake });
  const { fleet, ids } = rig;
  const machines = [...ids.slice(0, awake), ...sleepers(asleep), ids[awake]];
  for (const tool of range(20)) {
    await fleet.client.rollouts.start({ ...update(''), input: { toolAgentId: `t${tool}`, version: '2' }, machines });
  }
  await fleet.advance(595);
  return { ...rig, wakeOne: () => rig.machine(ids[awake]).turnOn() };
}

test.each([50, 500])(
  '20 rollouts that wait for %i sleepers each read only for those that wake',
  async (count) => {
    const { fleet, runs, wakeOne } = await twentyWaiting(10, count);
    expect(await extraCost(fleet, 600)).toEqual(NOTHING);
    expect((await extraCost(fleet, 600, wakeOne)).reads).toBeLessThan(500);
    expect(runs).toHaveLength(20 * 11);
  },
  120_000,
);

test('20 rollouts that lack a canary read nothing, and still hear of a machine that wakes', async () => {
  const { fleet, runs, wakeOne } = await twentyWaiting(0, 500);
  expect(await extraCost(fleet, 600)).toEqual(NOTHING);
  wakeOne();
  await fleet.advance(60);
  expect(runs).toHaveLength(20);
});

test.each([
  ['RUNNING', 1000 + GONE_GRACE_MS],
  ['PAUSED', undefined],
])('a %s rollout that vanished machines hold back rests until %s', (status, atMs) => {
  expect(restsUntilMs({ status, current: {}, heldBack: { sinceMs: 1000 } }, [], 2000)).toBe(atMs);
});
