// Faults that people have met in systems like this one, by number.
import { expect, test } from 'vitest';
import { rowKey } from '../../../lib/store/keys.ts';
import { range } from '../../../lib/support/lists.ts';
import { warmFleet, writesRow } from './support.ts';

const eventsOf = (fleet, { id }) => fleet.events.filter(({ detail }) => detail.id === id).map((one) => one.detailType);

test('scenario 1: an ack that arrives after the result changes nothing', async () => {
  const { fleet, send, get } = await warmFleet();
  const { ack } = fleet.queues.byName;
  ack.stall();
  const done = await fleet.client.wait(await send({ input: { seconds: 1 } }));
  expect([done.status, ack.counts.held > 0]).toEqual(['DONE', true]);
  ack.resume();
  await fleet.runUntilSettled();
  expect(await get(done)).toEqual(done);
});

test('scenario 2: a command for an offline machine outlives every process', async () => {
  const { fleet, machine, send, runs } = await warmFleet();
  machine.turnOff();
  const delivery = await send();
  await fleet.advance(600);
  for (const proc of [...fleet.processes]) proc.kill();
  fleet.broker.stop();
  await fleet.advance(60);
  fleet.broker.start();
  await fleet.advance(5);
  machine.turnOn();
  expect(await fleet.client.wait(delivery, { timeoutSeconds: 70 })).toMatchObject({ status: 'DONE', attempts: 1 });
  expect(runs).toEqual([delivery.id]);
});

test('scenario 3: a publish that nobody is subscribed to leaves it waiting for the machine', async () => {
  const { fleet, send, get, sends } = await warmFleet();
  const delivery = await send({ machineId: 'nobody' });
  await fleet.advance(3600);
  expect(sends).toEqual([delivery.id]);
  expect(await get(delivery)).toMatchObject({ status: 'PENDING', waitingFor: 'MACHINE', attempts: 0 });
});

test('scenario 4: hook, metric and event follow a FAILED whose writer died', async () => {
  const { fleet, machine, send, settled, once, hooks } = await warmFleet();
  machine.deaf = true;
  const hasDied = once((call) => writesRow(call, 'EXHAUSTED'), 'crashAfter');
  const delivery = await settled(await send());
  expect([hasDied(), delivery.reason, hooks]).toEqual([true, 'EXHAUSTED', [[delivery.id, 'FAILED']]]);
  expect(eventsOf(fleet, delivery)).toEqual(['delivery.failed']);
  expect(fleet.metric('DeliveryFailed', { type: 'JOB', reason: 'EXHAUSTED' })).toBe(1);
});

test('scenario 5: an agent with heartbeats and no subscription is EXHAUSTED, and its neighbour served', async () => {
  const { fleet, machine, addMachine, send, get, sends, untilJustBeforeHeartbeat } = await warmFleet();
  machine.deaf = true;
  addMachine('m-2');
  await untilJustBeforeHeartbeat();
  const [deaf, other] = [await send(), await send({ machineId: 'm-2' })];
  await fleet.advance(1);
  expect((await get(other)).status).toBe('DONE');
  await fleet.runUntilSettled({ withinSeconds: 360 });
  expect(await get(deaf)).toMatchObject({ status: 'FAILED', reason: 'EXHAUSTED', attempts: 3 });
  expect(sends.filter((id) => id === deaf.id)).toHaveLength(3);
});

test('scenario 6: of three versions, an answer for the first closes only that, and 2 never follows 3', async () => {
  const { fleet, machine, send, get, sends } = await warmFleet();
  const update = (version) => send({ type: 'TOOL_UPDATE', input: { toolAgentId: 'backup', version } });
  machine.answerRaw(() => {});
  const first = await update('1');
  await fleet.advance(1);
  fleet.queues.byName.outbound.stall();
  const [second, third] = [await update('2'), await update('3')];
  machine.publish('installed-agent', { agentType: 'backup', version: '1' });
  fleet.queues.byName.outbound.resume();
  await fleet.advance(10);
  expect(await Promise.all([first, second, third].map(get))).toMatchObject([
    { status: 'DONE', late: true },
    { status: 'CANCELLED', reason: 'SUPERSEDED' },
    { status: 'PENDING' },
  ]);
  expect(sends).toEqual([first.id, third.id]);
});

test.each([
  ['corrupt', (doc) => doc.slice(0, 40), /corrupt/],
  ['of an unknown type', (doc) => doc.replace('"JOB"', '"GONE"'), /GONE is not known/],
])('scenario 7: a due row that is %s is parked, and the rest go in that sweep', async (_what, spoil, why) => {
  const { fleet, send, get } = await warmFleet();
  const { table } = fleet.ports;
  const due = (seconds) => send({ notBefore: new Date(fleet.clock.nowMs() + seconds * 1000) });
  const bad = await due(1);
  const rest = await Promise.all(range(40).map(() => due(2)));
  const item = table.peek(rowKey(bad.id));
  await table.put({ ...item, revision: item.revision + 1, doc: spoil(item.doc) });
  await fleet.advance(30);
  expect((await Promise.all(rest.map(get))).filter(({ status }) => status !== 'DONE')).toEqual([]);
  const parked = await get(bad);
  expect(parked).toMatchObject({ status: 'PENDING', lastError: expect.stringMatching(why) });
  await table.put({ ...table.peek(item), revision: table.peek(item).revision + 1, doc: item.doc });
  expect((await fleet.client.wait(bad)).status).toBe('DONE');
});

test('scenario 8: pages of sleepers’ rows do not hold up an online one, and then cost nothing', async () => {
  const { fleet, machine, send, sends } = await warmFleet();
  await fleet.client.dispatchMany(range(3000).map((n) => ({ type: 'JOB', machineId: `away-${n}` })));
  machine.deaf = true;
  const delivery = await send();
  await fleet.advance(1);
  machine.deaf = false;
  expect((await fleet.client.wait(delivery, { timeoutSeconds: 61 })).status).toBe('DONE');
  await fleet.advance(120);
  const { dueHits } = fleet.ports.table.counts;
  await fleet.advance(1800);
  expect([fleet.ports.table.counts.dueHits, sends.length]).toEqual([dueHits, 3002]);
});

test('scenario 9: a broker outage longer than all attempts spends none', async () => {
  const { fleet, send, get, settled } = await warmFleet();
  fleet.broker.stop();
  const delivery = await send();
  await fleet.advance(3600);
  expect(await get(delivery)).toMatchObject({ status: 'PENDING', waitingFor: 'LINK', attempts: 0 });
  fleet.broker.start();
  expect(await settled(delivery)).toMatchObject({ status: 'DONE', attempts: 1 });
  expect(eventsOf(fleet, delivery)).toEqual(['delivery.done']);
});

test('scenario 10: dispatch dies between the row and the queue', async () => {
  const { fleet, once, runs } = await warmFleet();
  const hasDied = once(writesRow, 'crashAfter');
  await fleet.queues.send('dispatch', [JSON.stringify({ type: 'JOB', machineId: 'm-1' })]);
  await fleet.runUntilSettled();
  const { items } = await fleet.client.list({ machineId: 'm-1' });
  expect([hasDied(), items.map(({ status }) => status), runs.length]).toEqual([true, ['DONE'], 1]);
});

test('scenario 11: a sweep that pauses before its verdict does not undo a success', async () => {
  const { fleet, machine, send, settled, once } = await warmFleet();
  machine.deaf = true;
  const delivery = await send();
  await fleet.runUntil(once((call) => writesRow(call, 'EXHAUSTED'), { beforeMs: 20_000 }));
  machine.publish('delivery.result', { delivery: { dispatchId: delivery.id }, result: 'DONE' });
  await fleet.advance(120);
  expect(await settled(delivery)).toMatchObject({ status: 'DONE' });
  expect([eventsOf(fleet, delivery), fleet.metric('DeliveriesFailed')]).toEqual([['delivery.done'], 0]);
});

test('scenario 12: every conditional write is applied and its answer lost', async () => {
  const { fleet, machine, send, settled, hooks, sends, untilJustBeforeHeartbeat } = await warmFleet();
  fleet.intercept = ({ operation }) => (operation === 'table.put' ? 'loseAnswer' : undefined);
  const attempts = new Set();
  fleet.ports.table.watchers.push(({ pk }, item) => pk === 'M#m-1' && attempts.add(JSON.parse(item.doc).attempts));
  const good = await settled(await send());
  machine.deaf = true;
  await untilJustBeforeHeartbeat();
  const bad = await settled(await send());
  expect([good, bad]).toMatchObject([
    { status: 'DONE', attempts: 1 },
    { reason: 'EXHAUSTED', attempts: 3 },
  ]);
  expect([[...attempts], sends.length]).toEqual([[0, 1, 2, 3], 4]);
  expect(hooks.map(([, status]) => status)).toEqual(['DONE', 'FAILED']);
});

test('scenario 13: a backlog of 40 sweeps drains though the 17th is dropped', async () => {
  const { fleet, send, runs } = await warmFleet();
  const notBefore = new Date(fleet.clock.nowMs() + 1000);
  await Promise.all(range(80).map(() => send({ notBefore })));
  // Each sweep dies after two rows.
  const sweeps = new Set();
  let ticks = 0;
  let writes = 0;
  fleet.queues.fate = (queue) => (queue === 'sweep' && ++ticks === 17 ? [] : [0]);
  fleet.intercept = (call) => {
    const proc = [...fleet.processes].findLast(({ name }) => name === 'sweep');
    if (call.process !== 'sweep' || !writesRow(call)) return undefined;
    if (!sweeps.has(proc)) writes = 0;
    sweeps.add(proc);
    return ++writes > 2 ? 'throttle' : undefined;
  };
  await fleet.runUntilSettled({ withinSeconds: 1800 });
  expect([new Set(runs).size, sweeps.size >= 40]).toEqual([80, true]);
});

test('scenario 14: three failures in one batch give three series, and the alarm’s series sums to 3', async () => {
  const { fleet, machine, send } = await warmFleet();
  const { result } = fleet.queues.byName;
  const script = { executionId: 'e', code: 'x' };
  machine.answerRaw((suffix, { delivery }) => {
    if (suffix === 'job') machine.publish('delivery.result', { delivery, result: 'FAILED' });
    if (suffix === 'script-execution') machine.publish('delivery.result', { delivery, result: 'ACKED' });
  });
  // Announcements are lost until all three are owed, so that the watchdog brings them back together.
  fleet.intercept = ({ operation, args }) =>
    operation === 'queues.send' && String(args[1]).includes('announce') ? 'throttle' : undefined;
  await fleet.client.wait(await send({ type: 'SCRIPT_EXECUTION', input: script, resultTimeoutSeconds: 10 }));
  await fleet.client.wait(await send({ type: 'CLIENT_UPDATE', input: { version: '2' } }));
  result.stall();
  fleet.intercept = undefined;
  await send();
  await fleet.advance(100);
  expect(fleet.metric('DeliveriesFailed')).toBe(0);
  result.resume();
  await fleet.runUntilSettled();
  const series = Object.entries({ JOB: 'AGENT_ERROR', SCRIPT_EXECUTION: 'TIMEOUT', CLIENT_UPDATE: 'EXHAUSTED' });
  const counts = series.map(([type, reason]) => fleet.metric('DeliveryFailed', { type, reason }));
  expect(counts).toEqual([1, 1, 1]);
  expect(fleet.metric('DeliveriesFailed')).toBe(3);
});

test('a laptop asleep with its socket open is waited for, and served when it wakes', async () => {
  const { fleet, machine, send, get } = await warmFleet();
  machine.sleep();
  const delivery = await send();
  await fleet.advance(8 * 3600);
  expect(await get(delivery)).toMatchObject({ status: 'PENDING', waitingFor: 'MACHINE', attempts: 0 });
  machine.wake();
  expect(await fleet.client.wait(delivery, { timeoutSeconds: 1 })).toMatchObject({ status: 'DONE', attempts: 1 });
});

test('a signal closes the oldest open match that was sent, and no other', async () => {
  const { fleet, machine, send, get } = await warmFleet();
  const script = (more) => send({ type: 'SCRIPT_EXECUTION', input: { executionId: 'e', code: 'x' }, ...more });
  machine.answerRaw(() => {});
  const all = [await script({ notBefore: new Date(fleet.clock.nowMs() + 600_000) }), await script(), await script()];
  await fleet.advance(1);
  fleet.faults = { repeat: 1 };
  fleet.broker.route({ subject: 'machine.m-1.script-execution.result', body: '{"execution_id":"e","exit_code":0}' });
  await fleet.advance(20);
  expect((await Promise.all(all.map(get))).map(({ status }) => status)).toEqual(['PENDING', 'DONE', 'PENDING']);
});
