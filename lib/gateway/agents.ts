import { setMaxListeners } from 'node:events';
import { addGateway } from '../probes/store.ts';
import type { GatewayEngine } from '../store/engine.ts';
import type { CircuitState } from '../support/breaker.ts';
import { TIMED_OUT, within } from '../support/clock.ts';
import { Intake } from './intake.ts';
import type { AgentLink } from './link.ts';
import { Outbound } from './outbound.ts';
import { persist } from './persist.ts';
import { SendGate } from './send-gate.ts';

/** For each of the three steps of a stop. */
const DRAIN_MS = 8000;

export interface AgentsObserver {
  link(state: 'OPEN' | 'RECOVERING' | 'CLOSED', detail: { node?: string; cause?: string }): void;
  circuit(state: CircuitState): void;
}

/** The gateway's side of the fleet: commands out, reports and heartbeats in. */
export function startAgents(
  engine: GatewayEngine,
  link: AgentLink,
  observer?: AgentsObserver,
): { stop(): Promise<void> } {
  const { clock } = engine;
  const stopping = new AbortController();
  const { signal } = stopping;
  setMaxListeners(0, signal);
  const gate = new SendGate(engine, (state) => observer?.circuit(state));
  const intake = new Intake(engine, link);
  const { presence, sends, buffers } = intake;

  link.start({
    up(node) {
      presence.listeningSinceMs = clock.nowMs();
      gate.setLink(true);
      observer?.link('OPEN', { node });
    },
    down(cause) {
      presence.listeningSinceMs = undefined;
      gate.setLink(false);
      observer?.link('RECOVERING', { cause });
    },
    message: (subject, body, reply) => intake.take(subject, body, reply),
  });
  const outbound = new Outbound({ engine, link, gate, intake }, signal);
  const added = persist(engine, signal, 'list this gateway', () => addGateway(engine));
  const running = Promise.all([added, outbound.run(), presence.run(link, signal)]);

  return {
    async stop() {
      stopping.abort();
      gate.shut();
      await within(clock, DRAIN_MS, running);
      const hasLeft = (await within(clock, DRAIN_MS, link.leave())) !== TIMED_OUT;
      sends.flush();
      if (hasLeft) intake.sayGoodbye();
      await within(clock, DRAIN_MS, Promise.all([buffers.ack.drained(), buffers.result.drained(), outbound.settled()]));
      outbound.close();
      buffers.ack.close();
      buffers.result.close();
      await link.stop();
      sends.flush();
      intake.flushTally();
      observer?.link('CLOSED', {});
    },
  };
}
