import { readFile } from 'node:fs/promises';
import { connect } from '@nats-io/transport-node';
import { parse } from 'csv-parse/sync';
import { describe, expect, onTestFinished, test } from 'vitest';
import { scriptHandler } from '../../lib/agent/index.ts';
import { encodeCursor } from '../../lib/protocol/pages.ts';
import { range } from '../../lib/support/lists.ts';
import { needs } from '../support/needs.ts';
import { script, update, withConsole } from './rig.ts';

const fail = () => Promise.reject(new Error('bad checksum'));
const scripts = () => ({ SCRIPT_EXECUTION: scriptHandler() });

describe.runIf(needs('chromium'))('watching and steering in the console', () => {
  let stack, client, tab, start;
  withConsole({}, (rig) => ({ stack, client, tab, start } = rig));

  const send = (machineId, command, more) => client.dispatch({ machineId, ...command, ...more });
  const open = ({ id }) => tab.visit(`${id.startsWith('r-') ? 'rollouts' : 'deliveries'}/${id}`);
  const reaches = ({ id }, status) => expect.poll(() => client.rollouts.get(id)).toMatchObject({ status });

  test('a retried delivery links to its retry, and offers no retry that would send nothing', async () => {
    await start(['flaky'], () => ({ TOOL_UPDATE: fail }));
    const first = await client.wait(await send('flaky', update('1')));
    await open(first);
    await tab.button('Retry').click();
    const retry = await client.wait(await client.retry(first));
    await tab.button('Retry', tab.dialog).click();
    await expect.poll(() => tab.dialog.innerText()).toContain('Nothing was sent: local has retried it already');
    await tab.page.keyboard.press('Escape');

    await expect.poll(tab.text).toContain(`It was retried as ${retry.id}.`);
    expect(await tab.text()).not.toContain('unless you retry it');
    expect(await tab.offered()).toEqual([]);
    await tab.checkOnPhone('retried');

    await client.wait(await send('flaky', update('2')));
    await tab.page.locator('.notice').getByRole('link', { name: retry.id }).click();
    await expect.poll(tab.text).toContain('It cannot be retried. A newer delivery');
    expect(await tab.offered()).toEqual([]);
  });

  test('a rollout in which all failed is red, and once retried links to its retry and offers no other', async () => {
    await start(['bad-1', 'bad-2'], () => ({ TOOL_UPDATE: fail }));
    const rollout = await client.rollouts.start({ ...update('3'), machines: ['bad-1', 'bad-2'], waves: [100] });
    await reaches(rollout, 'HALTED');
    await client.rollouts.resume(rollout.id);
    await reaches(rollout, 'DONE');
    await open(rollout);
    await expect.poll(() => tab.page.locator('.title .badge.bad').allInnerTexts()).toEqual(['FAILED']);
    expect(await tab.press('Retry failed')).toContain('to 2 machines');
    await expect.poll(tab.text).toContain('Retry of');

    await open(rollout);
    const { retriedAs } = await client.rollouts.get(rollout.id);
    await tab.page.locator('.notice').getByRole('link', { name: retriedAs }).waitFor();
    expect(await tab.offered()).toEqual([]);
    await tab.checkOnPhone('rollout-failed');
  });

  test("after a cancel, each wave's counts add up to its total", async () => {
    const { id } = await client.rollouts.start({
      ...update('4'),
      machines: range(7).map((n) => `away-${n}`),
      waves: [30, 100],
    });
    await open({ id });
    await tab.press('Cancel rollout');
    await expect.poll(tab.badges).toEqual(['CANCELLED']);
    const waves = (await tab.rows('Waves')).map((row) => row.split('%')[1].match(/\d+/g).map(Number));
    expect(waves.map(([total]) => total)).toEqual(waves.map(([, ...parts]) => parts.reduce((a, b) => a + b)));
    expect(waves[0][0] + waves[1][0]).toBe(7);
  });

  test('a long name cuts no cause on the Overview, and on a phone nothing is off the screen', async () => {
    await send('x'.repeat(128), update('1'));
    await tab.visit('');
    await expect.poll(() => tab.rows('Not there yet')).toEqual([expect.stringContaining('xxx')]);
    const isCut = (cell) => cell.scrollWidth > cell.clientWidth || cell.scrollHeight > cell.clientHeight;
    const causes = await tab.card('Not there yet').locator('[data-label=Why], [data-label=Why] > *').all();
    expect(await Promise.all(causes.map((cause) => cause.evaluate(isCut)))).toEqual([false, false]);
    await tab.checkOnPhone('overview');
    for (const place of ['deliveries', 'rollouts', `machines/${'x'.repeat(128)}`]) {
      await tab.visit(place);
      await tab.page.locator('[data-label=Why]').first().waitFor();
      await tab.checkOnPhone(place.slice(0, 10).replace('/', '-'));
    }
  });

  test('Back and reload return to the row on page 3', async () => {
    await client.dispatchMany(range(150).map((n) => ({ machineId: 'many', ...update('1', `tool-${n}`) })));
    await tab.visit('deliveries?machineId=many');
    for (const page of [1, 2]) {
      await expect.poll(tab.text).toContain(`Page ${page}`);
      await tab.page.locator('button[aria-disabled=false]', { hasText: 'Next' }).click();
    }
    await expect.poll(tab.text).toContain('Page 3');
    const link = tab.page.locator('tbody tr').nth(40).getByRole('link').first();
    const href = await link.getAttribute('href');
    await link.click();
    await tab.card('Timeline').waitFor();

    const focused = () =>
      tab.page.evaluate(() => {
        const { top } = document.activeElement.getBoundingClientRect();
        return top > 0 && top < innerHeight && document.activeElement.getAttribute('href');
      });
    for (const move of ['goBack', 'reload']) {
      await tab.page[move]();
      await expect.poll(focused).toBe(href);
      expect(await tab.text()).toContain('Page 3');
    }
  });

  test('a machine is found by part of its name in any case, and filters offer choices', async () => {
    const profile = { facts: { os: 'linux', hostname: '<b>seven</b>' }, installed: () => ({ backup: '1.2.3' }) };
    await start(['laptop-7'], () => ({}), profile);
    await client.machines.setTags('laptop-7', { site: 'Oslo' });
    for (const typed of ['Laptop-7', 'laptop', 'laptop 7?']) {
      await tab.visit('rollouts');
      await tab.page.getByRole('heading', { name: 'Rollouts' }).waitFor();
      await tab.fill({ Find: typed });
      await tab.page.keyboard.press('Enter');
      await expect.poll(tab.text).toMatch(typed.includes('?') ? /No machine matches/ : /^laptop-7\s+ONLINE/);
      expect(await tab.page.getByRole('alert').count()).toBe(0);
    }

    await tab.visit('machines');
    await tab.page.locator('datalist option[value="site=Oslo"]').waitFor({ state: 'attached' });
    await tab.fill({ Tag: 'oslo' });
    await tab.page.keyboard.press('Enter');
    await expect.poll(() => tab.rows()).toEqual([expect.stringContaining('laptop-7')]);
    await tab.page.getByRole('link', { name: 'laptop-7' }).click();
    await expect.poll(tab.text).toMatch(/hostname\s+<b>seven<\/b>.*backup\s+1\.2\.3/s);

    await tab.visit('deliveries?machineId=LAPTOP');
    await expect.poll(tab.text).toContain('Did you mean laptop-7?');
    await tab.page.getByLabel('Type').selectOption('CLIENT_UNINSTALL');
    await expect.poll(() => tab.page.url()).toContain('type=CLIENT_UNINSTALL');
  });

  test('a search reads on past the empty pages of a large fleet', async () => {
    const first = (url) => url.searchParams.has('search') && !url.searchParams.has('cursor');
    await tab.page.route(first, (call) => call.fulfill({ json: { items: [], cursor: encodeCursor('a') } }));
    await tab.visit('machines?search=top-7');
    await expect.poll(() => tab.rows('Machines')).toEqual([expect.stringContaining('laptop-7')]);
    await tab.visit('deliveries?machineId=top-7');
    await expect.poll(tab.text).toContain('Did you mean laptop-7?');
  });

  test('a never-seen machine with a waiting delivery is listed, and is no error', async () => {
    await send('LAPTOP-7', update('1'));
    await tab.visit('machines');
    await expect.poll(() => tab.rows('Never seen')).toContainEqual(expect.stringMatching(/LAPTOP-7\s+1\s+laptop-7/));
    await tab.checkOnPhone('machines');
    await tab.page.getByRole('link', { name: 'LAPTOP-7', exact: true }).click();
    await expect.poll(tab.text).toMatch(/NEVER SEEN.*Did you mean laptop-7\?.*waiting for the machine/s);
    expect(await tab.page.getByRole('alert').count()).toBe(0);
    await tab.checkOnPhone('unseen');
  });

  test('shows what was sent without its secret, follows the output, and stops it', async () => {
    await start(['runner'], scripts);
    const code = 'echo "<i>first</i> $KEY"; sleep 600';
    const delivery = await send('runner', script(code, { secrets: { KEY: 'hunter2-hunter2' } }));
    await open(delivery);
    await expect.poll(() => tab.card('Live output').innerText()).toContain('<i>first</i>');
    expect(await tab.page.getByRole('figure', { name: 'code' }).locator('pre').textContent()).toBe(code);
    expect(await tab.text()).toContain('"KEY": "[secret]"');
    expect(await tab.text()).not.toContain('hunter2');
    await tab.checkOnPhone('running');

    expect(await tab.press('Stop')).toContain('This tells runner to end');
    await expect.poll(tab.text).toMatch(/runner stopped it on request.*<i>first<\/i>.*STOPPING\s+by local/s);
  });

  test("stops a rollout's running commands", async () => {
    const { id } = await client.rollouts.start({
      ...script('sleep 600', { executionId: 'e-2' }),
      machines: ['runner'],
    });
    const statuses = async () => (await client.list({ rolloutId: id })).items.map((one) => one.reason ?? one.status);
    await expect.poll(statuses).toEqual(['ACKED']);
    await open({ id });
    await expect.poll(() => tab.card('Input').innerText()).toContain('sleep 600');
    expect(await tab.press('Stop')).toContain('running it to stop (1)');
    await expect.poll(statuses).toEqual(['STOPPED']);
  });

  test('says that a list leaves outputs out, and exports them whole as text', async () => {
    await start(['writer'], () => ({ TOOL_UPDATE: () => `=1+1${'x'.repeat(50_000)}` }));
    await client.wait(await send('writer', update('7.7')));
    await tab.visit('deliveries?machineId=writer');
    await expect.poll(() => tab.rows()).toEqual([expect.stringMatching(/backup 7\.7.*not shown/s)]);
    await tab.button('Export').click();
    await tab.page.getByLabel('Add what was sent').check();
    await tab.checkOnPhone('export');
    async function download() {
      const [file] = await Promise.all([tab.page.waitForEvent('download'), tab.button('Download').click()]);
      return readFile(await file.path(), 'utf8');
    }
    const input = JSON.stringify(update('7.7').input);
    expect(parse(await download(), { columns: true, bom: true })).toMatchObject([
      { machineId: 'writer', output: `'=1+1${'x'.repeat(50_000)}`, input },
    ]);
    await tab.page.getByLabel('Format').selectOption('jsonl');
    expect(JSON.parse(await download())).toMatchObject({ machineId: 'writer', status: 'DONE' });
    await tab.fill({ 'Created before': '2020-01-01T00:00' });
    expect(await download()).toBe('');
    await tab.page.keyboard.press('Escape');
  });

  test('asks for an input that a GET leaves out, as it does through the HTTP API on AWS', async () => {
    const [listed] = (await client.list({ machineId: 'writer' })).items;
    const json = { ...listed, inputOmitted: true };
    await tab.page.route(`**/v1/deliveries/${listed.id}`, (call) => call.fulfill({ json }));
    await open(listed);
    await expect.poll(() => tab.card('Input').innerText()).toContain('"version": "7.7"');
    await tab.visit('rollouts');
  });

  test.each([
    ['has gone', (call) => call.abort()],
    ['hangs', () => {}],
  ])("a finished delivery's page stops saying Live when the server %s", async (_, answer) => {
    await open((await client.list({ machineId: 'writer' })).items[0]);
    await tab.card('Output').waitFor();
    await tab.button('Live').waitFor();
    await tab.page.route('**/api/**', answer);
    await tab.button('No answer').waitFor({ timeout: 20_000 });
    await tab.page.unrouteAll({ behavior: 'ignoreErrors' });
    await tab.page.reload();
  });

  test('says when a window next opens, and which delivery another waits for', async () => {
    const held = await send('writer', update('8'), { maintenanceWindow: 'later' });
    await open(held);
    await expect
      .poll(tab.text)
      .toMatch(/Waiting for the maintenance window later\. The window next opens at .*\d\d:00:00/);
    await open(await send('runner', update('8'), { after: held.id }));
    await tab.page.locator('.notice').getByRole('link', { name: held.id }).waitFor();
  });

  test('marks as in doubt a cancel of what was sent and never answered', async () => {
    const deaf = await connect({ servers: stack.nats });
    onTestFinished(() => deaf.close());
    deaf.subscribe('machine.deaf.>');
    deaf.publish('machine.deaf.heartbeat', JSON.stringify({ agentVersion: '1.0.0' }));
    await deaf.flush();
    const delivery = await send('deaf', update('9'));
    await open(delivery);
    await expect.poll(() => tab.card('Timeline').innerText()).toContain('SENT');
    await tab.press('Cancel delivery');
    await expect.poll(tab.badges).toEqual(['CANCELLED', 'IN DOUBT']);
    expect(await tab.text()).toMatch(/CANCELLED\s+by local/);
  });

  test('warns of two agents with one id', async () => {
    const twins = await start(['twin', 'twin'], () => ({}), { heartbeatSeconds: 0.3 });
    await tab.visit('machines/twin');
    await expect.poll(tab.text).toMatch(/CONFLICT.*Two agents use this id/s);
    await Promise.all(twins.map((twin) => twin.stop()));
  });
});
