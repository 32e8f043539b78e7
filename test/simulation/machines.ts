import * as z from 'zod';
import { CommandFailure } from '../../lib/agent/handlers.ts';
import { builtInSpecs } from '../../lib/specs/built-in.ts';
import { defineSpec } from '../../lib/specs/spec.ts';
import { TestMachine } from '../../lib/testing/machine.ts';
import { push, recordMachine } from './history.ts';

/** It is in every payload and output, and must be nowhere else. */
export const SECRET = 'hunter2';

const job = (type) =>
  defineSpec({
    type,
    input: z.looseObject({ name: z.string() }),
    subject: ({ name }) => (name.startsWith('nowhere') ? 'no where' : 'job'),
    targetId: ({ name }) => name,
  });

const SPECS = [job('JOB'), job('RERUN'), ...Object.values(builtInSpecs)];

/** Every type, with hooks that keep a record unless they throw. */
export function simulatedSpecs(history, isThrowing) {
  const hook = ({ id, status, revision, inDoubt }) => {
    if (isThrowing()) throw new Error('The hook is out of order.');
    history.hooks.push({ id, status, revision, inDoubt });
  };
  return SPECS.map((spec) => ({ ...spec, onDone: hook, onFailed: hook }));
}

/** A computer, and the truth about it: what it ran, when, with what result, and which versions it has. */
function hostOf(fleet, history, machine, usesSdk) {
  const { clock } = fleet;
  const host = { machineId: machine.id, machine, usesSdk, tools: {}, disk: 0, wipedAt: [], from: clock.nowMs() };
  history.hosts.push(host);
  machine.watchers.push((state) => {
    if (state !== 'OFF') return;
    for (const run of history.runs) if (run.host === host && !run.endedAt) run.cutAt ??= clock.nowMs();
  });
  host.reinstall = () => {
    host.wipedAt[host.disk++] = clock.nowMs();
    machine.reinstall();
  };
  /** A payload says how its run goes: `seconds`, `fails`, `progress`. The work stands still while the machine sleeps. */
  host.run = async (payload, delivery, progress = () => {}) => {
    const { dispatchId: id } = delivery;
    const run = { ...delivery, id, host, disk: host.disk, version: payload.version, at: clock.nowMs() };
    history.runs.push(run);
    if (usesSdk && !host.isClone) history.onNextRun.shift()?.(host);
    history.trace?.(`${machine.id} starts ${id}`);
    const own = machine.clock;
    for (let left = payload.seconds ?? 0; left > 0; left -= 20) {
      const step = new Promise((resolve) => own.after(1000 * Math.min(left, 20), resolve));
      await (usesSdk ? fleet.work.whileAsleep(step) : step);
      if (payload.progress) progress();
    }
    Object.assign(run, { endedAt: clock.nowMs(), result: payload.fails ? 'FAILED' : 'DONE' });
    if (!payload.fails && payload.toolAgentId) host.tools[payload.toolAgentId] = payload.version;
    return !payload.fails;
  };
  return host;
}

/** `busy` in a payload says how often it is refused first. */
function withSdk(fleet, history, add, { concurrency, ...options }) {
  let host;
  const machine = add({ ...options, installed: () => host?.tools });
  host = Object.assign(hostOf(fleet, history, machine, true), { concurrency });
  const run = async (payload, { delivery, progress }) => {
    const output = { id: delivery.dispatchId, secret: SECRET };
    if (await host.run(payload, delivery, progress)) return output;
    throw new CommandFailure('It failed.', { output });
  };
  const refusals = new Map();
  const isRefused = ({ n, busy: times = 0 }) => refusals.set(n, (refusals.get(n) ?? 0) + 1).get(n) <= times;
  const busy = (payload) => (isRefused(payload) || fleet.clock.nowMs() < host.busyUntilMs) && 20;
  const { specs } = fleet.engine;
  for (const type of ['JOB', 'TOOL_INSTALLATION', 'TOOL_UPDATE', 'CLIENT_UNINSTALL']) {
    machine.handle(specs.get(type), run, { busy, concurrency });
  }
  machine.handle(specs.get('RERUN'), run, { rerun: true });
  return host;
}

export function addSdkMachine(fleet, history, id, options) {
  const { machine } = withSdk(fleet, history, (own) => fleet.addMachine(id, own), options);
  recordMachine(fleet, history, machine);
}

/** A second computer under the same id. Answers the function that takes it away for good. */
export function addClone(fleet, history, { machineId, concurrency }) {
  const host = withSdk(fleet, history, (own) => new TestMachine(fleet, machineId, own), { concurrency });
  host.isClone = true;
  host.machine.watchers.push((event) => event.lost && push(history.losses, machineId, fleet.clock.nowMs()));
  return () => {
    host.to = fleet.clock.nowMs();
    host.machine.turnOff();
  };
}

/**
 * An agent without the SDK. It runs every copy of a command, and answers once, with signals that name no dispatch.
 * When it starts, it announces the versions that it has.
 */
export function addOlderMachine(fleet, history, id) {
  const machine = fleet.addMachine(id);
  const host = hostOf(fleet, history, machine, false);
  const announce = (agentType) => machine.publish('installed-agent', { agentType, version: host.tools[agentType] });
  const acksInstalls = fleet.random.chance(0.5);
  Object.assign(host.tools, { a: '0.1', b: '0.1' });
  machine.answerRaw(async (_suffix, { delivery, ...payload }) => {
    const { executionId, toolAgentId, scripts = [payload] } = payload;
    if (executionId) machine.publish('execution.acknowledge', { executionId });
    else if (acksInstalls) machine.publish('execution.acknowledge', { type: delivery.type, targetId: toolAgentId });
    const isDone = await host.run(payload, delivery);
    if (toolAgentId) return isDone && announce(toolAgentId);
    for (const { scriptId, fails } of scripts) {
      const result = { execution_id: executionId, script_id: scriptId, exit_code: fails ? 4 : 0, stdout: SECRET };
      machine.publish('script-execution.result', result);
    }
  });
  machine.watchers.push((state) => {
    if (state === 'ON') fleet.clock.after(fleet.random.pick([1, 50, 3000]), () => ['a', 'b'].forEach(announce));
  });
  recordMachine(fleet, history, machine);
}
