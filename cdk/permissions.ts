import { type IGrantable, type IRole, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import { Secret } from 'aws-cdk-lib/aws-secretsmanager';
import type { Construct } from 'constructs';
import { ENROLMENT_PARTITIONS, SIGNERS } from '../lib/store/keys.ts';
import { ENV, type FunctionName, type QueueName, TABLE, USES_SEALING_KEY } from '../lib/store/topology.ts';
import type { Storage } from './storage.ts';

type TableAction = 'GetItem' | 'BatchGetItem' | 'Query' | 'PutItem' | 'BatchWriteItem';

interface Needs {
  table: readonly TableAction[];
  /** The only partitions that it may touch, as patterns. Default: all. */
  partitions?: readonly string[];
  readsDueIndex?: true;
  sendsTo: readonly QueueName[];
  /** Besides a function's trigger, which grants its own. */
  pollsFrom?: readonly QueueName[];
  announces?: true;
}

const READ_WRITE = ['GetItem', 'BatchGetItem', 'Query', 'PutItem', 'BatchWriteItem'] as const;

/** Lets the grantee read the secrets that the settings name. */
export function grantSecrets(scope: Construct, grantee: IGrantable, given: readonly (string | undefined)[]): void {
  const names = [...new Set(given.filter((name) => name !== undefined))];
  if (names.length === 0) return;
  // Secrets Manager ends each ARN with six characters of its own.
  const arnOf = (name: string, index: number) =>
    name.startsWith('arn:') ? name : `${Secret.fromSecretNameV2(scope, `Secret${index}`, name).secretArn}-??????`;
  grantee.grantPrincipal.addToPrincipalPolicy(
    new PolicyStatement({ actions: ['secretsmanager:GetSecretValue'], resources: names.map(arnOf) }),
  );
}

/** What each part's code calls. No part may scan, update in place, or touch a dead-letter queue. */
const NEEDS: Record<FunctionName | 'gateway' | 'enrol' | 'nats', Needs> = {
  dispatch: { table: READ_WRITE, sendsTo: ['outbound', 'result', 'dispatch'] },
  ack: { table: READ_WRITE, sendsTo: ['outbound', 'result', 'ack'] },
  complete: { table: READ_WRITE, sendsTo: ['outbound', 'result'], announces: true },
  sweep: { table: READ_WRITE, readsDueIndex: true, sendsTo: ['outbound', 'result', 'sweep', 'watchdog'] },
  watchdog: { table: READ_WRITE, readsDueIndex: true, sendsTo: ['outbound', 'result'] },
  api: { table: READ_WRITE, readsDueIndex: true, sendsTo: ['outbound', 'result', 'send'] },
  gateway: { table: READ_WRITE, sendsTo: ['ack', 'result', 'outbound'], pollsFrom: ['outbound', 'send'] },
  // These two face the internet, so they cannot read or write a delivery.
  enrol: { table: ['GetItem', 'BatchGetItem', 'PutItem'], partitions: ENROLMENT_PARTITIONS, sendsTo: [] },
  nats: { table: ['Query'], partitions: [SIGNERS.pk], sendsTo: [] },
};

/** Gives a part's role what it needs, and answers the environment that names those resources and no others. */
export function connect(part: keyof typeof NEEDS, role: IRole, storage: Storage): Record<string, string> {
  const { table, queues, bus } = storage;
  const needs = NEEDS[part];
  const { sendsTo, pollsFrom = [] } = needs;
  const allow = (
    service: string,
    actions: readonly string[],
    resources: string[],
    conditions?: Record<string, unknown>,
  ) => {
    if (resources.length === 0) return;
    role.addToPrincipalPolicy(
      new PolicyStatement({ actions: actions.map((one) => `${service}:${one}`), resources, conditions }),
    );
  };
  const arnsOf = (names: readonly QueueName[]) => names.map((name) => queues[name].queueArn);

  const within = needs.partitions && { 'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': needs.partitions } };
  allow('dynamodb', needs.table, [table.tableArn], within);
  if (needs.readsDueIndex) allow('dynamodb', ['Query'], [`${table.tableArn}/index/${TABLE.dueIndex.name}`]);
  // These three and SendMessage cover their batch calls too.
  allow('sqs', ['ReceiveMessage', 'DeleteMessage', 'ChangeMessageVisibility'], arnsOf(pollsFrom));
  allow('sqs', ['SendMessage'], arnsOf(sendsTo));
  if (needs.announces) allow('events', ['PutEvents'], [bus.eventBusArn]);
  const keyArn = USES_SEALING_KEY.includes(part) && storage.sealingKey.secretArn;
  if (keyArn) allow('secretsmanager', ['GetSecretValue'], [keyArn]);
  return {
    [ENV.table]: table.tableName,
    ...(keyArn && { [ENV.sealingKey]: keyArn }),
    ...Object.fromEntries([...sendsTo, ...pollsFrom].map((name) => [ENV.queueUrl(name), queues[name].queueUrl])),
    ...(needs.announces && { [ENV.bus]: bus.eventBusName }),
  };
}
