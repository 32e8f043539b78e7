import type { Engine } from '../store/engine.ts';
import { messageOf } from '../support/errors.ts';
import { retry } from '../support/retry.ts';

/** Repeats until it works or the gateway stops, and says now and then what fails. */
export async function persist<T>(
  { clock, log }: Engine,
  signal: AbortSignal,
  what: string,
  work: () => Promise<T>,
): Promise<T | undefined> {
  const onFailure = (error: unknown, failures: number) => {
    if (failures % 20 === 0) log.warn(`Could not ${what}`, { error: messageOf(error) });
  };
  return signal.aborted ? undefined : retry(work, { clock, signal, onFailure }).catch(() => undefined);
}
