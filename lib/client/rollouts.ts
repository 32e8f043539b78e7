import type { Page } from '../protocol/pages.ts';
import {
  isRolloutId,
  isUnderWay,
  type RollbackQuery,
  type Rollout,
  type RolloutMachine,
  type RolloutMachineQuery,
  type RolloutQuery,
  type RolloutRequest,
  seenStateOf,
} from '../protocol/rollouts.ts';
import { WaybillError } from '../support/errors.ts';
import type { Caller, CallOptions } from './caller.ts';
import { type Dispatch, nameOf, type TypeRef } from './types.ts';
import { pollUntil } from './wait.ts';

export type RolloutStart<T extends TypeRef = string> = Omit<Dispatch<T>, 'machineId' | 'after'> &
  Omit<RolloutRequest, 'type' | 'input' | 'notBefore'>;

export interface RolloutWaitOptions extends CallOptions {
  /** Default: 3,600. Giving up changes nothing about the rollout. */
  timeoutSeconds?: number;
  /** Default: it is DONE, CANCELLED or HALTED, or stands with nobody left to serve. */
  until?(rollout: Rollout): boolean;
}

/** A rollout or its id. */
type Which = string | Rollout;

export interface RolloutClient {
  start<const T extends TypeRef>(request: RolloutStart<T>, options?: CallOptions): Promise<Rollout>;
  get(rollout: Which, options?: CallOptions): Promise<Rollout>;
  list(query?: RolloutQuery, options?: CallOptions): Promise<Page<Rollout>>;
  /** What it sends, without secret values. It needs the right to read inputs. */
  input(rollout: Which, options?: CallOptions): Promise<unknown>;
  /** Who has had the command, who has not, and why. */
  machines(rollout: Which, query?: RolloutMachineQuery, options?: CallOptions): Promise<Page<RolloutMachine>>;
  wait(rollout: Which, options?: RolloutWaitOptions): Promise<Rollout>;
  pause(rollout: Which, options?: CallOptions): Promise<Rollout>;
  /** Given a rollout, and not only its id, it is refused if a halt has come since that was read. */
  resume(rollout: Which, options?: CallOptions): Promise<Rollout>;
  cancel(rollout: Which, options?: CallOptions): Promise<Rollout>;
  /** Cancels it, and stops what it has running. */
  stop(rollout: Which, options?: CallOptions): Promise<Rollout>;
  /** Answers the new rollout. A standing one retries by itself, and is the answer. */
  retry(rollout: Which, options?: CallOptions): Promise<Rollout>;
  /** Cancels it, and answers the rollout that undoes it. */
  rollback(rollout: Which, options?: CallOptions & RollbackQuery): Promise<Rollout>;
}

const PATH = '/v1/rollouts';

const idOf = (rollout: Which) => (typeof rollout === 'string' ? rollout : rollout.id);

/** Checked here, since an id such as `..` would name another route. */
export function rolloutPath(rollout: Which): string {
  if (isRolloutId(idOf(rollout))) return `${PATH}/${idOf(rollout)}`;
  throw new WaybillError('NOT_FOUND', 'id: is not the id of a rollout', { field: 'id' });
}

const waitFor = (get: RolloutClient['get'], rollout: Which, options: RolloutWaitOptions = {}) =>
  pollUntil(`rollout ${idOf(rollout)}`, (signal) => get(rollout, { signal }), {
    ...options,
    timeoutSeconds: options.timeoutSeconds ?? 3600,
    until: options.until ?? ((now) => !isUnderWay(now)),
  });

export function rolloutClient(caller: Caller): RolloutClient {
  const { bodyOf } = caller;
  const get: RolloutClient['get'] = async (rollout, own = {}) => bodyOf('GET', rolloutPath(rollout), own);
  const action =
    (name: string) =>
    async (rollout: Which, own: CallOptions = {}) =>
      bodyOf<Rollout>('POST', `${rolloutPath(rollout)}/${name}`, own);
  return {
    start(request, own) {
      // With a key the request may be repeated after a lost answer, and still makes one rollout.
      const idempotencyKey = request.idempotencyKey ?? (caller.retries > 0 ? crypto.randomUUID() : undefined);
      const body = { ...request, type: nameOf(request.type), idempotencyKey };
      return bodyOf('POST', PATH, { ...own, body, repeatable: idempotencyKey !== undefined });
    },
    get,
    list: (query, own) => bodyOf('GET', PATH, { ...own, query }),
    input: async (rollout, own) =>
      (await bodyOf<Rollout>('POST', `${rolloutPath(rollout)}/input`, { ...own, repeatable: true })).input,
    machines: async (rollout, query, own) => bodyOf('GET', `${rolloutPath(rollout)}/machines`, { ...own, query }),
    wait: (rollout, own) => waitFor(get, rollout, own),
    pause: action('pause'),
    async resume(rollout, own) {
      const query = typeof rollout === 'string' ? undefined : seenStateOf(rollout);
      return bodyOf('POST', `${rolloutPath(rollout)}/resume`, { ...own, query });
    },
    cancel: action('cancel'),
    stop: action('stop'),
    retry: action('retry'),
    rollback: async (rollout, { maintenanceWindow, ...own } = {}) =>
      bodyOf<Rollout>('POST', `${rolloutPath(rollout)}/rollback`, { ...own, query: { maintenanceWindow } }),
  };
}
