export const oldestKey = <K>(keyed: Map<K, unknown>): K => keyed.keys().next().value as K;

/** The highest number given for each key. Past its size, it forgets the key that has been left alone the longest. */
export class Peaks extends Map<string, number> {
  readonly #mostKeys: number;

  constructor(mostKeys: number) {
    super();
    this.#mostKeys = mostKeys;
  }

  of(key: string): number {
    return this.get(key) ?? -Infinity;
  }

  raise(key: string, value: number): void {
    const peak = Math.max(value, this.of(key));
    this.delete(key);
    this.set(key, peak);
    if (this.size > this.#mostKeys) this.delete(oldestKey(this));
  }
}
