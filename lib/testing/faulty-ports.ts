import type { Ports } from '../store/ports.ts';
import type { Clock } from '../support/clock.ts';
import type { Call, Mishap } from './faults.ts';
import type { Random } from './random.ts';
import type { VirtualProcess } from './virtual-process.ts';

export interface Weather {
  clock: Clock;
  random: Random;
  mishapOf(call: Call): Mishap | undefined;
}

const LONGEST_CALL_MS = 4;

/** `part` thins out a batch when the call is to fail in part. */
type Apply<T> = (part: <Entry>(batch: readonly Entry[]) => readonly Entry[]) => Promise<T>;
export type Interceptor = <T>(operation: string, args: readonly unknown[], apply: Apply<T>) => Promise<T>;

const whole = <Entry>(batch: readonly Entry[]) => batch;

/** Makes each of a process's calls take time, and meet whatever mishap is in store for it. */
export function gateOf(proc: VirtualProcess, { clock, random, mishapOf }: Weather): Interceptor {
  return (operation, args, apply) =>
    new Promise((resolve, reject) => {
      if (!proc.alive) return;
      const mishap = mishapOf({ process: proc.name, operation, args });
      if (mishap === 'crashBefore') return proc.kill();
      const { beforeMs = 0, afterMs = 0 } = typeof mishap === 'object' ? mishap : {};
      const answer = (step: () => void) => (afterMs > 0 ? proc.clock.after(afterMs, step) : proc.run(step));
      const fail = () => answer(() => reject(new Error(`Simulated fault in ${operation}: ${mishap}`)));
      // On the world's clock: a request that has left is applied, whatever becomes of its sender.
      clock.after(beforeMs + random.between(1, LONGEST_CALL_MS), () => {
        if (mishap === 'throttle') return fail();
        apply(mishap === 'failInPart' ? (batch) => batch.filter(() => random.chance(0.5)) : whole).then(
          (value) => {
            if (mishap === 'crashAfter') proc.kill();
            else if (typeof mishap === 'string') fail();
            else answer(() => resolve(value));
          },
          (error) => answer(() => reject(error)),
        );
      });
    });
}

/** The ports as one process has them. */
export function faultyPorts(ports: Ports, proc: VirtualProcess, weather: Weather): Ports {
  const { table, queues, bus, metrics } = ports;
  const gate = gateOf(proc, weather);
  return {
    clock: proc.clock,
    log: ports.log,
    nonce: ports.nonce,
    sealingKey: ports.sealingKey,
    table: {
      get: (key) => gate('table.get', [key], () => table.get(key)),
      getMany: (keys) => gate('table.getMany', [keys], () => table.getMany(keys)),
      put: (item) => gate('table.put', [item], () => table.put(item)),
      putMany: (items) => gate('table.putMany', [items], (part) => table.putMany(part(items))),
      deleteMany: (keys) => gate('table.deleteMany', [keys], (part) => table.deleteMany(part(keys))),
      query: (query) => gate('table.query', [query], () => table.query(query)),
      due: (query) => gate('table.due', [query], () => table.due(query)),
    },
    queues: {
      send: (queue, bodies, options) =>
        gate('queues.send', [queue, bodies], (part) => queues.send(queue, part(bodies), options)),
      receive: (queue, signal) => gate('queues.receive', [queue], () => queues.receive(queue, signal)),
      delete: (queue, receipts) => gate('queues.delete', [queue], (part) => queues.delete(queue, part(receipts))),
      hide: (queue, receipts, seconds) =>
        gate('queues.hide', [queue], (part) => queues.hide(queue, part(receipts), seconds)),
    },
    bus: {
      async publish(events) {
        let sent: typeof events = [];
        const answers = gate('bus.publish', [events], (part) => {
          sent = part(events);
          return bus.publish(sent);
        });
        // A batch that fails in part says which events were taken; a lost answer says nothing.
        return answers.catch(() => events.map((event) => sent.length < events.length && sent.includes(event)));
      },
    },
    metrics: {
      emit(measurements) {
        if (proc.alive) metrics.emit(measurements);
      },
    },
  };
}
