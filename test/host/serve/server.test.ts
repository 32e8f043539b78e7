import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { connect as connectTcp } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { expect, onTestFinished, test, vi } from 'vitest';
import { parse } from 'yaml';
import { createAgent } from '../../../lib/agent/index.ts';
import { createClient } from '../../../lib/client/index.ts';
import { silentLog } from '../../../lib/support/log.ts';
import { waybill } from '../../cli/run.ts';
import { update } from '../../deliveries/commands.ts';
import { inRepo, scratchFolder, startCli, startServe } from '../../support/processes.ts';
import { startTestServer } from '../../support/server.ts';
import { signInTo } from '../../support/sign-in.ts';

async function started(options = {}) {
  const server = await startTestServer(options);
  onTestFinished(server.stop);
  return server;
}

async function machineOn({ client }, machineId, handler = () => 'ran') {
  const { token: enrol } = await client.enrolment.createToken({});
  const agent = createAgent({ enrol, machineId, journalDir: scratchFolder(), heartbeatSeconds: 0.3, log: silentLog });
  onTestFinished(() => agent.stop({ graceSeconds: 0 }));
  await agent.handle('TOOL_UPDATE', handler).start();
}

test('the command starts with no options, stops cleanly, and finds its token and its work again', async () => {
  const cwd = scratchFolder();
  const first = await startServe([], { cwd });
  expect(first.api).toMatch(/^https:\/\/127\.0\.0\.1:\d+$/);
  const { token, authority, client } = signInTo(first);
  const { id } = await client.dispatch(update('m'));
  expect((await startCli(['serve'], { cwd }).ended).stderr).toContain('Another waybill serve is using');
  await expect(createClient({ url: first.api, token }).get(id)).rejects.toThrow('WAYBILL_CA');
  expect(await first.stop()).toMatchObject({ code: 0, stderr: '' });

  const second = await startServe([], { cwd });
  expect(await createClient({ url: second.api, token, ca: authority }).get(id)).toMatchObject({ requestedBy: 'admin' });
});

test('a command that left just before a kill is in doubt afterwards, though its agent never speaks again', async () => {
  const cwd = scratchFolder();
  const first = await startServe([], { cwd });
  const { token, authority, client } = signInTo(first);
  const { token: enrol } = await client.enrolment.createToken({});
  const agent = createAgent({ enrol, machineId: 'm', journalDir: scratchFolder(), log: silentLog });
  const killServer = () => new Promise(() => first.stop('SIGKILL'));
  await agent.handle('TOOL_UPDATE', () => {}, { busy: killServer }).start();
  await client.dispatch(update('m')).catch(() => {});
  await first.ended;
  await agent.stop({ graceSeconds: 0 });

  const again = createClient({ url: (await startServe([], { cwd })).api, token, ca: authority });
  const [{ id }] = (await again.list({ machineId: 'm' })).items;
  await again.cancel(id);
  await expect.poll(() => again.get(id)).toMatchObject({ status: 'CANCELLED', inDoubt: true });
});

test("a lost owner's token is replaced at the next start, and a new public name gets a certificate", async () => {
  const dataDir = scratchFolder();
  const first = await started({ dataDir });
  await first.stop();
  rmSync(first.tokenFile);
  const second = await started({ dataDir, publicUrl: 'https://waybill.example.com' });

  expect(second.token).not.toBe(first.token);
  const certificate = new X509Certificate(readFileSync(join(dataDir, 'tls/server.pem')));
  expect(certificate.checkHost('waybill.example.com')).toBeTruthy();
  expect(certificate.verify(new X509Certificate(first.authority).publicKey)).toBe(true);
});

test('neither a dispatch nor a result is answered before it is on disk', async () => {
  const server = await started();
  const { journal } = server.store.database;
  const append = journal.append.bind(journal);
  const order = [];
  vi.spyOn(journal, 'append').mockImplementation(async (number, changes) => {
    const docs = changes.map(({ doc = '' }) => doc).join();
    const what = ['"status":"PENDING"', '"result":"DONE"'].find((part) => docs.includes(part));
    if (what) await new Promise((resolve) => setTimeout(resolve, 300));
    await append(number, changes);
    if (what && !order.includes(what)) order.push(what);
  });
  const { connect: connectNats, credsAuthenticator } = await import('@nats-io/transport-node');
  const authenticator = credsAuthenticator(Buffer.from(server.natsCredentials));
  const nats = await connectNats({
    servers: server.broker.current().url,
    authenticator,
    inboxPrefix: 'machine.m.inbox',
  });
  onTestFinished(() => nats.close());

  const { id: dispatchId, type, targetId } = await server.client.dispatch(update('m'));
  order.push('answer');
  const report = JSON.stringify({ delivery: { dispatchId, type, targetId }, result: 'DONE' });
  expect((await nats.request('machine.m.delivery.result', report, { timeout: 30_000 })).json()).toEqual({
    stored: true,
  });
  order.push('receipt');
  expect(order).toEqual(['"status":"PENDING"', 'answer', '"result":"DONE"', 'receipt']);
});

test('dispatches that arrive together each get their own answer', async () => {
  const { client } = await started();
  const keyed = { ...update('twice'), idempotencyKey: 'k' };
  const requests = [update('a'), { ...update('b'), input: { version: 1 } }, keyed, keyed, update('c')];
  const send = () => Promise.all(requests.map((request) => client.dispatch(request).catch(({ code }) => code)));
  // The first round opens the connections, which would keep the calls apart.
  await send();
  const [a, b, first, second, c] = await send();

  expect([a.machineId, b, first.machineId, c.machineId]).toEqual(['a', 'INVALID_REQUEST', 'twice', 'c']);
  expect(second.id).toBe(first.id);
});

test('its broker is started again when it dies, and a rollout still reaches every machine once', async () => {
  const server = await started();
  const handler = vi.fn();
  const machines = ['a', 'b', 'c'];
  await Promise.all(machines.map((id) => machineOn(server, id, handler)));
  const { type, input } = update('any');
  const { id } = (await server.call('POST', '/v1/rollouts', { body: { type, input, machines, waves: [100] } })).body;
  await server.broker.current().stop('SIGKILL');

  await expect.poll(async () => (await server.call('GET', `/v1/rollouts/${id}`)).body.status).toBe('DONE');
  expect(handler).toHaveBeenCalledTimes(3);
});

test('a message that keeps failing is kept, shown, counted and redriven', async () => {
  const server = await started();
  const { env, store, engine, client } = server;
  const hide = store.byName.dispatch.hide.bind(store.byName.dispatch);
  vi.spyOn(store.byName.dispatch, 'hide').mockImplementation((receipts) => hide(receipts, 0));
  const spec = engine.specs.get('TOOL_UPDATE');
  engine.specs.delete('TOOL_UPDATE');
  await engine.queues.send('dispatch', [JSON.stringify(update('late'))]);
  await expect
    .poll(async () => (await server.call('GET', '/metrics')).body)
    .toContain('dead_letters{queue="dispatch"} 1');

  const [listed, doctor] = await Promise.all([
    waybill(['dead-letters', 'list', 'dispatch'], { env }),
    waybill(['doctor'], { env }),
  ]);
  expect(listed.stdout).toContain('"machineId":"late"');
  expect(doctor.stdout).toMatch(/OK +round trip.*FAIL +dead letters +1 in dispatch.*OK +disk.*OK +certificate/s);
  engine.specs.set('TOOL_UPDATE', spec);
  expect((await server.call('POST', '/v1/dead-letters/dispatch/redrive')).body).toEqual({ count: 1 });
  await expect.poll(async () => (await client.list({ machineId: 'late' })).items).toHaveLength(1);
  expect((await server.call('GET', '/v1/dead-letters/dispatch')).body).toEqual({ items: [] });
});

test('the example alerts watch series that are served, and stand for each CloudWatch alarm that applies', async () => {
  const server = await started();
  await machineOn(server, 'm');
  await server.client.wait(await server.client.dispatch(update('m')));
  const { rules } = parse(readFileSync(inRepo('examples/serve/alerts.yml'), 'utf8')).groups[0];
  // A halted rollout is the only one that is served just while it is so.
  const watched = rules.flatMap(({ expr }) => expr.match(/waybill_\w+/g) ?? []).filter((name) => !/halted/.test(name));
  const lines = async () => (await server.call('GET', '/metrics')).body.split('\n');
  const served = async () => (await lines()).map((line) => line.split(/[ {]/)[0]);

  await expect.poll(served).toEqual(expect.arrayContaining(watched));
  await expect.poll(lines).toContain('waybill_delivery_done_total{type="TOOL_UPDATE"} 1');
  const alarms = readFileSync(inRepo('cdk/alarms.ts'), 'utf8').matchAll(/([\w-]+)'?: {\n +summary:/g);
  const missing = [...alarms]
    .map(([, name]) => name)
    .filter((name) => !rules.some(({ labels }) => labels.alarm === name));
  expect(missing).toEqual(['table-throttled']);
});

test('a connection that says nothing, a slow request and a huge body are all ended', async () => {
  const timeouts = {
    handshakeTimeout: 500,
    headersTimeout: 500,
    requestTimeout: 1000,
    connectionsCheckingInterval: 100,
  };
  const { api, authority: ca, token } = await started({ timeouts });
  const place = { host: '127.0.0.1', port: Number(new URL(api).port) };
  const answerTo = (sent) => {
    const socket = connect({ ...place, ca }, () => socket.write(sent));
    return text(socket);
  };
  const post = `POST /v1/deliveries HTTP/1.1\r\nhost: x\r\nconnection: close\r\nauthorization: Bearer ${token}\r\n`;

  const [, ...answers] = await Promise.all([
    once(connectTcp(place).resume(), 'close'),
    answerTo(''),
    answerTo(post),
    answerTo(`${post}content-length: 100\r\n\r\n{`),
    answerTo(`${post}content-length: 9000000000\r\n\r\n`),
  ]);
  expect(answers.map((answer) => answer.slice(9, 12))).toEqual(['408', '408', '408', '413']);
});
