import * as z from 'zod';
import { CALL_OFF, STOP } from '../protocol/heartbeat.ts';
import type { BuiltInInput, BuiltInType, CommandType } from '../protocol/inputs.ts';
import { LIMITS } from '../protocol/limits.ts';
import { isRecord, parseOrRefuse } from '../protocol/parse.ts';
import { CONTROL, HEARTBEAT, INBOX, isCommandSuffix } from '../protocol/subjects.ts';
import { type Control, controlSchema } from '../protocol/wire.ts';
import { within } from '../support/clock.ts';
import { messageOf, WaybillError } from '../support/errors.ts';
import { Declines } from './declines.ts';
import { type Handler, type HandlerOptions, type Registration, register } from './handlers.ts';
import { checkedProfile, Heart } from './heart.ts';
import type { AgentPorts } from './ports.ts';
import { Recorder } from './recorder.ts';
import { echoedRefSchema, jsonOrNothing } from './records.ts';
import { ReportRetrier } from './report-retrier.ts';
import { Runner } from './runner.ts';
import { countWakes, type WakeCounter } from './wake.ts';

const LAST_RECEIPTS_MS = 2000;

/** A function is asked again for each heartbeat, and after each command. */
type Texts = Record<string, string> | (() => Record<string, string>);
const read = (texts: Texts | undefined) => (typeof texts === 'function' ? texts() : texts);

export interface CoreOptions {
  /** Sent with each heartbeat; `min-agent-version` is compared with it. */
  agentVersion?: string;
  /** Default: 60. Keep it under half of the tenant's `offline-after-seconds`. */
  heartbeatSeconds?: number;
  /** Shown on the machine. `createAgent` adds `hostname`, `os`, `arch` and `timeZone`. */
  facts?: Texts;
  /** The version of each tool, shown on the machine. */
  installed?: Texts;
}

const optionsSchema = z.object({
  agentVersion: z.string().min(1).max(LIMITS.nameLength).optional(),
  heartbeatSeconds: z.number().positive().max(LIMITS.seconds).default(60),
});

export interface Agent {
  handle<T extends BuiltInType>(
    type: T,
    handler: Handler<BuiltInInput<T>>,
    options?: HandlerOptions<BuiltInInput<T>>,
  ): Agent;
  handle<Input, Payload, Output>(
    spec: CommandType<Input, Payload, Output>,
    handler: Handler<Payload, NoInfer<Output>>,
    options?: HandlerOptions<Payload, NoInfer<Output>>,
  ): Agent;
  /** Reads the journal and resolves once connected, however long that takes. An agent starts once. */
  start(): Promise<void>;
  /** Gives running handlers `graceSeconds` (default: 10) to finish, then aborts them and disconnects. */
  stop(options?: { graceSeconds?: number }): Promise<void>;
}

/** The whole agent, with its link, disk, time and randomness passed in. */
export function createAgentCore(ports: AgentPorts, options: CoreOptions = {}): Agent {
  const { transport, clock, log } = ports;
  const { agentVersion, heartbeatSeconds } = parseOrRefuse(optionsSchema, options);
  const handlers = new Map<string, Registration>();
  const recorder = new Recorder(ports);
  const instance = Math.floor(ports.random() * Number.MAX_SAFE_INTEGER).toString(36);
  const declines = new Declines(recorder.runs);
  const retrier = new ReportRetrier(ports, instance, declines);
  let wakeCounter: WakeCounter | undefined;
  const wakes = () => wakeCounter?.count() ?? 0;
  let wakesAtConnect = 0;
  let opened: Promise<void> | undefined;
  let stopped: Promise<void> | undefined;
  const describe = () => ({ facts: read(options.facts), installed: read(options.installed) });
  checkedProfile(describe());
  const heart = new Heart(ports, {
    agentVersion,
    periodMs: heartbeatSeconds * 1000,
    instance,
    capabilities: () => [
      ...new Set([...handlers.values()].flatMap(({ capabilities = [] }) => capabilities)),
      CALL_OFF,
      STOP,
    ],
    describe,
  });
  const onFinish = () => heart.beatIfChanged();
  const runner = new Runner(ports, { handlers, recorder, retrier, declines, instance, wakes, onFinish });
  const controls: Record<Control['action'], (dispatchId: string) => void> = {
    'call-off': (dispatchId) => runner.callOff(dispatchId),
    stop: (dispatchId) => runner.stopCommand(dispatchId),
  };

  function connected(): void {
    wakesAtConnect = wakes();
    runner.ackAll();
    retrier.hurryAll();
    heart.beat(true);
  }

  function message(suffix: string, body: string): void {
    if (suffix.startsWith(`${INBOX}.`)) retrier.takeReceipt(suffix, body);
    const control = suffix === CONTROL ? controlSchema.safeParse(jsonOrNothing(body)).data : undefined;
    if (control) controls[control.action](control.id);
    if (suffix === HEARTBEAT) heart.hear(jsonOrNothing(body));
    // Another process on this machine may send reports, which carry `delivery` too.
    if (!isCommandSuffix(suffix)) return;
    // It may have lain in the socket for hours. After the reconnect, Waybill sends again what is still wanted.
    if (wakes() !== wakesAtConnect) return;
    const command = jsonOrNothing(body);
    const { delivery, ...payload } = isRecord(command) ? command : { delivery: undefined };
    const ref = echoedRefSchema.safeParse(delivery).data;
    // Without it there is no type to pick a handler by, and no way to tell a repeat or a stale command.
    if (!ref) log.warn('Ignored a message with no valid `delivery`', { subject: suffix });
    else runner.take(ref, payload).catch((error) => log.error('Could not take a command', { error: messageOf(error) }));
  }

  async function shutDown(graceMs: number): Promise<void> {
    heart.stop();
    try {
      await opened;
    } catch {
      return;
    }
    await runner.stop(graceMs);
    if (graceMs > 0) await within(clock, Math.min(graceMs, LAST_RECEIPTS_MS), retrier.emptied());
    retrier.close();
    wakeCounter?.stop();
    await transport.stop();
    await recorder.close();
  }

  const agent: Agent = {
    handle(typeOrSpec: BuiltInType | CommandType, handler: Handler<never>, own?: HandlerOptions<never>) {
      if (opened) throw new WaybillError('CONFLICT', 'Register every handler before start().');
      register(handlers, typeOrSpec, handler as Handler<unknown>, own as HandlerOptions<unknown>);
      return agent;
    },
    async start() {
      if (opened || stopped) throw new WaybillError('CONFLICT', 'An agent starts once. Create a new one.');
      opened = recorder.open();
      await opened;
      if (stopped) return;
      // After sleep the socket is most likely dead, and pings would take minutes to show it.
      const onWake = () => transport.reconnect();
      wakeCounter = ports.countWakes?.(onWake) ?? countWakes(clock, onWake);
      runner.recover();
      await transport.start({ connected, message });
    },
    stop({ graceSeconds = 10 } = {}) {
      stopped ??= opened ? shutDown(graceSeconds * 1000) : Promise.resolve();
      return stopped;
    },
  };
  return agent;
}
