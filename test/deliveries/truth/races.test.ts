// Messages that cross, swap places or bear another clock's time. The simulation found each of these.
import { expect, test } from 'vitest';
import { createDeliveries } from '../../../lib/deliveries/dispatch/create.ts';
import { matchSignal } from '../../../lib/deliveries/rules/signal-match.ts';
import { NEVER_SEEN, withPresence } from '../../../lib/machines/rules/record.ts';
import { createTestFleet } from '../../../lib/testing/index.ts';
import { script, update } from '../commands.ts';
import { fleetWith, HOUR, install } from './support.ts';

const WEEK = 7 * 24 * HOUR;

test('a sleeper that wakes between its window’s end and the next sweep was OFFLINE', async () => {
  const { fleet, machine, client, after } = await fleetWith((machine) => machine.handle('SCRIPT_EXECUTION', () => {}));
  machine.turnOff();
  await fleet.advance(200);
  const delivery = await client.dispatch(script('m', 'run-1', { reconnectWindowSeconds: 300 }));
  await fleet.advance(301);
  machine.turnOn();
  expect((await after(HOUR, delivery)).reason).toBe('OFFLINE');
});

test('an update that is held behind its install says so, though its row is written meanwhile', async () => {
  const setUp = (machine, fleet) =>
    machine.handle('TOOL_INSTALLATION', () => fleet.sleep(100)).handle('TOOL_UPDATE', () => {});
  const { fleet, client, after } = await fleetWith(setUp);
  await client.dispatch(install('1.0'));
  await fleet.advance(1);
  const { table } = fleet.ports;
  const put = table.put.bind(table);
  table.put = async (item) => {
    if (!item.doc.includes('EARLIER')) return put(item);
    table.put = put;
    await put({ ...table.peek(item), revision: item.revision });
    return put(item);
  };
  const delivery = await client.dispatch(update('m', '2.0'));
  expect((await after(5, delivery)).waitingFor).toBe('EARLIER');
  expect((await after(100, delivery)).status).toBe('DONE');
});

test.each([
  ['whose result was the first word of its send', 0],
  ['whose result could not at first be entered on its target', 10],
])('an old wave does not undo a cancelled update %s', async (_, failingSeconds) => {
  const ran = [];
  const setUp = (machine) => machine.handle('TOOL_UPDATE', ({ version }) => void ran.push(version));
  const { fleet, machine, client, after } = await fleetWith(setUp, { faults: { expiryLagMs: 0 } });
  const sequence = fleet.clock.nowMs() * 1000 - 1;
  fleet.queues.byName.result.stall();
  const hotfix = await client.dispatch(update('m', '3.0.1'));
  await fleet.advance(1);
  await client.cancel(hotfix);
  const untilMs = fleet.clock.nowMs() + failingSeconds * 1000;
  fleet.intercept = ({ args: [key] }) => (key?.pk === 'T#m' && fleet.clock.nowMs() < untilMs ? 'throttle' : undefined);
  fleet.queues.byName.result.resume();
  expect(await after(5, hotfix)).toMatchObject({ status: 'DONE', late: true });

  machine.turnOff();
  await fleet.advance(WEEK + HOUR);
  await expect(client.get(hotfix)).rejects.toMatchObject({ code: 'NOT_FOUND' });
  machine.reinstall();
  await createDeliveries(fleet.engine, [{ ...update('m', '3.0.0'), sequence, requestedBy: 'wave' }]);
  await fleet.advance(60);
  expect(ran).toEqual(['3.0.1']);
});

test('a sleeper whose first word on waking is a result is still served oldest first', async () => {
  const ran = [];
  const run = ({ executionId }) => void ran.push(executionId);
  const { fleet, machine, client } = await fleetWith((one) => one.handle('SCRIPT_EXECUTION', run));
  machine.dropNext('DONE');
  await client.dispatch(script('m', 'before'));
  await fleet.advance(1);
  machine.sleep();
  await fleet.advance(200);
  const notBefore = new Date(fleet.clock.nowMs() + 1000).toISOString();
  const [older] = await client.dispatchMany([script('m', 'older', { notBefore }), script('m', 'newer')]);
  await client.wait(older, { until: ({ history }) => history.some(({ event }) => event === 'SENT') });
  fleet.queues.byName.ack.stall();
  machine.wake();
  await fleet.advance(1);
  fleet.queues.byName.ack.resume();
  await fleet.advance(5);
  expect(ran).toEqual(['before', 'older', 'newer']);
});

test.each([1, 2])(
  'a silent agent whose heartbeats come just after each sweep is not sent a command for ever by %i gateways',
  async (gateways) => {
    const fleet = createTestFleet({ gateways });
    const [beat, sends] = [{ subject: 'machine.m.heartbeat', body: '{}' }, []];
    fleet.broker.watchers.push(
      ({ kind, subject }) => kind === 'sent' && subject.endsWith('execution') && sends.push(1),
    );
    const keepBeating = () => {
      fleet.broker.route(beat);
      fleet.clock.after(60_000, keepBeating);
    };
    fleet.clock.after(1500, keepBeating);
    await fleet.advance(182);
    const delivery = await fleet.client.dispatch(script('m'));
    await fleet.advance(HOUR);
    expect((await fleet.client.get(delivery)).reason).toBe('EXHAUSTED');
    expect(sends.length).toBeLessThanOrEqual(6);
  },
);

test('no verdict is given while a gateway that hung before its first probe may hold the answers', async () => {
  const { fleet, client, after } = await fleetWith((one) => one.handle('SCRIPT_EXECUTION', () => {}), {
    settings: { delivery: { defaults: { maxAttempts: 1 } } },
  });
  const [first] = fleet.gateways;
  await fleet.advance(20);
  const hung = fleet.startGateway();
  await fleet.advance(1);
  hung.proc.freeze();
  await fleet.run(first.link.leave());
  await fleet.advance(25);
  const delivery = await client.dispatch(script('m'));
  expect((await after(420, delivery)).status).toBe('PENDING');
  hung.proc.thaw();
  expect((await after(5, delivery)).status).toBe('DONE');
});

test('a cancel after BUSY is still told to the machine, since a clone may hold another copy', async () => {
  const { fleet, client, after } = await fleetWith((one) =>
    one.handle('SCRIPT_EXECUTION', () => {}, { busy: () => 100 }),
  );
  const delivery = await client.dispatch(script('m'));
  expect((await after(2, delivery)).waitingFor).toBe('BUSY');
  const sent = [];
  fleet.broker.watchers.push(({ kind, subject, body }) => kind === 'sent' && sent.push([subject, JSON.parse(body)]));
  await client.cancel(delivery);
  await fleet.advance(1);
  expect(sent).toEqual([['machine.m.delivery.control', { action: 'call-off', id: delivery.id }]]);
});

test('a profile that a later one has overtaken does not replace it', () => {
  const saying = (version, atMs) => ({ online: true, atMs, profile: { installed: { backup: version } } });
  const changes = [saying('2.0', 10), saying('2.0', 30), saying('1.0', 20)];
  expect(changes.reduce(withPresence, NEVER_SEEN).installed).toEqual({ backup: '2.0' });
});

const row = (id, more) => ({ id, sequence: 1, status: 'PENDING', createdAtMs: 0, ...more });
const matched = (rows, more) => matchSignal(rows, { atMs: 10_000, canWait: true, ...more }, 60_000)?.row.id;

test.each([
  ['an ack counts', { isAck: true }, 10_900, 'a'],
  ['a result counts', {}, 10_900, 'a'],
  ['an announcement does not count', { isAnnouncement: true }, 10_900, undefined],
  ['no result counts', {}, 13_000, undefined],
])('%s for a send that another clock has timed later', (_, arrival, sentAtMs, id) => {
  expect(matched([row('a', { sentAtMs })], arrival)).toBe(id);
});

test.each([
  ['has just been cancelled', { status: 'CANCELLED', finishedAtMs: 9990 }],
  ['a faster clock has queued later', { send: { queuedAtMs: 10_900 } }],
])('a signal waits for word of a send that %s', (_, more) => {
  expect(matchSignal([row('a', more)], { atMs: 10_000, canWait: true }, 10_100)).toBe('unsure');
});

test('the second ack of a retry does not go to a first try that may never have left', () => {
  const first = row('a', { status: 'CANCELLED', sentAtMs: 1000, blind: true, finishedAtMs: 1010 });
  expect(
    matched([first, row('b', { status: 'ACKED', sentAtMs: 2000, ackedAtMs: 2010 })], { isAck: true }),
  ).toBeUndefined();
  expect(matched([first], { isAck: true })).toBe('a');
});

test('a send to a machine that looked offline spends no attempt, since no announcement can answer it', async () => {
  const announcement = { agentType: 'backup', version: '1.0' };
  const setUp = (machine) =>
    machine.answerRaw(() => machine.deliveryCount > 1 && machine.publish('installed-agent', announcement));
  const settings = { delivery: { defaults: { 'max-attempts': 1 } } };
  const { fleet, machine, client, after } = await fleetWith(setUp, { settings });
  machine.sleep();
  await fleet.advance(200);
  const delivery = await client.dispatch(install('1.0'));
  await fleet.advance(1);
  // It is heard at work before any heartbeat.
  fleet.broker.route({ subject: 'machine.m.installed-agent', body: JSON.stringify(announcement) });
  await fleet.advance(20);
  machine.wake({ keepSocket: true });
  expect(await after(HOUR, delivery)).toMatchObject({ status: 'DONE', attempts: 1 });
});

test('BUSY costs no attempt when a gateway takes it that still waits for the answer to its own copy', async () => {
  const copies = [];
  const setUp = (machine) => machine.answerRaw((_, { delivery }) => copies.push(delivery));
  const { fleet, machine, client, after } = await fleetWith(setUp);
  const delivery = await client.dispatch(script('m', 'run-1'));
  await fleet.advance(0.5);
  const [first] = fleet.broker.gateways;
  fleet.startGateway();
  await fleet.advance(0.2);
  const hearBy = (isFirst) => {
    for (const one of fleet.broker.gateways) one.takesReports = (one === first) === isFirst;
  };
  hearBy(false);
  // Each READY brings a new copy, until the second gateway has sent one.
  while (copies.at(-1).sentBy === copies[0].sentBy) {
    machine.publish('delivery.result', { delivery: copies.at(-1), result: 'READY' });
    await fleet.advance(0.6);
  }
  hearBy(true);
  machine.publish('delivery.result', { delivery: copies.at(-1), result: 'BUSY', inLine: true });
  expect(await after(1, delivery)).toMatchObject({ waitingFor: 'BUSY', attempts: 0 });
});

test('a conflict is not shown when word of its end has overtaken word of its start', () => {
  const changes = [
    { online: true, atMs: 9000, conflict: false },
    { online: true, atMs: 1000, conflict: true },
  ];
  expect(changes.reduce(withPresence, NEVER_SEEN).conflict).toBeUndefined();
});
