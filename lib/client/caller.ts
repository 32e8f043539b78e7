import { LIMITS } from '../protocol/limits.ts';
import { sleep, systemClock } from '../support/clock.ts';
import { isWaybillError, messageOf, WaybillError } from '../support/errors.ts';
import { backoffMs } from '../support/retry.ts';
import { type Answer, type Call, type Channel, NotTaken } from './channel.ts';

const RETRY = { firstMs: 200, longestMs: 5000 };

export interface CallOptions {
  signal?: AbortSignal;
}

export interface RequestOptions extends CallOptions {
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  /** Whether it may be sent again when it is not known what became of it. Default: for GET and PUT. */
  repeatable?: boolean;
}

/** `json` is a body that has been written out already. */
type OwnOptions = RequestOptions & Pick<Call, 'shortcut'> & { json?: string };

export interface CallerOptions {
  /** Further tries of a call that is safe to repeat. Default: 3. With 0, `dispatch` adds no idempotency key. */
  retries?: number;
  /** For each try. Default: 70, which outlasts the dispatch function's own timeout. */
  timeoutSeconds?: number;
}

export function toJson(body: unknown): string {
  let text: string;
  try {
    text = JSON.stringify(body);
  } catch (cause) {
    throw new WaybillError('INVALID_REQUEST', `body: cannot be written as JSON (${messageOf(cause)})`, { cause });
  }
  if (Buffer.byteLength(text) <= LIMITS.requestBytes) return text;
  throw new WaybillError('TOO_LARGE', `body: is over ${LIMITS.requestBytes} bytes`, { field: 'body' });
}

/** Not URLSearchParams, whose `+` for a space a signature may read otherwise. */
const queryOf = (query: RequestOptions['query'] = {}): string =>
  Object.entries(query)
    .filter(([, value]) => value !== undefined)
    .map((pair) => pair.map((part) => encodeURIComponent(String(part))).join('='))
    .join('&');

export const isInDoubt = (error: unknown): error is WaybillError =>
  isWaybillError(error, 'UNAVAILABLE') && !(error instanceof NotTaken);

export const pauseBeforeRetry = (earlierFailures: number, signal?: AbortSignal): Promise<void> =>
  sleep(systemClock, backoffMs(earlierFailures, RETRY, Math.random), signal);

/** The one owner of a call's retries. */
export class Caller {
  readonly retries: number;
  readonly #channel: Channel;
  readonly #timeoutMs: number;

  constructor(channel: Channel, { retries = 3, timeoutSeconds = 70 }: CallerOptions) {
    this.retries = retries;
    this.#channel = channel;
    this.#timeoutMs = timeoutSeconds * 1000;
  }

  async call<Body>(method: string, path: string, options: OwnOptions): Promise<Answer<Body>> {
    if (!/^\/[^?#]*$/.test(path))
      throw new WaybillError('INVALID_REQUEST', 'path: must start with / and hold no query');
    const { signal, shortcut, repeatable = method === 'GET' || method === 'PUT' } = options;
    const body = options.body === undefined ? options.json : toJson(options.body);
    const call = { method, path, query: queryOf(options.query), body, shortcut };
    // Once one try is in doubt the whole call is, however the later ones fail.
    let doubt: WaybillError | undefined;
    for (let failures = 0; ; failures++) {
      signal?.throwIfAborted();
      try {
        return (await this.#try(call, signal)) as Answer<Body>;
      } catch (error) {
        signal?.throwIfAborted();
        if (isInDoubt(error)) doubt = error;
        else if (!(error instanceof NotTaken)) throw error;
        if (failures >= this.retries || (doubt && !repeatable)) throw doubt ?? error;
      }
      await pauseBeforeRetry(failures, signal);
    }
  }

  /** For a call whose status says nothing more. It may be passed around by itself. */
  readonly bodyOf = async <Body>(method: string, path: string, options: OwnOptions = {}): Promise<Body> =>
    (await this.call<Body>(method, path, options)).body;

  async #try(call: Call, signal: AbortSignal | undefined): Promise<Answer> {
    const abort = new AbortController();
    const giveUp = () => abort.abort(new Error('timed out'));
    const cancelTimeout = systemClock.after(this.#timeoutMs, giveUp);
    signal?.addEventListener('abort', giveUp);
    try {
      return await this.#channel(call, abort.signal);
    } finally {
      cancelTimeout();
      signal?.removeEventListener('abort', giveUp);
    }
  }
}
