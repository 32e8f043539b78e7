// What goes wrong. Each seed draws its own few kinds of fault, since all of them at once would hide each other.
import { addClone } from './machines.ts';

export function drawFaults(random, isCalm) {
  const some = (...values) => (random.chance(0.4) ? random.pick(values) : undefined);
  const theirs = { dropOnMachineLink: some(0.05, 0.3) };
  if (isCalm) return theirs;
  return {
    ...theirs,
    crash: some(0.002, 0.02),
    throttle: some(0.01, 0.1),
    loseAnswer: some(0.01, 0.2),
    failInPart: some(0.01, 0.1),
    delay: some(0.02, 0.2),
    delayMs: random.pick([50, 2000, 8000]),
    repeat: some(0.05, 0.3),
    dropQueued: some(0.05, 0.3),
    indexLagMs: some(1000, 60_000),
    clockSkewMs: some(50, 1000),
  };
}

/** Answers the functions that each bring one event about. A machine's own trouble is over by `endMs`. */
export function mishaps(fleet, history, { isCalm, endMs }) {
  const { random, clock, broker } = fleet;
  const span = () => Math.min(random.pick([100, 3000, 20_000, 70_000, 200_000, 400_000]), endMs - clock.nowMs());

  const toMachine = (begin, end) => () => {
    const machine = random.pick([...fleet.machines.values()]);
    begin(machine);
    clock.after(span(), () => end(machine));
  };
  /** The agent is reinstalled as it starts a run, before its ack is out. The new one may be busy for a while. */
  const wipeNextRun = (meanwhile) =>
    history.onNextRun.push((host) =>
      clock.after(1, () => {
        host.busyUntilMs = clock.nowMs() + span();
        host.reinstall();
        meanwhile?.();
      }),
    );
  const theirs = [
    () => wipeNextRun(),
    toMachine(
      (machine) => machine.turnOff(),
      (machine) => machine.turnOn(),
    ),
    toMachine(
      (machine) => machine.sleep(),
      (machine) => machine.wake({ keepSocket: random.chance(0.5) }),
    ),
    toMachine(
      (machine) => Object.assign(machine, { deaf: true }),
      (machine) => Object.assign(machine, { deaf: false }),
    ),
    () => random.pick([...fleet.machines.values()]).restart(),
    // A lid closes on whatever is running.
    () => {
      const { machine } = history.runs.findLast((run) => !run.endedAt && !run.cutAt && !run.host.isClone)?.host ?? {};
      machine?.sleep();
      clock.after(span(), () => machine?.wake({ keepSocket: random.chance(0.5) }));
    },
    () => {
      const host = random.pick(history.hosts.filter(({ usesSdk, isClone }) => usesSdk && !isClone));
      if (!host) return;
      if (random.chance(0.5)) return void clock.after(span(), addClone(fleet, history, host));
      host.reinstall();
    },
  ];
  if (isCalm) return theirs;

  // Long enough, at times, to outlast a deadline and its margin.
  const toUs =
    (what, begin, spansMs = [100, 3000, 20_000, 70_000, 200_000, 330_000]) =>
    () => {
      const forMs = random.pick(spansMs);
      history.trouble.push({ what, from: clock.nowMs(), to: clock.nowMs() + forMs });
      history.trace?.(`${what} for ${forMs} ms`);
      const end = begin(random.pick([...fleet.gateways]), forMs);
      if (end) clock.after(forMs, end);
    };
  const stall = (name, spansMs?) => {
    const begin = () => {
      fleet.queues.byName[name].stall();
      return () => fleet.queues.byName[name].resume();
    };
    return toUs(`the ${name} queue stalls`, begin, spansMs);
  };
  const killGateway = toUs('a gateway is killed', (gateway) => {
    gateway?.kill();
    return gateway && (() => fleet.startGateway());
  });
  let brokerStops = 0;
  const ours = [
    toUs('the broker stops', () => {
      brokerStops++;
      broker.stop();
      return () => --brokerStops === 0 && broker.start();
    }),
    killGateway,
    toUs('a gateway dies with the next report in its hands', (gateway) => {
      let isAimed = true;
      broker.watchers.push(({ kind, subject }) => {
        if (isAimed && kind === 'heard' && !/heartbeat|probe/.test(subject)) gateway?.kill();
      });
      return () => {
        isAimed = false;
        if (gateway && !gateway.proc.alive) fleet.startGateway();
      };
    }),
    () => wipeNextRun(killGateway),
    toUs('a gateway freezes', (gateway) => {
      gateway?.proc.freeze();
      return () => gateway?.proc.thaw();
    }),
    toUs('the table is down', () => {
      fleet.intercept = ({ operation }) => (operation.startsWith('table.') ? 'throttle' : undefined);
      return () => {
        fleet.intercept = undefined;
      };
    }),
    toUs('a deploy', (gateway) => {
      if (gateway) fleet.startGateway();
      return () => gateway?.stop();
    }),
    toUs('a link is cut', (gateway, forMs) => gateway?.link.cut(forMs, random.pick([0, 15_000]))),
    toUs(
      'the schedule fires twice',
      () => void fleet.queues.send('sweep', ['{"v":1,"entries":[{"kind":"schedule"}]}']),
    ),
    () => stall(random.pick(['outbound', 'ack', 'result', 'sweep']))(),
    stall('result', [400_000]),
  ];
  return [...theirs, ...ours].filter(() => random.chance(0.6));
}
