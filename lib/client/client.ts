import type { MachineCount, TagList, TypeInfo } from '../protocol/choices.ts';
import type { Completion, Delivery, DeliveryQuery } from '../protocol/deliveries.ts';
import { isDeliveryId } from '../protocol/ids.ts';
import type { LogPage } from '../protocol/logs.ts';
import type { Machine, MachineQuery, TagChange, Tags } from '../protocol/machines.ts';
import type { Page } from '../protocol/pages.ts';
import type { Problem } from '../protocol/problem.ts';
import { WaybillError } from '../support/errors.ts';
import { type BrokerClient, brokerClient } from './brokers.ts';
import { Caller, type CallerOptions, type CallOptions, type RequestOptions } from './caller.ts';
import type { Answer, Channel } from './channel.ts';
import { dispatchMany, dispatchOne, type Request } from './dispatch.ts';
import { type EnrolmentClient, enrolmentClient, machinePath } from './enrolment.ts';
import { type HttpOptions, httpChannel } from './http.ts';
import { type LambdaOptions, lambdaChannel } from './lambda.ts';
import { type RolloutClient, rolloutClient } from './rollouts.ts';
import type { ScheduleClient } from './schedules.ts';
import { scheduleClient } from './schedules.ts';
import { type ExportQuery, exportDeliveries, follow } from './streams.ts';
import { type Dispatch, nameOf, type OutputOf, type TypedDelivery, type TypeRef } from './types.ts';
import { type WaitOptions, waitFor } from './wait.ts';

export type ClientOptions = CallerOptions &
  ((HttpOptions & { url: string; tenant?: undefined }) | (LambdaOptions & { url?: undefined }));

/** A delivery or its id. */
type Which<Output> = string | (TypedDelivery<Output> & { id: string });
type MachineFilter = Omit<MachineQuery, 'online'> & { online?: boolean | MachineQuery['online'] };

/** A refusal is thrown as a WaybillError. A delivery that failed is an answer like any other. */
export interface Client extends BrokerClient {
  dispatch<const T extends TypeRef>(request: Dispatch<T>, options?: CallOptions): Promise<TypedDelivery<OutputOf<T>>>;
  /** Any number. Answers a delivery or a problem for each, in order. */
  dispatchMany<const T extends TypeRef>(
    requests: Iterable<Dispatch<T>>,
    options?: CallOptions,
  ): Promise<(TypedDelivery<OutputOf<T>> | Problem)[]>;
  get<Output>(delivery: Which<Output>, options?: CallOptions): Promise<TypedDelivery<Output>>;
  /** As `get`, for a caller who reaches AWS by URL, where a GET leaves the input out. Refused without the right. */
  getWithInput<Output>(delivery: Which<Output>, options?: CallOptions): Promise<TypedDelivery<Output>>;
  /** What the command has written since the cursor. */
  log(delivery: Which<unknown>, options?: CallOptions & { cursor?: string }): Promise<LogPage>;
  /** What the command writes, as it comes, until the delivery has ended. */
  follow(delivery: Which<unknown>, options?: CallOptions): AsyncIterable<LogPage['items'][number]>;
  /** Until it has a final status, whichever that is. */
  wait<Output>(delivery: Which<Output>, options?: WaitOptions): Promise<TypedDelivery<Output>>;
  cancel<Output>(delivery: Which<Output>, options?: CallOptions): Promise<TypedDelivery<Output>>;
  /** Tells a running command to stop, or cancels one that waits. `wait` then gives how it really ended. */
  stop<Output>(delivery: Which<Output>, options?: CallOptions): Promise<TypedDelivery<Output>>;
  /** Answers the new delivery. */
  retry<Output>(delivery: Which<Output>, options?: CallOptions): Promise<TypedDelivery<Output>>;
  /** For a service that saw the success itself. */
  complete(completion: Omit<Completion, 'type'> & { type: TypeRef }, options?: CallOptions): Promise<Delivery>;
  list(query?: DeliveryQuery, options?: CallOptions): Promise<Page<Delivery>>;
  /** Every match, each once and with its whole output. */
  export(query?: ExportQuery, options?: CallOptions): AsyncIterable<Delivery>;
  types(options?: CallOptions): Promise<TypeInfo[]>;
  machines: {
    /** The tags in use, with how many machines have each. */
    tags(options?: CallOptions): Promise<TagList>;
    /** How many have all of these tags. */
    count(tags?: readonly string[], options?: CallOptions): Promise<MachineCount>;
    list(query?: MachineFilter, options?: CallOptions): Promise<Page<Machine>>;
    get(id: string, options?: CallOptions): Promise<Machine>;
    setTags(id: string, tags: Tags, options?: CallOptions): Promise<Machine>;
    /** Makes it DELETED, and cancels what waits for it. */
    retire(id: string, options?: CallOptions): Promise<Machine>;
    restore(id: string, options?: CallOptions): Promise<Machine>;
    changeTags(id: string, change: TagChange, options?: CallOptions): Promise<Machine>;
  };
  rollouts: RolloutClient;
  enrolment: EnrolmentClient;
  schedules: ScheduleClient;
  /** Any route of the API. */
  request<Body = unknown>(method: string, path: string, options?: RequestOptions): Promise<Answer<Body>>;
  /** Every item of a list route, page after page. */
  all<Item>(path: string, options?: Omit<RequestOptions, 'body'>): AsyncIterable<Item>;
}

function channelOf(options: ClientOptions): Channel {
  if (options.url && !options.tenant) return httpChannel(options.url, options);
  if (options.tenant && options.url === undefined) return lambdaChannel(options);
  throw new WaybillError('INVALID_SETTINGS', 'Give the client either a url or a tenant.');
}

const idOf = (delivery: Which<unknown>) => (typeof delivery === 'string' ? delivery : delivery.id);

/** Checked here, since an id such as `..` would name another route. */
function deliveryPath(delivery: Which<unknown>): string {
  const id = idOf(delivery);
  if (!isDeliveryId(id)) throw new WaybillError('NOT_FOUND', 'id: is not the id of a delivery', { field: 'id' });
  return `/v1/deliveries/${id}`;
}

export const createClient = (options: ClientOptions): Client => clientOver(channelOf(options), options);

export function clientOver(channel: Channel, options: CallerOptions): Client {
  const caller = new Caller(channel, options);
  const { bodyOf } = caller;

  const client: Client = {
    dispatch: (request, own = {}) => dispatchOne(caller, request, own) as never,
    dispatchMany: (requests, own = {}) => dispatchMany(caller, requests as Iterable<Request>, own) as never,
    get: async (delivery, own = {}) => bodyOf('GET', deliveryPath(delivery), own),
    getWithInput: async (delivery, own) =>
      bodyOf('POST', `${deliveryPath(delivery)}/input`, { ...own, repeatable: true }),
    log: async (delivery, { cursor, ...own } = {}) =>
      bodyOf('GET', `${deliveryPath(delivery)}/log`, { ...own, query: { cursor } }),
    follow: (delivery, own) => follow(client, idOf(delivery), own),
    wait: (delivery, own = {}) => waitFor(idOf(delivery), (signal) => client.get(delivery, { signal }), own) as never,
    cancel: async (delivery, own = {}) => bodyOf('POST', `${deliveryPath(delivery)}/cancel`, own),
    stop: async (delivery, own) => bodyOf('POST', `${deliveryPath(delivery)}/stop`, { ...own, repeatable: true }),
    retry: async (delivery, own = {}) => bodyOf('POST', `${deliveryPath(delivery)}/retry`, own),
    complete(completion, own) {
      const body = { ...completion, type: nameOf(completion.type) };
      return bodyOf('POST', '/v1/completions', { ...own, body, shortcut: 'complete' });
    },
    list: (query, own) => bodyOf('GET', '/v1/deliveries', { ...own, query }),
    export: (query, own) => exportDeliveries(client, query, own),
    types: async (own = {}) => (await bodyOf<Page<TypeInfo>>('GET', '/v1/types', own)).items,
    machines: {
      tags: (own = {}) => bodyOf('GET', '/v1/tags', own),
      count: (tags = [], own = {}) =>
        bodyOf('GET', '/v1/machine-count', { ...own, query: { tags: JSON.stringify(tags) } }),
      list: (query, own) => bodyOf('GET', '/v1/machines', { ...own, query }),
      get: async (id, own = {}) => bodyOf('GET', machinePath(id), own),
      setTags: async (id, tags, own) => bodyOf('PUT', machinePath(id), { ...own, body: { tags } }),
      retire: async (id, own = {}) => bodyOf('POST', `${machinePath(id)}/retire`, own),
      restore: async (id, own = {}) => bodyOf('POST', `${machinePath(id)}/restore`, own),
      changeTags: async (id, body, own) => bodyOf('POST', `${machinePath(id)}/tags`, { ...own, body }),
    },
    rollouts: rolloutClient(caller),
    ...brokerClient(caller),
    enrolment: enrolmentClient(caller),
    schedules: scheduleClient(caller),
    request: (method, path, own = {}) => caller.call(method.toUpperCase(), path, own),
    async *all<Item>(path: string, own: RequestOptions = {}) {
      let cursor = own.query?.cursor;
      do {
        const page: Page<Item> = await bodyOf('GET', path, { ...own, query: { ...own.query, cursor } });
        yield* page.items;
        cursor = page.cursor;
      } while (cursor);
    },
  };
  return client;
}
