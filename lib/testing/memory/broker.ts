import { CONTROL, HEARTBEAT, INBOX, isCommandSuffix, PROBE_SUBJECT, parseSubject } from '../../protocol/subjects.ts';
import type { Random } from '../random.ts';

export interface BrokerMessage {
  subject: string;
  body: string;
  reply?: string | undefined;
}

export interface Connection {
  deliver(message: BrokerMessage): void;
  /** The server has closed it. */
  closed(cause: string): void;
}

export interface GatewayConnection extends Connection {
  takesReports: boolean;
}

export type BrokerEvent = BrokerMessage & {
  /** `sent`: a gateway began to publish it. `routed`: the broker had it, from anyone. `heard`: a gateway had it. */
  kind: 'sent' | 'routed' | 'heard';
};

/** Core NATS in memory: it keeps nothing, and a message that nobody is there for is gone. */
export class MemoryBroker {
  readonly maxBytes = 1_048_576;
  readonly watchers: ((event: BrokerEvent) => void)[] = [];
  readonly gateways = new Set<GatewayConnection>();
  readonly machines = new Map<string, Connection>();
  /** Further connections under an id that is in use. */
  readonly #twins = new Map<string, Connection[]>();
  /** The gateways' credentials are refused when they next connect. */
  refusesGateways = false;
  /** Subjects that gateways may not publish on. */
  denies: (subject: string) => boolean = () => false;
  readonly #random: Random;
  #up = true;

  constructor(random: Random) {
    this.#random = random;
  }

  get up(): boolean {
    return this.#up;
  }

  start(): void {
    this.#up = true;
  }

  stop(): void {
    this.#up = false;
    for (const connection of [...this.gateways, ...[...this.machines.keys()].flatMap((id) => this.#agentsOf(id))])
      connection.closed('The server went away');
  }

  join(machineId: string, connection: Connection): void {
    this.#setAgents(machineId, [...this.#agentsOf(machineId), connection]);
  }

  leave(machineId: string, connection: Connection): void {
    this.#setAgents(
      machineId,
      this.#agentsOf(machineId).filter((one) => one !== connection),
    );
  }

  #agentsOf(machineId: string): Connection[] {
    const first = this.machines.get(machineId);
    return first ? [first, ...(this.#twins.get(machineId) ?? [])] : [];
  }

  #setAgents(machineId: string, [first, ...twins]: Connection[]): void {
    if (first) this.machines.set(machineId, first);
    else this.machines.delete(machineId);
    if (twins.length > 0) this.#twins.set(machineId, twins);
    else this.#twins.delete(machineId);
  }

  tell(kind: BrokerEvent['kind'], message: BrokerMessage): void {
    for (const watcher of this.watchers) watcher({ ...message, kind });
  }

  /** False when it is for a machine, and no agent of that machine is connected. */
  route(message: BrokerMessage): boolean {
    this.tell('routed', message);
    const { machineId = '', suffix = '' } = parseSubject(message.subject) ?? {};
    if (message.subject === PROBE_SUBJECT || suffix === HEARTBEAT) {
      for (const gateway of this.gateways) gateway.deliver(message);
      if (this.#twins.has(machineId)) for (const agent of this.#agentsOf(machineId)) agent.deliver(message);
    } else if (isCommandSuffix(suffix) || suffix === CONTROL || suffix.startsWith(`${INBOX}.`)) {
      for (const agent of this.#agentsOf(machineId)) agent.deliver(message);
      return this.machines.has(machineId);
    } else {
      const group = [...this.gateways].filter(({ takesReports }) => takesReports);
      if (group.length > 0) this.#random.pick(group).deliver(message);
    }
    return true;
  }
}
