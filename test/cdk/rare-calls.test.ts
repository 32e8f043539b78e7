// Some calls are made only after a fault, which a run of the template does not meet. The simulation does.
import { afterAll, expect, test, vi } from 'vitest';
import { range } from '../../lib/support/lists.ts';
import { simulate } from '../simulation/simulate.ts';
import { isAllowed } from './world/iam.ts';
import { arn, resolveTemplate } from './world/resolve.ts';
import { outlineOf, removeSynths, resourcesOf, synth, withoutValidator } from './world/synth.ts';

const calls = vi.hoisted(() => new Set());
vi.mock('../../lib/testing/faulty-ports.ts', async (original) => {
  const real = await original();
  const recording = (weather) => ({
    clock: weather.clock,
    random: weather.random,
    mishapOf(call) {
      const { process, operation, args } = call;
      calls.add([process, operation, ...(operation.startsWith('queues') ? [args[0]] : [])].join(' '));
      return weather.mishapOf(call);
    },
  });
  return { ...real, faultyPorts: (ports, proc, weather) => real.faultyPorts(ports, proc, recording(weather)) };
});
afterAll(removeSynths);

const ACTIONS = {
  'table.get': 'dynamodb:GetItem',
  'table.getMany': 'dynamodb:BatchGetItem',
  'table.put': 'dynamodb:PutItem',
  'table.putMany': 'dynamodb:BatchWriteItem',
  'table.deleteMany': 'dynamodb:BatchWriteItem',
  'table.query': 'dynamodb:Query',
  'table.due': 'dynamodb:Query',
  'queues.send': 'sqs:SendMessage',
  'queues.receive': 'sqs:ReceiveMessage',
  'queues.delete': 'sqs:DeleteMessage',
  'queues.hide': 'sqs:ChangeMessageVisibility',
  'bus.publish': 'events:PutEvents',
};

test('the template allows every call that is made under simulated faults', async () => {
  for (const seed of range(60)) await simulate(seed + 1);
  const template = resolveTemplate(withoutValidator(() => synth(outlineOf())).template, 'https://sqs');
  const all = (type) => resourcesOf(template, type);
  const table = arn('dynamodb', `table/${all('DynamoDB::Table')[0].id}`);
  const roleOf = (name) =>
    name === 'gateway'
      ? all('ECS::TaskDefinition')[0].TaskRoleArn
      : all('Lambda::Function').find(({ FunctionName }) => FunctionName === `waybill-acme-${name}`).Role;
  const others = { 'table.due': `${table}/index/due`, 'bus.publish': arn('events', 'event-bus/waybill-acme') };
  const isDenied = (call) => {
    const [name, operation, queue] = call.split(' ');
    const resource = queue ? arn('sqs', `waybill-acme-${queue}`) : (others[operation] ?? table);
    return !isAllowed(template, { role: roleOf(name), action: ACTIONS[operation], resource });
  };
  expect(new Set([...calls].map((call) => call.split(' ')[0])).size).toBe(7);
  expect([...calls].filter(isDenied)).toEqual([]);
});
