import { range } from '../../lib/support/lists.ts';
import { createTestFleet } from '../../lib/testing/fleet.ts';
import { Random } from '../../lib/testing/random.ts';
import { check } from './checker/index.ts';
import { emptyHistory, record } from './history.ts';
import { addOlderMachine, addSdkMachine, simulatedSpecs } from './machines.ts';
import { drawFaults, mishaps } from './storm.ts';
import { repeatKeysLate, sendOldWave, workload } from './workload.ts';

/** Long enough for probes to be trusted before the first fault. */
const WARM_UP_MS = 185_000;
const STORM_MS = 300_000;
const SETTLE_MS = 3_600_000;
const QUIET_MS = 130_000;
/** Short enough that rows expire, and are deleted, within a run. */
const SHORT_TTL_SECONDS = 1200;

function drawRules(random) {
  return {
    ackThresholdSeconds: random.pick([10, 30, 30]),
    maxAttempts: random.pick([1, 2, 3, 3]),
    reconnectWindowSeconds: random.pick([150, 300, 450]),
    skipWindowSeconds: random.pick([70, 200]),
    resultTimeoutSeconds: random.pick([60, 200]),
    ttlSeconds: random.chance(0.15) ? SHORT_TTL_SECONDS : 604_800,
  };
}

/** A warm-up, five minutes of work and faults, and then calm until everything has settled. */
export async function simulate(seed, print) {
  const draw = new Random(-seed);
  const rules = drawRules(draw);
  const isCalm = draw.chance(0.15);
  const expiry = rules.ttlSeconds === SHORT_TTL_SECONDS ? { expiryLagMs: 0 } : {};
  const faults = { ...drawFaults(draw, isCalm), ...expiry };
  const hooksThrow = !isCalm && draw.chance(0.3);
  const sweepMs = draw.pick([30_000, 60_000, 60_000]);
  const gateways = draw.between(1, 2);
  const breaker = { failureThreshold: draw.pick([1, 2, 5]) };
  const history = emptyHistory();
  const keep = (message, fields) => {
    history.logs.push([message, fields]);
    history.trace?.(`log ${message} ${JSON.stringify(fields)}`);
  };
  const fleet = createTestFleet({
    seed,
    settings: { delivery: { defaults: rules, sweep: { interval: sweepMs } }, breaker },
    gateways,
    specs: simulatedSpecs(history, () => hooksThrow && fleet.faults === faults && draw.chance(0.3)),
    log: { info: keep, warn: keep, error: keep },
  });
  const { clock, random, ports } = fleet;
  const startMs = clock.nowMs();
  if (print) history.trace = (text) => print(`${((clock.nowMs() - startMs) / 1000).toFixed(3).padStart(9)} ${text}`);
  history.trace?.(JSON.stringify({ rules, faults, gateways, sweepMs, breaker }));
  record(fleet, history);
  const firstGateways = [...fleet.gateways];
  for (const n of range(random.between(1, 3))) {
    addSdkMachine(fleet, history, `m${n}`, { online: random.chance(0.85), concurrency: random.pick([1, undefined]) });
  }
  fleet.machines.get('m0').deaf = random.chance(0.15);
  if (random.chance(0.4)) addOlderMachine(fleet, history, 'older');
  const machineIds = [...fleet.machines.keys(), ...(random.chance(0.3) ? ['unseen'] : [])];
  await clock.advance(random.chance(0.9) ? WARM_UP_MS : 0);

  fleet.faults = faults;
  const endMs = clock.nowMs() + STORM_MS;
  const step = workload(fleet, history, machineIds);
  const events = mishaps(fleet, history, { isCalm, endMs });
  // In bursts, so that calls and faults meet within milliseconds as well as minutes.
  for (const _burst of range(random.between(2, 6))) {
    const atMs = random.between(0, STORM_MS - 40_000);
    const soon = () => atMs + random.between(0, random.pick([20, 500, 35_000]));
    for (const _step of range(random.between(1, 4))) clock.after(soon(), step);
    if (events.length > 0 && random.chance(0.9)) clock.after(soon(), random.pick(events));
  }
  await clock.advance(STORM_MS);

  fleet.faults = expiry;
  history.onNextRun.length = 0;
  history.trace?.('the faults stop');
  // One lid may close on a run, and stay closed past its deadline.
  const running = history.runs.find((run) => !run.endedAt && !run.cutAt && !run.host.isClone);
  const sleeper = random.chance(0.3) && rules.ttlSeconds !== SHORT_TTL_SECONDS && running?.host.machine.sleep();
  for (const machine of fleet.machines.values()) if (machine !== sleeper) machine.turnOn();
  if (sleeper) clock.after(random.pick([500_000, 900_000]), () => sleeper.turnOn());
  const lastWrites = () => [...history.rows.values()].map((writes) => writes.at(-1));
  const isSettled = () =>
    history.trouble.every(({ to }) => to < clock.nowMs()) &&
    !lastWrites().some(({ due }) => due) &&
    ![...history.rollouts.values()].some((writes) => writes.at(-1).status === 'RUNNING') &&
    ['dispatch', 'ack', 'result'].every((name) => fleet.queues.byName[name].counts.held === 0) &&
    history.runs.every(({ endedAt, cutAt }) => endedAt || cutAt) &&
    [...fleet.machines.values()].every(({ state }) => state === 'ON');
  // Twice in a row, since an agent repeats a result up to a minute later.
  for (let calmLooks = 0; calmLooks < 2 && clock.nowMs() < endMs + SETTLE_MS; ) {
    await clock.advance(65_001);
    calmLooks = isSettled() ? calmLooks + 1 : 0;
  }

  if (rules.ttlSeconds === SHORT_TTL_SECONDS) {
    await repeatKeysLate(fleet, history, rules.ttlSeconds * 1000);
    if (random.chance(0.5)) await sendOldWave(fleet, history, startMs * 1000, rules.ttlSeconds * 1000);
  }

  const quietWrites = [];
  if (random.chance(0.1)) {
    // Long enough for every gateway to have found out that a twin has gone.
    await clock.advance(2 * QUIET_MS);
    ports.table.watchers.push(({ pk }) => quietWrites.push(pk));
    await clock.advance(QUIET_MS);
  }
  const deadLetters = Object.entries(fleet.queues.byName).flatMap(([name, { dead }]) =>
    dead.map((body) => ({ name, body })),
  );
  const { events: busEvents, measurements } = ports;
  const facts = {
    ...history,
    rules,
    faults,
    isCalm,
    circuits: firstGateways.flatMap(({ states }) => states.circuit),
    gateways,
    startMs,
    endMs,
    quietWrites,
    deadLetters,
    busEvents,
    measurements,
  };
  return { facts, violations: check(facts) };
}
