/** After a restart the old instance's last heartbeat may come late. That makes two returns: its own and the new one's. */
const RETURNS_OF_A_CONFLICT = 3;
const MOST_INSTANCES = 1000;

/** Tells two live agents under one id from one that has restarted: only live ones keep taking turns. */
export class Twins {
  /** There has been a conflict before this watch. That is no ground to raise one, and none yet to clear it. */
  readonly isInherited: boolean;
  readonly #seen = new Set<string>();
  #returns = 0;
  /** When an instance last came back, or else when the watch began. */
  #atMs: number;

  constructor(atMs: number, isInherited = false) {
    this.#atMs = atMs;
    this.isInherited = isInherited;
  }

  get isConflict(): boolean {
    return this.#returns >= RETURNS_OF_A_CONFLICT;
  }

  get mayHaveBeenTwo(): boolean {
    return this.isInherited || this.#returns > 0;
  }

  /** The heartbeats have changed from one instance to another. Answers whether that one was heard before. */
  noteTurn(from: string, to: string, atMs: number): boolean {
    if (this.#seen.size < MOST_INSTANCES) this.#seen.add(from);
    if (!this.#seen.has(to)) return false;
    this.#returns++;
    this.#atMs = atMs;
    return true;
  }

  isQuietSince(atMs: number): boolean {
    return this.#atMs < atMs;
  }
}
