import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import * as z from 'zod';
import { CommandFailure } from '../../lib/agent/index.ts';
import { memoryJournal } from '../../lib/agent/memory-journal.ts';
import { LIMITS } from '../../lib/protocol/limits.ts';
import { reportSchema } from '../../lib/protocol/wire.ts';
import { bootMachine, gate, never, ref, settle, update } from './machine.ts';

const updating = (handler, options, more) =>
  bootMachine((agent) => agent.handle('TOOL_UPDATE', handler, options), more);
const version = (sequence, more) => update(`v${sequence}`, { sequence, latestWins: true, ...more });

describe('a command', () => {
  test('is journaled, then acked, then run, and its result is journaled before it is sent', async () => {
    const writes = [];
    const append = () => writes[writes.push(gate()) - 1].opened;
    const handler = vi.fn(() => ({ path: '/opt' }));
    const machine = await updating(handler, {}, { journal: { ...memoryJournal(), append } });
    await machine.send(update('a'));
    await machine.send(update('a'));
    expect([machine.results(), handler.mock.calls]).toEqual([[], []]);

    writes[0].open();
    await settle();
    expect(handler.mock.calls[0][0]).toEqual({ toolAgentId: 'backup', version: '2.0' });
    expect(machine.reports()).toMatchObject([{ reply: undefined, body: { result: 'ACKED' } }]);

    writes[1].open();
    await settle();
    expect(machine.last()).toEqual({
      delivery: ref('a'),
      ranBy: expect.any(String),
      result: 'DONE',
      output: { path: '/opt' },
    });
  });

  test('runs once, and each repeat is answered, before and after a restart', async () => {
    const work = gate();
    const handler = vi.fn(() => work.opened);
    const machine = await updating(handler);
    await machine.send(update('a'));
    await machine.send(update('a'));
    work.open('fine');
    await settle();
    await machine.receipt('a');
    await machine.send(update('a'));
    expect(machine.results()).toEqual(['ACKED', 'ACKED', 'DONE', 'DONE']);

    const restarted = await updating(handler, {}, { journal: machine.journal });
    expect(restarted.results()).toEqual([]);
    await restarted.send(update('a'));
    expect(restarted.last()).toMatchObject({ result: 'DONE', output: 'fine' });
    expect(handler).toHaveBeenCalledOnce();
  });

  test('fails with the error, and the output of a CommandFailure', async () => {
    const machine = await updating(() => Promise.reject(new CommandFailure('disk full', { output: { free: 0 } })));
    await machine.send(update('a'));
    expect(machine.last()).toMatchObject({ result: 'FAILED', error: 'disk full', output: { free: 0 } });
  });

  test('is not run with no handler or a wrong payload, and the answer says why', async () => {
    const handler = vi.fn();
    const machine = await updating(handler);
    await machine.send({ code: 'true', delivery: ref('a', { type: 'SCRIPT_EXECUTION' }) });
    await machine.send({ ...update('b'), version: 2 });
    expect(machine.results()).toEqual(['FAILED', 'FAILED']);
    expect(machine.last('a').error).toMatch(/no handler for SCRIPT_EXECUTION/);
    expect(machine.last('b').error).toMatch(/payload\.version/);
    expect(handler).not.toHaveBeenCalled();
  });

  test("of a tenant's own type is checked by its spec", async () => {
    const schema = z.object({ n: z.number().default(4) });
    const spec = { type: 'double', input: schema, payload: schema };
    const machine = await bootMachine((agent) => agent.handle(spec, ({ n }) => n * 2));
    await machine.send({ delivery: ref('a', { type: 'double', extra: true }) }, 'maths.double');
    expect(machine.last()).toMatchObject({ output: 8, delivery: { extra: true } });
  });

  test('is nothing that lacks `delivery` or comes on a subject of reports', async () => {
    const handler = vi.fn();
    const machine = await bootMachine((agent) => agent.handle('CLIENT_UNINSTALL', handler));
    await machine.send({ stream: 'S', seq: 1 }, 'client-uninstall');
    await machine.send({ delivery: ref('a', { type: 'CLIENT_UNINSTALL' }) }, 'delivery.result');
    const junk = fc.oneof(fc.string(), fc.json(), fc.record({ delivery: fc.jsonValue() }));
    for (const body of fc.sample(junk, { seed: 1, numRuns: 300 })) await machine.send(body, 'client-uninstall');
    expect([machine.results(), handler.mock.calls]).toEqual([[], []]);
  });
});

describe('a result', () => {
  test('is repeated ever more slowly, across a restart, until its receipt', async () => {
    const machine = await updating(() => 1);
    await machine.send(update('a'));
    await machine.receipt('a', '');
    await machine.receipt('a', { stream: 'S', seq: 1 });
    await machine.clock.advance(60_000);
    expect(machine.results().slice(1)).toEqual(Array(6).fill('DONE'));

    const restarted = await updating(never, {}, { journal: machine.journal });
    expect(restarted.last()).toMatchObject({ result: 'DONE', output: 1 });
    await restarted.receipt('a');
    const count = restarted.results().length;
    await restarted.clock.advance(600_000);
    expect(restarted.results()).toHaveLength(count);
  });

  test("is not taken as stored by a PROGRESS's receipt", async () => {
    const machine = await updating((_, { progress }) => progress());
    await machine.send(update('a'));
    await machine.send({ stored: true }, machine.reports()[1].reply);
    await machine.clock.advance(2000);
    expect(machine.results()).toEqual(['ACKED', 'PROGRESS', 'DONE', 'DONE']);
  });

  test('that is refused is sent again without its output', async () => {
    const machine = await updating(() => 'odd');
    await machine.send(update('a'));
    await machine.receipt('a', { stored: false, error: 'too large' });
    expect(machine.last()).toMatchObject({ result: 'DONE', output: { omitted: expect.stringMatching(/too large/) } });
  });

  const circular = {};
  circular.self = circular;
  const deep = JSON.parse(`${'['.repeat(65)}${']'.repeat(65)}`);
  test.each([
    ['too long', 'x'.repeat(3_000_000), undefined, { truncated: true, bytes: 3_000_000 }],
    ['long once escaped', { text: '\u0001😀"'.repeat(200_000) }, undefined, { truncated: true }],
    [
      "past the server's limit",
      `${'x'.repeat(10_000)}!`,
      4096,
      { head: expect.stringMatching(/^x{1500}/), tail: expect.stringMatching(/x{1500}!$/) },
    ],
    ['circular', circular, undefined, { omitted: expect.stringMatching(/JSON/) }],
    ['too deep', deep, undefined, { omitted: expect.stringMatching(/deeper/) }],
  ])('survives an output that is %s', async (_, given, maxBytes, output) => {
    const machine = await updating(() => given, {}, { maxBytes });
    await machine.send(update('a'));
    expect(reportSchema.parse(machine.last())).toMatchObject({ result: 'DONE', output });
    expect(Buffer.byteLength(machine.reports().at(-1).text)).toBeLessThanOrEqual(maxBytes ?? LIMITS.reportBytes);
  });
});

describe('a run cut short', () => {
  const cutShort = async (options) => {
    const machine = await updating(never, options);
    await machine.send(update('a'));
    return { journal: machine.journal };
  };

  test('is reported as interrupted and not run again', async () => {
    const handler = vi.fn();
    const machine = await updating(handler, {}, await cutShort());
    await machine.send(update('a'));
    expect(machine.last()).toMatchObject({ result: 'FAILED', error: expect.stringMatching(/^Interrupted/) });
    expect(handler).not.toHaveBeenCalled();
  });

  test('is run again where the handler allows it', async () => {
    const machine = await updating((payload) => payload.version, { rerun: true }, await cutShort({ rerun: true }));
    expect(machine.last()).toMatchObject({ result: 'DONE', output: '2.0' });
  });

  test('is not run again for ever', async () => {
    const handler = vi.fn(never);
    const disk = await cutShort({ rerun: true });
    for (let life = 0; life < 4; life++) await updating(handler, { rerun: true }, disk);
    const machine = await updating(handler, { rerun: true }, disk);
    expect(machine.last().error).toMatch(/started 5 times/);
    expect(handler).toHaveBeenCalledTimes(4);
  });

  test('is checked where the handler expects a restart, even if the shutdown made it throw', async () => {
    const work = gate();
    const options = { afterRestart: ({ version }) => ({ version }) };
    const first = await updating(() => work.opened, options);
    await first.send(update('a'));
    const stopped = first.agent.stop();
    work.fail(new Error('killed by SIGTERM'));
    await stopped;
    expect(first.results()).toEqual(['ACKED']);

    const machine = await updating(never, options, { journal: first.journal });
    expect(machine.last()).toMatchObject({ result: 'DONE', output: { version: '2.0' } });
  });
});

describe('latest wins', () => {
  test('an older command never runs after a newer, restart or not; a retry and another target do', async () => {
    const ran = [];
    const handler = (_, { delivery }) => void ran.push(delivery.dispatchId);
    const first = await updating(handler);
    await first.send(version(3));
    const machine = await updating(handler, {}, { journal: first.journal });
    await machine.send(version(2));
    await machine.send(version(3, { dispatchId: 'retry' }));
    await machine.send(version(1, { targetId: 'other' }));
    expect(machine.last('v2')).toMatchObject({ result: 'FAILED', superseded: true });
    expect(ran).toEqual(['v3', 'retry', 'v1']);
  });

  test('word that a command is obsolete echoes its latest copy', async () => {
    const machine = await updating(() => {});
    await machine.send(version(3));
    const echoed = [];
    for (const copies of [[10, 11], [20]]) {
      await Promise.all(copies.map((sentAtMs) => machine.send(version(2, { sentAtMs }))));
      echoed.push(machine.last('v2').delivery.sentAtMs);
    }
    expect(echoed).toEqual([11, 20]);
  });

  test('each copy of a command that waits gets its own BUSY', async () => {
    const machine = await updating(never);
    await machine.send(version(1));
    for (const sentAtMs of [10, 11]) await machine.send(version(2, { sentAtMs }));
    expect([machine.results('v2'), machine.last('v2').delivery.sentAtMs]).toEqual([['BUSY', 'BUSY'], 11]);
  });

  test('a newer command waits until the older has ended', async () => {
    const work = gate();
    const machine = await updating(() => work.opened);
    await machine.send(version(1));
    await machine.send(version(2));
    await machine.clock.advance(2000);
    work.open();
    await settle();
    await machine.send(version(2));
    expect(machine.results('v2')).toEqual(['BUSY', 'READY', 'ACKED', 'DONE']);
  });

  test('a slow busy check lets neither a repeat nor an older command through', async () => {
    const check = gate();
    const handler = vi.fn();
    const machine = await updating(handler, { busy: () => check.opened });
    for (const sequence of [2, 2, 1]) await machine.send(version(sequence));
    check.open(false);
    await settle();
    expect(machine.last('v1').superseded).toBe(true);
    expect(handler).toHaveBeenCalledOnce();
  });
});

test('BUSY comes with no ack, and the same command runs later', async () => {
  const machine = await updating(never, { concurrency: 1, busy: vi.fn().mockReturnValueOnce(90) });
  for (const id of ['a', 'a', 'b']) await machine.send(update(id));
  await machine.clock.advance(2000);
  expect(machine.reports().map(({ body }) => [body.result, body.retryAfterSeconds])).toEqual([
    ['BUSY', 90],
    ['ACKED', undefined],
    ['BUSY', undefined],
  ]);
});

test('a flood of progress calls is thinned, and the last one is sent', async () => {
  const machine = await updating((_, { progress }) => {
    for (let call = 0; call < 1000; call++) progress();
    return never();
  });
  await machine.send(update('a'));
  await machine.clock.advance(1000);
  await machine.receipt('a');
  await machine.clock.advance(100_000);
  expect(machine.results()).toEqual(['ACKED', 'PROGRESS', 'PROGRESS']);
});

test('each connect is announced, with the acks that the last link may have lost', async () => {
  const machine = await updating(never, {}, { agentVersion: '1.2.0' });
  await machine.send(update('a'));
  await machine.clock.advance(60_000);
  machine.reconnect();
  const beats = machine.sent.filter(({ suffix }) => suffix === 'heartbeat').map(({ body }) => body);
  expect(beats.map(({ connected }) => connected)).toEqual([true, undefined, true]);
  expect(beats).toMatchObject(Array(3).fill({ agentVersion: '1.2.0', instance: beats[0].instance }));
  expect(machine.results()).toEqual(['ACKED', 'ACKED']);
});

test('stop takes nothing new, lets a handler finish, aborts the rest and leaves no timer', async () => {
  const work = gate();
  const signals = {};
  const machine = await updating((_, { delivery: { dispatchId }, signal }) => {
    signals[dispatchId] = signal;
    return dispatchId === 'quick' ? work.opened : never();
  });
  for (const id of ['quick', 'stuck']) await machine.send(update(id));
  const stopped = machine.agent.stop();
  await settle();
  await machine.send(update('new'));
  work.open();
  await machine.clock.advance(12_000);
  await stopped;
  expect(['quick', 'stuck', 'new'].map((id) => machine.last(id).result)).toEqual(['DONE', 'ACKED', 'BUSY']);
  expect([signals.quick.aborted, signals.stuck.aborted, machine.clock.timers.size]).toEqual([false, true, 0]);
});

test.each([
  [(agent) => agent.handle('tool_update', never), /no built-in type/],
  [(agent) => agent.handle('TOOL_UPDATE', never).handle('TOOL_UPDATE', never), /already has/],
  [(agent) => agent.handle('TOOL_UPDATE', never, { rerun: true, afterRestart: never }), /not both/],
])('a wrong registration is refused: %#', async (setUp, message) => {
  await expect(bootMachine(setUp)).rejects.toThrow(message);
});
