// What was called off does not start, whatever ran is on the record, and away is not failed.
import { expect, test } from 'vitest';
import { CommandFailure } from '../../../lib/agent/index.ts';
import { script } from '../commands.ts';
import { eventsOf, fleetWith, HOUR, work } from './support.ts';

async function scriptFleet({ seconds = 0, fails = false } = {}) {
  const ran = [];
  const setUp = (machine, fleet) =>
    machine.handle('SCRIPT_EXECUTION', async (_, { delivery }) => {
      ran.push(delivery.dispatchId);
      await work(machine, fleet, seconds);
      if (fails) throw new CommandFailure('exit 3', { output: 'the real error' });
    });
  return { ran, ...(await fleetWith(setUp)) };
}

test.each([
  ['cancelled', 8 * HOUR, {}],
  ['cancelled', 3, {}],
  ['past its window', 40, { reconnectWindowSeconds: 20 }],
])('a command that was %s in a sleeping socket does not run %i s later', async (how, seconds, more) => {
  const { fleet, machine, client, ran, after } = await scriptFleet();
  machine.sleep();
  const delivery = await client.dispatch(script('m', 'e', more));
  await fleet.advance(1);
  if (how === 'cancelled') await client.cancel(delivery);
  await fleet.advance(seconds);
  machine.wake({ keepSocket: true });
  expect((await after(HOUR, delivery)).status).toBe(how === 'cancelled' ? 'CANCELLED' : 'FAILED');
  expect(ran).toEqual([]);
});

test('a cancel after a clone’s BUSY still calls off the copy in a sleeping socket', async () => {
  const { fleet, machine, client, ran, after } = await scriptFleet();
  machine.sleep();
  const delivery = await client.dispatch(script('m'));
  await fleet.advance(1);
  const body = JSON.stringify({ delivery: { dispatchId: delivery.id }, result: 'BUSY' });
  fleet.broker.route({ subject: 'machine.m.delivery.result', body });
  expect((await after(1, delivery)).waitingFor).toBe('BUSY');
  await client.cancel(delivery);
  await fleet.advance(1);
  machine.wake({ keepSocket: true });
  expect([(await after(HOUR, delivery)).status, ran]).toEqual(['CANCELLED', []]);
});

test('one that is still wanted runs once, at once', async () => {
  const { fleet, machine, client, ran, after } = await scriptFleet();
  machine.sleep();
  const delivery = await client.dispatch(script('m'));
  await fleet.advance(HOUR);
  machine.wake({ keepSocket: true });
  expect([(await after(1, delivery)).status, ran]).toEqual(['DONE', [delivery.id]]);
});

test('an agent that runs a cancelled command all the same has its ack, error and output on the row', async () => {
  let command;
  const { fleet, machine, client, after } = await fleetWith((machine) =>
    machine.answerRaw((_, given) => {
      command = given;
    }),
  );
  const delivery = await client.dispatch(script('m'));
  await fleet.advance(1);
  expect((await client.cancel(delivery)).inDoubt).toBe(true);

  machine.publish('delivery.result', { delivery: command.delivery, result: 'ACKED' });
  const started = await after(2, delivery);
  expect([started.status, started.attempts, started.inDoubt]).toEqual(['CANCELLED', 1, true]);

  machine.publish('delivery.result', { delivery: command.delivery, result: 'FAILED', error: 'exit 3', output: 'oops' });
  const ended = await after(2, delivery);
  expect(ended).toMatchObject({
    status: 'FAILED',
    reason: 'AGENT_ERROR',
    late: true,
    lastError: 'exit 3',
    output: 'oops',
  });
  expect(ended.inDoubt).toBeUndefined();
  expect(eventsOf(ended)).toEqual(['PENDING', 'SENT', 'CANCELLED', 'ACKED', 'FAILED']);
  expect(fleet.events.map(({ detailType }) => detailType)).toEqual(['delivery.cancelled', 'delivery.failed']);
});

test.each([
  ['while it still runs', false],
  ['while its machine is away', true],
])('a retry that is made %s is called off when the first try succeeds', async (_, isAway) => {
  const { fleet, machine, client, ran, after } = await scriptFleet({ seconds: 1200 });
  const first = await client.dispatch(script('m'));
  expect((await after(1000, first)).reason).toBe('TIMEOUT');
  if (isAway) machine.sleep();
  const retry = await client.retry(first);
  await fleet.advance(isAway ? HOUR : 0);
  machine.wake();

  expect(await after(HOUR, first)).toMatchObject({ status: 'DONE', late: true });
  expect([(await client.get(retry)).status, ran]).toEqual(['CANCELLED', [first.id]]);
});

test('a late signal is the first try’s, and its retry is not sent when the machine is back', async () => {
  const acks = (machine) =>
    machine.answerRaw((_, { executionId }) => machine.publish('execution.acknowledge', { executionId }));
  const { fleet, machine, client, after } = await fleetWith(acks);
  const first = await client.dispatch(script('m'));
  await fleet.advance(1000);
  machine.turnOff();
  await fleet.advance(300);
  const retry = await client.retry(first);
  await fleet.advance(60);
  const body = JSON.stringify({ execution_id: 'run-1', exit_code: 0 });
  fleet.broker.route({ subject: 'machine.m.script-execution.result', body });
  expect((await after(1, first)).status).toBe('DONE');
  machine.turnOn();
  expect([(await after(HOUR, retry)).status, machine.deliveryCount]).toEqual(['CANCELLED', 1]);
});

test('a lid that closes in mid-run is waited for, and the real error is kept', async () => {
  const { fleet, machine, client, after } = await scriptFleet({ seconds: 60, fails: true });
  const delivery = await client.dispatch(script('m'));
  await fleet.advance(20);
  machine.sleep();
  expect(await after(200, delivery)).toMatchObject({ status: 'ACKED', waitingFor: 'MACHINE' });
  await fleet.advance(8 * HOUR);
  machine.wake();
  expect(await after(5, delivery)).toMatchObject({ status: 'ACKED', waitingFor: 'RESULT' });
  const ended = await after(60, delivery);
  expect(ended).toMatchObject({ reason: 'AGENT_ERROR', lastError: 'exit 3', output: 'the real error' });
  expect(ended.late).toBeUndefined();
});

test.each([
  ['after its window', { reconnectWindowSeconds: 2 * HOUR }, 2 * HOUR],
  ['as before under SKIP', { offlineBehavior: 'SKIP' }, 0],
])('a machine that never comes back times out in doubt %s', async (_, more, waitedSeconds) => {
  const { fleet, machine, client, after } = await scriptFleet({ seconds: 60 });
  const delivery = await client.dispatch(script('m', 'e', more));
  await fleet.advance(20);
  machine.sleep();
  expect((await after(waitedSeconds + 570, delivery)).status).toBe('ACKED');
  expect(await after(400, delivery)).toMatchObject({ reason: 'TIMEOUT', inDoubt: true });
});

test('a result that a long table outage has dead-lettered ends in doubt, and is DONE once it is redriven', async () => {
  const { fleet, client, after } = await fleetWith((machine, fleet) =>
    machine.handle('SCRIPT_EXECUTION', () => fleet.sleep(60)),
  );
  const delivery = await client.dispatch(script('m'));
  await fleet.advance(5);
  fleet.intercept = ({ operation }) => (operation.startsWith('table.') ? 'throttle' : undefined);
  await fleet.advance(HOUR + 300);
  fleet.intercept = undefined;
  expect(await after(600, delivery)).toMatchObject({ reason: 'TIMEOUT', inDoubt: true });

  await fleet.queues.send('result', fleet.queues.byName.result.dead);
  const ended = await after(5, delivery);
  expect([ended.status, ended.late, ended.inDoubt]).toEqual(['DONE', true, undefined]);
});

test('a run whose agent is reinstalled times out in doubt, and one that hangs does not', async () => {
  const { fleet, machine, client, after } = await fleetWith((machine, fleet) =>
    machine.handle('SCRIPT_EXECUTION', () => fleet.sleep(Infinity)),
  );
  const wiped = await client.dispatch(script('m', 'wiped'));
  await fleet.advance(5);
  machine.reinstall();
  await fleet.advance(5);
  const hung = await after(1000, await client.dispatch(script('m', 'hung')));
  expect(await client.get(wiped)).toMatchObject({ reason: 'TIMEOUT', inDoubt: true });
  expect([hung.reason, hung.inDoubt]).toEqual(['TIMEOUT', undefined]);
});
