import { expect, test } from 'vitest';
import { loadSimulation } from './bundle.ts';
import { describeFailure } from './seeds.ts';
import { simulate } from './simulate.ts';

const { runSeeds } = await loadSimulation();

test('200 seeds break no promise, and reach every kind of outcome', async () => {
  const { failures, outcomes } = await runSeeds({ count: 200 });
  expect(failures.map(describeFailure)).toEqual([]);
  expect(Object.keys(outcomes).sort()).toEqual([
    ...['MACHINE_GONE', 'REQUESTED', 'SUPERSEDED'].map((reason) => `CANCELLED ${reason}`),
    'DONE',
    'DONE late',
    ...['AGENT_ERROR', 'AGENT_ERROR late', 'EXHAUSTED', 'EXPIRED', 'OFFLINE', 'TIMEOUT'].map(
      (reason) => `FAILED ${reason}`,
    ),
    'UNDELIVERABLE',
  ]);
});

test('a seed replays to the letter, and another seed does not', async () => {
  const traceOf = async (seed) => {
    const lines = [];
    await simulate(seed, (line) => lines.push(line));
    return lines.join('\n');
  };
  const traces = [];
  for (const seed of [1, 2, 3, 4, 5, 1, 2, 3, 4, 5]) traces.push(await traceOf(seed));
  expect(new Set(traces).size).toBe(5);
});
