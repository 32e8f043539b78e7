import * as z from 'zod';
import { defineSpec } from '../../../lib/specs/spec.ts';
import { createTestFleet } from '../../../lib/testing/index.ts';

/** Long enough for probes to be trusted. */
const WARM_UP_SECONDS = 170;

/** A fleet on default settings with one machine, `m-1`, and one type of its own, `JOB`, whose hooks keep a record. */
export async function warmFleet({ defaults = {}, settings = {}, ...options } = {}) {
  const hooks = [];
  const runs = [];
  const hook = ({ id, status }) => void hooks.push([id, status]);
  const input = z.looseObject({ seconds: z.number().default(0) });
  const job = defineSpec({ type: 'JOB', input, subject: 'job', onDone: hook, onFailed: hook });
  const fleet = createTestFleet({ specs: [job], settings: { delivery: { defaults }, ...settings }, ...options });
  const addMachine = (id, own = {}) =>
    fleet.addMachine(id, own).handle(job, async ({ seconds }, { delivery }) => {
      runs.push(delivery.dispatchId);
      await fleet.sleep(seconds);
    });
  const machine = addMachine('m-1');
  const sends = [];
  fleet.broker.watchers.push(({ kind, body }) => {
    if (kind === 'sent' && body.includes('"dispatchId"')) sends.push(JSON.parse(body).delivery.dispatchId);
  });
  await fleet.advance(WARM_UP_SECONDS);
  return {
    fleet,
    machine,
    addMachine,
    hooks,
    runs,
    sends,
    send: (more = {}) => fleet.client.dispatch({ type: 'JOB', machineId: 'm-1', ...more }),
    get: (delivery) => fleet.client.get(delivery),
    /** A send that is replaced before any heartbeat spends no attempt, so a test that counts sends starts here. */
    async untilJustBeforeHeartbeat() {
      let hasBeaten = false;
      fleet.broker.watchers.push(({ subject }) => (hasBeaten ||= subject === 'machine.m-1.heartbeat'));
      await fleet.runUntil(() => hasBeaten);
      await fleet.advance(55);
    },
    async settled(delivery) {
      await fleet.runUntilSettled();
      return fleet.client.get(delivery);
    },
    /** Brings the mishap on the first call that fits, and answers a function that says whether it has. */
    once(fits, mishap) {
      let hit = false;
      fleet.intercept = (call) => {
        if (hit || !fits(call)) return undefined;
        hit = true;
        return mishap;
      };
      return () => hit;
    },
  };
}

export const writesRow = (call, text = '') =>
  call.operation === 'table.put' && call.args[0].pk.startsWith('M#') && call.args[0].doc.includes(text);
