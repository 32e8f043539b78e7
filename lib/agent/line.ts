import type { Clock } from '../support/clock.ts';
import type { Ref } from './records.ts';
import type { ReportRetrier } from './report-retrier.ts';

/** How long a command is kept ready to start, unanswered. Any longer, and it might no longer be wanted. */
const HOLD_MS = 2000;
/** How long a free slot is kept for a command that was asked for. */
const RESERVE_MS = 10_000;
/** When one that did not come is asked for again. */
const ASK_AGAIN_MS = 30_000;
const MOST_AHEAD = 100;
const MOST_WAITING = 100_000;

interface Place {
  delivery: Ref;
  /**
   * | `held` | The command is here, and can start. |
   * | `waiting` | It was answered BUSY, and only its place is kept. |
   * | `asked` | READY was reported, and it should be on its way. |
   * | `overdue` | It did not come, so those behind it go first. |
   */
  state: 'held' | 'waiting' | 'asked' | 'overdue';
  /** False when the command turns out to be obsolete, and so takes no slot. */
  start?(): boolean;
  timesBusy: number;
  cancelTimer?(): void;
}

export interface Slots {
  /** How many more commands of the type may start now. */
  free(type: string): number;
  /** Whether it must wait for a command that is running. */
  isBlocked(delivery: Ref): boolean;
  onGivenBack(dispatchId: string): void;
}

/**
 * The commands that wait for their turn, by type and in the order of their intent. One that cannot start soon is given
 * back, and asked for again when its turn comes. So Waybill can still cancel, hold or expire it until it starts.
 */
export class Line {
  readonly #clock: Clock;
  readonly #retrier: ReportRetrier;
  readonly #slots: Slots;
  readonly #places = new Map<string, Place>();
  readonly #lanes = new Map<string, Place[]>();
  /** By type, when each of the latest short runs started. */
  readonly #shortRuns = new Map<string, number[]>();
  #isAdvancing = false;

  constructor(clock: Clock, retrier: ReportRetrier, slots: Slots) {
    this.#clock = clock;
    this.#retrier = retrier;
    this.#slots = slots;
  }

  /** Calls `start` when the command's turn comes, if that is soon. False when there is no room for it. */
  join(delivery: Ref, start: () => boolean): boolean {
    const known = this.#places.get(delivery.dispatchId);
    if (!known && this.#places.size >= MOST_WAITING) return false;
    const place = known ?? this.#add(delivery);
    // An answer to one gateway's copy may not clear the doubt of another's, so each is answered.
    if (known?.state === 'held' && known.delivery.sentAtMs !== delivery.sentAtMs) this.#sayBusy(known);
    // Its answers name the latest send.
    place.delivery = delivery;
    // A repeat shows that Waybill is tired of waiting for an answer.
    if (known?.state === 'held') this.#giveBack(place);
    else {
      if (known) this.#retrier.forget(delivery.dispatchId);
      this.#become(place, 'held');
      place.start = start;
    }
    this.advance();
    if (place.start) this.#become(place, 'held', HOLD_MS, () => this.#giveBack(place));
    return true;
  }

  /** Answers the command that has lost its place, if it had one. */
  leave(dispatchId: string): Ref | undefined {
    const place = this.#places.get(dispatchId);
    if (!place) return undefined;
    this.#retrier.forget(dispatchId);
    this.#remove(place);
    return place.delivery;
  }

  /** Gives up every place, and answers whose they were. */
  clear(): Ref[] {
    return [...this.#places.keys()].flatMap((dispatchId) => this.leave(dispatchId) ?? []);
  }

  noteEnd(type: string, startedAtMs: number): void {
    if (this.#lanes.has(type)) this.#shortRuns.set(type, [...this.#recentRuns(type), startedAtMs]);
  }

  /** Starts, or asks for, every command whose turn has come. */
  advance(): void {
    // A start that finds its command obsolete comes back here.
    if (this.#isAdvancing) return;
    this.#isAdvancing = true;
    for (const [type, lane] of this.#lanes) {
      let free = this.#slots.free(type);
      // Short runs would spend most of their time waiting for the next command, so that is asked for ahead.
      let ahead = Math.ceil(this.#recentRuns(type).length / 2);
      for (let index = 0; index < lane.length && (free > 0 || ahead > 0); index++) {
        const place = lane[index] as Place;
        if (place.state === 'overdue' || this.#slots.isBlocked(place.delivery)) continue;
        const { start } = place;
        if (free > 0 && start) {
          this.#remove(place);
          index--;
          if (start()) free--;
        } else {
          if (place.state === 'waiting' && (free > 0 || place.timesBusy < 2)) this.#ask(place);
          if (free > 0) free--;
          else ahead--;
        }
      }
    }
    this.#isAdvancing = false;
  }

  #recentRuns(type: string): number[] {
    const sinceMs = this.#clock.nowMs() - HOLD_MS;
    return (this.#shortRuns.get(type) ?? []).filter((atMs) => atMs > sinceMs).slice(-MOST_AHEAD * 2);
  }

  #add(delivery: Ref): Place {
    const place: Place = { delivery, state: 'waiting', timesBusy: 0 };
    const lane = this.#lanes.get(delivery.type) ?? [];
    lane.splice(lane.findLastIndex((other) => other.delivery.sequence <= delivery.sequence) + 1, 0, place);
    this.#lanes.set(delivery.type, lane);
    this.#places.set(delivery.dispatchId, place);
    return place;
  }

  #remove(place: Place): void {
    const { dispatchId, type } = place.delivery;
    const lane = this.#lanes.get(type) as Place[];
    this.#become(place, 'waiting');
    this.#places.delete(dispatchId);
    lane.splice(lane.indexOf(place), 1);
    if (lane.length === 0) this.#lanes.delete(type);
  }

  #become(place: Place, state: Place['state'], forMs?: number, then?: () => void): void {
    place.cancelTimer?.();
    place.state = state;
    if (state !== 'held') place.start = undefined;
    const next = () => {
      then?.();
      this.advance();
    };
    place.cancelTimer = forMs === undefined ? undefined : this.#clock.after(forMs, next);
  }

  #giveBack(place: Place): void {
    place.timesBusy++;
    this.#slots.onGivenBack(place.delivery.dispatchId);
    this.#become(place, 'waiting');
    this.#sayBusy(place);
  }

  #sayBusy({ delivery }: Place): void {
    this.#retrier.sendOnce({ delivery, result: 'BUSY', inLine: true });
  }

  #ask(place: Place): void {
    const giveUp = () => this.#become(place, 'overdue', ASK_AGAIN_MS, () => this.#become(place, 'waiting'));
    this.#become(place, 'asked');
    const onStored = () => this.#become(place, 'asked', RESERVE_MS, giveUp);
    this.#retrier.sendUntilStored({ delivery: place.delivery, result: 'READY' }, onStored);
  }
}
