import { mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect } from '@nats-io/transport-node';
import { afterEach, beforeEach, expect, onTestFinished, test } from 'vitest';
import { natsAgentLink } from '../../lib/gateway/nats-link.ts';
import { startNatsServer } from '../../lib/host/nats-server.ts';
import { range } from '../../lib/support/lists.ts';
import { silentLog } from '../../lib/support/log.ts';

let dir;
let server;
beforeEach(async () => {
  dir = await mkdtemp(join(tmpdir(), 'link-'));
  await configure('');
  server = await startNatsServer({ configFile: join(dir, 'nats.conf') });
});
afterEach(async () => {
  await server.stop('SIGKILL');
  await rm(dir, { recursive: true });
});

const configure = (text) => writeFile(join(dir, 'nats.conf'), `ping_max: 2\n${text}`);
async function restartServer(config = '') {
  await server.stop();
  await configure(config);
  server = await startNatsServer({ port: server.port, configFile: join(dir, 'nats.conf') });
}
/** A signal takes a moment, in which a thread of the server can still answer. */
async function freezeServer() {
  process.kill(server.pid, 'SIGSTOP');
  const threads = `/proc/${server.pid}/task`;
  const stateOf = async (id) => (await readFile(`${threads}/${id}/stat`, 'utf8')).match(/\) (\w)/)[1];
  await expect
    .poll(async () => new Set(await Promise.all((await readdir(threads)).map(stateOf))))
    .toEqual(new Set('T'));
}
const withRights = (rights) => `authorization { users: [{ user: g, password: p, permissions: { ${rights} } }] }`;
const login = (password) => async () => JSON.stringify({ username: 'g', password });
const confirmed = (...denied) => ({ kind: 'confirmed', denied: new Set(denied), unheard: new Set() });
const command = (machineId, body = '{}') => ({ subject: `machine.${machineId}.tool-update`, body });

function gateway(options = {}, onMessage = (_body) => {}) {
  const link = natsAgentLink({ urls: [server.url], log: silentLog, ...options });
  const states = [];
  const heard = [];
  link.start({
    up: () => states.push('up'),
    down: (cause) => states.push(cause),
    message(subject, bytes, reply) {
      const body = Buffer.from(bytes).toString();
      onMessage(body);
      heard.push({ subject, body, reply });
    },
  });
  onTestFinished(() => link.stop());
  const state = () => expect.poll(() => states.at(-1));
  return { link, states, heard, state, on: (end) => heard.filter(({ subject }) => subject.endsWith(end)) };
}

async function client(signIn = {}) {
  const connection = await connect({ servers: server.url, reconnect: false, ...signIn });
  onTestFinished(() => connection.close());
  return connection;
}

test('every gateway hears heartbeats and probes, and one of them each report', async () => {
  const [a, b] = [gateway(), gateway()];
  await Promise.all([a.state().toBe('up'), b.state().toBe('up')]);
  const agent = await client();
  const reports = ['delivery.result', 'execution.acknowledge', 'installed-agent', 'script-execution.result'];
  for (const index of range(50)) for (const suffix of reports) agent.publish(`machine.m-${index}.${suffix}`, '{}');
  agent.publish('machine.m-1.heartbeat', '{}');
  await agent.flush();
  await a.link.send([{ subject: 'waybill.probe', body: 'p' }, command('m-1')]);
  for (const one of [a, b]) {
    await expect.poll(() => one.on('probe')).toHaveLength(1);
    expect(one.on('heartbeat')).toEqual([{ subject: 'machine.m-1.heartbeat', body: '{}', reply: undefined }]);
  }
  for (const suffix of reports) expect(a.on(suffix).length + b.on(suffix).length).toBe(50);
  expect(a.heard.length + b.heard.length).toBe(204);
});

test('commands arrive in order, and a reply made just before stop is sent', async () => {
  const { link, state, heard } = gateway();
  await state().toBe('up');
  const agent = await client();
  const got = [];
  agent.subscribe('machine.m-1.tool-update', { callback: (_, message) => void got.push(message.string()) });
  const answer = agent.request('machine.m-1.delivery.result', 'é', { timeout: 60_000 });
  await expect.poll(() => heard[0]?.body).toBe('é');
  const bodies = range(5000).map((index) => `✓${index}`);
  expect(await link.send(bodies.map((body) => command('m-1', body)))).toEqual(confirmed());
  link.reply(heard[0].reply, 'stored');
  await link.stop();
  expect((await answer).string()).toBe('stored');
  expect(got).toEqual(bodies);
  expect(await link.send([])).toMatchObject({ kind: 'inDoubt' });
});

test('a watched command is unheard only while nobody is subscribed, and a stream is somebody', async () => {
  await restartServer(`jetstream { store_dir: "${dir}" }\n${withRights('publish: ">", subscribe: ">"')}`);
  const { link, state } = gateway({ credentials: login('p') });
  await state().toBe('up');
  const agent = await client({ user: 'g', pass: 'p' });
  const stream = { name: 'kept', subjects: ['machine.kept.*'] };
  await agent.request('$JS.API.STREAM.CREATE.kept', JSON.stringify(stream), { timeout: 60_000 });
  agent.subscribe('machine.on.>');
  await agent.flush();
  const watched = (machineId) => ({ ...command(machineId), isWatched: true });
  const batches = [['on', 'off', 'kept'].map(watched), [command('off')], ['off', 'on'].map(watched)];

  for (const _ of range(20)) {
    const outcomes = await Promise.all(batches.map((batch) => link.send(batch)));
    const places = outcomes.map(({ unheard }, index) => [...unheard].map((one) => batches[index].indexOf(one)));
    expect(places).toEqual([[1], [], [0]]);
  }
});

test('a refused subject is named to its own send alone', async () => {
  await restartServer(`max_payload: 1024\n${withRights('publish: { deny: "machine.bad.>" }')}`);
  const { link, state, states } = gateway({ credentials: login('p') });
  await state().toBe('up');
  expect(link.maxBytes()).toBe(1024);
  for (const _ of range(20)) {
    const sends = [link.send([command('good'), command('bad')]), link.send([command('good')])];
    expect(await Promise.all(sends)).toEqual([confirmed('machine.bad.tool-update'), confirmed()]);
  }
  const unsendable = [command('*'), command('a b'), command('big', 'x'.repeat(1025))];
  expect(await link.send([...unsendable, command('good')])).toEqual(confirmed(...unsendable.map((it) => it.subject)));
  expect(states).toEqual(['up']);
});

test('a send during an outage is never confirmed, and the link comes back with its subscriptions', async () => {
  const { link, state, heard } = gateway();
  await state().toBe('up');
  await freezeServer();
  const cut = link.send([command('m-1')]);
  await server.stop('SIGKILL');
  expect(await cut).toMatchObject({ kind: 'inDoubt' });
  await state().toMatch(/refused/);
  expect(await link.send([command('m-1')])).toMatchObject({ kind: 'inDoubt' });
  await restartServer();
  await state().toBe('up');
  (await client()).publish('machine.m-1.installed-agent', '{}');
  await expect.poll(() => heard).toHaveLength(1);
});

test('a server that has stopped answering is given up at the deadline', async () => {
  const { link, state, states } = gateway({ answerMs: 500 });
  await state().toBe('up');
  await freezeServer();
  // More than the socket's buffers hold.
  const large = range(30).map(() => command('m-1', 'x'.repeat(1_000_000)));
  expect(await link.send(large)).toEqual({ kind: 'inDoubt', cause: 'The server does not answer' });
  await expect.poll(() => states).toContain('The server does not answer');
  process.kill(server.pid, 'SIGCONT');
  await state().toBe('up');
});

test('credentials are read again after each refusal, however many there are', async () => {
  await restartServer(withRights(''));
  const unreadable = () => Promise.reject(new Error('No secret'));
  const secrets = [unreadable, async () => 'hunter2', login('a'), login('b'), login('c'), login('p')];
  const { state, states } = gateway({ credentials: () => secrets.shift()() });
  await state().toBe('up');
  expect(states).toEqual(['No secret', expect.stringMatching(/\.creds/), expect.stringMatching(/authoriz/i), 'up']);
  expect(states.join()).not.toContain('hunter2');
});

test.each([
  ['denied', withRights('subscribe: { deny: "machine.*.delivery.result" }'), /Permissions Violation/],
  ['over the limit', `max_subscriptions: 3\n${withRights('')}`, /maximum subscriptions/],
])('the link is never up with a subscription that is %s', async (_, config, cause) => {
  await restartServer(config);
  const { state, states } = gateway({ credentials: login('p') });
  await state().toMatch(cause);
  expect(states).not.toContain('up');
});

test('a subscription that the server takes away brings the link down', async () => {
  await restartServer(withRights(''));
  const { state } = gateway({ credentials: login('p') });
  await state().toBe('up');
  await configure(withRights('subscribe: { deny: "machine.*.installed-agent" }'));
  process.kill(server.pid, 'SIGHUP');
  await state().toMatch(/Permissions Violation/);
});

test('a tls:// address never falls back to plain text', async () => {
  await gateway({ urls: [server.url.replace('nats:', 'tls:')] })
    .state()
    .toMatch(/does not support 'tls'/);
});

test('a listener that throws does not deafen the link', async () => {
  const { state, heard } = gateway({}, JSON.parse);
  await state().toBe('up');
  const agent = await client();
  for (const body of ['{', '{}']) agent.publish('machine.m-1.heartbeat', body);
  await expect.poll(() => heard).toMatchObject([{ body: '{}' }]);
});

test('a gateway that leaves loses no report, and takes none after a reconnect', async () => {
  const [leaving, staying] = [gateway(), gateway()];
  await Promise.all([leaving.state().toBe('up'), staying.state().toBe('up')]);
  const report = (agent) => range(2000).map(() => agent.publish('machine.m-1.delivery.result', '{}'));
  report(await client());
  await leaving.link.leave();
  const taken = leaving.heard.length;
  await expect.poll(() => staying.heard.length).toBe(2000 - taken);

  await restartServer();
  await expect.poll(() => leaving.states.filter((state) => state === 'up')).toHaveLength(2);
  const agent = await client();
  report(agent);
  agent.publish('machine.m-1.heartbeat', '{}');
  await expect.poll(() => leaving.on('heartbeat')).toHaveLength(1);
  expect(leaving.on('result')).toHaveLength(taken);
});
