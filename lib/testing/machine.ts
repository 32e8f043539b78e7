import { type Agent, type CoreOptions, createAgentCore } from '../agent/core.ts';
import { type Handler, type HandlerOptions, type Registration, register } from '../agent/handlers.ts';
import { memoryJournal } from '../agent/memory-journal.ts';
import type { Journal } from '../agent/ports.ts';
import { SLEPT_MS, type WakeCounter } from '../agent/wake.ts';
import { CALL_OFF } from '../protocol/heartbeat.ts';
import type { BuiltInInput, BuiltInType, CommandType } from '../protocol/inputs.ts';
import { DELIVERY_RESULT, HEARTBEAT, isCommandSuffix } from '../protocol/subjects.ts';
import type { Result } from '../protocol/wire.ts';
import type { Clock } from '../support/clock.ts';
import { rollFate } from './faults.ts';
import { gateOf } from './faulty-ports.ts';
import { MemoryMachineLink, type Wire } from './memory/machine-link.ts';
import { VirtualProcess } from './virtual-process.ts';
import type { World } from './world.ts';

const REBOOT_MS = 1000;

export interface MachineOptions extends CoreOptions {
  /** Default: true. */
  online?: boolean;
}

export type MachineState = 'ON' | 'ASLEEP' | 'OFF';

/** A machine that runs the real agent SDK. Its journal outlives its restarts. */
export class TestMachine {
  readonly id: string;
  /** Commands that have reached it, repeats included. */
  deliveryCount = 0;
  /** While true, it sends heartbeats and takes no commands, like an agent that never subscribed. */
  deaf = false;
  /** Each is told when its state changes, and of each message that its link loses. */
  readonly watchers: ((event: MachineState | { lost: string; body: string }) => void)[] = [];
  readonly #world: World;
  readonly #options: CoreOptions;
  #journal = memoryJournal();
  readonly #setUps: ((agent: Agent, proc: VirtualProcess) => void)[] = [];
  readonly #checked = new Map<string, Registration>();
  readonly #toDrop: Result[] = [];
  #process: { proc: VirtualProcess; link: MemoryMachineLink; started: boolean; wakes?: WakeCounter } | undefined;
  #sleptAtMs = 0;
  #wakes = 0;
  #state: MachineState = 'OFF';
  #answerRaw: ((suffix: string, command: Record<string, unknown>) => void) | undefined;

  constructor(world: World, id: string, { online = true, ...options }: MachineOptions = {}) {
    this.id = id;
    this.#world = world;
    this.#options = options;
    if (online) this.turnOn();
  }

  get state(): MachineState {
    return this.#state;
  }

  /** Its agent's clock, whose timers wait while the machine sleeps, and never fire once it is off. */
  get clock(): Clock | undefined {
    return this.#process?.proc.clock;
  }

  /** As an agent's `handle`. An agent that is already running restarts to take it in. */
  handle<T extends BuiltInType>(
    type: T,
    handler: Handler<BuiltInInput<T>>,
    options?: HandlerOptions<BuiltInInput<T>>,
  ): this;
  handle<Input, Payload, Output>(
    spec: CommandType<Input, Payload, Output>,
    handler: Handler<Payload, NoInfer<Output>>,
    options?: HandlerOptions<Payload, NoInfer<Output>>,
  ): this;
  handle(type: BuiltInType | CommandType, handler: Handler<never>, options: HandlerOptions<never> = {}): this {
    const { work } = this.#world;
    // Now, so that a mistake is thrown at the line that made it.
    register(this.#checked, type, handler as Handler<unknown>, options as HandlerOptions<unknown>);
    const { busy, afterRestart } = options;
    const { capabilities = handler.capabilities } = options;
    const own = {
      ...options,
      capabilities,
      busy: busy && work.track(busy),
      afterRestart: afterRestart && work.track(afterRestart),
    };
    const run = work.track(handler) as Handler<unknown>;
    this.#setUps.push((agent, proc) => {
      // A crash cannot stop the promises that have settled already, and a dead process must start nothing.
      const runIfAlive: Handler<unknown> = (...args) => (proc.alive ? run(...args) : new Promise(() => {}));
      agent.handle(type as CommandType, runIfAlive, own as never);
    });
    return this.#process?.started ? this.restart() : this;
  }

  /** Plays an agent without the SDK: each command goes to this function, which answers with `publish`. */
  answerRaw(answer: (suffix: string, command: Record<string, unknown>) => void): this {
    this.#answerRaw = answer;
    return this;
  }

  turnOn(): this {
    if (this.#state === 'OFF') this.#boot(0);
    return this.#state === 'ASLEEP' ? this.wake() : this.#become('ON');
  }

  /** As if its power were cut: a running handler's result is never reported. */
  turnOff(): this {
    this.#become('OFF').#process?.proc.kill();
    this.#process = undefined;
    return this;
  }

  restart(): this {
    return this.turnOff().turnOn();
  }

  /** Restarts it with an empty journal. */
  reinstall(): this {
    this.turnOff().#journal = memoryJournal();
    return this.turnOn();
  }

  /** A second machine with the same id and handlers, as from a cloned image. */
  clone(): TestMachine {
    const twin = new TestMachine(this.#world, this.id, this.#options);
    twin.#setUps.push(...this.#setUps);
    twin.#answerRaw = this.#answerRaw;
    return twin;
  }

  /** Like a laptop with its lid closed: the socket stays open, and nothing runs. */
  sleep(): this {
    if (this.#state !== 'ON') return this;
    this.#process?.proc.freeze();
    this.#sleptAtMs = this.#world.clock.nowMs();
    return this.#become('ASLEEP');
  }

  /** What was sent to it meanwhile is lost, unless `keepSocket` is set. */
  wake({ keepSocket = false } = {}): this {
    if (this.#state !== 'ASLEEP') return this;
    if (!keepSocket && this.#process?.started) this.#process.link.reconnect();
    // An agent without the SDK does not notice.
    if (!this.#answerRaw && this.#world.clock.nowMs() - this.#sleptAtMs > SLEPT_MS) this.#wakes++;
    this.#become('ON').#process?.proc.thaw();
    this.#process?.wakes?.count();
    return this;
  }

  /** Loses its next report of each kind given. */
  dropNext(...results: Result[]): this {
    this.#toDrop.push(...results);
    return this;
  }

  dropNextAck(): this {
    return this.dropNext('ACKED');
  }

  /** Publishes under its own subjects, as an agent without the SDK would. Text goes as it is, the rest as JSON. */
  publish(suffix: string, body: unknown, replySuffix?: string): this {
    this.#process?.link.publish(suffix, typeof body === 'string' ? body : JSON.stringify(body), replySuffix);
    return this;
  }

  #become(state: MachineState): this {
    if (state !== this.#state) for (const watcher of this.watchers) watcher(state);
    this.#state = state;
    return this;
  }

  #boot(afterMs: number): void {
    const { clock, broker, random, ports } = this.#world;
    const proc = new VirtualProcess('agent', clock);
    const link = new MemoryMachineLink(this.id, proc, {
      broker,
      random,
      fate: this.#fate,
      reword: this.#reword,
      divert: this.#divert,
    });
    const process = { proc, link, started: false, wakes: undefined as WakeCounter | undefined };
    const disk = this.#journal;
    const gate = gateOf(proc, this.#world);
    const journal: Journal = {
      ...disk,
      append: (lines) => gate('journal.append', [], (part) => disk.append(lines.slice(0, part(lines).length))),
      replace: (lines) => gate('journal.replace', [], () => disk.replace(lines)),
    };
    const countWakes = (onWake: () => void) => {
      process.wakes = this.#countWakes(onWake);
      return process.wakes;
    };
    const agentPorts = { transport: link, journal, clock: proc.clock, countWakes, random: random.next, log: ports.log };
    const agent = createAgentCore(agentPorts, this.#options);
    this.#process = process;
    proc.onDeath(() => {
      if (this.#state === 'OFF') return;
      // It crashed, and its service manager starts it again.
      this.#become('OFF').#boot(REBOOT_MS);
      this.#become('ON');
    });
    proc.clock.after(afterMs, () => {
      process.started = true;
      for (const setUp of this.#setUps) setUp(agent, proc);
      agent.start().catch(() => proc.kill());
    });
  }

  /** In place of the SDK's own, whose timer would fire every virtual second on every machine. */
  #countWakes(onWake: () => void): WakeCounter {
    let seen = this.#wakes;
    const count = () => {
      const hasWoken = seen !== this.#wakes;
      seen = this.#wakes;
      if (hasWoken) onWake();
      return seen;
    };
    return { count, stop() {} };
  }

  /** An agent without the SDK announces nothing but its version. */
  readonly #reword: Wire['reword'] = (suffix, body) => {
    if (!this.#answerRaw || suffix !== HEARTBEAT || !body.includes(CALL_OFF)) return body;
    const { connected, agentVersion } = JSON.parse(body);
    return JSON.stringify({ connected, agentVersion });
  };

  readonly #divert: Wire['divert'] = (suffix, body) => {
    if (!this.#answerRaw || !isCommandSuffix(suffix)) return false;
    this.#answerRaw(suffix, JSON.parse(body));
    return true;
  };

  readonly #fate: Wire['fate'] = (direction, suffix, body) => {
    const { faults, random } = this.#world;
    const isCommand = direction === 'toMachine' && isCommandSuffix(suffix);
    const isDropped = isCommand ? this.deaf : suffix === DELIVERY_RESULT && this.#takeDrop(body);
    const delaysMs = isDropped ? [] : rollFate(faults, random, faults.dropOnMachineLink);
    if (isCommand) this.deliveryCount += delaysMs.length;
    if (delaysMs.length === 0) for (const watcher of this.watchers) watcher({ lost: suffix, body });
    return delaysMs;
  };

  #takeDrop(body: string): boolean {
    const place = this.#toDrop.length > 0 ? this.#toDrop.indexOf(JSON.parse(body).result) : -1;
    return place >= 0 && this.#toDrop.splice(place, 1).length > 0;
  }
}
