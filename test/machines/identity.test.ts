import { expect, test } from 'vitest';
import { CommandFailure } from '../../lib/agent/index.ts';
import { script, uninstall } from '../deliveries/commands.ts';
import { fleetWith, HOUR } from '../deliveries/truth/support.ts';

const conflicts = ({ events }) => events.filter(({ detailType }) => detailType === 'machine.conflict');

test('two agents with one id are shown at once and told of once, until one of them has gone', async () => {
  const { fleet, machine, client } = await fleetWith(() => {});
  const twin = machine.clone();
  await fleet.advance(2);
  expect((await client.machines.get('m')).conflict).toBe(true);

  for (const gateway of fleet.gateways) gateway.stop();
  fleet.startGateway();
  await fleet.advance(600);
  const written = [];
  fleet.ports.table.watchers.push(({ pk }) => pk !== 'PROBES' && written.push(pk));
  await fleet.advance(HOUR);
  expect([(await client.machines.get('m')).conflict, written]).toEqual([true, []]);
  expect([conflicts(fleet).length, fleet.metric('MachineConflicts')]).toEqual([1, 1]);

  twin.turnOff();
  await fleet.advance(300);
  expect((await client.machines.get('m')).conflict).toBeUndefined();
});

test('a gateway that started during a conflict does not raise it again once another has cleared it', async () => {
  const { fleet, machine, client } = await fleetWith(() => {});
  const twin = machine.clone();
  await fleet.advance(2);
  twin.turnOff();
  await fleet.advance(140);
  const [first] = fleet.gateways;
  fleet.startGateway();
  await fleet.runUntil(() => !JSON.stringify([...fleet.ports.table.all()]).includes('conflict\\":true'));
  first.stop();
  await fleet.advance(600);
  expect([(await client.machines.get('m')).conflict, conflicts(fleet).length]).toEqual([undefined, 1]);
});

test('a gateway that stood still during a conflict does not raise it again once another has cleared it', async () => {
  const { fleet, machine, client } = await fleetWith(() => {}, { gateways: 2 });
  const twin = machine.clone();
  await fleet.advance(2);
  const [frozen, other] = fleet.gateways;
  frozen.proc.freeze();
  await fleet.advance(100);
  twin.turnOff();
  await fleet.advance(140);
  frozen.proc.thaw();
  await fleet.runUntil(() => !JSON.stringify([...fleet.ports.table.all()]).includes('conflict\\":true'));
  const told = conflicts(fleet).length;
  other.stop();
  await fleet.advance(600);
  expect([(await client.machines.get('m')).conflict, conflicts(fleet).length]).toEqual([undefined, told]);
});

test('what waited in the line of an agent that has gone is sent to the one that stays', async () => {
  const { fleet, machine, client, after } = await fleetWith((machine, fleet) =>
    machine.handle('SCRIPT_EXECUTION', ({ executionId }) => fleet.sleep(executionId === 'long' ? Infinity : 0), {
      concurrency: 1,
    }),
  );
  const twin = machine.clone();
  machine.deaf = true;
  await fleet.advance(2);
  const [, behind] = await client.dispatchMany([script('m', 'long'), script('m', 'behind')]);
  expect((await after(10, behind)).waitingFor).toBe('BUSY');
  twin.turnOff();
  machine.deaf = false;
  expect((await after(300, behind)).status).toBe('DONE');
});

test('a restart, a crash loop, a reinstall and a reconnect are no conflict', async () => {
  const { fleet, machine } = await fleetWith(() => {});
  for (const step of [...Array(10).fill('restart'), 'reinstall', 'sleep', 'wake', 'sleep', 'wake']) {
    machine[step]();
    await fleet.advance(1);
  }
  await fleet.advance(600);
  expect(conflicts(fleet)).toEqual([]);
});

test.each([
  [[0, 3], { status: 'DONE', lastError: 'Another run failed: exit 3', otherRun: { result: 'FAILED', output: 3 } }],
  [[3, 0], { status: 'FAILED', lastError: 'exit 3', otherRun: { result: 'DONE', output: 0 } }],
  [[0, 0], { status: 'DONE', otherRun: { result: 'DONE' } }],
])('a script that two agents run, with the exits %j, shows both runs', async (exits, expected) => {
  let runs = 0;
  const { fleet, machine, client, after } = await fleetWith((machine, fleet) =>
    machine.handle('SCRIPT_EXECUTION', async () => {
      const place = runs++;
      await fleet.sleep(1 + place);
      if (exits[place]) throw new CommandFailure('exit 3', { output: 3 });
      return 0;
    }),
  );
  machine.clone();
  await fleet.advance(2);
  expect(await after(5, await client.dispatch(script('m')))).toMatchObject({ conflict: true, ...expected });
});

test('an uninstalled machine whose agent is back says so, and is served again once it is restored', async () => {
  const { fleet, client, after } = await fleetWith((machine) =>
    machine.handle('CLIENT_UNINSTALL', () => {}).handle('SCRIPT_EXECUTION', () => {}),
  );
  await after(5, await client.dispatch(uninstall('m')));
  const said = { lastError: expect.stringContaining('until it is restored') };
  const refused = await client.dispatch(script('m'));
  expect(refused).toMatchObject({ reason: 'MACHINE_GONE', ...said });
  expect(await client.machines.get('m')).toMatchObject({ status: 'DELETED', online: true, ...said });

  expect((await client.machines.restore('m')).status).toBe('ACTIVE');
  await fleet.advance(600);
  expect((await after(5, await client.retry(refused))).status).toBe('DONE');
});

test('retiring a machine cancels what waits for it, and both steps can be repeated', async () => {
  const { fleet, machine, client } = await fleetWith(() => {});
  machine.turnOff();
  const waiting = await client.dispatch(script('m'));
  await fleet.advance(1);
  for (const [step, status] of [
    ['retire', 'DELETED'],
    ['retire', 'DELETED'],
    ['restore', 'ACTIVE'],
    ['restore', 'ACTIVE'],
  ]) {
    expect((await client.machines[step]('m')).status).toBe(status);
  }
  expect((await client.get(waiting)).reason).toBe('MACHINE_GONE');
  await expect(client.machines.retire('typo')).rejects.toMatchObject({ code: 'NOT_FOUND' });
});
