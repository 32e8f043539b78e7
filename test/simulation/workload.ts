// What the callers do. Each call runs in a function of its own, which the faults may kill at any await.
import { cancelDelivery } from '../../lib/deliveries/cancel.ts';
import { createDeliveries } from '../../lib/deliveries/dispatch/create.ts';
import { dispatch } from '../../lib/deliveries/dispatch/requests.ts';
import { retryDelivery } from '../../lib/deliveries/dispatch/retry.ts';
import { controlRollout } from '../../lib/rollouts/control.ts';
import { createRollout } from '../../lib/rollouts/create.ts';
import { invoke } from '../../lib/testing/functions.ts';
import { SECRET } from './machines.ts';

/** Repeats each keyed request just before its key's promise ends, when rows that finished early have been deleted. */
export async function repeatKeysLate({ clock, engine }, history, ttlMs) {
  const keyed = history.requests.filter(({ request, id }) => id && request.idempotencyKey);
  const lastMs = ({ id }) => history.rows.get(id)[0].doc.windowEndsAtMs + ttlMs - 5000;
  for (const first of keyed.sort((a, b) => lastMs(a) - lastMs(b))) {
    if (clock.nowMs() > lastMs(first) || history.rows.get(first.id)[0].doc.status === 'UNDELIVERABLE') continue;
    await clock.advance(lastMs(first) - clock.nowMs());
    const [{ delivery, error }] = await dispatch(engine, [first.request], { name: 'caller' });
    const at = clock.nowMs();
    history.requests.push({ request: first.request, at, answeredAt: at, id: delivery?.id, code: error?.code });
  }
}

/** A wave of an old rollout comes when the rows of newer updates have expired, and the agent has forgotten them. */
export async function sendOldWave({ clock, engine }, history, sequence, ttlMs) {
  await clock.advance(ttlMs);
  const [host] = history.hosts;
  host.reinstall();
  const input = { n: 0, toolAgentId: 'a', version: '0.2' };
  await createDeliveries(engine, [
    { type: 'TOOL_UPDATE', machineId: host.machineId, input, sequence, requestedBy: 'wave' },
  ]);
  await clock.advance(600_000);
}

export function workload(fleet, history, machineIds) {
  const { random, clock } = fleet;
  const caller = { name: 'caller' };
  const maybe = (probability, value) => (random.chance(probability) ? value : undefined);
  const someId = () => random.pick([...history.rows.keys()].slice(-8));
  let count = 0;

  /** What is refused, or meets a fault, is the caller's to deal with. */
  function call(name, work) {
    const { proc, engine } = invoke(fleet, name);
    work(engine)
      .catch(() => {})
      .finally(() => proc.kill());
  }

  function inputOf(type) {
    const n = ++count;
    const script = { n, seconds: random.pick([0, 1, 15, 45]), fails: maybe(0.4, true) };
    if (type === 'SCRIPT_EXECUTION') return { ...script, executionId: `run-${maybe(0.2, 0) ?? n}`, code: SECRET };
    if (type === 'SCRIPT_SCHEDULE') {
      const failing = script.fails && random.pick(['x', 'y']);
      const scripts = ['x', 'y'].map((scriptId) => ({ scriptId, fails: scriptId === failing }));
      return { ...script, executionId: `run-${n}`, scheduleId: 's', scripts };
    }
    const plan = {
      n,
      secret: SECRET,
      seconds: random.pick([0, 0, 0, 1, 5, 45, 100, 280]),
      fails: maybe(0.1, true),
      progress: maybe(0.5, true),
      busy: maybe(0.15, random.between(1, 4)),
    };
    if (type.startsWith('TOOL_')) return { ...plan, toolAgentId: random.pick(['a', 'a', 'b']), version: `1.${n}` };
    return { ...plan, name: `${maybe(0.04, 'nowhere') ?? 'job'}-${n}` };
  }

  function newRequest() {
    const machineId = random.pick(machineIds);
    const own =
      machineId === 'older'
        ? ['SCRIPT_EXECUTION', 'SCRIPT_EXECUTION', 'SCRIPT_SCHEDULE', 'SCRIPT_SCHEDULE']
        : ['JOB', 'JOB', 'JOB', 'RERUN'];
    const isUninstall = machineId !== 'older' && random.chance(0.02);
    const type = isUninstall
      ? 'CLIENT_UNINSTALL'
      : random.pick([...own, 'TOOL_INSTALLATION', 'TOOL_UPDATE', 'TOOL_UPDATE']);
    const isPutOff = random.chance(0.1);
    return {
      type,
      machineId,
      input: inputOf(type),
      idempotencyKey: maybe(0.3, `key-${random.between(1, 6)}`),
      notBefore: isPutOff ? new Date(clock.nowMs() + random.between(1000, 120_000)).toISOString() : undefined,
      offlineBehavior: maybe(0.2, 'SKIP'),
      // The longest outlasts every fault, and so must be served.
      reconnectWindowSeconds: maybe(
        0.5,
        random.pick([isPutOff ? 70 : 20, 90, 200, ...(machineId === 'unseen' ? [] : [1100, 1100])]),
      ),
    };
  }

  function dispatchAll(requests) {
    const entries = requests.map((request) => ({ request, call: requests, at: clock.nowMs() }));
    history.requests.push(...entries);
    call('dispatch', async (engine) => {
      for (const [index, { delivery, error }] of (await dispatch(engine, requests, caller)).entries()) {
        Object.assign(entries[index], { answeredAt: clock.nowMs(), id: delivery?.id, code: error?.code });
      }
    });
  }

  function repeat() {
    const keyed = history.requests.filter(({ request }) => request.idempotencyKey);
    if (keyed.length > 0) dispatchAll([random.pick(keyed).request]);
  }

  function byQueue() {
    const request = { ...newRequest(), idempotencyKey: undefined };
    history.requests.push({ request, at: clock.nowMs(), queued: true });
    void fleet.queues.send('dispatch', [JSON.stringify(request)]);
  }

  function rollout() {
    const machines = machineIds.filter((id) => id !== 'older');
    const request = { type: 'TOOL_UPDATE', input: inputOf('TOOL_UPDATE'), machines, waves: [50, 100], minSample: 1 };
    call('api', (engine) => createRollout(engine, request, caller));
  }

  function control() {
    const id = random.pick([...history.rollouts.keys()]);
    const action = random.pick(['pause', 'pause', 'resume', 'cancel']);
    if (id) call('api', (engine) => controlRollout(engine, id, action, caller));
  }

  /** A machine that claims another's delivery, names another's inbox, or sends rubbish. */
  function misbehave() {
    const dispatchId = [...history.rows.keys()].findLast((id) => !id.endsWith('-older'));
    const claim = { delivery: { dispatchId }, result: 'DONE' };
    const body = random.pick([JSON.stringify(claim), `{"${SECRET}`, '[]']);
    fleet.broker.route({ subject: 'machine.rogue.delivery.result', body, reply: 'machine.m0.inbox.foreign' });
  }

  /** A command goes into a sleeping machine's socket, and may be cancelled there. */
  function duringNap() {
    const request = { ...newRequest(), notBefore: undefined };
    const machine = fleet.machines.get(request.machineId)?.sleep();
    dispatchAll([request]);
    const entry = history.requests.at(-1);
    if (random.chance(0.6)) clock.after(1000, () => call('api', (engine) => cancelDelivery(engine, entry.id, caller)));
    clock.after(random.pick([3000, 38_000]), () => machine?.wake({ keepSocket: true }));
  }

  /** A cancel crosses the ack, so the command runs all the same. Its caller may retry it meanwhile. */
  function cancelTooLate() {
    const request = { ...newRequest(), notBefore: undefined };
    if (request.type === 'JOB') Object.assign(request.input, { seconds: 5, fails: maybe(0.5, true) });
    dispatchAll([request]);
    const entry = history.requests.at(-1);
    clock.after(random.pick([15, 30, 100]), () => call('api', (engine) => cancelDelivery(engine, entry.id, caller)));
    if (random.chance(0.5)) clock.after(200, () => call('api', (engine) => retryDelivery(engine, entry.id, caller)));
  }

  const steps = [
    duringNap,
    cancelTooLate,
    ...Array(7).fill(() => dispatchAll([newRequest()])),
    () => dispatchAll([newRequest(), { type: 'JOB', machineId: 'm0.>', input: {} }, newRequest(), newRequest()]),
    repeat,
    repeat,
    byQueue,
    byQueue,
    ...Array(2).fill(() => call('api', (engine) => cancelDelivery(engine, someId(), caller))),
    () => call('api', (engine) => retryDelivery(engine, someId(), caller)),
    () => (history.rollouts.size > 0 ? control() : rollout()),
    misbehave,
  ];
  return () => random.pick(steps)();
}
