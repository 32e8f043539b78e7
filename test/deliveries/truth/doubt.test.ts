// Doubt is said: wherever a command may have run unheard, and nowhere else.
import { describe, expect, test } from 'vitest';
import { groupsOf } from '../../../lib/protocol/groups.ts';
import { script } from '../commands.ts';
import { fleetWith, HOUR, work } from './support.ts';

const briefly = (name = 'run-1') => script('m', name, { reconnectWindowSeconds: 300 });
const endingOf = ({ reason, inDoubt }) => [reason, inDoubt];

/** An SDK agent whose scripts take ten minutes, and which is BUSY while `state.isBusy` is set. */
async function sdkFleet(options = {}) {
  const state = { runs: 0, isBusy: false, seconds: 600 };
  const setUp = (machine, fleet) => {
    const run = async (_, { progress }) => {
      state.runs++;
      await work(machine, fleet, Math.min(5, state.seconds));
      progress();
      await work(machine, fleet, state.seconds - 5);
    };
    machine.handle('SCRIPT_EXECUTION', run, { busy: () => state.isBusy && 100 });
  };
  return { state, ...(await fleetWith(setUp, options)) };
}

const silentFleet = (options) => fleetWith((machine) => machine.answerRaw(() => {}), options);
const gatewayOf = (fleet) => [...fleet.gateways][0];
const isGatewaysSend = ({ process, operation }) => process === 'gateway' && operation === 'queues.send';

describe('a run with no witness left', () => {
  test('is in doubt when its gateway died with word of the send, and its agent lost its journal', async () => {
    const { fleet, machine, client, state, after } = await sdkFleet();
    const delivery = await client.dispatch(briefly());
    await fleet.runUntil(() => state.runs === 1);
    gatewayOf(fleet).kill();
    machine.reinstall();
    await client.cancel(delivery);
    fleet.startGateway();

    const ended = await after(70, delivery);
    expect(endingOf(ended)).toEqual(['REQUESTED', true]);
    expect(ended.history.at(-1)).toMatchObject({ event: 'SENT', detail: 'in doubt' });
  });

  test('is in doubt when its machine looked offline with its socket open', async () => {
    const { fleet, machine, client, after } = await silentFleet();
    machine.sleep();
    await fleet.advance(200);
    const delivery = await client.dispatch(briefly());
    expect(endingOf(await after(HOUR, delivery))).toEqual(['OFFLINE', true]);
  });

  test('is in doubt when its ack was lost and its machine was then reinstalled', async () => {
    const { fleet, machine, client, after } = await sdkFleet();
    machine.dropNextAck();
    const delivery = await client.dispatch(briefly());
    await fleet.advance(10);
    machine.reinstall();
    expect(endingOf(await after(HOUR, delivery))).toEqual(['TIMEOUT', true]);
  });

  test.each([
    ['fails', 'reinstall', ['AGENT_ERROR', true]],
    ['succeeds', 'reinstall', [undefined, undefined]],
    ['fails', 'restart', ['AGENT_ERROR', undefined]],
  ])('where the run that is heard %s, after a lost send and a %s, the ending is %j', async (ends, between, ending) => {
    const run = ({ executionId }) =>
      executionId === 'run-1' && ends === 'fails' ? Promise.reject(new Error('No')) : 0;
    const { fleet, machine, client, after } = await fleetWith((one) => one.handle('SCRIPT_EXECUTION', run));
    await client.wait(await client.dispatch(briefly('earlier')));
    await fleet.advance(10);
    machine.deaf = true;
    const delivery = await client.dispatch(briefly());
    await fleet.advance(1);
    machine.deaf = false;
    machine[between]();
    expect(endingOf(await after(5, delivery))).toEqual(ending);
  });

  test('is in doubt when the agent that took its place is heard only at work', async () => {
    const { fleet, machine, client, state, after } = await sdkFleet();
    const delivery = await client.dispatch(briefly());
    await fleet.advance(10);
    const route = fleet.broker.route.bind(fleet.broker);
    fleet.broker.route = (message) => message.subject.endsWith('.heartbeat') || route(message);
    machine.reinstall();
    state.isBusy = true;
    await client.dispatch(script('m', 'run-2'));
    const ended = await after(HOUR, delivery);
    expect([...endingOf(ended), ended.lastError]).toEqual([
      'TIMEOUT',
      true,
      expect.stringMatching(/agent that ran it is gone/),
    ]);
  });

  test('is in doubt when its machine slept while a clone kept its id online', async () => {
    const { fleet, machine, client, after } = await sdkFleet();
    const delivery = await client.dispatch(briefly());
    await fleet.advance(10);
    machine.clone();
    await fleet.advance(200);
    machine.sleep();
    expect(endingOf(await after(HOUR, delivery))).toEqual(['TIMEOUT', true]);
  });

  test('is in doubt when a restart cut it short', async () => {
    const { fleet, machine, client, after } = await sdkFleet();
    const delivery = await client.dispatch(briefly());
    await fleet.advance(10);
    machine.restart();
    expect(endingOf(await after(5, delivery))).toEqual(['AGENT_ERROR', true]);
  });

  test.each([
    ['stayed connected', undefined, () => {}],
    ['reconnected in mid-run', true, ({ machine }) => machine.sleep().wake()],
    ['was sent it twice', true, undefined],
  ])('a TIMEOUT of an agent that says things once, and %s, has doubt: %s', async (_, inDoubt, meanwhile) => {
    let copies = meanwhile ? 1 : 0;
    const ack = (machine) => copies++ > 0 && machine.publish('execution.acknowledge', { executionId: 'run-1' });
    const parts = await fleetWith((machine) => machine.answerRaw(() => ack(machine)));
    const delivery = await parts.client.dispatch(briefly());
    await parts.fleet.advance(10);
    meanwhile?.(parts);
    expect(endingOf(await parts.after(HOUR, delivery))).toEqual(['TIMEOUT', inDoubt]);
  });
});

describe('a send that reached nobody leaves no doubt', () => {
  test.each([1, 200])('when its machine had been off for %i s', async (seconds) => {
    const { fleet, machine, client, after } = await silentFleet();
    machine.turnOff();
    await fleet.advance(seconds);
    const delivery = await client.dispatch(briefly());
    expect(endingOf(await after(HOUR, delivery))).toEqual(['OFFLINE', undefined]);
  });

  test.each([
    ['held it for minutes with its link down', (fleet) => fleet.advance(200)],
    ['gave it back in a deploy', async (fleet) => gatewayOf(fleet).stop()],
  ])('when a gateway %s', async (_, meanwhile) => {
    const { fleet, client, state, after } = await sdkFleet();
    gatewayOf(fleet).link.cut(300_000);
    await fleet.advance(1);
    const delivery = await client.dispatch(briefly());
    await fleet.advance(1);
    await client.cancel(delivery);
    fleet.startGateway();
    await meanwhile(fleet);
    expect([...endingOf(await after(HOUR, delivery)), state.runs]).toEqual(['REQUESTED', undefined, 0]);
  });

  test('once an outage that outlasted its window is over', async () => {
    const { fleet, client, after } = await sdkFleet();
    gatewayOf(fleet).stop();
    await fleet.advance(30);
    const delivery = await client.dispatch(briefly());
    expect(endingOf(await after(HOUR, delivery))).toEqual(['EXPIRED', true]);
    fleet.startGateway();
    expect(endingOf(await after(600, delivery))).toEqual(['EXPIRED', undefined]);
  });
});

test('an ending in doubt, or of two runs, is not grouped with the plain ones', () => {
  const [offline, done] = [{ status: 'FAILED', reason: 'OFFLINE' }, { status: 'DONE' }];
  const endings = [offline, { ...offline, inDoubt: true }, done, { ...done, conflict: true }];
  expect(groupsOf(endings).map(({ status }) => status)).toEqual([
    'FAILED (OFFLINE)',
    'FAILED, the machine was offline, in doubt',
    'DONE',
    'DONE, run more than once',
  ]);
});

test('a command is sent once while word of it cannot be queued for minutes', async () => {
  const { fleet, machine, client } = await silentFleet({ gateways: 2 });
  fleet.intercept = (call) => (isGatewaysSend(call) ? 'throttle' : undefined);
  await client.dispatch(briefly());
  await fleet.advance(200);
  expect(machine.deliveryCount).toBe(1);
  expect(fleet.queues.byName.outbound.counts.held).toBe(1);
});

describe('BUSY takes the doubt from', () => {
  /** The agent has run one command before. The first send of the next gets no answer, and the second gets BUSY. */
  async function cancelledAfterBusy(between) {
    const { fleet, machine, client, state, after } = await sdkFleet();
    state.seconds = 0;
    await client.wait(await client.dispatch(briefly('earlier')));
    await fleet.advance(10);
    machine.deaf = true;
    const delivery = await client.dispatch(briefly());
    await fleet.advance(2);
    [machine.deaf, state.isBusy] = [false, true];
    await between(machine, fleet);
    expect((await after(5, delivery)).waitingFor).toBe('BUSY');
    return (await client.cancel(delivery)).inDoubt;
  }

  test('every send since its journal began', async () => {
    expect(await cancelledAfterBusy((machine) => machine.restart())).toBeUndefined();
  });

  test('no send from before a reinstall', async () => {
    expect(await cancelledAfterBusy((machine) => machine.reinstall())).toBe(true);
  });

  test('a late copy of its send, which is then not run', async () => {
    const { fleet, client, state, after } = await sdkFleet();
    let command;
    fleet.broker.watchers.push((event) => {
      if (event.subject.endsWith('script-execution')) command = event;
    });
    state.isBusy = true;
    const delivery = await client.dispatch(briefly());
    await fleet.advance(2);
    await client.cancel(delivery);
    await fleet.advance(2);
    state.isBusy = false;
    fleet.broker.route(command);
    expect([...endingOf(await after(60, delivery)), state.runs]).toEqual(['REQUESTED', undefined, 0]);
  });

  test.each([
    ['a send that was called off as its start was being written', undefined, undefined],
    ['no such send while the disk refuses to take that back', 'throttle', true],
  ])('%s', async (_, mishap, inDoubt) => {
    const { fleet, client, state, after } = await sdkFleet();
    const mishaps = [{ afterMs: 1000 }, mishap];
    fleet.intercept = ({ process }) => (process === 'agent' ? mishaps.shift() : undefined);
    const delivery = await client.dispatch(briefly());
    await fleet.advance(0.5);
    await client.cancel(delivery);
    expect([...endingOf(await after(5, delivery)), state.runs]).toEqual(['REQUESTED', inDoubt, 0]);
  });

  test('no send that a clone has had too', async () => {
    const { fleet, machine, client, state, after } = await sdkFleet();
    machine.clone().deaf = true;
    await fleet.advance(200);
    state.isBusy = true;
    const delivery = await client.dispatch(briefly());
    expect((await after(5, delivery)).waitingFor).toBe('BUSY');
    expect((await client.cancel(delivery)).inDoubt).toBe(true);
  });

  test('no send that a clone has had, once that is long gone', async () => {
    const { fleet, machine, client, state, after } = await sdkFleet();
    const clone = Object.assign(machine.clone(), { deaf: true });
    await fleet.advance(10);
    state.isBusy = true;
    const delivery = await client.dispatch(script('m', 'run-1'));
    await fleet.advance(5);
    clone.turnOff();
    expect((await after(HOUR + 30, delivery)).status).toBe('PENDING');
    expect((await client.machines.get('m')).conflict).toBeUndefined();
    await client.cancel(delivery);
    expect(endingOf(await after(5, delivery))).toEqual(['REQUESTED', true]);
  });

  test.each([
    ['before the ending', 0, true],
    ['soon after the ending', 100, true],
    ['long after the ending, when it changes nothing', 200, undefined],
  ])('no send, if a clone comes to light %s', async (_, endedSecondsAgo, inDoubt) => {
    const { fleet, machine, client, state, after } = await sdkFleet();
    state.isBusy = true;
    const delivery = await client.dispatch(briefly());
    await fleet.advance(2);
    if (endedSecondsAgo > 0) expect((await client.cancel(delivery)).inDoubt).toBeUndefined();
    await fleet.advance(endedSecondsAgo);
    // No new send may raise the doubt in the clone's place.
    fleet.queues.byName.outbound.stall();
    machine.clone();
    await fleet.advance(2);
    await client.cancel(delivery);
    expect(endingOf(await after(1, delivery))).toEqual(['REQUESTED', inDoubt]);
  });
});

describe('an ending is announced again', () => {
  const heardOf = (fleet, { id }) =>
    fleet.events.flatMap(({ detailType, detail }) => (detail.id === id ? [[detailType, detail.inDoubt]] : []));

  test('when its doubt comes later', async () => {
    const { fleet, machine, client, state } = await sdkFleet();
    const delivery = await client.dispatch(briefly());
    await fleet.runUntil(() => state.runs === 1);
    gatewayOf(fleet).kill();
    machine.reinstall();
    await client.cancel(delivery);
    fleet.startGateway();
    await fleet.advance(HOUR);
    expect(heardOf(fleet, delivery)).toEqual([
      ['delivery.cancelled', undefined],
      ['delivery.cancelled', true],
    ]);
    expect(fleet.ports.measurements.filter(({ name }) => name === 'DeliveryCancelled')).toHaveLength(1);
  });

  test('when its doubt goes', async () => {
    const { fleet, client } = await sdkFleet();
    gatewayOf(fleet).stop();
    await fleet.advance(30);
    const delivery = await client.dispatch(briefly());
    await fleet.advance(HOUR);
    fleet.startGateway();
    await fleet.advance(HOUR);
    expect(heardOf(fleet, delivery)).toEqual([
      ['delivery.failed', true],
      ['delivery.failed', undefined],
    ]);
  });
});
