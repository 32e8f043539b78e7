import type { Page, PageQuery } from '../protocol/pages.ts';
import {
  isScheduleId,
  type Schedule,
  type ScheduleAction,
  type ScheduleQuery,
  type ScheduleRequest,
  type ScheduleRun,
} from '../protocol/schedules.ts';
import { WaybillError } from '../support/errors.ts';
import type { Caller, CallOptions } from './caller.ts';
import { nameOf, type TypeRef } from './types.ts';

/** A schedule or its id. */
type Which = string | Schedule;
type Action = (schedule: Which, options?: CallOptions) => Promise<Schedule>;

export interface ScheduleClient extends Record<ScheduleAction | 'get', Action> {
  create(request: Omit<ScheduleRequest, 'type'> & { type: TypeRef }, options?: CallOptions): Promise<Schedule>;
  list(query?: ScheduleQuery, options?: CallOptions): Promise<Page<Schedule>>;
  runs(schedule: Which, query?: PageQuery, options?: CallOptions): Promise<Page<ScheduleRun>>;
}

const PATH = '/v1/schedules';

/** Checked here, since an id such as `..` would name another route. */
export function schedulePath(schedule: Which): string {
  const id = typeof schedule === 'string' ? schedule : schedule.id;
  if (isScheduleId(id)) return `${PATH}/${id}`;
  throw new WaybillError('NOT_FOUND', 'id: is not the id of a schedule', { field: 'id' });
}

export function scheduleClient(caller: Caller): ScheduleClient {
  const { bodyOf } = caller;
  const action =
    (name: ScheduleAction): Action =>
    async (schedule, own = {}) =>
      bodyOf('POST', `${schedulePath(schedule)}/${name}`, own);
  return {
    create(request, own) {
      // With a key the request may be repeated after a lost answer, and still makes one schedule.
      const idempotencyKey = request.idempotencyKey ?? crypto.randomUUID();
      return bodyOf('POST', PATH, {
        ...own,
        body: { ...request, type: nameOf(request.type), idempotencyKey },
        repeatable: true,
      });
    },
    get: async (schedule, own = {}) => bodyOf('GET', schedulePath(schedule), own),
    list: (query, own) => bodyOf('GET', PATH, { ...own, query }),
    runs: async (schedule, query, own) => bodyOf('GET', `${schedulePath(schedule)}/runs`, { ...own, query }),
    pause: action('pause'),
    resume: action('resume'),
    cancel: action('cancel'),
  };
}
